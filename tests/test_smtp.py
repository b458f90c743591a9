"""The incoming proxy, between a client and a next hop that do as each test says."""

import base64
import os
import smtplib
import ssl
import subprocess
import threading
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import dkim
import pytest
from dovecot import CERT
from listening import Hop, Running, Talk, on_the_wire, untagged
from mailboxes import MaildirUser, mail
from support import until

from filterd.doors import judge, listeners, recorder, spool
from filterd.engine import Filter
from filterd.errors import StoreError
from filterd.mail import parse
from filterd.smtp import client
from filterd.store.health import reports
from filterd.verdict import tagged_spam


@pytest.fixture
def hop():
    with closing(Hop()) as hop:
        yield hop


@pytest.fixture
def start(tmp_path, hop):
    """Starts the door, and returns it with a client that has said EHLO."""
    with ExitStack() as stack:

        def start(**keys):
            door = stack.enter_context(Running(tmp_path, "smtp", **{"deliver": hop.url, **keys}))
            return door, stack.enter_context(Talk(door.port))

        yield start


@pytest.fixture
def from_afar(monkeypatch):
    monkeypatch.setattr(listeners, "_ip_address", lambda _: "192.0.2.9")


def fail(*_, **__):
    raise RuntimeError("a bug")


def test_it_tags_relays_and_records(start, hop):
    door, talk = start()
    ham, spam = mail("ham"), mail("spam")
    assert [talk.send(ham), talk.send(spam)] == ["250 queued as 42\r\n"] * 2
    assert [untagged(each) for each in hop.mail] == [("NO", ham), ("YES", spam)]
    assert [tagged_spam(parse(each)) for each in hop.mail] == [False, True]
    assert door.engine.profile().decisions.tagged_spam(parse(spam).identity())
    until(lambda: door.decisions() == [("default", "smtp", "ham"), ("default", "smtp", "spam")])


def test_senders_at_once_each_get_their_own_verdict(start, hop):
    door, _ = start()

    def send(kind):
        with Talk(door.port) as talk:
            return [talk.send(mail(kind))[:3] for _ in range(20)]

    with ThreadPoolExecutor(6) as senders:
        assert list(senders.map(send, ["ham", "spam"] * 3)) == [["250"] * 20] * 6
    verdicts = Counter((flag, parse(raw).sender) for flag, raw in map(untagged, hop.mail))
    assert verdicts == {("NO", "desk@ham.example"): 60, ("YES", "desk@spam.example"): 60}
    until(lambda: len(door.decisions()) == 120)


ODD = {
    "empty": b"",
    "no headers": b"\r\nX-Spam-Flag: in the body\r\n",
    "dots": mail("ham", ".\n..\n.a\n\n."),
    "long lines": mail("ham", "x" * 3_000_000, f"X-Long: {'y' * 1_000_000}\n"),
    "8 bits, NUL, CR": mail("ham") + b"\xff\xfe caf\xe9 \0 a\rb\r\r\n",
    "deep MIME": b"Content-Type: message/rfc822\r\n\r\n" * 100_000,
    "deep HTML": mail("x", "<div>" * 100_000, "Content-Type: text/html; charset=x-none\n"),
    "many parts": mail("x", "--b\n\nx\n" * 10_000, "Content-Type: multipart/mixed; boundary=b\n"),
    "bad base64": mail("x", "=*=*", "Content-Transfer-Encoding: base64\n"),
    "past the read limit": mail("ham", ("." + "z" * 997 + "\n") * 18_000),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_mail_arrives_byte_for_byte(start, hop, name):
    _, talk = start()
    assert talk.send(ODD[name]).startswith("250")
    assert untagged(hop.mail[0])[1] == ODD[name]
    assert b"unscored" not in hop.mail[0][:200]


def test_a_dkim_signature_still_verifies(start, hop):
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "1024"])
    public = subprocess.check_output(["openssl", "pkey", "-pubout", "-outform", "DER"], input=key)
    raw = mail("spam", "Café  \n.dot\n" + "x" * 2000, "X-Odd:  spaced \n\tand folded\n")
    raw = dkim.sign(raw, b"s", b"spam.example", key, canonicalize=(b"simple", b"simple")) + raw
    start()[1].send(raw)
    assert dkim.verify(hop.mail[0], dnsfunc=lambda *_, **__: b"p=" + base64.b64encode(public))


