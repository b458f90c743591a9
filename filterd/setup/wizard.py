"""The steps of `filterd setup` up to a working sign-in. What no flag has said is asked for."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from getpass import getpass
from pathlib import Path
from typing import Any

from filterd.config import Account
from filterd.config.accounts import USUAL_PORTS
from filterd.config.oauth import OAuth
from filterd.errors import ConfigError
from filterd.folders import roles
from filterd.folders.model import LoginError
from filterd.folders.watcher import mailbox_for
from filterd.setup.enrolment import Enrolment
from filterd.setup.providers import BY_DOMAIN, BY_HOST, Server

TRIES = 3
_ADDRESS = re.compile(r"([^\s@<>,;]+)@((?:[\w-]{1,63}\.)*[\w-]{1,63})")


@dataclass(frozen=True)
class Wishes:
    address: str
    host: str | None
    port: int | None
    security: str | None
    login: str | None
    ca_file: Path | None
    maildir: Path | None
    password: str | None
    password_file: Path | None
    password_command: str | None
    oauth: str | None
    client_id: str | None
    client_secret: str | None
    device_code: bool
    name: str | None
    profile: str | None


class Wizard:
    def __init__(
        self,
        wishes: Wishes,
        enrolment: Enrolment,
        say: Callable[[str], None],
        ask: Callable[[str], str] | None,
    ) -> None:
        """Without `ask`, a missing answer is an error that names its flag."""
        self._wishes, self._enrolment, self._say, self._ask = wishes, enrolment, say, ask

    def sign_in(self) -> Account:
        wishes, enrolment = self._wishes, self._enrolment
        if not (address := _ADDRESS.fullmatch(wishes.address)):
            raise ConfigError(f"`{wishes.address}` is not an address such as me@example.org")
        enrolment.existing = next(filter(self._is_meant, enrolment.config.accounts), None)
        if enrolment.existing:
            self._refuse_changes(enrolment.existing)
            self._say(
                f"{enrolment.existing.name} is already in {enrolment.path}, which stays as it is."
            )
        else:
            self._describe(address[1], address[2].lower())
        account = enrolment.account()
        needs_secret = not enrolment.existing or wishes.password is not None
        for left in reversed(range(TRIES)):
            if needs_secret:
                self._get_secret(account)
            try:
                return self._look_in(enrolment.account())
            except LoginError as error:
                renewable = not needs_secret if account.oauth else self._may_ask_password(account)
                if not (left and renewable):
                    raise
                self._say(str(error))
                needs_secret = True
        raise AssertionError("the last try returns or raises")

    def _is_meant(self, account: Account) -> bool:
        wishes = self._wishes
        if wishes.maildir:
            return bool(account.maildir and account.maildir.resolve() == wishes.maildir.resolve())
        names = (account.name.lower(), str(account.login).lower())
        same_login = (
            account.login == wishes.login if wishes.login else wishes.address.lower() in names
        )
        same_port = wishes.port in (None, account.imap_port)
        return same_login and same_port and wishes.host in (None, account.host)

    def _refuse_changes(self, account: Account) -> None:
        for key in ("name", "profile", "security", "ca_file", "password_command"):
            if (wish := getattr(self._wishes, key)) is not None:
                wish = wish.absolute() if isinstance(wish, Path) else wish
                if wish != getattr(account, key):
                    path = self._enrolment.path
                    raise ConfigError(f"{account.name} is in {path} already; edit its {key} there")

    def _describe(self, local: str, domain: str) -> None:
        wishes, enrolment = self._wishes, self._enrolment
        keys = enrolment.keys = {"name": enrolment.fresh_name(wishes.name or wishes.address[:70])}
        if wishes.profile:
            keys["profile"] = wishes.profile
        if wishes.maildir:
            keys["maildir"] = str(wishes.maildir.absolute())
            return
        server = self._server(domain)
        login = server.login.replace("%EMAILADDRESS%", wishes.address)
        login = login.replace("%EMAILLOCALPART%", local).replace("%EMAILDOMAIN%", domain)
        keys |= {"host": server.host, "port": server.port, "security": server.security}
        keys["login"] = wishes.login or login
        if wishes.ca_file:
            keys["ca_file"] = str(wishes.ca_file.absolute())
        self._say(f"Server: {server.host}:{server.port}, {server.security} ({server.found_by})")
        if provider := wishes.oauth or (None if server.takes_password else server.oauth):
            keys["oauth"] = self._oauth_keys(provider)
        elif wishes.password_command:
            keys["password_command"] = wishes.password_command
        elif wishes.password_file and not wishes.password_file.stat().st_mode & 0o077:
            keys["password_file"] = str(wishes.password_file.absolute())
        else:
            keys["password_file"] = enrolment.secret_path(enrolment.path.parent, ".password").name
        if server.advice and not provider:
            self._say(server.advice)

    def _server(self, domain: str) -> Server:
        wishes = self._wishes
        server = self._named(wishes.host) if wishes.host else self._discover(domain)
        security = wishes.security or ("starttls" if wishes.port == 143 else server.security)
        usual = server.port if security == server.security else USUAL_PORTS[security]
        return replace(server, port=wishes.port or usual, security=security)

    def _named(self, host: str) -> Server:
        return replace(BY_HOST.get(host.lower(), Server(host)), found_by="as given")

    def _discover(self, domain: str) -> Server:
        from filterd.setup.discovery import discover

        if domain not in BY_DOMAIN and (close := get_close_matches(domain, BY_DOMAIN, 1, 0.88)):
            # Mistyped names of the big providers are registered, and would get the password.
            doubt = f"{domain} looks like a slip for {close[0]}"
            if not self._confirm(f"{doubt}. Is it right as typed?"):
                raise ConfigError(f"{doubt}; correct the address, or give --host")
        server = discover(domain) if "." in domain else None
        if server is None:
            if self._ask:
                self._say(f"There is no mail server for {domain} on record. Is it spelt right?")
                if host := self._ask("IMAP server (empty to stop)"):
                    return self._named(host)
            raise ConfigError(
                f"found no mail server for {domain}; check the address, or give --host"
            )
        if not server.vouched:
            doubt = f"only DNS says that the server of {domain} is {server.host}"
            if not self._confirm(f"{doubt[0].upper()}{doubt[1:]}. Send your password there?"):
                raise ConfigError(f"{doubt}; if that is right, give it as --host")
        return server

    def _oauth_keys(self, provider: str) -> dict[str, Any]:
        client_id = self._wishes.client_id
        if not client_id and self._ask:
            self._say(f"{provider.title()} needs a client ID of your own: see docs/accounts.md.")
            client_id = self._ask("Client ID")
        if not client_id:
            raise ConfigError(
                f"{provider} needs --client-id; docs/accounts.md shows how to get one"
            )
        token_file = self._enrolment.secret_path(self._enrolment.config.state, ".token")
        return {"provider": provider, "client_id": client_id, "token_file": str(token_file)}

    def _get_secret(self, account: Account) -> None:
        wishes = self._wishes
        if account.oauth:
            self._get_token(account.oauth, str(account.login))
        elif account.password_file and not (
            wishes.password_file and wishes.password_file.absolute() == account.password_file
        ):
            password = wishes.password
            if password is None and self._ask:
                password = getpass(f"Password for {account.login}: ")
            if password is None:
                raise ConfigError(
                    "give the password by --password-file, --password-command or --password-stdin"
                )
            self._enrolment.stage_password(account.password_file, password)

    def _get_token(self, oauth: OAuth, login: str) -> None:
        from filterd import oauth as tokens
        from filterd.setup import consent

        secret = self._wishes.client_secret
        with suppress(LoginError):
            secret = secret or tokens.stored(oauth)["client_secret"]
        if not secret and oauth.provider == "google" and self._ask:
            secret = getpass("Client secret: ")
        if self._wishes.device_code:
            token = consent.by_device_code(oauth, secret, self._say)
        else:
            token = consent.by_browser(oauth, secret, login, self._say)
        staged = self._enrolment.stage(oauth.token_file)
        tokens.store(oauth.model_copy(update={"token_file": staged}), token, secret)

    def _may_ask_password(self, account: Account) -> bool:
        return bool(self._ask and account.password_file) and self._wishes.password is None

    def _confirm(self, question: str) -> bool:
        return bool(self._ask and self._ask(f"{question} [y/N]").lower() in ("y", "yes"))

    def _look_in(self, account: Account) -> Account:
        with closing(mailbox_for(account)) as mailbox:
            mailbox.open()
            found = roles.assign(mailbox.folders(), account.folders)
        self._say(f"{'Opened' if account.maildir else 'Signed in'}. {roles.summary(found)}.")
        return account
