"""Reading FETCH responses and writing sets of UIDs, in shapes that Dovecot never sends."""

import random

import pytest

from filterd.folders.client import _items
from filterd.folders.imap import _arrived, _batches, _ranges


@pytest.mark.parametrize(("response", "body"), [
    ([(b"1 (UID 7 BODY[]<0> {3}", b"a)b"), b")"], b"a)b"),
    ([(b"1 (BODY[] {3}", b"abc"), b" FLAGS (UID 9) UID 7)"], b"abc"),
    ([(b'1 (X-GM-LABELS ("a) UID 9" b) uid 7 body[]<0> {0}', b""), b" MODSEQ (4))"], b""),
    ([(b"1 (X-OTHER {6}", b"UID 9 "), (b" UID 7 BODY[] {1}", b"a"), b")"], b"a"),
    ([rb'1 (UID 7 BODY[]<0> "say \"UID 9\" \\")'], b'say "UID 9" \\'),
    ([b"1 (UID 7 BODY[]<0> NIL)"], None),
])  # fmt: skip
def test_a_body_goes_with_its_own_uid(response, body):
    assert _items(response) == {b"UID": b"7"} | ({} if body is None else {b"BODY[]": body})


def test_the_time_of_arrival(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 5.0)
    items = _items([b'1 (RFC822.SIZE 3 INTERNALDATE " 2-Jan-1970 01:00:00 +0100" UID 7)'])
    assert _arrived(items[b"INTERNALDATE"]) == 86400
    assert [_arrived(bad) for bad in (b"", b"\xff", b"2-Jan-99999 01:00:00 +0100")] == [5.0] * 3


@pytest.mark.parametrize("first", [1, 4_000_000_000])
@pytest.mark.parametrize("count", [50, 2000, 4900])
def test_commands_stay_short_and_name_each_uid_once(first, count):
    uids = sorted(random.Random(1).sample(range(first, first + 5000), count))
    batches = list(_batches(uids, 500))
    assert [uid for batch in batches for uid in sorted(batch)] == uids
    assert all(len(batch) <= 500 and len(_ranges(batch)) < 930 for batch in batches)