def test_copies_of_our_headers_are_dropped(start, hop):
    raw = mail("spam", "X-Spam-Flag: quoted", "X-Spam-Flagged: kept\n")
    forged = raw.replace(b"To:", b"x-spam-STATUS : No,\r\n\tfilterd\r\nTo:")
    start()[1].send(b"X-Spam-Flag: NO\r\n" + forged)
    assert untagged(hop.mail[0]) == ("YES", raw)


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r\n", b"\r.\r"])
def test_only_the_real_end_ends_a_message(start, hop, end):
    _, talk = start()
    talk.begin()
    talk.say(mail("ham") + b"a" + end + b"MAIL FROM:<second@away.example>\r\n.\r\n")
    assert len(hop.wire) == 1
    assert b"MAIL FROM:<second" in hop.wire[0]
    assert b"." not in hop.wire[0].splitlines()


def test_the_envelope_is_passed_on_as_written(start, hop):
    _, talk = start()
    lines = [
        "XFORWARD NAME=[UNAVAILABLE] ADDR=192.0.2.1 HELO=a+20b",
        "MAIL FROM:<> BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=MiXed SIZE=10",
        "RCPT TO:<δοκιμή@home.example> NOTIFY=NEVER ORCPT=rfc822;Me@home.example",
        'RCPT TO:<"odd >name"@home.example>',
        "RCPT TO:<a..b.@home.example>",
    ]
    assert all(name in talk.offers for name in ("DSN", "SMTPUTF8", "8BITMIME", "XFORWARD"))
    assert [talk.say(line)[:3] for line in lines] == ["250"] * 5
    assert hop.commands[1:] == lines


def test_a_plain_next_hop_gets_only_what_it_knows(start, hop):
    hop.answers["EHLO"] = "502 what?"
    _, talk = start()
    assert "DSN" not in talk.offers
    talk.say("XFORWARD ADDR=192.0.2.1")
    assert talk.say("MAIL FROM:<a@away.example> SMTPUTF8 SIZE=10 AUTH=<>").startswith("250")
    assert hop.commands[2:] == ["MAIL FROM:<a@away.example>"]


def test_pipelined_commands_are_all_answered(start, hop):
    _, talk = start()
    opening = b"MAIL FROM:<a@away.example>\r\nRCPT TO:<me@home.example>\r\nDATA\r\n"
    talk.socket.sendall((opening + on_the_wire(mail("ham"))) * 2 + b"QUIT\r\n")
    assert [talk.reply()[:3] for _ in range(9)] == ["250", "250", "354", "250"] * 2 + ["221"]
    assert len(hop.mail) == 2


def test_mistakes_are_named_and_harm_nothing(start, hop):
    _, talk = start()
    for line, code in (
        ("RCPT TO:<me@home.example>", "503"),
        ("DATA", "503"),
        ("MAIL", "501"),
        ("MAIL FROM:", "501"),
        ("MAIL FROM:<a@away.example", "501"),
        ("MAIL FROM:<a\r@away.example>", "501"),
        ("MAIL FROM:<a@away.example> WHAT=1", "555"),
        ("XFORWARD WHAT=1", "501"),
        ("AUTH PLAIN AGEAYg==", "502"),
        ("MAIL FROM:<" + "a" * 200_000 + ">", "500"),
        ("mail from: a@away.example", "250"),
        ("MAIL FROM:<a@away.example>", "503"),
        ("RCPT TO:<>", "501"),
        ("RSET", "250"),
    ):
        assert talk.say(line)[:3] == code, line[:50]
    assert talk.send(mail("ham")).startswith("250")


def test_made_up_commands_are_not_kept(start):
    _, talk = start()
    tracemalloc.start()
    try:
        assert {talk.say(f"{n}{'X' * 100_000}")[:3] for n in range(100)} == {"500"}
        assert tracemalloc.get_traced_memory()[0] < 5_000_000
    finally:
        tracemalloc.stop()


def test_refusals_pass_back_for_each_recipient(start, hop):
    hop.answers |= {"RCPT TO:<gone": "550-5.1.1 no\r\n550 such user", "RCPT TO:<full": "452 full"}
    _, talk = start()
    talk.say("MAIL FROM:<a@away.example>")
    replies = [talk.say(f"RCPT TO:<{name}@home.example>") for name in ("gone", "full", "me")]
    assert replies == ["550-5.1.1 no\r\n550 such user\r\n", "452 full\r\n", "250 fine\r\n"]


