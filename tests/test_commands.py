"""score, explain, train and forget, on mail as people keep it."""

import gzip
import json
import mailbox

import pytest
from mailboxes import RULES, MaildirUser, mail
from support import filterd

from filterd.mail import parse, sources
from filterd.training import interleave

TEXT = "First line.\n\nFrom here on it is the body.\n>From a quotation."


def held():
    return json.loads(filterd("status", "--json").stdout)["profiles"]["default"]


def read(path):
    problems = []
    found = sources.read(sources.pieces(str(path), problems.append), problems.append)
    return [it.message.identity() for it in found], problems


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\n\n"])
def test_one_message_has_one_identity_in_every_container(tmp_path, line_end, start):
    mails = [mail("ham", TEXT).replace(b"\r\n", b"\n") for _ in range(2)]
    box = mailbox.mbox(tmp_path / "mbox")
    for raw in mails:
        box.add(raw)
    box.add(b"X-Mozilla-Status: 0009\nSubject: deleted\n\n")
    box.close()
    (tmp_path / "eml").mkdir()
    files = {"mbox": (tmp_path / "mbox").read_bytes(), "eml/0.EML": mails[0]}
    files["eml/1"] = b"From desk@ham.example Mon Jan  4 10:00:00 2027\n" + mails[1]
    for name, data in files.items():
        (tmp_path / name).write_bytes(start + data.replace(b"\n", line_end))
    (tmp_path / "eml/.DS_Store").write_bytes(b"\0")
    person = MaildirUser(tmp_path)
    person.put("INBOX", mails[0], "S")
    person.put("INBOX", mails[1])
    person.put("Junk", mail("spam"))
    person.put("INBOX", mail("spam"), "ST")
    (person.root / "dovecot-uidlist").write_text("3 V1")
    expected = [parse(raw).identity() for raw in mails]
    for name in ("mbox", "eml", "Maildir"):
        assert read(tmp_path / name) == (expected, [])


def test_an_mbox_is_split_alike_wherever_a_block_ends(tmp_path):
    start = b"From desk@ham.example Mon Jan  4 10:00:00 2027\n"
    second = b"Subject: two\n\n>From me\n>>From you\n" + start + b"x\n\n"
    for length in range((1 << 16) - 220, (1 << 16) - 50):
        first = b"Subject: one\n\n" + b"x" * length + b"\n\n"
        (tmp_path / "mbox").write_bytes(start + first + start + second)
        found = [each.data for each in sources.pieces(str(tmp_path / "mbox"), pytest.fail)]
        assert found == [first, second.replace(b"\n>", b"\n")]


@pytest.mark.parametrize(("data", "cause"), [
    (b"", "empty"),
    (b"Dear all,\n\nthis is a letter.", "not mail"),
    (b"From here to there\n\nis a long way.", "not mail"),
    (b"state: here\nrules: []\n", "not mail"),
    (b"\x89PNG\r\n\x1a\n", "not mail"),
    (b"%PDF-1.7", "PDF"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "Outlook"),
    (gzip.compress(b"Subject: x\n\n", mtime=0), "gzip"),
    ("Subject: x\n\n".encode("utf-16"), "UTF-16"),
])  # fmt: skip
def test_what_is_not_mail_is_named(tmp_path, data, cause):
    (tmp_path / "file").write_bytes(data)
    found, (problem,) = read(tmp_path / "file")
    assert not found
    assert cause in problem


def test_score_goes_on_past_a_bad_path_and_fails_at_the_end(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "config.yaml").write_text("rules: rules.yaml")
    (tmp_path / "ham.eml").write_bytes(mail("ham"))
    paths = (tmp_path / "missing", "-", tmp_path / "ham.eml")
    done = filterd(
        "score", "--json", *paths, "--config", tmp_path / "config.yaml", input=mail("spam")
    )
    spam, ham = map(json.loads, done.stdout.splitlines())
    assert (spam["label"], ham["label"], done.returncode) == ("spam", "ham", 1)
    assert spam["score"] > ham["score"]
    assert "test-spam" in spam["reasons"][0]
    assert "missing: No such file" in done.stderr


def test_explain_shows_mail_only_as_text():
    done = filterd("explain", input=b"Subject: =?utf-8?q?a=1B[31m=E2=80=AE?=\n\nHello")
    assert "Verdict: ham" in done.stdout
    assert all(line.isprintable() for line in done.stdout.split("\n"))


def test_train_relabel_and_forget(tmp_path):
    one, two, three = paths = [tmp_path / name for name in "123"]
    for path in paths:
        path.write_bytes(mail("any"))
    assert filterd("train", "--ham", one, "--spam", tmp_path / "missing").returncode == 1
    assert filterd("train", "--ham", one, two, "--spam", three).returncode == 2
    assert "both ham and spam" in filterd("train", "--ham", one, "--spam", one).stdout
    assert held() == {"ham": 0, "spam": 0}
    assert "Learned 3 ham" in filterd("train", "--ham", *paths).stdout
    assert "already" in filterd("train", "--ham", one, "--spam", "-", input=two.read_bytes()).stdout
    assert held() == {"ham": 2, "spam": 1}
    assert "Forgot 2 messages" in filterd("forget", one, two).stdout
    assert held() == {"ham": 1, "spam": 0}


def test_a_mistyped_profile_is_not_created():
    done = filterd("train", "--profile", "defualt", "--ham", "-", input=mail("ham"))
    assert (done.returncode, "did you mean `default`" in done.stderr) == (2, True)


def test_labels_are_spread_evenly():
    assert interleave("abcdef", "XY", "") == list("abXcdeYf")


def test_a_whole_mail_tree_is_not_learned_as_one_kind(tmp_path):
    for folder in ("INBOX", "Junk"):
        MaildirUser(tmp_path / "Mail" / folder, ["INBOX"]).put("INBOX", mail("any"))
    for label, odd in [("ham", "Junk"), ("spam", "INBOX")]:
        assert f"holds {odd}" in filterd("train", f"--{label}", tmp_path / "Mail").stderr
    filterd("train", "--ham", tmp_path / "Mail/INBOX", "--spam", tmp_path / "Mail/Junk")
    assert held() == {"ham": 1, "spam": 1}
