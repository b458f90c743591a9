import base64
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from letters import letter

from filterd import Filter
from filterd.mail import Message, guard, mime, parse
from filterd.mail.addresses import addresses
from filterd.mail.message import ESSENTIAL

ALTERNATIVE = b"""From: =?utf-8?q?Caf=C3=A9?= <News@Example.COM>
To: me@example.org
Subject: This week's
\tmenu
Date: Mon, 2 Mar 2026 10:00:00 +0100
Message-ID: <1@example.com>
Content-Type: multipart/alternative; boundary="b"

--b
Content-Type: text/plain

Harmless minutes
--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<p>Soup of the d=
ay: <a href=3D"https://Menu.example.com/x">caf=C3=A9</a>
--b--
"""


def test_reads_what_a_client_shows_and_keeps_the_alternative_apart():
    message = parse(ALTERNATIVE)
    assert (message.sender_name, message.sender) == ("Café", "news@example.com")
    assert message.subject == "This week's menu"
    assert (message.text, message.alternative) == ("Soup of the day: café", "Harmless minutes")
    assert (message.links, message.traits) == (["menu.example.com"], ["html"])
    assert message.date == 1772442000


SAVED = {
    "crlf": ALTERNATIVE.replace(b"\n", b"\r\n"),
    "cr": ALTERNATIVE.replace(b"\n", b"\r"),
    "bom": b"\xef\xbb\xbf" + ALTERNATIVE,
    "mbox": b"From news@example.com Mon Mar  2 10:00:00 2026\n" + ALTERNATIVE + b"\n",
    "empty lines": b"\n\n" + ALTERNATIVE + b"\n\n",
    "no last line end": ALTERNATIVE.rstrip(),
    "status": b"X-Mozilla-Status: 0001\nStatus: RO\nX-Keywords:   \n" + ALTERNATIVE,
}


@pytest.mark.parametrize("form", SAVED)
def test_one_identity_and_one_score_however_it_was_saved(form, tmp_path):
    clean, saved = parse(ALTERNATIVE), parse(SAVED[form])
    assert (saved.identity(), saved.size) == (clean.identity(), clean.size)
    with Filter.open(tmp_path) as spam_filter:
        spam_filter.learn(letter("Soup of the day"), spam=True)
        spam_filter.learn(letter("Minutes", Subject="Meeting"), spam=False)
        assert spam_filter.score(SAVED[form]).score == spam_filter.score(ALTERNATIVE).score


PAGE = '<html><body><p>Soup of the day:&nbsp;\n<a href="https://menu.example.com/x">café</a>'
REBUILT = b"""Received: by mailbox.example.org
From: "=?iso-8859-1?Q?Caf=E9?=" <news@example.com>
To: "me@example.org" <me@example.org>
Subject: =?Windows-1252?Q?This_week=92s_menu?=
Date: Mon, 02 Mar 2026 09:00:00 +0000
Message-ID:
 <1@example.com>
Content-Type: multipart/related; boundary="_1_"

--_1_
Content-Type: multipart/alternative; boundary="_0_"

--_0_
Content-Type: text/plain; charset="Windows-1252"

Soup of the day: caf\xe9<https://menu.example.com/x> [https://pictures.example.net/a.png]
--_0_
Content-Type: text/html; charset="Windows-1252"
Content-Transfer-Encoding: base64

%b
--_0_--
--_1_
Content-Type: image/png; name="image001.png"

--_1_
Content-Type: application/pgp-signature; name="ATT00001.bin"

--_1_--
""" % base64.encodebytes(PAGE.encode("cp1252"))


def test_identity_survives_a_client_that_rebuilds_the_message():
    assert parse(REBUILT).identity() == parse(ALTERNATIVE).identity()


@pytest.mark.parametrize(
    ("old", "new"), [(b"Soup", b"Pills"), (b"Menu.example.com", b"evil.test"), (b"<1@", b"<2@")]
)
def test_a_copy_with_other_content_does_not_inherit_an_identity(old, new):
    assert parse(ALTERNATIVE.replace(old, new)).identity() != parse(ALTERNATIVE).identity()


