"""The top level of the config. Every key is optional."""

from typing import Annotated, Literal

from platformdirs import user_state_path
from pydantic import Field, field_validator

from filterd.config.accounts import Account
from filterd.config.base import AnyCase, ConfigPath, OneOrMany, Section


class Config(Section):
    state: ConfigPath = Field(default_factory=lambda: user_state_path("filterd"))
    rules: Annotated[tuple[ConfigPath, ...], OneOrMany] = ()
    caution: Annotated[Literal["low", "normal", "high"], AnyCase] = "normal"
    accounts: Annotated[tuple[Account, ...], OneOrMany] = ()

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
        return sorted({account.profile for account in self.accounts}) or ["default"]

    def authserv_ids(self, profile: str) -> list[str]:
        return [each for a in self.accounts if a.profile == profile for each in a.authserv_id]
