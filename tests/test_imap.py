"""The IMAP back end against Dovecot, made to imitate other servers and their faults."""

import random
import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
from dovecot import Dovecot
from imapclient import IMAPClient
from mailboxes import ImapUser, mail
from rig import Rig

from filterd.folders import imap, marks
from filterd.folders.connect import connect
from filterd.folders.model import LimitError, LoginError, MailboxError, Role

pytestmark = pytest.mark.parametrize("user", ["imap"], indirect=True)
DAY = 86400


def asks_for_first(command):
    return re.match(r"UID FETCH 1\b", command)


@pytest.mark.parametrize("hidden", [("QRESYNC",), ("MOVE",), ("MOVE", "UIDPLUS", "CONDSTORE")])
def test_filing_never_destroys_deleted_mail_or_marks_mail_read(rig, user, wire, hidden):
    wire.hide(*hidden)
    user.put("INBOX", mail("ham"), "ST")
    rig.start(**wire.keys)
    user.deliver(spam := mail("spam"))
    before = user.snapshot()
    rig.settle(after=60)
    assert (user.where(spam), user.snapshot(), rig.lessons) == (["Junk"], before, 0)
    user.client.select_folder("INBOX", readonly=True)
    assert len(user.client.search(["DELETED"])) == 1 + ("UIDPLUS" in hidden)
    assert bool(wire.sent("UID MOVE")) == ("MOVE" not in hidden)
    assert bool(wire.sent("UID EXPUNGE")) == (hidden == ("MOVE",))
    assert not wire.sent(r"EXPUNGE|CLOSE|APPEND|.*BODY\[|.*\\Seen")
    user.drag(spam, "Junk", "INBOX", "copy")
    rig.settle()
    assert (rig.label(spam), user.where(spam)) == ("ham", ["INBOX"])


