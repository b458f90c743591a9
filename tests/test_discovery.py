"""Finding the server, with the web and DNS both played by servers on loopback."""

import socket
import threading
from contextlib import suppress

import dns.message
import dns.resolver
import dns.rrset
import pytest
from websites import website

from filterd.setup import discovery

XML = """<clientConfig><emailProvider>
<incomingServer type="pop3"><hostname>pop.x</hostname><port>995</port><socketType>SSL</socketType>
</incomingServer>
<incomingServer type="imap"><hostname>imap.%EMAILDOMAIN%</hostname><port>143</port>
<socketType>{}</socketType><username>%EMAILLOCALPART%</username></incomingServer>
</emailProvider></clientConfig>"""


@pytest.fixture
def world(dovecot, monkeypatch):
    """A dict of pages by path, and of DNS records by name and type."""
    known = {}

    def answer_queries(server):
        with suppress(OSError):
            while True:
                data, peer = server.recvfrom(2000)
                reply = dns.message.make_response(dns.message.from_wire(data))
                (question,) = reply.question
                if record := known.get((str(question.name), question.rdtype.name)):
                    found = dns.rrset.from_text(question.name, 60, "IN", question.rdtype, record)
                    reply.answer.append(found)
                server.sendto(reply.to_wire(), peer)

    def page(path, _):
        found = known.get(path, "")
        return 302 if found.startswith("http") else 200 if found else 404, found

    with website(page, dovecot.root) as site, socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer_queries, args=(server,), daemon=True).start()
        resolver = dns.resolver.Resolver(configure=False)
        resolver.port, resolver.nameservers = server.getsockname()[1], ["127.0.0.1"]
        monkeypatch.setattr(dns.resolver, "default_resolver", resolver)
        monkeypatch.setattr(discovery, "OWN_AUTOCONFIG", [site + "/own/{domain}"])
        monkeypatch.setattr(discovery, "DIRECTORY", site + "/directory/{domain}")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(dovecot.cert))
        yield known


SRV = ("_imaps._tcp.home.example.", "SRV")
MX = ("home.example.", "MX")
GOOD = XML.format("STARTTLS")


@pytest.mark.parametrize(("known", "found"), [
    ({}, None),
    ({"/own/home.example": GOOD, SRV: "0 1 993 b.home.example."}, ("imap.home.example", 143, True)),
    ({"/directory/home.example": GOOD}, ("imap.home.example", 143, True)),
    ({"/own/home.example": XML.format("plain")}, None),
    ({"/own/home.example": "<html>Parked"}, None),
    ({SRV: "0 1 994 mail.home.example."}, ("mail.home.example", 994, True)),
    ({SRV: "0 1 993 mail.elsewhere.example."}, ("mail.elsewhere.example", 993, False)),
    ({SRV: "0 0 0 ."}, None),
    ({MX: "1 aspmx.l.google.com."}, ("imap.gmail.com", 993, True)),
    ({MX: "1 mx.host.example.", "/directory/host.example": GOOD}, ("imap.host.example", 143, True)),
])  # fmt: skip
def test_each_way_of_finding_a_server(world, known, found):
    world.update(known)
    server = discovery.discover("home.example")
    assert (server and (server.host, server.port, server.vouched)) == found


def test_autoconfig_counts_only_over_verified_https(world, monkeypatch):
    with website(lambda *_: (200, GOOD)) as plain:
        world["/own/home.example"] = plain
        assert discovery.discover("home.example") is None
    world["/own/home.example"] = GOOD
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert discovery.discover("home.example") is None


def test_known_providers(world):
    assert discovery.discover("icloud.com").login == "%EMAILLOCALPART%"
    assert not discovery.discover("hotmail.com").takes_password
