"""The value types that the config's sections share."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated
from zlib import crc32

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Section(BaseModel):
    """A validator's ValueError is shown after the key's name, so it should state the fix."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True
    )


def resolve(path: Path, info: ValidationInfo) -> Path:
    """Expand `~` and `$NAME`; a relative path starts at the config file's folder."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(os.path.expandvars(path))


def credential_name(path: Path) -> str:
    """What a systemd unit calls its copy of this file."""
    return re.sub(r"[^A-Za-z0-9.-]+", "_", f"{path.name[:100]}-{crc32(bytes(path)):08x}")


def _or_credential(path: Path) -> Path:
    """A secret that only root can read comes to a systemd service as a credential."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and not os.access(path, os.R_OK):
        copy = Path(folder, credential_name(path))
        return copy if os.path.exists(copy) else path
    return path


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _name(text: str) -> str:
    if not (0 < len(text.encode()) <= 80 and text.isprintable()):
        raise ValueError("use 1 to 80 printable characters")
    return text


ConfigPath = Annotated[Path, AfterValidator(resolve)]
SecretPath = Annotated[ConfigPath, AfterValidator(_or_credential)]
Name = Annotated[str, AfterValidator(_name)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
Texts = Annotated[tuple[str, ...], OneOrMany]
