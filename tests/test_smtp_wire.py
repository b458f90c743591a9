"""The framing of DATA and the tagging, wherever the chunks happen to be cut."""

import re
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from listening import on_the_wire, untagged

from filterd.doors.tagging import Tag, tagged
from filterd.smtp import wire

PIECES = [b"\r\n", b".", b"a", b"\r", b"\n", b"..", b"\r\n."]
anything = st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join)
lines = st.lists(st.sampled_from([b".", b"..", b"", b".a", b"a.", b"\ra"]), max_size=8).map(
    lambda each: b"".join(line + b"\r\n" for line in each)
)
sizes = st.integers(1, 7)


def received(data, size):
    unstuffer, message = wire.Unstuffer(), b""
    for at in range(0, len(data), size):
        message += unstuffer.feed(data[at : at + size])
        if unstuffer.rest is not None:
            return message, unstuffer.rest + data[at + size :]
    raise AssertionError("no end")


def sent(raw, size):
    with patch.object(wire, "CHUNK", size):
        return b"".join(wire.stuffed([raw[:3], memoryview(raw)[3:]]))


@given(lines, anything, sizes)
def test_proper_mail_comes_and_goes_unchanged(raw, rest, size):
    assert received(on_the_wire(raw) + rest, size) == (raw, rest)
    assert sent(raw, size) == on_the_wire(raw)


@given(anything, sizes)
def test_the_cuts_make_no_difference(data, size):
    assert received(data + wire.END, size) == received(data + wire.END, 1000)
    assert sent(data + b"\r\n", size) == sent(data + b"\r\n", 1000)


@given(anything, sizes)
def test_no_server_can_see_an_early_end(raw, size):
    data = sent(raw, size)
    assert data.splitlines().index(b".") == len(data.splitlines()) - 1
    assert not re.search(rb"(?<!\r)\n", data)
    assert received(data, size)[0].translate(None, b"\r\n") == raw.translate(None, b"\r\n")


@given(anything, st.booleans())
def test_tagging_only_prepends(raw, from_file):
    assert untagged(b"".join(tagged(raw, Tag(None), from_file=from_file))) == ("NO", raw)


FIELDS = [b"X-Spam-Flag: a\r\n", b"x-spam-status : b\r\n\tc\r\n d\r\n", b"To: e\r\n\tf\r\n"]


@given(st.lists(st.sampled_from(FIELDS)), st.integers(8, 40))
def test_our_headers_are_found_wherever_the_cuts_are(fields, size):
    body = b"\r\n" + FIELDS[0]
    with patch("filterd.doors.tagging.CHUNK", size):
        parts = tagged(b"".join(fields) + body, Tag(None))
    assert untagged(b"".join(parts))[1] == FIELDS[2] * fields.count(FIELDS[2]) + body
    assert parts[-1] == FIELDS[0]
