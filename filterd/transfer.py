"""Carries a profile to another machine: its labels, their excerpts and the senders that it knows.

The file is gzipped JSON, one record to a line, after a line that names the format. It holds no
model: that is rebuilt from the lessons, so a file outlives any change to the learner.
"""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from filterd.engine import Filter
from filterd.errors import FilterdError
from filterd.files import replacing
from filterd.mail import Message
from filterd.store.ledger import Given
from filterd.store.senders import Kind
from filterd.training import teach

FORMAT = 1
MAX_LINE = 16 << 20  # an excerpt is far smaller


class _Header(BaseModel):
    filterd_export: int


class _Lesson(BaseModel):
    record: Literal["lesson"] = "lesson"
    identity: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    label: Literal["ham", "spam"]
    weak: bool
    excerpt: Message | None
    """None where only the user's word on the message is still held."""


class _Sender(BaseModel):
    record: Literal["sender"] = "sender"
    kind: Kind
    value: str


class _End(BaseModel):
    record: Literal["end"] = "end"


_Record = _Lesson | _Sender | _End


def export_profile(profile: Filter, path: Path) -> Counter[str]:
    written: Counter[str] = Counter()
    with replacing(path) as file, gzip.GzipFile("", "wb", 3, file) as packed:
        packed.write(json.dumps({"filterd_export": FORMAT}).encode() + b"\n")
        for record in _records_of(profile):
            packed.write(record.model_dump_json().encode() + b"\n")
            written[record.label if isinstance(record, _Lesson) else record.record] += 1
    return written


def import_profile(profile: Filter, path: Path) -> Iterator[str]:
    """Adds to what the profile has; the user's word here outranks the file's. A file with any
    fault adds nothing. Yields ham, spam, sender or known for each record."""
    senders = [(r.kind, r.value) for r in _records_in(path) if isinstance(r, _Sender)]
    lessons = (_given(record) for record in _records_in(path) if isinstance(record, _Lesson))
    yield from teach(profile, lessons, "import", overrule=False)
    known = profile.senders.load()
    listed, lists = known[Kind.ALLOW] | known[Kind.BLOCK], (Kind.ALLOW, Kind.BLOCK)
    senders = [(k, v) for k, v in senders if v not in (listed if k in lists else known[k])]
    profile.senders.add(senders)
    yield from ["sender"] * len(senders)


def _given(lesson: _Lesson) -> Given:
    excerpt = lesson.excerpt.pack() if lesson.excerpt else None
    return Given(lesson.identity, excerpt, lesson.label == "spam", lesson.weak)


def _records_of(profile: Filter) -> Iterator[_Record]:
    for lesson in profile.ledger.labels():
        excerpt = profile.ledger.excerpt(lesson.seq) if lesson.held else None
        label: Literal["ham", "spam"] = "spam" if lesson.label == "spam" else "ham"
        yield _Lesson(identity=lesson.identity, label=label, weak=lesson.weak, excerpt=excerpt)
    for kind, values in profile.senders.load().items():
        yield from (_Sender(kind=kind, value=value) for value in sorted(values))
    yield _End()


def _records_in(path: Path) -> Iterator[_Record]:
    reader: TypeAdapter[_Record] = TypeAdapter(Annotated[_Record, Field(discriminator="record")])
    number, record = 1, None
    try:
        with gzip.open(path) as file:
            if _Header.model_validate_json(file.readline(1000)).filterd_export > FORMAT:
                raise FilterdError(f"{path} was exported by a newer filterd; upgrade filterd")
            while line := file.readline(MAX_LINE):
                number += 1
                yield (record := reader.validate_json(line))
    except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
        record = None
    if not isinstance(record, _End):
        cause = "not a file from `filterd export`" if number == 1 else f"damaged at record {number}"
        raise FilterdError(f"{path} is {cause}; nothing was imported")
