"""The spamd protocol, with the real spamc and by hand."""

import re
import socket
import subprocess
import zlib
from contextlib import suppress

import pytest
from conftest import require
from hypothesis import given
from hypothesis import strategies as st
from listening import Running, untagged
from mailboxes import mail
from support import until
from test_smtp import ODD

from filterd.doors import listeners
from filterd.spamd import RequestError, read_request


@pytest.fixture
def door(tmp_path):
    with Running(tmp_path, "spamd", profiles={"Sales": "sales"}) as door:
        yield door


def spamc(door, raw, *flags):
    require("spamc")
    path = door.config.spamd.listen.path
    where = ["-U", path] if path else ["-d", "127.0.0.1", "-p", str(door.port)]
    done = subprocess.run(
        ["spamc", *where, "-s", "100000000", *flags], input=raw, capture_output=True, timeout=60
    )
    return done.returncode, done.stdout


def ask(door, *pieces):
    with socket.create_connection(("127.0.0.1", door.port), 60) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            client.sendall(piece)
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as file:
            return file.read()


def request(verb, raw, version="1.5"):
    return f"{verb} SPAMC/{version}\r\nContent-length: {len(raw)}\r\n\r\n".encode() + raw


def test_check_symbols_report_and_ping(door):
    ham, spam = mail("ham"), mail("spam")
    assert spamc(door, spam, "-c") == (1, b"25.0/5.0\n")
    assert spamc(door, ham, "-c")[0] == 0
    assert spamc(door, spam, "-y") == (0, b"test-spam")
    assert b"rule test-ham" in spamc(door, ham, "-R")[1]
    assert b"rule test-spam" in spamc(door, spam, "-r")[1]
    assert spamc(door, ham, "-r") == (0, b"")
    assert spamc(door, b"", "-K")[0] == 0
    until(lambda: [row[1] for row in door.decisions()] == ["spamd"] * 6)


@pytest.mark.parametrize("flags", [(), ("--headers",)])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("first", [b"", b"From desk@spam.example Mon Jan  4 10:00:00 2027\n"])
def test_process_and_headers_only_add_our_headers(door, flags, newline, first):
    raw = mail("spam", "Café\n\nX-Spam-Flag: quoted").replace(b"\r\n", newline)
    code, out = spamc(door, first + b"X-Spam-Flag: NO" + newline + raw, "-E", *flags)
    assert (code, untagged(out.removeprefix(first))) == (1, ("YES", raw))
    assert out.startswith(first + b"X-Spam-Flag: YES" + newline)


@pytest.mark.parametrize("name", ODD)
def test_odd_mail_comes_back_byte_for_byte(door, name):
    head, _, body = ask(door, request("PROCESS", ODD[name])).partition(b"\r\n\r\n")
    assert f"EX_OK\r\nContent-length: {len(body)}\r\n".encode() in head
    assert untagged(body)[1] == ODD[name]


def test_tell_teaches_the_users_profile(door):
    raw, counts = mail("offer"), door.engine.profile("sales").ledger.counts
    assert b"successfully" in spamc(door, raw, "-u", "sales", "-L", "spam")[1]
    assert b"already" in spamc(door, raw, "-u", "sales", "-L", "spam")[1]
    assert counts() == {"ham": 0, "spam": 1}
    spamc(door, raw, "-u", "sales", "-C", "revoke")
    assert counts() == {"ham": 1, "spam": 0}
    assert b"successfully" in spamc(door, raw, "-u", "sales", "-L", "forget")[1]
    assert counts() == {"ham": 0, "spam": 0}
    spamc(door, raw, "-u", "stranger", "-L", "ham")
    assert door.engine.profile().ledger.counts() == {"ham": 1, "spam": 0}


def test_a_unix_socket_left_by_a_kill_is_taken_over(tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "s"))
    with Running(tmp_path, "spamd", listen="./s") as door:
        assert spamc(door, mail("spam"), "-c")[0] == 1
    assert not (tmp_path / "s").exists()


