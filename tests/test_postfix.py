"""The real Postfix and Dovecot around the proxies, wired with the files in plugins/."""

import base64
import smtplib
import ssl
import uuid
from contextlib import ExitStack, closing

import pytest
from conftest import require
from listening import Hop, Running, Talk, free_port
from mailboxes import mail
from postfix import Postfix
from support import until

from filterd.config.doors import Address
from filterd.store.senders import Kind

PROVIDER = """\
smtpd_tls_cert_file = {cert}/cert.pem
smtpd_tls_key_file = {cert}/key.pem
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{sasl}
smtpd_authorized_xclient_hosts = 127.0.0.1
"""
SUBMISSION = """\
127.0.0.1:{} inet n - n - - smtpd
  -o smtpd_sasl_auth_enable=yes
  -o smtpd_relay_restrictions=permit_sasl_authenticated,reject
  -o {}
"""


def serve(plugin):
    require("postfix", "dovecot", "sievec")
    ports = {"smtp": free_port(), "smtps": free_port()}
    master = SUBMISSION.format(ports["smtp"], "smtpd_tls_security_level=encrypt")
    master += SUBMISSION.format(ports["smtps"], "smtpd_tls_wrappermode=yes")
    with Postfix(plugin, PROVIDER, master) as postfix:
        postfix.urls = {scheme: f"{scheme}://localhost:{port}" for scheme, port in ports.items()}
        yield postfix


@pytest.fixture(scope="module")
def after_queue():
    yield from serve("after-queue.cf")


@pytest.fixture(scope="module")
def before_queue():
    yield from serve("before-queue.cf")


@pytest.fixture
def me():
    return f"{uuid.uuid4().hex}@home.example"


def delivered(postfix, user, folder=""):
    (file,) = until(lambda: postfix.files(user, folder))
    return file.read_bytes().replace(b"\n", b"\r\n")


@pytest.mark.parametrize("mode", ["after_queue", "before_queue"])
def test_mail_is_filed_by_sieve_with_its_bytes_intact(request, tmp_path, me, mode):
    postfix = request.getfixturevalue(mode)
    text = "Café\n.\n..dots\n" + "x" * 5000
    ham, spam = mail("ham", text), mail("spam", text)
    with Running(tmp_path, "smtp", **postfix.keys), Talk(postfix.port) as talk:
        assert talk.say("XCLIENT ADDR=192.0.2.77").startswith("220")
        talk.say("EHLO client.example")
        assert talk.send(b"X-Spam-Flag: YES\r\n" + ham, to=me, sender="").startswith("250")
        talk.say("MAIL FROM:<desk@away.example> BODY=8BITMIME SMTPUTF8 RET=HDRS")
        assert talk.say(f"RCPT TO:<{me}> NOTIFY=NEVER").startswith("250")
        talk.say("DATA")
        assert talk.say(spam.replace(b"\n.", b"\n..") + b".\r\n").startswith("250")
        assert delivered(postfix, me).endswith(ham)
        assert delivered(postfix, me, ".Junk").endswith(spam)
    until(lambda: "orig_client=unknown[192.0.2.77]" in postfix.log)


def test_after_the_queue_mail_waits_for_filterd_and_profiles_need_no_retry(
    after_queue, tmp_path, me
):
    postfix, everyone = after_queue, [me, f"sales-{me}"]
    with smtplib.SMTP("127.0.0.1", postfix.port, "client.example", 60) as smtp:
        smtp.sendmail("desk@away.example", everyone, mail("ham"))
    until(lambda: postfix.log.count("status=deferred") == 2)
    until(lambda: not list((postfix.root / "queue/active").iterdir()))
    with Running(tmp_path, "smtp", **postfix.keys, profiles={everyone[1]: "sales"}) as door:
        postfix.retry()
        assert all(delivered(postfix, each) for each in everyone)
        until(lambda: {row[0] for row in door.decisions()} == {"default", "sales"})
    assert postfix.log.count("status=deferred") == 2


def test_before_the_queue_the_sender_hears_each_refusal(before_queue, tmp_path, me):
    postfix, keys = before_queue, {"reject_above": 10, "profiles": {f"sales-{me}": "sales"}}
    with Running(tmp_path, "smtp", **postfix.keys, **keys), Talk(postfix.port) as talk:
        assert talk.send(mail("spam"), to=me).startswith("550 5.7.1 Rejected as spam")
        talk.say("MAIL FROM:<>")
        assert [talk.say(f"RCPT TO:<{to}>")[:3] for to in (me, f"sales-{me}")] == ["250", "452"]
    with Talk(postfix.port) as talk:
        talk.say("MAIL FROM:<>")
        assert talk.say(f"RCPT TO:<{me}>").startswith("451")
    assert not postfix.files(me, ".Junk")