@pytest.mark.parametrize(
    ("stage", "answer", "code"),
    [
        ("greeting", "554 go away", "451"),
        ("greeting", "* OK IMAP", "451"),
        ("greeting", "", "451"),
        ("MAIL", "421 closing", "451"),
        ("MAIL", "553 not you", "553"),
        ("RCPT", "", "451"),
        ("DATA", "250 too early", "451"),
        ("DATA", "554 no", "554"),
        (".", "", "451"),
        (".", "452 disk full", "452"),
        (".", "550 a virus", "550"),
        (".", partial(threading.Event().wait, 3), "451"),
    ],
)
def test_no_250_without_the_next_hops(start, hop, monkeypatch, stage, answer, code):
    healthy = dict(hop.answers)
    hop.answers[stage] = answer
    if callable(answer):
        monkeypatch.setattr(client, "DELIVERY_SECONDS", 0.1)
    _, talk = start()
    lines = ("MAIL FROM:<>", "RCPT TO:<me@home.example>", "DATA", on_the_wire(mail("ham")))
    assert next(reply for reply in map(talk.say, lines) if reply[0] in "45")[:3] == code
    hop.answers = healthy
    monkeypatch.undo()
    talk.say("RSET")
    assert talk.send(mail("ham")).startswith("250")


def test_a_next_hop_that_resets_between_commands_is_a_temporary_failure(start, hop, caplog):
    door, talk = start()
    talk.begin()
    (listener,) = door.doors._listeners._listeners.values()
    (session,) = listener.connections
    door.doors._listeners.loop.call_soon_threadsafe(session.hop._writer.transport.abort)
    until(lambda: not session.hop.connected)
    assert talk.say(on_the_wire(mail("ham"))).startswith("451")
    assert "unexpected" not in caplog.text


def test_a_next_hop_that_is_down_shows_in_status(start, hop):
    hop.close()
    door, talk = start()
    assert talk.say("MAIL FROM:<>").startswith("451")
    until(lambda: "nothing is listening" in str(reports(door.engine.database)))


@pytest.mark.parametrize("size", [1, 2 * judge.SMALL])
@pytest.mark.parametrize("how", ["fails", "hangs"])
def test_if_scoring_fails_the_mail_goes_on(start, hop, monkeypatch, how, size):
    release = threading.Event()
    monkeypatch.setattr(judge, "PATIENCE_SECONDS", 0.2)
    hangs = how == "hangs"
    monkeypatch.setattr(Filter, "score_many", lambda *_, **__: fail(hangs and release.wait()))
    raw = mail("spam", "x" * size)
    try:
        reply = start(reject_above=5)[1].send(b"X-Spam-Flag: YES\r\n" + raw)
    finally:
        release.set()
    assert reply.startswith("250")
    assert untagged(hop.mail[0]) == ("NO", raw)
    assert b"filterd=unscored" in hop.mail[0]


def test_a_bug_of_ours_is_a_temporary_failure(start, monkeypatch):
    monkeypatch.setattr(client.Client, "send", fail)
    assert start()[1].send(mail("ham")).startswith("421")


def test_a_full_disk_is_a_temporary_failure(start, hop, monkeypatch):
    door, talk = start()
    monkeypatch.setattr(door.engine, "state", door.engine.state / "gone")
    assert talk.send(mail("ham", "x" * 2 * spool.IN_MEMORY)).startswith("451")
    assert talk.send(mail("ham")).startswith("250")
    assert len(hop.mail) == 1


def test_a_store_that_cannot_be_written_holds_up_no_mail(start, hop, monkeypatch):
    def refuse(*_):
        raise StoreError("disk full")

    monkeypatch.setattr(recorder, "insert", refuse)
    door, talk = start()
    assert talk.send(mail("spam")).startswith("250")
    until(lambda: "disk full" in str(reports(door.engine.database)))
    assert not door.engine.profile().decisions.spam_to_come


