"""Reading config.yaml. A mistake raises ConfigError with the line, the key and the fix."""

import os
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from filterd.config.accounts import Account
from filterd.config.settings import SYSTEM_CONFIG, SYSTEM_STATE, Config
from filterd.errors import ConfigError
from filterd.text import hint
from filterd.yamlfile import Node, read_yaml

__all__ = ["Account", "Config", "default_path", "fix_for", "from_yaml", "load"]

_FIXES = {
    "missing": "this key is needed; add it",
    "model_type": "expected keys with values, indented under it",
    "dict_type": "expected keys with values, indented under it",
    "tuple_type": "expected a list",
    "string_type": "expected one value; put text that has [ ] or { } in quotes",
    "path_type": "expected the name of a file or folder",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number",
    "bool_parsing": "expected yes or no",
}


def default_path() -> Path:
    """The user's own; failing that the system's, for root and for the service's account."""
    own = user_config_path("filterd") / "config.yaml"
    if own.exists() or os.environ.get("XDG_CONFIG_HOME"):
        return own
    in_charge = os.geteuid() == 0 or os.access(SYSTEM_STATE, os.W_OK)
    return SYSTEM_CONFIG if in_charge and os.path.exists(SYSTEM_CONFIG) else own


def load(path: Path | None = None) -> Config:
    """With no `path` and no file in the default place, every setting has its default."""
    if path is None and not default_path().exists():
        return Config()
    return from_yaml(read_yaml((path or default_path()).expanduser()))


def from_yaml(root: Node | None) -> Config:
    if root is None:
        return Config()
    root.mapping("accounts: [...]")
    try:
        return Config.model_validate(root.plain(), context={"folder": root.path.absolute().parent})
    except ValidationError as error:
        # A mistyped key is the likely cause of whatever else is reported.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explain(first, root) from None


def fix_for(error: ErrorDetails) -> str:
    asks = "use a number" if error["type"].startswith(("less", "greater")) else "use"
    said = error["msg"].removeprefix("Value error, ").replace("Input should be", asks)
    return _FIXES.get(error["type"], said)


def _explain(error: ErrorDetails, root: Node) -> ConfigError:
    node, key = root, ""
    for step in error["loc"]:
        if isinstance(step, int):
            node, key = node.items()[step], f"{key}[{step + 1}]"
        else:
            node = node.value.get(step, node) if isinstance(node.value, dict) else node
            key = f"{key}.{step}" if key else step
    if error["type"] == "extra_forbidden":
        *parents, typed = error["loc"]
        fix = "unknown key; " + hint(str(typed), _section_at(parents).model_fields)
    else:
        fix = fix_for(error)
    return node.error(f"{key}: {fix}" if key else fix)


def _section_at(steps: list[int | str]) -> type[BaseModel]:
    section: type[BaseModel] = Config
    for step in steps:
        if isinstance(step, str):
            inner: Any = section.model_fields[step].annotation
            while get_args(inner):  # `Section | None` or `tuple[Section, ...]`
                inner = get_args(inner)[0]
            section = inner
    return section