def test_exim_gets_only_the_spam_header(door):
    reply = ask(door, request("REPORT", mail("spam"), "1.2"))
    assert re.match(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 25.0 / 5.0\r\n\r\nfilterd: spam", reply)


def test_a_request_may_come_in_any_form(door):
    raw = mail("spam")
    whole, packed = request("PROCESS", raw), zlib.compress(raw)
    expected = ask(door, whole)
    assert ask(door, *(whole[at : at + 1] for at in range(len(whole)))) == expected
    assert ask(door, whole + b"\r\n") == expected
    assert ask(door, b"PROCESS SPAMC/1.5\n\n" + raw) == expected
    assert ask(door, b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + packed) == expected


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", 76),
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 5000, 76),
        (request("PROCESS", mail("ham"))[:-5], 76),
        (request("PROCESS", mail("ham")) + b"more", 76),
        (b"TELL SPAMC/1.5\r\nSet: local\r\n\r\nA: b", 76),
        (request("CHECK", bytes(3 << 20)), 65),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(3 << 20)), 65),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(mail("ham"))[:-9], 65),
    ],
    ids=lambda value: "request" if isinstance(value, bytes) else None,
)
def test_a_bad_request_gets_an_error(tmp_path, data, code):
    with Running(tmp_path, "spamd", max_size_mb=1) as door:
        assert ask(door, data).startswith(b"SPAMD/1.0 %d " % code)


def test_spamc_delivers_what_is_too_big_as_it_was(tmp_path):
    with Running(tmp_path, "spamd", max_size_mb=0.01) as door:
        assert spamc(door, raw := mail("spam", "x" * 2_000_000)) == (0, raw)


def test_a_dry_run_calls_nothing_spam(tmp_path):
    with Running(tmp_path, "spamd", dry_run=True) as door:
        assert spamc(door, mail("spam"), "-c") == (0, b"4.9/5.0\n")


def test_a_stalled_client_loses_its_place(tmp_path):
    with (
        Running(tmp_path, "spamd", timeout=1.5, max_connections=1) as door,
        socket.create_connection(("127.0.0.1", door.port), 60) as stalled,
    ):
        with socket.create_connection(("127.0.0.1", door.port), 60) as second:
            assert second.recv(99).startswith(b"SPAMD/1.0 75 ")
        assert stalled.recv(1) == b""
        assert b"PONG" in ask(door, b"PING SPAMC/1.5\r\n")


def test_a_client_that_never_reads_its_answer_loses_its_place(tmp_path):
    with (
        Running(tmp_path, "spamd", timeout=1.5, max_connections=1) as door,
        socket.create_connection(("127.0.0.1", door.port), 60) as deaf,
    ):
        deaf.sendall(request("PROCESS", mail("ham", "x" * 30_000_000)))
        (listener,) = door.doors._listeners._listeners.values()
        until(lambda: not listener.connections)
        assert b"PONG" in ask(door, b"PING SPAMC/1.5\r\n")


def test_strangers_are_turned_away(door, monkeypatch):
    monkeypatch.setattr(listeners, "_ip_address", lambda _: "192.0.2.9")
    with socket.create_connection(("127.0.0.1", door.port), 60) as client:
        assert client.recv(99).startswith(b"SPAMD/1.0 77 ")


WORDS = [b"CHECK SPAMC/1.5", b"\r\n", b"\n", b"Content-length:", b"Compress: ", b"9", b"\xc2\xb2"]


@given(st.lists(st.sampled_from(WORDS) | st.binary(max_size=5)).map(b"".join), st.booleans())
def test_any_head_is_read_or_refused(head, well_begun):
    with suppress(RequestError):
        found = read_request(b"CHECK SPAMC/1.5\r\n" * well_begun + head)
        assert found.verb == "CHECK"
        assert found.length is None or found.length >= 0