def test_decisions_do_not_pile_up_behind_a_slow_store(start, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_WAITING_BYTES", 3000)
    door, talk = start()
    door.engine.profile()
    with door.engine.database.transaction():
        assert all(talk.send(mail("ham")).startswith("250") for _ in range(20))
    until(lambda: "too slow" in str(reports(door.engine.database)))
    assert len(door.decisions()) < 20


@pytest.mark.parametrize(("limit", "code"), [(10, "550"), (1000, "250"), (-1000, "550")])
def test_rejecting_is_opt_in_and_only_for_spam(start, hop, limit, code):
    _, talk = start(reject_above=limit)
    assert [talk.send(mail(kind))[:3] for kind in ("spam", "ham")] == [code, "250"]
    assert len(hop.mail) == 1 + (code == "250")


def test_a_dry_run_rejects_and_flags_nothing(start, hop):
    assert start(dry_run=True, reject_above=5)[1].send(mail("spam")).startswith("250")
    assert untagged(hop.mail[0])[0] == "NO"
    assert b"No, score=4.9 required=5.0 filterd=spam" in hop.mail[0]


def test_a_rescued_message_is_not_tagged_again(start, hop):
    door, talk = start()
    door.engine.profile().learn(raw := mail("spam"), spam=False)
    talk.send(raw)
    assert untagged(hop.mail[0])[0] == "NO"


def test_the_recipient_picks_the_profile(start):
    door, talk = start(profiles={"Sales@home.example": "sales", "@bücher.example": "shop"})
    talk.say("MAIL FROM:<>")
    others = ("sales+x@HOME.example", "me@home.example", "a@xn--bcher-kva.example")
    codes = [talk.say(f"RCPT TO:<{each}>")[:3] for each in ("sales@home.example", *others)]
    assert codes == ["250", "250", "452", "452"]
    talk.say("RSET")
    for each in others:
        talk.send(mail("ham"), to=each)
    until(lambda: [row[0] for row in door.decisions()] == ["sales", "default", "shop"])
    assert door.config.profiles == ["default", "sales", "shop"]


def test_strangers_may_only_write_to_our_domains(start, hop, from_afar):
    _, talk = start(domains="Home.Example")
    assert "XFORWARD" not in talk.offers
    assert talk.say("XFORWARD ADDR=127.0.0.1").startswith("550")
    talk.say("MAIL FROM:<>")
    for address in (
        *("a@away.example", "a@sub.home.example", "a%away.example@home.example", "root"),
        *("away.example!a@home.example", '"a@away.example"@home.example', "a@[192.0.2.1]"),
        "@away.example:a@home.example",
    ):
        assert talk.say(f"RCPT TO:<{address}>").startswith("554"), address
    for address in ("me@HOME.example", "Postmaster"):
        assert talk.say(f"RCPT TO:<{address}>").startswith("250")
    assert "XFORWARD ADDR=192.0.2.9 SOURCE=REMOTE" in hop.commands


@pytest.mark.parametrize(("network", "code"), [("192.0.2.0/24", "220"), ("10.0.0.1", "554")])
def test_only_trusted_networks_may_connect(tmp_path, hop, from_afar, network, code):
    with (
        Running(tmp_path, "smtp", deliver=hop.url, trusted_networks=network) as door,
        Talk(door.port, greet=False) as talk,
    ):
        assert talk.greeting[:3] == code


def test_starttls_forgets_what_came_before(start, hop, tmp_path):
    subprocess.run(CERT.split(), cwd=tmp_path, check=True, capture_output=True)
    door, _ = start(tls_cert="cert.pem", tls_key="key.pem")
    with smtplib.SMTP("127.0.0.1", door.port, "client.example", 60) as smtp:
        smtp.ehlo()
        smtp.mail("before@away.example")
        smtp.starttls(context=ssl.create_default_context(cafile=tmp_path / "cert.pem"))
        smtp.ehlo()
        assert smtp.rcpt("me@home.example")[0] == 503
        smtp.sendmail("a@away.example", "me@home.example", raw := mail("ham", "x" * 500_000))
    assert untagged(hop.mail[0])[1] == raw


def test_an_oversize_message_gets_552(start, hop):
    _, talk = start(max_size_mb=0.01)
    assert talk.say("MAIL FROM:<> SIZE=20000").startswith("552")
    assert talk.send(mail("ham", "x" * 2_000_000)).startswith("552")
    assert talk.send(mail("ham")).startswith("250")
    assert len(hop.mail) == 1


def test_too_many_connections_get_421(start):
    door, first = start(max_connections=1)
    with Talk(door.port, greet=False) as second:
        assert second.greeting.startswith("421")
    assert first.send(mail("ham")).startswith("250")
    first.say("QUIT")
    until(lambda: Talk(door.port, greet=False).greeting.startswith("220"))


def test_a_stalled_client_times_out_but_a_slow_next_hop_is_not_its_fault(start, hop):
    hop.answers["."] = lambda: threading.Event().wait(2.5) or "250 at last"
    door, talk = start(timeout=2)
    with Talk(door.port) as stalled:
        stalled.begin()
        stalled.socket.sendall(b"Subject: half")
        assert talk.send(mail("ham")) == "250 at last\r\n"
        assert [stalled.reply()[:3], stalled.reply()] == ["421", ""]
    assert len(hop.mail) == 1


def test_a_big_message_being_scored_holds_up_no_other(start, hop, monkeypatch):
    held, release, score = threading.Event(), threading.Event(), Filter.score_many

    def slowly(self, messages, **keys):
        if messages[0].size > judge.SMALL:
            held.set()
            release.wait(60)
        return score(self, messages, **keys)

    monkeypatch.setattr(Filter, "score_many", slowly)
    door, big = start()
    big.begin()
    big.socket.sendall(on_the_wire(mail("ham", "x" * 200_000)))
    held.wait(60)
    with Talk(door.port) as small:
        assert small.send(mail("ham")).startswith("250")
    assert len(hop.mail) == 1
    assert not door.doors.stuck()
    monkeypatch.setattr(judge, "STUCK_SECONDS", 0)
    assert door.doors.stuck()
    release.set()
    assert big.reply().startswith("250")


def test_lmtp_takes_one_recipient_at_a_time(start, dovecot):
    _, talk = start(deliver=f"lmtp://127.0.0.1:{dovecot.lmtp_port}")
    talk.say("MAIL FROM:<> SMTPUTF8")
    assert [talk.say(f"RCPT TO:<lmtp{n}@home.example>")[:3] for n in (1, 2)] == ["250", "452"]
    talk.say("DATA")
    assert talk.say(on_the_wire(raw := mail("spam", ".dot"))).startswith("250")
    assert talk.send(raw, to="lmtp2@home.example").startswith("250")
    for number in (1, 2):
        (file,) = (dovecot.maildir(f"lmtp{number}@home.example") / "new").iterdir()
        assert file.read_bytes().endswith(raw.replace(b"\r", b""))


def test_a_maildir_is_made_and_spam_goes_to_its_junk(start, tmp_path):
    _, talk = start(deliver="maildir:Mail")
    for kind, flag, folder in (("ham", "NO", "new"), ("spam", "YES", ".Junk/new")):
        assert talk.send(raw := mail(kind)).startswith("250")
        (file,) = (tmp_path / "Mail" / folder).iterdir()
        assert untagged(file.read_bytes()) == (flag, raw)
    (tmp_path / "Mail/.Junk").rename(tmp_path / "Mail/.Spamverdacht")
    talk.send(mail("spam"))
    assert len(os.listdir(tmp_path / "Mail/.Spamverdacht/new")) == 2
    (tmp_path / "Mail/tmp").rmdir()
    assert talk.send(mail("ham")).startswith("451")


def test_a_watched_maildir_is_judged_with_its_accounts_profile(start, tmp_path):
    user = MaildirUser(tmp_path)
    account = user.account | {"profile": "mine", "folders": {"junk": "Lists"}}
    door, talk = start(deliver=f"maildir:{account['maildir']}", accounts=[account])
    talk.send(raw := mail("spam"))
    assert user.where(raw) == ["Lists"]
    until(lambda: door.decisions() == [("mine", "smtp", "spam")])


def test_a_busy_model_holds_up_no_other_profile(start, hop):
    door, waiting = start(profiles={"sales.example": "sales"})
    waiting.send(mail("ham"))
    with door.engine.profile()._lock, Talk(door.port) as other:
        waiting.begin()
        waiting.socket.sendall(on_the_wire(mail("spam")))
        assert other.send(mail("ham"), to="me@sales.example").startswith("250")
    assert waiting.reply().startswith("250")
    assert untagged(hop.mail[2])[0] == "YES"


def test_a_failed_handshake_frees_its_place(start, tmp_path, caplog):
    subprocess.run(CERT.split(), cwd=tmp_path, check=True, capture_output=True)
    door, talk = start(tls_cert="cert.pem", tls_key="key.pem", max_connections=1)
    assert talk.say("STARTTLS").startswith("220")
    talk.socket.sendall(b"this is not TLS\r\n")
    until(lambda: Talk(door.port, greet=False).greeting.startswith("220"))
    assert "ERROR" not in caplog.text


@pytest.mark.parametrize(("trusted", "flag"), [("192.0.2.9", "NO"), ("192.0.2.1", "YES")])
def test_only_our_own_server_can_vouch_for_a_sender(start, hop, from_afar, trusted, flag):
    door, talk = start(domains="home.example", trusted_networks=trusted, authserv_id="mx.example")
    door.engine.profile().sent(b"From: me@home.example\r\nTo: desk@spam.example\r\n\r\n")
    proof = "Authentication-Results: mx.example; dkim=pass header.d=spam.example\n"
    talk.send(mail("spam", headers=proof))
    assert untagged(hop.mail[0])[0] == flag
