"""Adds an account or a section to the text of a config, leaving its other lines as they are."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from filterd.config import from_yaml
from filterd.errors import ConfigError
from filterd.yamlfile import parse_yaml

TEMPLATE = """\
# filterd's settings. Every key is optional; `filterd doctor` checks them.

# caution: normal           # high junks less good mail, and low catches more spam
# rules: [my-rules.yaml]    # your own rules, added to the shipped ones

accounts:
"""
_COMMENTS = {"authserv_id": "whose word on SPF and DKIM to trust"}


def with_account(old: bytes, keys: dict[str, Any], path: Path) -> bytes:
    """The result is checked to be a valid config that differs only by this account."""
    text = old.decode("utf-8-sig", "replace") if old.strip() else TEMPLATE
    line_end = "\r\n" if "\r\n" in text else "\n"
    text = _insert(text.replace("\r\n", "\n").removesuffix("\n") + "\n", keys)
    new = text.replace("\n", line_end).encode()
    with suppress(ConfigError):
        before, after = (from_yaml(parse_yaml(data, path)) for data in (old, new))
        if after.accounts and after.model_copy(update={"accounts": after.accounts[:-1]}) == before:
            return new
    raise ConfigError(
        f"cannot add to {path} without disturbing it; add this to `accounts`: {json.dumps(keys)}"
    )


def with_section(old: bytes, line: str, path: Path) -> bytes:
    """`line` is a whole top-level section. It takes the place of an empty one."""
    key, text = line.partition(":")[0], old.decode("utf-8-sig", "replace")
    line_end = "\r\n" if "\r\n" in text else "\n"
    text, found = re.subn(rf"(?im)^{key}:", line, text, count=1)
    if not found:
        text += line_end * (text[-1:] not in ("", "\n")) + line + line_end
    with suppress(ConfigError):
        before, after = (from_yaml(parse_yaml(data, path)) for data in (old, text.encode()))
        if getattr(after, key) and after.model_copy(update={key: None}) == before:
            return text.encode()
    raise ConfigError(f"cannot add to {path} without disturbing it; add this yourself: {line}")


def _insert(text: str, keys: dict[str, Any]) -> str:
    root = yaml.compose(text, yaml.BaseLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    found = [(key, value) for key, value in pairs if str(key.value).lower() == "accounts"]
    if not found:
        return f"{text}\naccounts:\n{indent(_entry(keys), '  ')}"
    key, accounts = found[0]
    if isinstance(accounts, yaml.SequenceNode) and accounts.flow_style:
        at = accounts.value[-1].end_mark.index if accounts.value else accounts.end_mark.index - 1
        return f"{text[:at]}{', ' * bool(accounts.value)}{_flow(keys)}{text[at:]}"
    is_list = isinstance(accounts, yaml.SequenceNode)
    at = text.index("\n", _end(accounts if is_list else key) - 1) + 1
    margin = accounts.start_mark.column if is_list else key.start_mark.column + 2
    return text[:at] + indent(_entry(keys), " " * margin) + text[at:]


def _end(node: Any) -> int:
    """Where its last value ends. A block's own end mark lies past the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _flow(value: object) -> str:
    keys: dict[str, Any] = {"width": sys.maxsize, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump([value], default_flow_style=True, **keys)).strip()[1:-1]


def _entry(keys: dict[str, Any]) -> str:
    lines = []
    for key, value in keys.items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {name}: {_flow(each)}" for name, each in value.items())]
        else:
            comment = f"  # {_COMMENTS[key]}" if key in _COMMENTS else ""
            lines.append(f"{key}: {_flow(value)}{comment}")
    return "- " + "\n  ".join(lines) + "\n"
