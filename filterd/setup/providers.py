"""The providers whose IMAP settings we know without asking."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Server:
    host: str
    port: int = 993
    security: str = "tls"
    login: str = "%EMAILADDRESS%"
    found_by: str = "a known provider"
    vouched: bool = True
    """False if only unsigned DNS names this host, and it is outside the address's domain."""
    oauth: str | None = None
    takes_password: bool = True
    advice: str = ""


_APP_PASSWORD = "It needs an app password, not the one that you sign in with"
_PROVIDERS = {  # the domains of its addresses, then those of its mail exchangers
    Server(
        "imap.gmail.com",
        oauth="google",
        advice=f"{_APP_PASSWORD}: https://myaccount.google.com/apppasswords"
        " (needs 2-step verification). Or use --oauth google.",
    ): "gmail.com googlemail.com google.com",
    Server("outlook.office365.com", oauth="microsoft", takes_password=False): (
        "outlook.com hotmail.com live.com msn.com hotmail.co.uk hotmail.de hotmail.fr outlook.de"
    ),
    Server("imap.mail.me.com", login="%EMAILLOCALPART%", advice=f"{_APP_PASSWORD}."): (
        "icloud.com me.com mac.com"
    ),
    Server("imap.mail.yahoo.com", advice=f"{_APP_PASSWORD}."): "yahoo.com ymail.com yahoo.co.uk",
    Server("imap.fastmail.com", advice=f"{_APP_PASSWORD}."): (
        "fastmail.com fastmail.fm messagingengine.com"
    ),
    Server("imap.gmx.net", advice="First turn on IMAP in its webmail."): "gmx.net gmx.de gmx.at",
    Server("imap.gmx.com", advice="First turn on IMAP in its webmail."): "gmx.com",
    Server("imap.163.com", advice="The password is its authorisation code."): "163.com",
    Server(
        "127.0.0.1",
        1143,
        "starttls",
        advice="It needs Proton Bridge, Bridge's password, and Bridge's certificate as --ca-file.",
    ): "proton.me protonmail.com pm.me protonmail.ch",
}
BY_DOMAIN = {name: server for server, names in _PROVIDERS.items() for name in names.split()}
BY_HOST = {server.host: server for server in _PROVIDERS if server.security == "tls"}
