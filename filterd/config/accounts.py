"""The `accounts` section: the mailboxes to watch."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from filterd.config.base import AnyCase, ConfigPath, Name, SecretPath, Section, Texts, is_loopback
from filterd.config.oauth import OAuth

USUAL_PORTS = {"tls": 993, "starttls": 143, "none": 143}


class FolderNames(Section):
    """Added to the folders found by flag or name. Spam is moved to the first of `junk`."""

    junk: Texts = ()
    trash: Texts = ()
    sent: Texts = ()
    ignore: Texts = ()


class Account(Section):
    name: Name
    profile: Name = "default"
    maildir: ConfigPath | None = None
    host: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Annotated[Literal["tls", "starttls", "none"], AnyCase] = "tls"
    ca_file: ConfigPath | None = None
    login: str | None = None
    password_file: SecretPath | None = None
    password_command: str | None = None
    oauth: OAuth | None = None
    authserv_id: Texts = ()
    folders: FolderNames = Field(default_factory=FolderNames)

    @property
    def imap_port(self) -> int:
        return self.port or USUAL_PORTS[self.security]

    @property
    def origin(self) -> str:
        """Which mailbox this is. When it changes, what we knew of its folders is void."""
        return str(self.maildir.resolve()) if self.maildir else f"{self.login} at {self.host}"

    @model_validator(mode="before")
    @classmethod
    def _default_name(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        if "password" in keys:
            raise ValueError(
                "`password` does not belong in the config; put it in a file of its own"
                " and name that in `password_file`, or use `password_command`"
            )
        return {"name": keys.get("login", "maildir"), **keys}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.maildir) == bool(self.host):
            raise ValueError("give either `host` (an IMAP server) or `maildir` (a folder)")
        if not self.host:
            return self
        if "/" in self.host or self.host.count(":") == 1 or " " in self.host:
            raise ValueError("`host` is a bare name such as imap.example.org; the port is `port`")
        if not self.login:
            raise ValueError("add `login`, the user name on the IMAP server")
        if sum(map(bool, (self.password_file, self.password_command, self.oauth))) != 1:
            raise ValueError("give one of `password_file`, `password_command` and `oauth`")
        if self.security == "none" and not is_loopback(self.host):
            raise ValueError(
                "`security: none` would send the password in the clear, so it is only for"
                " loopback; use `tls` or `starttls`"
            )
        return self
