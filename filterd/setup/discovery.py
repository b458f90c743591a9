"""Finding an address's IMAP server: known providers, autoconfig, SRV records, then its MX.

Only servers with TLS are offered, and autoconfig is read only over verified HTTPS.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import dns.exception
import dns.resolver
import requests
from urllib3.exceptions import HTTPError

from filterd.mail.domains import organisation
from filterd.setup.providers import BY_DOMAIN, BY_HOST, Server

TIMEOUT = 6
MAX_BYTES = 200_000
OWN_AUTOCONFIG = (
    "https://autoconfig.{domain}/mail/config-v1.1.xml",
    "https://{domain}/.well-known/autoconfig/mail/config-v1.1.xml",
)
DIRECTORY = "https://autoconfig.thunderbird.net/v1.1/{domain}"  # is told the domain, nothing more
_SECURITY = {"SSL": "tls", "STARTTLS": "starttls"}


def discover(domain: str) -> Server | None:
    if known := BY_DOMAIN.get(domain):
        return known
    own = [partial(_autoconfig, url, domain) for url in OWN_AUTOCONFIG]
    server = _first(*own, partial(_srv, domain)) or _first(
        partial(_autoconfig, DIRECTORY, domain), partial(_by_exchanger, domain)
    )
    if server and (known := BY_HOST.get(server.host)):
        return replace(known, found_by=server.found_by)
    return server


def _first(*ways: Callable[[], Server | None]) -> Server | None:
    """They run together, and the earliest listed that has an answer wins."""
    pool = ThreadPoolExecutor(len(ways))
    try:
        return next(filter(None, pool.map(lambda way: way(), ways)), None)
    finally:
        pool.shutdown(wait=False)


def _autoconfig(template: str, domain: str) -> Server | None:
    url = template.format(domain=domain)
    try:
        with requests.get(url, timeout=TIMEOUT, stream=True) as response:
            hops = (*response.history, response)
            if not response.ok or any(urlsplit(hop.url).scheme != "https" for hop in hops):
                return None
            root = ElementTree.fromstring(response.raw.read(MAX_BYTES, decode_content=True))
    except (OSError, HTTPError, ElementTree.ParseError, ValueError, LookupError):
        return None
    offers = []
    for offer in root.iterfind(".//incomingServer[@type='imap']"):
        host, port, kind, login = (
            offer.findtext(name, "").strip()
            for name in ("hostname", "port", "socketType", "username")
        )
        if host and port.isdecimal() and kind.upper() in _SECURITY:
            host = host.replace("%EMAILDOMAIN%", domain).lower()
            server = Server(host, int(port), _SECURITY[kind.upper()], found_by="autoconfig")
            offers.append(replace(server, login=login or server.login))
    return min(offers, key=lambda offer: offer.security != "tls", default=None)


def _records(name: str, kind: str) -> list[Any]:
    try:
        return list(dns.resolver.resolve(name, kind, lifetime=TIMEOUT))
    except dns.exception.DNSException:
        return []


def _srv(domain: str) -> Server | None:
    for service, security in (("_imaps", "tls"), ("_imap", "starttls")):
        records = _records(f"{service}._tcp.{domain}.", "SRV")
        for record in sorted(records, key=lambda each: (each.priority, -each.weight)):
            if host := str(record.target).rstrip(".").lower():
                vouched = organisation(host) == organisation(domain)
                return Server(host, record.port, security, found_by="SRV record", vouched=vouched)
    return None


def _by_exchanger(domain: str) -> Server | None:
    records = _records(f"{domain}.", "MX")
    if not records:
        return None
    host = str(min(records, key=lambda each: each.preference).exchange).rstrip(".").lower()
    owner = organisation(host)
    server = BY_DOMAIN.get(owner) or (_autoconfig(DIRECTORY, owner) if owner != domain else None)
    return server and replace(server, found_by="MX record")