@pytest.mark.parametrize(
    ("raw", "identity"),
    [
        (b"", "2ff45fff234c0e3872152d5affc9f9cb"),
        (ALTERNATIVE, "24055d0b74eec77d544b7d1e3e9c45d2"),
        (
            letter("Привет! www.example.net", attach=("Report 1.pdf", b"x")),
            "1e646628ec9a3383fea7e36f6439fea3",
        ),
        (letter(html="<p hidden>a</p>" + "Long text. " * 9000), "c158d1de9c244875d24dbe490a719628"),
    ],
    ids=range(4),
)
def test_identities_never_change(raw, identity):
    """Users' labels are filed under them."""
    assert parse(raw).identity() == identity


def test_an_excerpt_is_bounded():
    head = "".join(
        f"{name}: {'a' * 30_000}\n" for name in sorted(ESSENTIAL) if "content" not in name
    )
    hosts = " ".join(f"http://{n}{'a' * 300}" for n in range(400)).encode()
    files = b"--b\nContent-Type: a/%b; name=%b\n\n" % (b"b" * 300, b"c" * 300) * 300
    body = ALTERNATIVE[ALTERNATIVE.index(b"Content-Type") : -len(b"--b--\n")] + files
    message = parse(head.encode() + body.replace(b"Soup", hosts).replace(b"minutes", hosts))
    assert 200_000 < len(zlib.decompress(message.pack())) < 300_000


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "发票代开"),
        ("iso-2022-jp", "iso2022_jp", "お知らせ"),
        ("Shift_JIS", "shift_jis", "お知らせ"),
        ("ks_c_5601-1987", "cp949", "안녕"),
        ("koi8-r", "koi8_r", "Привет"),
        ('"iso-8859-7"', "iso8859_7", "Καλημέρα"),
        ("utf-7", "utf_7", "Frösche"),
        ("utf-16", "utf_16", "Frösche"),
    ],
)
def test_charsets(label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    head = f"Subject: =?{label.strip(chr(34))}?B?{encoded}?=\n"
    head += f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: BASE64\n\n"
    message = parse((head + encoded).encode())
    assert (message.subject, message.text) == (text, text)


@pytest.mark.parametrize(
    ("raw", "subject"),
    [
        (b"Subject: =?utf-8?q?caf?=\n =?utf-8?q?=C3=A9_noir?= now", "café noir now"),
        (b"Subject:=?utf-8?q?V?==?utf-8?q?ia?==?utf-8?b?Z3Jh?=", "Viagra"),
        (b"Subject: Re:=?utf-8?q?b?=!", "Re: b !"),
        (b" overhang\nSubject: still read", "still read"),
        (b"Subject: =?utf-8?q?a=0AX-Spam:_no?=", "a X-Spam: no"),
        (b"Subject: =?iso-8859-1?q?Fr\xf6sche?=", "Frösche"),
        ("Subject: 𝐖𝐢𝐧 ｎｏｗ cafe\u0301 fr\u200bee".encode(), "Win now café free"),
        (b"SUBJECT : first\nSubject: second", "first"),
        (b"X: 1\nnot a header\nSubject: still read", "still read"),
    ],
)
def test_subjects(raw, subject):
    assert parse(raw + b"\n\nbody").subject == subject


@pytest.mark.parametrize(
    ("header", "sender"),
    [
        ('"boss@example.org" <thief@example.net>', "thief@example.net"),
        ("boss@example.org <thief@example.net>", "thief@example.net"),
        ("=?utf-8?q?=3Cboss@example.org=3E?= <thief@example.net>", "thief@example.net"),
        ('"<boss@example.org>" thief@example.net', "thief@example.net"),
        ("thief@example.net (boss@example.org)", "thief@example.net"),
        ("Office, Main <Office@Example.com>", "office@example.com"),
        ("a@", ""),
    ],
)
def test_a_display_name_cannot_pass_for_the_sender(header, sender):
    assert parse(letter(From=header)).sender == sender


def test_address_lists():
    header = 'team: "A, b@c.example" <a@example.org>, x@example.net <B@example.org>;\nc@example.org'
    assert addresses(header) == ["a@example.org", "b@example.org", "c@example.org"]


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        ("filename*=utf-8''caf%C3%A9.pdf", "café.pdf"),
        ('filename*1=".exe"; filename*0="it\'s 100%"', "it's 100%.exe"),
        ('filename="=?utf-8?b?w6kuemlw?="', "é.zip"),
        ('filename="a;b.exe"', "a,b.exe"),
        ("filename=a report (1).doc; size=3", "a report (1).doc"),
    ],
)
def test_attachment_names(disposition, name):
    raw = letter(attach=("x", b"secret")).replace(b'filename="x"', disposition.encode())
    message = parse(raw)
    assert (message.attachment_names, message.text) == ([name], "Hello.")


MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"", ""),
        ("Subject: a\n\nПривет".encode(), "Привет"),
        ("Content-Type: text/html;\n a=b\n\nПривет".encode(), "Привет"),
        (b"Content-Type: text/plain;\n charset=latin1\n\ncaf\xe9", "café"),
        (b"Dear all, see http://example.org\nsoon", "Dear all, see http://example.org soon"),
        (b"Subject: a\n\nnu\0l", "nul"),
        (b"Content-Transfer-Encoding: base64\n\naGVs*bG8g\nd29ybGQ", "hello world"),
        (b"Content-Transfer-Encoding: quoted-printable\n\njoi= \nned", "joined"),
        (b"Content-Type: text\n\nbare type", "bare type"),
        (MIXED + b"no boundary", "no boundary"),
        (MIXED + b"--b\n\nnever closed", "never closed"),
        (MIXED + b"before\n--b  \n\none\n--b--\nafter", "one"),
        (MIXED + b"--b\nContent-Type: text/plain\nno empty line\n--b--", "no empty line"),
        (MIXED + b"--b\nContent-Type: message/rfc822\n\nSubject: x\n\ninner\n--b--", "inner"),
        (MIXED.replace(b"mixed", b"digest") + b"--b\n\nSubject: x\n\ninner\n--b--", "inner"),
    ],
)
def test_odd_structure(raw, text):
    assert parse(raw).text == text


HTML = b"Content-Type: text/html\n"
BASE64 = b"Content-Transfer-Encoding: base64\n"
OFFER = b"\nPHA+QnV5IG5vdw==\n"  # <p>Buy now


@pytest.mark.parametrize(
    ("part", "damaged"),
    [
        (HTML + b"Content-Transfer-Encoding: BASE64 \n" + OFFER, False),
        (HTML + b'Content-Transfer-Encoding : "base64"; (a)\n' + OFFER, False),
        (b"Content-Type : text/html charset=utf-8\n" + BASE64 + OFFER, False),
        (b"Content-Type: text/html; charset=no-such-charset\n" + BASE64 + OFFER, False),
        (b"Content-Type: text/html; charset=iso-2022-kr\n" + BASE64 + OFFER, False),
        (HTML + BASE64 + OFFER.replace(b"Q", b"*Q").replace(b"=", b""), True),
        (HTML + BASE64 + b"\nPHA+Qg==!\ndXkgbm93\n", True),
        (b" overhang\n" + HTML + BASE64 + OFFER, True),
        (HTML + BASE64 + OFFER + b"--b\nContent-Type: a/b\n" + BASE64 + b"\n*\n", True),
        (MIXED.replace(b"=b", b'="c;d"') + b"--c;d\n" + HTML + BASE64 + OFFER + b"--c;d--", True),
        (b"Content-Type: multipart/mixed\n\n--c\n" + HTML + BASE64 + OFFER, True),
    ],
)
def test_a_flaw_that_clients_forgive_hides_nothing(part, damaged):
    message = parse(b"Subject: Hi\n" + MIXED + b"--b\n\nMinutes\n--b\n" + part + b"\n--b--")
    assert (message.subject, message.text) == ("Hi", "Minutes Buy now")
    assert ("damaged" in message.traits) == damaged


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Disposition: attachment; filename=a.pdf.exe\n\nBuy now",
        MIXED + b"--b\nContent-Type: text/plain; NAME=a.pdf.exe\n\nBuy now",
        MIXED + b"--b\nContent-Type: text/html; name=a.pdf.exe\n"
        b"Content-Disposition: inline; filename*=utf-8''a.pdf%2Eexe\n\nBuy now",
    ],
)
def test_a_text_with_a_file_name_is_both_read_and_listed(raw):
    message = parse(raw)
    assert (message.text, message.attachment_names) == ("Buy now", ["a.pdf.exe"])


