#!/usr/bin/env python3
"""Time and memory for scoring mail that is built to be slow. Each must take under 1 s and 500 MB.

bad_mail.py [NAME...]
"""

import base64
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable

from filterd import Filter

SIZE = 64 << 20
HTML = b"Content-Type: text/html\n\n"
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"


def flood(head: bytes, unit: bytes | str) -> Callable[[], bytes]:
    piece = unit.encode() if isinstance(unit, str) else unit
    return lambda: head + piece * (SIZE // len(piece))


def numbered(head: bytes, unit: bytes, count: int = 100_000) -> Callable[[], bytes]:
    return lambda: head + b"".join(unit.replace(b"#", b"%d" % n) for n in range(count))


NESTED = numbered(b"", b"Content-Type: multipart/mixed; boundary=b#x\n\n--b#x\n")
ENCODED = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: "
CASES = {
    "empty": lambda: b"",
    "nul": flood(b"", b"\0"),
    "line-ends": flood(b"Subject: a\r\n\r\na", b"\r\n"),
    "words": flood(b"Subject: a\n\n", b"a  "),
    "accents": flood(b"Subject: a\n\na", "\u0301\u0316"),
    "invisible": flood(b"\n\n", "".join(f"a{chr(0xE0000 + n)}\u200b" for n in range(0x1F0))),
    "urls": numbered(b"\n\n", b"http://paypal-login#.xn--80ak6aa92e.co.uk/ "),
    "url-starts": flood(b"Subject: a\n\n", b"://"),
    "parts": flood(MIXED, b"--b\nContent-Type: text/html\n\n<p hidden>a\n"),
    "attachments": flood(MIXED, b"--b\nContent-Type: a/b; name*0*=%41; name*1=.html\n\na\n"),
    "near-delimiters": flood(MIXED, b"\n--bb"),
    "nested-mime": NESTED,
    "nested-then-dashes": lambda: NESTED()[:3000] + b"\n--b" * (SIZE // 4),
    "nested-messages": flood(b"", b"Content-Type: message/rfc822\n\n"),
    "nested-encoded": lambda: ENCODED + b"base64\n\n" + base64.encodebytes(NESTED()),
    "nested-quoted": flood(b"", ENCODED + b"quoted-printable\n\n"),
    "broken-base64": flood(b"Content-Transfer-Encoding: base64\n\n", b"a*=b"),
    "headers": numbered(b"", b"X-Filler-#: a\n", 2_000_000),
    "same-header": flood(b"", b"To: a@b.example\n"),
    "folded-header": flood(b"Subject: a", b"\n a"),
    "long-header": flood(b"From: ", b'"(a@'),
    "encoded-words": numbered(b"", b"X-#:" + b" =?a?q?b?= =?c?b?d?=" * 900 + b"\n", 800),
    "one-line-of-words": flood(b"Subject:", b" =?utf-8?q?a?="),
    "words-in-parts": flood(MIXED, b"--b\nContent-Type: a/b; name=" + b" =?a?q?b" * 900 + b"\n\n"),
    "words-in-a-part": flood(MIXED + b"--b\nSubject:", b" =?a?q?b"),
    "words-in-a-damaged-part": flood(
        MIXED + b"--b\n a\n--b\nContent-Type: a/b\nSubject:", b" =?a?q?b"
    ),
    "words-in-headers": numbered(b"", b"X-#:" + b"=?" * 200 + b"a" * 19_000 + b"\n", 800),
    "forwards": flood(MIXED, b"--b\nContent-Type: message/rfc822\n\n" + b"a: b\n" * 1000),
    "empty-parts": lambda: MIXED + b"--b\n\n" * 120_000,
    "digest": lambda: MIXED.replace(b"mixed", b"digest") + b"--b\n\na\n" * 80_000,
    "nested-then-near-misses": lambda: NESTED()[:5000] + b"\n" + b"--b1" * 300_000,
    "8-bit-quoted": flood(b"Content-Transfer-Encoding: quoted-printable\n\n", b"\xff="),
    "type-padding": flood(b"Content-Type: text/plain", b' "'),
    "parameters": flood(MIXED, b"--b\nContent-Type: a/b" + b"; a=b" * 4000 + b"\n\n"),
    "reports": flood(b"From: a@b.example\nAuthentication-Results: a; spf=pass ", b'("\\'),
    "nested-html": flood(HTML, b"<div>"),
    "reopened-html": lambda: numbered(HTML, b"<b a=#>", 4000)() + b"<p>a" * 4000,
    "hidden-html": flood(HTML, b"<i style=font-size:0;color:#fff>a<b hidden>"),
    "open-tags": flood(HTML, b"<a b='<!--<style "),
    "angle-brackets": flood(HTML, b"<"),
    "comments": flood(HTML, b"<!>"),
    "entities": flood(HTML, b"&#x41;&aaaaaaaaaaaaaaaaaaaaaaaaaaaaa"),
    "styles": flood(HTML + b"<p style='", b"height:0;overflow:x;"),
    "sheet": flood(HTML + b"<style>.a{display:none}", b"aaaaaaaa," * 99 + b"a{display:a}"),
    "anchors": numbered(HTML, b"<a href=http://a.b#.co.uk/" + b"&a1" * 50 + b">www.c.d#.com</a>"),
    "punycode": numbered(b"\n\n", b"http://xn--#" + b"a" * 240 + b".a.com ", 1000),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as state:
        for name in sys.argv[1:] or CASES:
            if child := os.fork():  # so that each has its own peak of memory
                if status := os.waitpid(child, 0)[1]:
                    print(f"{name:20} FAILED with status {status}")
                continue
            raw = CASES[name]()
            with Filter.open(state) as spam_filter:
                began = time.process_time()
                label = spam_filter.score(raw).label
                spent = time.process_time() - began
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(f"{name:20} {spent:5.2f} s {peak:4} MB  {label}", flush=True)
            os._exit(0)


if __name__ == "__main__":
    main()