@pytest.mark.parametrize("step", ["UID COPY", "UID STORE", "UID EXPUNGE"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_move_by_copying_cut_at_each_step(rig, user, wire, step, copies):
    wire.hide("MOVE")
    rig.start(**wire.keys)
    wire.answer = lambda command: "drop" if command.startswith(step) else None
    spam = mail("spam")
    for _ in range(copies):
        user.deliver(spam)
    before = user.snapshot()
    with pytest.raises(MailboxError, match="lost the connection"):
        rig.settle()
    wire.answer = lambda command: None
    rig.start(**wire.keys)
    assert (user.where(spam), user.snapshot(), rig.lessons) == (["Junk"] * copies, before, 0)


@pytest.mark.parametrize("target", ["INBOX", "Trash"])
def test_the_original_stays_if_its_copy_is_taken_out_of_junk_first(rig, user, wire, target):
    wire.hide("MOVE")
    rig.start(**wire.keys)
    wire.answer = lambda command: "NO Later" if command.startswith("UID STORE") else None
    user.deliver(spam := mail("spam"))
    rig.settle()
    user.drag(spam, "Junk", target)
    wire.answer = lambda command: None
    rig.settle(after=120)
    assert user.where(spam) == (["INBOX", "INBOX"] if target == "INBOX" else ["Junk", "Trash"])


@pytest.mark.parametrize("refused", ["BODY.PEEK", "RFC822.SIZE", "UID SEARCH", "STATUS"])
def test_no_second_copy_is_made_while_the_first_cannot_be_read(rig, user, wire, refused):
    def answer(command):
        if refused in command and ("STATUS" in command or "Junk" in wire.sent("EXAMINE")[-1]):
            return "NO [UNAVAILABLE] Later"
        return None

    wire.hide("MOVE")
    rig.start(**wire.keys)
    wire.answer = lambda command: "drop" if command.startswith("UID STORE") else None
    user.deliver(spam := mail("spam"))
    with pytest.raises(MailboxError, match="lost the connection"):
        rig.settle()
    wire.answer = answer
    rig.start(**wire.keys).settle(after=60)
    wire.answer = lambda command: None
    rig.settle(after=300)
    assert (user.where(spam), rig.lessons) == (["Junk"], 0)


@pytest.mark.parametrize("step", ["UID MOVE", "UID COPY", "UID STORE"])
def test_a_refused_move_is_reported_and_retried_slowly(rig, user, wire, step):
    wire.hide("QRESYNC" if step == "UID MOVE" else "MOVE")
    rig.start(**wire.keys)
    wire.answer = lambda command: "NO [OVERQUOTA] Full" if command.startswith(step) else None
    user.deliver(spam := mail("spam"))
    rig.settle()
    rig.settle(after=900)
    assert "Full" in rig.warnings
    assert 2 <= len(wire.sent(step)) <= 6
    wire.answer = lambda command: None
    rig.settle(after=600)
    assert (user.where(spam), rig.lessons, rig.warnings) == (["Junk"], 0, "")


def test_a_message_that_the_server_will_not_serve_stops_nothing(rig, user, wire):
    rig.start(**wire.keys)

    def answer(command):
        if "BODY.PEEK" in command and wire.sent("EXAMINE")[-1].endswith('"INBOX"'):
            return "NO [SERVERBUG] No" if asks_for_first(command) else None
        return None

    wire.answer = answer
    user.deliver(stuck := mail("spam"))
    user.deliver(spam := mail("spam"))
    rig.settle()
    assert (user.where(stuck), user.where(spam)) == (["INBOX"], ["Junk"])
    wire.answer = lambda command: None
    rig.settle(after=10)
    assert user.where(stuck) == ["Junk"]


@pytest.mark.parametrize(("said", "fetches"), [(b"COPYUID", 1), (b"OTHER", 2)])
def test_spam_is_fetched_once_if_the_server_says_where_it_went(rig, user, wire, said, fetches):
    wire.rewrite = lambda line: line.replace(b"COPYUID", said)
    rig.start(**wire.keys)
    for raw in (mails := [mail(kind) for kind in ("spam", "spam", "ham", "spam")]):
        user.deliver(raw)
    rig.settle()
    assert len(wire.sent(".*BODY.PEEK")) == fetches
    user.drag(mails[1], "Junk", "INBOX", "append")
    rig.settle()
    assert [rig.label(raw) for raw in mails] == [None, "ham", None, None]


def test_a_quiet_poll_asks_for_no_message(rig, user, wire):
    user.put("INBOX", mail("ham"), "S")
    rig.start(**wire.keys)
    wire.commands.clear()
    rig.settle(after=3)
    assert [command.split()[0] for command in wire.commands] == ["STATUS", "EXAMINE"]


def test_mail_below_the_tracked_window(rig, user, monkeypatch):
    monkeypatch.setattr(imap, "TRACKED", 2)
    old = [mail("ham") for _ in range(5)]
    for raw in old:
        user.put("Archive", raw, "S", age=30 * DAY)
    rig.start()
    assert [rig.label(raw) for raw in old] == [None] * 3 + ["weak ham"] * 2
    for raw in old[3:]:
        user.delete(raw, "Archive")
    user.drag(old[0], "Archive", "Junk")
    rig.settle(after=60)
    assert [rig.label(raw) for raw in old[:3]] == ["spam", None, None]


@pytest.fixture(params=["QRESYNC", "CONDSTORE"], ids=["condstore", "plain"])
def deep(request, rig, user, wire, monkeypatch):
    """Twelve messages, which count as a large Inbox."""
    monkeypatch.setattr(marks, "DEPTHS", (2, 6))
    wire.hide(request.param)
    for raw in (mails := [mail("ham") for _ in range(12)]):
        user.put("INBOX", raw, age=DAY)
    rig.start(**wire.keys).settle(after=60)
    return mails


def test_new_mail_in_a_large_folder_lists_only_the_newest(rig, user, wire, deep):
    wire.commands.clear()
    user.deliver(mail("ham"))
    rig.settle()
    assert wire.sent(".*UNDELETED") == ["UID SEARCH UID 11:* UNDELETED"]


@pytest.mark.parametrize("how", ["move", "copy", "append"])
def test_a_drag_from_any_depth_of_a_large_folder_teaches(rig, user, deep, how):
    for place in (11, 8, 0, 4):
        user.drag(deep[place], "INBOX", "Junk", how)
        user.deliver(mail("ham"))  # so that the count stays the same
        rig.settle()
        assert rig.label(deep[place]) == "spam"


def test_no_change_in_a_large_folder_is_missed(rig, user, deep):
    dice = random.Random(1)
    for _ in range(25):
        for _ in range(dice.randint(1, 3)):
            user.put("INBOX", mail("ham"))
            uid, flag = dice.choice(user.find("INBOX")), dice.choice("SFTX")
            user.expunge("INBOX", uid) if flag == "X" else user.add_flag("INBOX", uid, flag)
        rig.settle()
        assert set(map(int, rig.reconciler.context.copies.flags("INBOX"))) == {*user.find("INBOX")}
    rig.settle(after=1800)
    assert rig.reconciler.context.copies.flags("INBOX") == rig.mailbox.listing("INBOX", None).flags


def test_a_server_that_refuses_the_short_cut_is_listed_whole(rig, user, wire, deep):
    wire.answer = lambda command: "BAD What?" if re.match(r"UID SEARCH \d", command) else None
    user.drag(deep[0], "INBOX", "Junk")
    rig.settle()
    assert (rig.label(deep[0]), rig.warnings) == ("spam", "")


def test_a_fetch_that_is_left_unfinished_spoils_no_other(rig, user):
    for folder in ("INBOX", "Lists") * 3:
        user.put(folder, mail(folder))
    keys = ["1", "2", "3"]
    next(unfinished := rig.start().mailbox.fetch("INBOX", keys))
    assert [b"[Lists]" in raw for _, raw in rig.mailbox.fetch("Lists", keys)] == [True] * 3
    assert not list(unfinished)


def test_items_in_separate_responses_and_news_of_flags_between(rig, user, wire):
    rig.start(**wire.keys)
    apart = rb"\1\2)\r\n\1FLAGS ())\r\n\1\3"
    shape = re.compile(rb'(\* \d+ FETCH \(UID \d+ )(INTERNALDATE ".*") (RFC822.SIZE)')
    wire.rewrite = lambda line: shape.sub(apart, line)
    user.put("INBOX", old := mail("spam"), age=30 * DAY)
    user.deliver(new := mail("spam"))
    rig.settle()
    assert (user.where(old), user.where(new)) == (["INBOX"], ["Junk"])


def test_keys_are_not_used_after_a_renumbering(rig, user, wire):
    rig.start(**wire.keys)
    user.deliver(mail("ham"))
    rig.settle()
    wire.rewrite = lambda line: line.replace(b"[UIDVALIDITY ", b"[UIDVALIDITY 1")
    with pytest.raises(MailboxError, match="renumbered"):
        rig.mailbox.move("INBOX", ["1"], "Junk")
    assert len(user.find("INBOX")) == 1


@pytest.mark.parametrize("reconnect", [False, True])
def test_nor_while_the_new_numbers_are_not_stored(rig, user, wire, reconnect):
    rig.start(**wire.keys)
    user.deliver(mail("ham"))
    rig.settle()
    wire.rewrite = lambda line: line.replace(b"[UIDVALIDITY ", b"[UIDVALIDITY 1")
    if reconnect:
        wire.answer = lambda command: "drop" if "RFC822.SIZE" in command else None
        with pytest.raises(MailboxError, match="lost the connection"):
            rig.settle()
        rig.mailbox.close()
        rig.mailbox.open()
    else:
        wire.answer = lambda command: "NO Later" if "SEARCH" in command else None
        rig.settle()
    with pytest.raises(MailboxError, match="renumbered"):
        rig.mailbox.move("INBOX", ["1"], "Junk")


@pytest.mark.parametrize(("keys", "error", "words"), [
    ({"ca_file": None}, MailboxError, "certificate .* cannot be trusted"),
    ({"password_file": None, "password_command": "echo hunter2"}, LoginError, "refused the login"),
    ({"password_file": None, "password_command": "false hunter2"}, MailboxError, "failed"),
    ({"password_file": "/nowhere"}, LoginError, "/nowhere: No such file"),
])  # fmt: skip
def test_failures_to_sign_in_name_the_cause(rig, keys, error, words):
    with pytest.raises(error, match=words) as raised:
        rig.start(**keys)
    assert "hunter2" not in str(raised.value)


def test_starttls_is_verified_and_never_skipped(rig, dovecot, wire):
    rig.start(port=dovecot.port, security="starttls")
    with pytest.raises(MailboxError, match="certificate"):
        rig.start(port=dovecot.port, security="starttls", ca_file=None)
    wire.hide("STARTTLS")
    with pytest.raises(MailboxError, match="does not offer STARTTLS"):
        rig.start(port=wire.port, security="starttls")
    assert not wire.sent("LOGIN|AUTHENTICATE")


@pytest.mark.parametrize("saved", [b"secret", b"secret\r\n", b"\xef\xbb\xbfsecret\r\n\r\n"])
def test_a_password_file_as_editors_save_it(rig, tmp_path, saved):
    (tmp_path / "password").write_bytes(saved)
    assert rig.start().reconciler.context.folder(Role.JUNK) == "Junk"


PREFIXED = """
namespace inbox {
 prefix = INBOX.
 separator = .
 mailbox Junk {\n auto = no\n }
}
"""


@pytest.mark.parametrize("existing", [None, "INBOX.Courrier indésirable"])
def test_a_prefix_and_a_foreign_or_missing_junk_folder(user, tmp_path, monkeypatch, existing):
    with Dovecot(extra=PREFIXED) as server:
        person = ImapUser(server, tmp_path, [existing] if existing else [])
        with closing(person), closing(Rig(person, tmp_path, monkeypatch).start()) as rig:
            person.deliver(spam := mail("spam"))
            rig.settle()
            assert (person.where(spam), rig.lessons) == ([existing or "INBOX.Junk"], 0)


@pytest.mark.parametrize("fate", ["renamed", "deleted"])
def test_the_junk_folder_goes_away(rig, user, fate):
    user.create("Rubbish")
    user.put("Rubbish", old := mail("spam"), "S")
    rig.start(folders={"junk": "rubbish"})
    user.rename("Rubbish", "Kept") if fate == "renamed" else user.client.delete_folder("Rubbish")
    user.deliver(spam := mail("spam"))
    rig.settle()
    assert (user.where(spam), rig.label(old), rig.lessons) == (["Junk"], "weak spam", 1)
    assert "no folder rubbish" in rig.warnings


class Gmail:
    """Labels, by hand: whatever is in neither Spam nor Trash is also in All Mail."""

    def __init__(self, rig, user, wire):
        self.rig, self.user = rig, user
        for name in ("All", "Starred"):
            user.create(name)
        wire.rewrite = lambda line: line.replace(b') "/" All', rb' \All) "/" All').replace(
            b') "/" Starred', rb' \Flagged) "/" Starred'
        )

    def label(self, raw, source, target):
        self.user.copy(source, self.user.find(source, raw)[0], target)

    def deliver(self, kind):
        self.user.deliver(raw := mail(kind))
        self.label(raw, "INBOX", "All")
        self.rig.settle()
        if self.user.find("Junk", raw):
            self.user.delete(raw, "All")
        self.rig.settle(after=60)
        return raw


def test_gmail_views_are_not_filing(rig, user, wire):
    gmail = Gmail(rig, user, wire)
    user.put("All", old := mail("ham"), "S", age=DAY)
    rig.start(**wire.keys)
    kept, archived, trashed, junked = (gmail.deliver("ham") for _ in range(4))
    spam, rescued = gmail.deliver("spam"), gmail.deliver("spam")
    gmail.label(kept, "INBOX", "Starred")
    assert (rig.label(old), rig.lessons) == ("weak ham", 1)
    user.delete(archived, "INBOX")
    for raw, target in [(trashed, "Trash"), (junked, "Junk")]:
        user.drag(raw, "INBOX", target)
        user.delete(raw, "All")
    user.drag(rescued, "Junk", "All")
    user.drag(old, "All", "Junk")
    rig.settle()
    labels = [rig.label(raw) for raw in (kept, archived, trashed, junked, spam, rescued, old)]
    assert labels == [None, "weak ham", None, "spam", None, "ham", "spam"]


def test_a_download_limit_stops_the_fetching_and_loses_no_work(rig, user, wire):
    rig.start(**wire.keys)
    for _ in range(3):
        user.deliver(mail("spam"))
    limit = "NO [OVERQUOTA] Account exceeded command or bandwidth limits."
    wire.answer = lambda command: limit if "BODY.PEEK" in command else None
    with pytest.raises(LimitError, match="limits how much"):
        rig.settle()
    assert len(wire.sent(".*BODY.PEEK")) == 1
    wire.answer = lambda command: None
    rig.start(**wire.keys)
    assert len(user.find("Junk")) == 3


def test_one_connection_is_enough_and_none_to_spare_is_no_wrong_password(rig, user, dovecot):
    with ExitStack() as clients:
        for _ in range(8):  # with the user's own, one short of Dovecot's limit
            client = clients.enter_context(IMAPClient("127.0.0.1", dovecot.port, ssl=False))
            client.login(user.name, "secret")
        rig.start()
        user.deliver(spam := mail("spam"))
        rig.settle()
        assert user.where(spam) == ["Junk"]
        with pytest.raises(MailboxError, match="takes no login just now"):
            connect(rig.reconciler.context.account)


@pytest.mark.parametrize("item", ["BODY.PEEK", "RFC822.SIZE"])
def test_a_message_on_which_the_server_hangs_up_stops_nothing(rig, user, wire, item):
    def answer(command):
        inbox = item in command and wire.sent("EXAMINE")[-1].endswith('"INBOX"')
        return "drop" if inbox and asks_for_first(command) else None

    rig.start(**wire.keys)
    wire.answer = answer
    user.deliver(damaged := mail("spam"))
    user.deliver(spam := mail("spam"))
    for _ in range(2):
        with pytest.raises(MailboxError, match="lost the connection"):
            rig.reconciler.connected()
            rig.settle()
        rig.mailbox.close()
        rig.mailbox.open()
    rig.reconciler.connected()
    rig.settle()
    assert (user.where(damaged), user.where(spam)) == (["INBOX"], ["Junk"])


def test_mail_that_left_all_mail_shields_no_spam_of_the_same_second(rig, user, wire):
    Gmail(rig, user, wire)
    rig.start(**wire.keys)
    arrived, gone, spam = datetime.now(UTC), mail("spam"), mail("spam")
    user.client.append("All", gone, msg_time=arrived)
    rig.settle(after=60)
    user.delete(gone, "All")
    rig.settle(after=60)
    user.client.append("INBOX", spam, msg_time=arrived)
    rig.settle()
    assert user.where(spam) == ["Junk"]
