"""One account on its way into the config. Until `commit`, the config and its secrets are as they
were, and leaving the block by any road removes what was staged.
"""

import os
import re
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from filterd.config import Account, Config, fix_for, from_yaml
from filterd.errors import ConfigError
from filterd.files import replacing
from filterd.setup.config_text import with_account
from filterd.yamlfile import parse_yaml, read_yaml


class Enrolment:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.config: Config = from_yaml(read_yaml(self.path) if self.path.exists() else None)
        self.keys: dict[str, Any] = {}
        """Of a new account, as the config will have them."""
        self.existing: Account | None = None
        self._staged: dict[Path, Path] = {}  # by the place where each will go

    def fresh_name(self, wanted: str) -> str:
        taken = {account.name for account in self.config.accounts}
        names = (wanted if n == 1 else f"{wanted}-{n}" for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)

    def secret_path(self, folder: Path, suffix: str) -> Path:
        """A place for this account's secret that no file has."""
        stem, number = re.sub(r"[^\w@+-]+", "_", self.keys["name"].replace(".", "-")), 1
        while (path := folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}").exists():
            number += 1
        return path

    def stage(self, final: Path) -> Path:
        """Where to write a secret that will be at `final` after `commit`."""
        final.parent.mkdir(parents=True, exist_ok=True)
        return self._staged.setdefault(final, final.with_name(f".{final.name}.{os.getpid()}"))

    def stage_password(self, final: Path, password: str) -> None:
        with replacing(self.stage(final)) as file:
            file.write(f"{password}\n".encode())

    def account(self) -> Account:
        """As the config will have it, but reading the staged secrets."""
        account = self.existing or from_yaml(parse_yaml(self._text(), self.path)).accounts[-1]
        if account.password_file in self._staged:
            return account.model_copy(update={"password_file": self._staged[account.password_file]})
        if account.oauth and (staged := self._staged.get(account.oauth.token_file)):
            oauth = account.oauth.model_copy(update={"token_file": staged})
            return account.model_copy(update={"oauth": oauth})
        return account

    def commit(self) -> None:
        """Secrets first: a kill in between leaves a spare file, not a config that lacks one."""
        text = None if self.existing else self._text()
        while self._staged:
            final, staged = self._staged.popitem()
            staged.replace(final.resolve())
        if text:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            mode = self.path.stat().st_mode & 0o777 if self.path.exists() else 0o644
            if "password_command" in self.keys:  # it may spell out the password
                mode &= 0o770
            with replacing(self.path.resolve()) as file:
                file.write(text)
                os.fchmod(file.fileno(), mode)

    def _text(self) -> bytes:
        try:
            Account.model_validate(self.keys)
        except ValidationError as error:
            first = error.errors()[0]
            raise ConfigError(": ".join([*map(str, first["loc"]), fix_for(first)])) from None
        return with_account(
            self.path.read_bytes() if self.path.exists() else b"", self.keys, self.path
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for staged in self._staged.values():
            staged.unlink(missing_ok=True)
