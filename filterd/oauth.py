"""OAuth2 tokens for IMAP: kept in a private file, and refreshed when they run out."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session

from filterd.config.oauth import OAuth
from filterd.files import replacing
from filterd.folders.model import LoginError, MailboxError

TIMEOUT = 30
MARGIN = 60  # seconds before its end at which a token counts as expired
_AGAIN = "run `filterd setup` for this address to sign in again"


class GrantError(LoginError):
    def __init__(self, code: str, description: str) -> None:
        super().__init__(f"the sign-in was refused: {code} {description}".strip())
        self.code = code


@contextmanager
def session(oauth: OAuth, secret: str | None, **keys: Any) -> Iterator[OAuth2Session]:
    method = "client_secret_post" if secret else "none"
    try:
        with OAuth2Session(
            oauth.client_id,
            secret,
            token_endpoint_auth_method=method,
            default_timeout=TIMEOUT,
            **keys,
        ) as opened:
            yield opened
    except AuthlibBaseError as error:
        raise GrantError(str(error.error), error.description or "") from None
    except (requests.RequestException, ValueError) as error:
        raise MailboxError(
            f"no usable answer from {oauth.token_url} ({type(error).__name__}); check the network"
        ) from None


def store(oauth: OAuth, token: dict[str, Any], secret: str | None) -> None:
    if not token.get("refresh_token") or not token.get("access_token"):
        raise LoginError("the provider gave no lasting token; the client must allow offline access")
    kept = {key: token.get(key) for key in ("access_token", "refresh_token", "expires_at")}
    with replacing(oauth.token_file) as file:
        file.write(json.dumps(kept | {"client_secret": secret}).encode())


def stored(oauth: OAuth) -> dict[str, Any]:
    try:
        token = json.loads(oauth.token_file.read_bytes())
        return {
            k: token[k] for k in ("access_token", "refresh_token", "expires_at", "client_secret")
        }
    except (OSError, ValueError, KeyError, TypeError):
        raise LoginError(f"there is no usable token in {oauth.token_file}; {_AGAIN}") from None


def access_tokens(oauth: OAuth) -> Iterator[str]:
    """The stored one if it should still be good; then, in case it was not, a fresh one."""
    token = stored(oauth)
    if (token["expires_at"] or 0) > time.time() + MARGIN:
        yield token["access_token"]
    try:
        with session(oauth, token["client_secret"]) as opened:
            fresh = opened.refresh_token(oauth.token_url, token["refresh_token"])
    except GrantError as error:
        raise LoginError(f"{error}; {_AGAIN}") from None
    store(oauth, fresh, token["client_secret"])
    yield fresh["access_token"]
