"""A small made-up corpus, and the workbench's commands run in this process for speed."""

import json
import random

from letters import letter
from typer.testing import CliRunner

from filterd.cli import application

SHARED = [f"word{n}" for n in range(40)]
OWN = (["minutes", "rota", "agenda", "garden", "budget"], ["pills", "casino", "loan", "winner"])


def made_up(count, words=OWN):
    """Raw mail and whether it is spam; every third is."""
    chance = random.Random(1)
    for n in range(count):
        spam = n % 3 == 2
        text = " ".join(chance.sample(SHARED, 10) + chance.sample(words[spam], 3))
        date = f"1 Jan 2026 {n // 60:02}:{n % 60:02}:00 +0000"
        yield letter(text, Date=date, From=f"desk{n}@example.com"), spam


def write_corpus(folder, mails):
    """It serves for --corpus, and its `ham` and `spam` folders for --ham and --spam."""
    lines = []
    for n, (raw, spam) in enumerate(mails):
        label = "spam" if spam else "ham"
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / str(n)).write_bytes(raw)
        lines.append(f"{label} {label}/{n}\n")
    (folder / "index").write_text("".join(lines))
    return folder


def run(*arguments, input=None):
    return CliRunner().invoke(
        application(), list(map(str, arguments)), input, catch_exceptions=False
    )


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)
