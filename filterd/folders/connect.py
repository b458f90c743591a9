"""Signing in to an IMAP server, over verified TLS, with each failure in a user's words."""

import re
import socket
import ssl
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from imapclient import SocketTimeout, exceptions

from filterd.config import Account
from filterd.folders.client import Client
from filterd.folders.model import LimitError, LoginError, MailboxError

TIMEOUT = SocketTimeout(connect=15, read=60)
COMMAND_SECONDS = 60
_ATOM = re.compile(r"[\w@.+=/-]+", re.A)
_TEMPORARY = re.compile(r"\[(?:UNAVAILABLE|LIMIT|INUSE)\]|too many simult|socket error", re.I)
_LIMITED = re.compile(r"bandwidth limit|throttled|rate limit", re.I)


def password(account: Account) -> str:
    if account.password_file:
        try:
            return first_line(account.password_file.read_bytes(), str(account.password_file))
        except OSError as error:
            raise LoginError(
                f"cannot read the password: {error.filename}: {error.strerror}"
            ) from None
    try:
        done = subprocess.run(
            str(account.password_command),
            shell=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMMAND_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:  # its text would show the command, which may hold a secret
        raise MailboxError("`password_command` failed or hung; try it in a shell") from None
    return first_line(done.stdout, "`password_command`")


def first_line(data: bytes, source: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise LoginError(f"the secret from {source} is not UTF-8; save it as UTF-8") from None
    if not text.strip():
        raise LoginError(f"the secret from {source} is empty")
    return text.lstrip("\r\n").split("\n")[0].removesuffix("\r")


def connect(account: Account) -> Client:
    refusal = LoginError()
    for secret in _secrets(account):
        try:
            return _connect(account, secret)
        except LoginError as error:
            refusal = error
    raise refusal


def _secrets(account: Account) -> Iterable[str]:
    if not account.oauth:
        return [password(account)]
    from filterd.oauth import access_tokens  # its libraries take 30 MB

    return access_tokens(account.oauth)


def _connect(account: Account, secret: str) -> Client:
    client = _reach(account)
    try:
        _log_in(client, account, secret)
        if client.has_capability("ID"):  # NetEase refuses SELECT without it
            with suppress(exceptions.IMAPClientError):
                client.id_({"name": "filterd"})
    except BaseException:
        with suppress(OSError):
            client.shutdown()
        raise
    return client


@cache
def _system_trust() -> ssl.SSLContext:
    """Shared by all accounts, since the system's certificates take about a megabyte."""
    return ssl.create_default_context()


def _reach(account: Account) -> Client:
    where = f"{account.host}:{account.imap_port}"
    try:
        ca_file = account.ca_file
        context = ssl.create_default_context(cafile=ca_file) if ca_file else _system_trust()
    except OSError as error:
        raise MailboxError(f"cannot use `ca_file` {account.ca_file}: {error.strerror}") from None
    try:
        tls = account.security == "tls"
        client = Client(
            account.host, account.imap_port, ssl=tls, ssl_context=context, timeout=TIMEOUT
        )
        if account.security == "starttls":
            client.starttls(context)
    except ssl.SSLCertVerificationError as error:
        raise MailboxError(
            f"the certificate of {where} cannot be trusted ({error.verify_message});"
            " check `host`, or name your server's own CA certificate in `ca_file`"
        ) from None
    except ssl.SSLError as error:
        raise MailboxError(
            f"no TLS with {where} ({error.reason}); port 143 wants `security: starttls`"
        ) from None
    except exceptions.CapabilityError:
        raise MailboxError(f"{where} does not offer STARTTLS; try `security: tls`") from None
    except (socket.gaierror, UnicodeError):
        raise MailboxError(f"cannot find {account.host}; check `host` and the network") from None
    except (OSError, exceptions.IMAPClientError) as error:
        cause = getattr(error, "strerror", None) or error
        raise MailboxError(
            f"cannot reach {where} ({cause}); check `host`, `port` and `security`"
        ) from None
    return client


def _log_in(client: Client, account: Account, secret: str) -> None:
    login = str(account.login)
    try:
        if account.oauth:
            client.oauth2_login(login, secret)
        elif _ATOM.fullmatch(login) and secret.isascii():
            client.login(login, secret)
        else:  # LOGIN, as imaplib writes it, carries only plain ASCII
            client.plain_login(login, secret)
    except exceptions.LoginError as error:
        said = re.sub(r"^b['\"]|['\"]$", "", str(error).replace(secret, "..."))
        check_limit(account, said)
        if _TEMPORARY.search(said):
            raise MailboxError(f"{account.host} takes no login just now: {said}") from None
        fix = "that IMAP is turned on for it" if account.oauth else "the password"
        raise LoginError(
            f"{account.host} refused the login of {login} ({said}); check `login` and {fix}"
        ) from None


def check_limit(account: Account, said: str) -> None:
    if _LIMITED.search(said):
        raise LimitError(f"{account.host} limits how much filterd may download, for now: {said}")
