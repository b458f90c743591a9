"""An account's `oauth` section, and where the known providers hand out tokens."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from filterd.config.base import AnyCase, ConfigPath, Section, is_loopback

_MICROSOFT = "https://login.microsoftonline.com/common/oauth2/v2.0"
PROVIDERS = {
    "google": {  # its device flow refuses the mail scope
        "auth_url": "https://accounts.google.com/o/oauth2/v2/auth",
        "token_url": "https://oauth2.googleapis.com/token",
        "scope": "https://mail.google.com/",
    },
    "microsoft": {
        "auth_url": f"{_MICROSOFT}/authorize",
        "token_url": f"{_MICROSOFT}/token",
        "device_url": f"{_MICROSOFT}/devicecode",
        "scope": "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
    },
}


def _private(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (
        parts.scheme == "http" and is_loopback(parts.hostname or "")
    ):
        raise ValueError("use an https:// address")
    return url


Url = Annotated[str, AfterValidator(_private)]


class OAuth(Section):
    provider: Annotated[Literal["google", "microsoft"], AnyCase]
    client_id: str
    token_file: ConfigPath
    """Written by setup and rewritten at each refresh. It holds the client secret, if any, too."""
    auth_url: Url
    token_url: Url
    device_url: Url | None = None
    scope: str

    @model_validator(mode="before")
    @classmethod
    def _provider_defaults(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return PROVIDERS.get(str(keys.get("provider")).lower(), {}) | keys
