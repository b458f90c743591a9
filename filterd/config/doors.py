"""The `smtp`, `submission` and `spamd` sections: the doors that listen on a socket."""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from filterd.config.base import (
    ConfigPath,
    Name,
    OneOrMany,
    SecretPath,
    Section,
    Texts,
    is_loopback,
    resolve,
)
from filterd.text import in_ascii

_PORTS = {"smtp": 25, "lmtp": 24, "smtps": 465}


class Address(NamedTuple):
    """A host and port, or else a path."""

    scheme: str = ""
    host: str = ""
    port: int = 0
    path: Path | None = None

    @property
    def local(self) -> bool:
        return self.path is not None or is_loopback(self.host)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return str(self.path or f"{host}:{self.port}")


def _address(text: object, info: ValidationInfo, ports: dict[str, int], example: str) -> Address:
    """`ports` has the usual port of each scheme that is allowed."""
    mistake = ValueError(f"write it like {example}")
    if not isinstance(text, str):
        raise mistake
    scheme, rest = "", text.strip()
    if rest.partition(":")[0].lower() in (*_PORTS, "maildir"):
        scheme, _, rest = rest.partition(":")
        scheme, rest = scheme.lower(), rest.strip().removeprefix("//")
    if scheme not in ports or not rest:
        raise mistake
    if scheme == "maildir" or rest.startswith(("/", "~", ".", "$", "unix:")):
        return Address(scheme, path=resolve(Path(rest.removeprefix("unix:")), info))
    try:
        url = urlsplit(f"//127.0.0.1:{rest}" if rest.isdigit() else f"//{rest}")
        port = ports[scheme] if url.port is None else url.port
        host = (url.hostname or "").encode("idna").decode()
    except ValueError:
        raise mistake from None
    if not (host and port) or " " in host or "@" in rest or url.path.strip("/") or url.query:
        raise mistake
    return Address(scheme, host, port)


def _listen(text: object, info: ValidationInfo) -> Address:
    return _address(text, info, {"": 0}, "127.0.0.1:10025, or as the path of a Unix socket")


def _deliver(text: object, info: ValidationInfo) -> Address:
    example = "smtp://127.0.0.1:10026, lmtp://127.0.0.1:24, lmtp:///path/to/socket or maildir:PATH"
    return _address(text, info, _PORTS | {"maildir": 0}, example)


def _upstream(text: object, info: ValidationInfo) -> Address:
    example = "smtps://smtp.example.org:465, or smtp://smtp.example.org:587 for STARTTLS"
    address = _address(text, info, {"smtps": 465, "smtp": 587}, example)
    if address.path:
        raise ValueError(f"write it like {example}")
    return address


def _network(text: Any) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(text.strip().replace("[", "").replace("]", ""), strict=False)
    except (ValueError, AttributeError):
        raise ValueError("write it like 192.0.2.7 or 192.0.2.0/24") from None
    if not network.prefixlen:
        raise ValueError("this would trust the whole internet; name your own networks")
    return network


def canonical(name: str) -> str:
    """An address, `@domain` or domain, spelt the one way in which we compare them."""
    local, at, domain = name.lower().removeprefix("@").rstrip(".").rpartition("@")
    return local + at + in_ascii(domain)


def _domain(text: str) -> str:
    if not (domain := canonical(text)).replace(".", "").replace("-", "").isalnum():
        raise ValueError("write one whole domain, like example.org; several go in [ ]")
    return domain


def _owner(text: str) -> str:
    if "*" in text:
        raise ValueError("* is no wildcard here; write an address, or a domain like example.org")
    return canonical(text)


Listen = Annotated[Address, PlainValidator(_listen)]
Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Profiles = dict[Annotated[str, AfterValidator(_owner)], Name]


class Listening(Section):
    listen: Listen
    max_size_mb: Annotated[float, Field(gt=0, le=2048)] = 64
    max_connections: Annotated[int, Field(ge=1)] = 100  # as many as Postfix has processes
    timeout: Seconds = 300  # RFC 5321, 4.5.3.2.7

    @property
    def max_bytes(self) -> int:
        return int(self.max_size_mb * (1 << 20))


class Incoming(Listening):
    trusted_networks: Annotated[tuple[Network, ...], OneOrMany] = ()
    profiles: Profiles = Field(default_factory=dict)
    authserv_id: Texts = ()

    def trusts(self, peer: str) -> bool:
        """Whether this IP address is in `trusted_networks`."""
        return bool(peer) and any(ip_address(peer) in each for each in self.trusted_networks)


class Tls(Section):
    tls_cert: SecretPath | None = None
    tls_key: SecretPath | None = None  # unless it is in the same file
    ca_file: ConfigPath | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("`tls_key` needs `tls_cert`")
        return self


class Smtp(Incoming, Tls):
    listen: Listen = Address("", "127.0.0.1", 10025)
    deliver: Annotated[Address, PlainValidator(_deliver)]
    domains: Annotated[tuple[Annotated[str, AfterValidator(_domain)], ...], OneOrMany] = ()
    reject_above: Annotated[float, Field(allow_inf_nan=False)] | None = None

    @model_validator(mode="after")
    def _closed(self) -> Self:
        if not (self.listen.local or self.domains or self.trusted_networks):
            raise ValueError(
                f"listening on {self.listen} would make an open relay; add the `domains` that"
                " you receive mail for, or the `trusted_networks` that may connect"
            )
        _no_loop(self.listen, self.deliver, "deliver")
        return self


class Submission(Listening, Tls):
    listen: Listen = Address("", "127.0.0.1", 1587)
    upstream: Annotated[Address, PlainValidator(_upstream)]
    profiles: Profiles = Field(default_factory=dict)
    refuse_spam: bool = False

    @model_validator(mode="after")
    def _private(self) -> Self:
        if not (self.listen.local or self.tls_cert):
            raise ValueError(
                f"on {self.listen} passwords would cross the network in the clear;"
                " add `tls_cert` and `tls_key`, or listen on 127.0.0.1"
            )
        _no_loop(self.listen, self.upstream, "upstream")
        return self


class Spamd(Incoming):
    listen: Listen = Address("", "127.0.0.1", 1783)

    @model_validator(mode="after")
    def _closed(self) -> Self:
        if not (self.listen.local or self.trusted_networks):
            raise ValueError(
                f"the spamd protocol has no login, so on {self.listen} anyone could teach the"
                " filter; add `trusted_networks`, or listen on 127.0.0.1"
            )
        return self


def _no_loop(listen: Address, target: Address, key: str) -> None:
    same_host = target.local or target.host == listen.host
    if same_host and (listen.port, listen.path) == (target.port, target.path):
        raise ValueError(f"`{key}` is filterd itself; name the server that comes after it")
