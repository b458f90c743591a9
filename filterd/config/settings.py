"""The top level of the config. Every key is optional."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_state_path
from pydantic import Field, ValidationInfo, field_validator, model_validator

from filterd.config.accounts import Account
from filterd.config.base import AnyCase, ConfigPath, OneOrMany, Section
from filterd.config.doors import Listening, Smtp, Spamd, Submission
from filterd.config.web import Web
from filterd.errors import ConfigError

SYSTEM_CONFIG = Path("/etc/filterd/config.yaml")
SYSTEM_STATE = Path("/var/lib/filterd")
PAGE_RULES = "web-rules.yaml"  # in the state folder, where even a sandboxed daemon may write


class Config(Section):
    state: ConfigPath = Field(default_factory=lambda: user_state_path("filterd"))
    database: str | None = Field(default=None, repr=False)  # it may hold a password
    rules: Annotated[tuple[ConfigPath, ...], OneOrMany] = Field(default=(), validate_default=True)
    caution: Annotated[Literal["low", "normal", "high"], AnyCase] = "normal"
    accounts: Annotated[tuple[Account, ...], OneOrMany] = ()
    smtp: Smtp | None = None
    submission: Submission | None = None
    spamd: Spamd | None = None
    web: Web | None = None

    @model_validator(mode="before")
    @classmethod
    def _system_state(cls, keys: Any, info: ValidationInfo) -> Any:
        """The system's config means the system's state, whoever reads it."""
        if (info.context or {}).get("folder") == SYSTEM_CONFIG.parent:
            return {"state": SYSTEM_STATE, **keys}
        return keys

    @field_validator("state", mode="wrap")
    @classmethod
    def _own_folder(cls, typed: Any, resolve: Callable[[Any], Path]) -> Path:
        """It is created if need be, and closed to other users."""
        if isinstance(typed, str) and (unset := re.match(r"\$[{}\w]+", os.path.expandvars(typed))):
            raise ValueError(f"{unset[0]} is not set; write the path out")
        state, home = resolve(typed), Path(os.path.expanduser("~"))
        shared = {home, *home.parents, Path("/tmp"), SYSTEM_STATE.parent} - {SYSTEM_STATE}
        if state in shared and not os.path.exists(state / "filterd.db"):
            raise ValueError(f"name a folder for filterd alone, such as {state / 'filterd'}")
        return state

    @field_validator("database")
    @classmethod
    def _postgresql(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise ValueError("use postgresql://USER@HOST/NAME, or leave it out for SQLite")
        return url

    @field_validator("rules")
    @classmethod
    def _with_page_rules(cls, paths: tuple[Path, ...], info: ValidationInfo) -> tuple[Path, ...]:
        saved = info.data.get("state", Path()) / PAGE_RULES
        return (*paths, saved) if os.path.exists(saved) and saved not in paths else paths

    @field_validator("accounts")
    @classmethod
    def _distinct(cls, accounts: tuple[Account, ...]) -> tuple[Account, ...]:
        names: set[str] = set()
        mailboxes: set[tuple[str, int]] = set()
        for account in accounts:
            if account.name in names:
                raise ValueError(
                    f"two accounts are named `{account.name}`; give each its own `name`"
                )
            if (account.origin, account.imap_port) in mailboxes:
                raise ValueError(f"{account.origin} is listed twice; remove one")
            names.add(account.name)
            mailboxes.add((account.origin, account.imap_port))
        return accounts

    @property
    def profiles(self) -> list[str]:
        """Those that some door uses."""
        names = {account.profile for account in self.accounts}
        if self.smtp:
            names |= {self.smtp_profile, *self.smtp.profiles.values()}
        for door in (self.submission, self.spamd):
            names |= {"default", *door.profiles.values()} if door else set()
        return sorted(names) or ["default"]

    @property
    def doors(self) -> list[Listening]:
        return [door for door in (self.smtp, self.submission, self.spamd, self.web) if door]

    @property
    def smtp_account(self) -> Account | None:
        """The account that watches the Maildir which `smtp` delivers to."""
        path = self.smtp.deliver.path if self.smtp else None
        watchers = (a for a in self.accounts if path and a.origin == str(path.resolve()))
        return next(watchers, None)

    @property
    def smtp_profile(self) -> str:
        """For recipients who have none. One mailbox is never judged by two models."""
        return account.profile if (account := self.smtp_account) else "default"

    def check_runnable(self) -> None:
        if not (self.accounts or self.doors):
            raise ConfigError(
                "there is nothing to watch; add a mailbox with `filterd setup ADDRESS`,"
                " or set `listen` under `smtp`, `submission`, `spamd` or `web` in the config"
            )

    def authserv_ids(self, profile: str) -> list[str]:
        return [each for a in self.accounts if a.profile == profile for each in a.authserv_id]