def test_quoted_printable_keeps_its_8_bit_text():
    raw = letter("Скидка=21", Content_Transfer_Encoding="quoted-printable")
    assert parse(raw).text == "Скидка!"


def test_only_the_plain_part_of_an_alternative_is_passed_over():
    inner = ALTERNATIVE[ALTERNATIVE.index(b"Content-Type") :]
    plain = b"--c\nContent-Type: text/plain\n\n%b\n"
    raw = MIXED.replace(b"=b", b"=c") + plain % b"Before" + b"--c\n" + inner + plain % b"After"
    message = parse(raw + b"--c--")
    assert (message.text, message.alternative) == (
        "Before Soup of the day: café After",
        "Harmless minutes",
    )


def nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
    return b"".join(level % (n, n) for n in range(depth)) + b"\nthe end"


def test_nesting_past_the_limit_is_read_as_text_even_when_encoded():
    assert parse(nested(guard.MAX_CONTAINERS)).traits == []
    wrapper = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    for raw in (nested(guard.MAX_CONTAINERS + 1), wrapper + base64.encodebytes(nested(20_000))):
        message = parse(raw)
        assert message.traits == ["damaged"]
        assert message.text.endswith("the end")


def test_nesting_that_would_overflow_the_stack_is_only_damage():
    assert parse(nested(100_000)).traits == ["damaged"]


def test_ten_thousand_parts():
    message = parse(MIXED + b"--b\n\n\n" * 10_000 + b"--b\n\nlast\n--b--")
    assert (message.text, message.traits) == ("last", [])


def test_filler_headers_hide_nothing():
    filler = b"".join(b"X-Filler-%d: =?utf-8?q?%s?=\n" % (n, b"x" * 70) for n in range(20_000))
    message = parse(filler + b"X-Long: " + b"a" * (2 << 20) + b"\n" + ALTERNATIVE)
    assert message.identity() == parse(ALTERNATIVE).identity()
    assert message.excerpt().headers["from"] == "Café <News@Example.COM>"
    assert len(message.pack()) < 20_000


def test_padding_hides_nothing():
    assert parse(letter("\n" * guard.MAX_LINES + "Buy now")).text == "Buy now"
    assert parse(letter(" \n\u200b\xa0" * 100_000 + "Buy now")).text == "Buy now"
    text = parse(letter("filler " * 50_000 + "Buy now")).text
    assert text.endswith("Buy now") and len(text) == mime.MAX_TEXT


def test_link_hosts():
    body = "http://bank.example@evil.test/a www.bare.test https://%65.test. http://[::1]/"
    assert parse(letter(body)).links == ["evil.test", "www.bare.test", "e.test", "[::1]"]


PIECES = [
    *ALTERNATIVE.splitlines(keepends=True),
    *(MIXED, b"\n", b"\r", b"\0", b"\xff", b" ", b"=?", b"?=", b'"', b"(", b"<", b">", b"@", b";"),
    *(b"From: ", b"Reply-To: ", b"Authentication-Results: ", b"Content-Type: text/html\n\n"),
    *(b"Content-Type: text/plain; charset=", b"utf-7\n\n+2AA-", b"utf-16", b"replacement"),
    *(b"=?utf-7?q?+2AA-?=", b"=?utf-16?b?", b"=?iso-2022-kr?q?\xe9", b"; name*=", b"'"),
    *(b"Content-Transfer-Encoding: base64\n", b"Content-Type: message/rfc822\n", b"Date: 1 Jan "),
    *(b"<a href=http://xn--", b"<area", b"</a>", b"<p hidden>", b"&#xd800;", b"&#", b"99999999"),
    *(b"<style>.a{display:none}", b"</style>", b"<b class=a>", b"www.a.com", b".", b"#", b"%"),
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40))
def test_any_bytes_give_a_message_that_can_be_stored(pieces):
    message = parse(b"".join(pieces))
    assert Message.unpack(message.pack()) == message
    assert len(message.identity()) == 32
