"""Signing in to an IMAP server, over verified TLS, with each failure in a user's words."""

import socket
import ssl
import subprocess
from contextlib import suppress

from imapclient import IMAPClient, SocketTimeout, exceptions

from filterd.config import Account
from filterd.folders.model import LoginError, MailboxError

TIMEOUT = SocketTimeout(connect=15, read=60)
COMMAND_SECONDS = 60
_TEMPORARY = ("[UNAVAILABLE]", "[LIMIT]", "[INUSE]", "too many", "socket error")


def password(account: Account) -> str:
    """The first line of the file, or of what the command prints."""
    try:
        if account.password_file:
            source, data = str(account.password_file), account.password_file.read_bytes()
        else:
            source = "`password_command`"
            data = subprocess.run(
                str(account.password_command),
                shell=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=COMMAND_SECONDS,
                check=True,
            ).stdout
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise MailboxError(
            f"cannot read the password: {error.filename}: {error.strerror}"
        ) from None
    except subprocess.SubprocessError:  # its text would show the command, which may hold a secret
        raise MailboxError("`password_command` failed or hung; try it in a shell") from None
    except UnicodeError:
        raise MailboxError(f"the password from {source} is not UTF-8; save it as UTF-8") from None
    if not text.strip():
        raise MailboxError(f"the password from {source} is empty")
    return text.lstrip("\r\n").split("\n")[0].removesuffix("\r")


def connect(account: Account) -> IMAPClient:
    secret, client = password(account), _reach(account)
    try:
        _log_in(client, account, secret)
        if client.has_capability("ID"):  # NetEase refuses SELECT without it
            with suppress(exceptions.IMAPClientError):
                client.id_({"name": "filterd"})
    except BaseException:
        with suppress(OSError):
            client.shutdown()
        raise
    client.normalise_times = False
    return client


def _reach(account: Account) -> IMAPClient:
    where = f"{account.host}:{account.imap_port}"
    try:
        context = ssl.create_default_context(cafile=account.ca_file)
    except OSError as error:
        raise MailboxError(f"cannot use `ca_file` {account.ca_file}: {error.strerror}") from None
    try:
        tls = account.security == "tls"
        client = IMAPClient(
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


def _log_in(client: IMAPClient, account: Account, secret: str) -> None:
    login = str(account.login)
    try:
        if (
            (login + secret).isascii()
            and login.isprintable()
            and " " not in login
            and "\\" not in login
        ):
            client.login(login, secret)
        else:  # LOGIN, as imaplib writes it, carries only plain ASCII
            client.plain_login(login, secret)
    except exceptions.LoginError as error:
        said = str(error).replace(secret, "...").removeprefix("b'").removesuffix("'")
        if any(sign.lower() in said.lower() for sign in _TEMPORARY):
            raise MailboxError(f"{account.host} takes no login just now: {said}") from None
        raise LoginError(
            f"{account.host} refused the login of {login} ({said}); check `login` and the password"
        ) from None