@pytest.fixture
def outgoing(before_queue, tmp_path):
    """Starts the submission proxy, and returns it with a client that has said EHLO."""
    with ExitStack() as stack:

        def start(scheme="smtps", **keys):
            usual = {
                "upstream": before_queue.urls[scheme],
                "ca_file": str(before_queue.dovecot.cert),
            }
            door = stack.enter_context(Running(tmp_path, "submission", **usual | keys))
            smtp = smtplib.SMTP("127.0.0.1", door.port, "client.example", 60)
            stack.callback(smtp.close)
            smtp.ehlo()
            return door, smtp

        yield start


def plain(password="secret"):
    return "PLAIN " + base64.b64encode(f"\0me@home.example\0{password}".encode()).decode()


@pytest.mark.parametrize(("scheme", "mechanism"), [("smtps", "PLAIN"), ("smtp", "LOGIN")])
def test_sent_mail_is_unchanged_and_makes_correspondents(
    outgoing, before_queue, me, caplog, scheme, mechanism
):
    caplog.set_level("INFO", "filterd")
    door, smtp = outgoing(scheme, profiles={"home.example": "mine"})
    smtp.user, smtp.password = "me@home.example", "secret"
    smtp.auth(mechanism, getattr(smtp, f"auth_{mechanism.lower()}"), initial_response_ok=False)
    smtp.sendmail("me@home.example", me, raw := mail("ham", ".é", "X-Spam-Flag: kept\n"))
    assert delivered(before_queue, me).endswith(raw)
    assert b"X-Spam-Status" not in delivered(before_queue, me)
    until(lambda: me in door.engine.profile("mine").senders.load()[Kind.CORRESPONDENT])
    kept = b"".join(file.read_bytes() for file in door.engine.state.glob("*.db*"))
    assert b"secret" not in kept + caplog.text.encode()


def test_a_long_oauth_token_passes(outgoing):
    _, smtp = outgoing()
    token = f"user=me@home.example\1pad={'x' * 1200}\1auth=Bearer secret\1\1"
    assert smtp.docmd("AUTH XOAUTH2", base64.b64encode(token.encode()).decode())[0] == 235


def test_nothing_is_relayed_without_a_login_that_the_server_accepts(outgoing):
    _, smtp = outgoing()
    assert smtp.mail("me@home.example")[0] == 530
    assert smtp.docmd("AUTH", plain("wrong"))[0] == 535
    assert smtp.docmd("AUTH ANONYMOUS")[0] == 504
    assert [smtp.docmd("AUTH LOGIN")[0], smtp.docmd("*")[0]] == [334, 501]
    assert smtp.mail("me@home.example")[0] == 530


def test_no_password_goes_to_a_server_that_is_not_verified(outgoing):
    code, text = outgoing(ca_file="")[1].docmd("AUTH", plain())
    assert (code, b"certificate cannot be trusted" in text) == (454, True)
    with closing(Hop()) as hop:
        code, text = outgoing(upstream=hop.url)[1].docmd("AUTH", plain())
    assert (code, b"does not offer STARTTLS" in text) == (454, True)
    assert not any("AUTH" in line for line in hop.commands)


def test_beyond_loopback_tls_comes_before_the_login(outgoing, before_queue, monkeypatch):
    monkeypatch.setattr(Address, "local", False)
    cert = before_queue.dovecot.cert
    _, smtp = outgoing(tls_cert=str(cert), tls_key=str(cert.with_name("key.pem")))
    assert not smtp.has_extn("auth")
    assert smtp.docmd("AUTH", plain())[0] == 538
    smtp.starttls(context=ssl.create_default_context(cafile=cert))
    assert smtp.login("me@home.example", "secret")[0] == 235


@pytest.mark.parametrize(
    ("keys", "code"),
    [({}, 250), ({"refuse_spam": True}, 550), ({"refuse_spam": True, "dry_run": True}, 250)],
)
def test_outgoing_spam_is_logged_or_refused(outgoing, me, caplog, keys, code):
    _, smtp = outgoing(**keys)
    smtp.login("me@home.example", "secret")
    smtp.mail("me@home.example")
    smtp.rcpt(me)
    assert smtp.data(mail("spam"))[0] == code
    assert "outgoing mail looks like spam" in caplog.text
    assert smtp.sendmail("me@home.example", me, mail("ham")) == {}


@pytest.mark.parametrize("verified", [True, False])
def test_the_incoming_proxy_says_starttls_to_a_next_hop_afar(
    before_queue, tmp_path, monkeypatch, verified
):
    monkeypatch.setattr(Address, "local", verified)
    keys = {"ca_file": str(before_queue.dovecot.cert)} if verified else {"domains": "home.example"}
    with (
        Running(tmp_path, "smtp", deliver=before_queue.urls["smtp"], **keys) as door,
        Talk(door.port) as talk,
    ):
        assert talk.say("MAIL FROM:<>").startswith("250")  # without TLS it would be 530
