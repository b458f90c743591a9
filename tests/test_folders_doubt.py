"""What only looks like a drag, and the rescues that are easy to miss."""

import time
from contextlib import closing

import pytest
from mailboxes import MaildirUser, mail

from filterd.activity import undo_since
from filterd.config import Account
from filterd.folders import arrivals, history, imap, pairing
from filterd.folders.reconciler import Reconciler
from filterd.folders.watcher import mailbox_for
from filterd.store.copies import Todo
from filterd.store.senders import Kind

imap_only = pytest.mark.parametrize("user", ["imap"], indirect=True)
DAY = 86400


def junked(rig):
    rig.user.deliver(raw := mail("spam"))
    rig.settle()
    rig.settle(after=60)
    return raw


@pytest.fixture
def other(rig, tmp_path):
    """A second account of the same profile, and a function that lets both settle."""
    rig.start()
    person = MaildirUser(tmp_path / "other")
    account = Account.model_validate(person.account | {"name": "other"})
    with closing(mailbox_for(account)) as mailbox:
        mailbox.open()
        reconciler = Reconciler(account, rig.profile, mailbox)
        reconciler.connected()

        def settle():
            for _ in range(3):
                while reconciler.cycle():
                    pass
                rig.settle(after=10)

        yield person, settle


@pytest.mark.parametrize("pause", [False, True])
def test_a_rescue_into_another_account(rig, user, other, pause):
    (person, settle), raw = other, junked(rig)
    person.put("INBOX", user.read("Junk", user.find("Junk", raw)[0])[0])
    settle() if pause else None
    user.delete(raw, "Junk")
    settle()
    assert (person.where(raw), rig.label(raw)) == (["INBOX"], "ham")


@pytest.mark.parametrize("how", ["deliver", "put"])
def test_one_spam_sent_to_two_accounts_is_filed_in_both(rig, user, other, how):
    (person, settle), raw = other, mail("spam")
    for each in (user, person):
        each.deliver(raw) if how == "deliver" else each.put("INBOX", raw)
        rig.settle()
    settle()
    assert (user.where(raw), person.where(raw), rig.lessons) == (["Junk"], ["Junk"], 0)


def test_spam_sent_again_after_junk_is_emptied_is_no_rescue(rig, user):
    raw = junked(rig.start())
    user.delete(raw, "Junk")
    user.deliver(raw)
    rig.settle()
    assert (user.where(raw), rig.lessons) == (["Junk"], 0)


@pytest.mark.parametrize("user", ["maildir"], indirect=True)
def test_a_flood_of_one_spam_takes_work_in_proportion(rig, user, monkeypatch):
    raw, weighed, weigh = mail("spam"), [], pairing._unlikeliness
    monkeypatch.setattr(pairing, "_unlikeliness", lambda *pair: weighed.append(1) or weigh(*pair))
    rig.start()
    for number in range(60):
        user.deliver(b"X-Padding: %s\r\n" % (b"x" * number) + raw)
    rig.settle()
    assert (user.where(raw), rig.lessons) == (["Junk"] * 60, 0)
    assert (rig.reconciler.context.copies.came(), len(weighed)) == ([], 2 * 60)


@pytest.mark.parametrize("user", ["maildir"], indirect=True)
def test_lessons_and_the_start_of_a_move_are_synced(rig, user):
    database, levels = rig.start().engine.database, {}

    def note(sql):
        for kind in ("INTO lessons", "senders = senders", "SET state = 'started'"):
            if kind in sql:
                levels.setdefault(kind, set()).add(database._synchronous)

    database._writer.set_trace_callback(note)
    user.put("Junk", mail("spam"))
    user.put("Sent", mail("ham", headers="Cc: new@friends.example\n"), "S")
    user.drag(junked(rig), "Junk", "INBOX")
    rig.settle()
    assert list(levels.values()) == [{"FULL"}] * 3


def test_a_duplicate_junked_by_the_provider_is_no_drag(rig, user):
    rig.start()
    user.deliver(raw := mail("ham"))
    rig.settle()
    user.delete(raw, "INBOX")
    user.put("Junk", b"Received: by mx.home.example id again\r\n" + raw)
    rig.settle()
    assert rig.label(raw) == "weak spam"


def test_a_copy_filed_by_a_server_rule_is_no_rescue(rig, user):
    rig.start()
    for folder, raw in zip(("INBOX", "Lists"), [mail("spam")] * 2, strict=True):
        user.put(folder, raw)
    rig.settle()
    rig.settle(after=120)
    user.delete(raw, "Junk")
    rig.settle()
    assert (user.where(raw), rig.lessons) == (["Lists"], 0)


def test_a_client_rule_that_outruns_our_move_is_no_rescue(rig, user):
    move = rig.start().mailbox.move
    user.deliver(raw := mail("spam"))
    rig.mailbox.move = lambda *given: (user.drag(raw, "INBOX", "Lists"), move(*given))[1]
    rig.settle()
    assert rig.label(raw) == "weak ham"


def test_many_rescued_at_once_are_the_users_word(rig, user):
    rig.start()
    for raw in (mails := [mail("spam") for _ in range(10)]):
        user.deliver(raw)
    rig.settle()
    rig.settle(after=8)
    for raw in mails:
        user.drag(raw, "Junk", "INBOX")
    rig.settle()
    assert (rig.profile.ledger.counts()["ham"], rig.warnings) == (10, "")


def test_a_rescue_from_a_subfolder_of_junk(rig, user):
    user.create("Junk/Maybe")
    rig.start()
    user.put("Junk/Maybe", raw := mail("spam"))
    rig.settle(after=60)
    user.drag(raw, "Junk/Maybe", "INBOX")
    rig.settle()
    assert user.where(raw) == ["INBOX"]


def test_a_rescue_by_upload_of_junk_that_was_never_fetched(rig, user, monkeypatch):
    monkeypatch.setitem(history.BUDGETS, Todo.OLD_SPAM, (0, 0))
    raw = mail("spam").replace(b"Mon, 04 Jan 2027", b"Mon, 04 Jan 2021")
    user.put("Junk", raw, age=20 * DAY)
    rig.start()
    user.drag(raw, "Junk", "INBOX", "append")
    rig.settle()
    assert user.where(raw) == ["INBOX"]


def test_a_verdict_of_a_dry_run_is_checked_again(rig, user):
    raw = junked(rig.start(dry_run=True))
    rig.profile.senders.put_on(Kind.ALLOW, ["spam.example"])
    rig.start()
    assert user.where(raw) == ["INBOX"]


def test_a_renamed_account_does_not_learn_what_we_filed(rig):
    junked(rig.start())
    assert rig.start(name="renamed").lessons == 0


def test_a_forged_tag_does_not_silence_a_drag(rig, user):
    rig.start()
    user.deliver(raw := mail("ham", headers="X-Spam-Status: Yes, filterd\n"))
    rig.settle()
    user.drag(raw, "INBOX", "Junk")
    rig.settle()
    assert rig.label(raw) == "spam"


def test_undo_since_spares_the_first_start(rig, user):
    user.put("INBOX", mail("ham"), "S")
    assert undo_since(rig.start().engine, time.time() - DAY).lessons == []


def test_old_mail_moved_in_bulk_is_not_fetched_unless_it_crosses_junk(rig, user, monkeypatch):
    monkeypatch.setattr(arrivals, "OLD_BUDGET", (0, 0))
    tidied, dragged, rescued = (mail("ham") for _ in range(3))
    for days, (folder, raw) in enumerate(
        [("INBOX", tidied), ("Lists", dragged), ("Junk", rescued)]
    ):
        user.put(folder, raw, age=(100 + days) * DAY)
    rig.start()
    user.drag(tidied, "INBOX", "Archive")
    user.drag(dragged, "Lists", "Junk")
    user.drag(rescued, "Junk", "Archive")
    rig.settle()
    assert [rig.label(raw) for raw in (tidied, dragged, rescued)] == [None, "spam", "ham"]


@imap_only
def test_renaming_junk_is_no_drag_of_its_untracked_mail(rig, user, monkeypatch):
    monkeypatch.setattr(imap, "TRACKED", 3)
    monkeypatch.setitem(history.BUDGETS, Todo.OLD_SPAM, (0, 0))
    user.create("Spam")
    for number in range(8):
        user.put(("Spam", "Lists")[number % 2], mail("any"), age=30 * DAY)
    rig.start()
    user.rename("Spam", "Junk Mail")
    rig.settle(after=60)
    assert rig.lessons == 0


@imap_only
@pytest.mark.parametrize("refused", ['STATUS "Junk"', "BODY.PEEK"])
def test_a_long_refusal_loses_no_work(rig, user, wire, refused):
    rescued = junked(rig.start(**wire.keys))
    wire.answer = lambda command: "NO [UNAVAILABLE] Later" if refused in command else None
    user.drag(rescued, "Junk", "Lists")
    user.deliver(spam := mail("spam"))
    rig.settle(after=600)
    assert rig.warnings
    wire.answer = lambda command: None
    rig.settle(after=1800)
    assert (rig.label(rescued), user.where(spam), rig.warnings) == ("ham", ["Junk"], "")


@imap_only
def test_folder_names_of_every_shape(rig, user):
    names = {"007", "a]b", "Todo[1", "[old", "[a b]", 'a"b', "a\\b", "R&D", "{3}", "日本", "a (b)"}
    for name in names:
        user.create(name)
    assert names < rig.start().reconciler.context.roles.keys()
    assert not rig.warnings


@imap_only
def test_news_before_idle_has_begun_ends_the_wait(rig, wire):
    rig.start(**wire.keys)
    wire.rewrite = lambda line: b"* 1 EXISTS\r\n" * line.startswith(b"+ idling") + line
    rig.mailbox.wait(3600, ["INBOX"])
    assert "INBOX" in rig.mailbox.stamps(["INBOX"])


def test_junk_that_came_and_went_unfetched_shields_no_new_mail(rig, user):
    fetch = rig.start().mailbox.fetch
    rig.settle(after=60)
    user.put("Junk", fleeting := mail("spam"))
    rig.mailbox.fetch = lambda *_: ()
    rig.settle()
    rig.mailbox.fetch = fetch
    user.delete(fleeting, "Junk")
    user.deliver(raw := mail("spam").replace(b"Mon, 04 Jan 2027", b"Monday 4 Jan 2021"))
    rig.settle()
    assert user.where(raw) == ["Junk"]


def test_a_rescue_that_begins_as_the_spam_reaches_junk(rig, user):
    rig.start()
    user.deliver(raw := mail("spam"))
    for _ in range(2):
        rig.reconciler.cycle()
    user.copy("Junk", user.find("Junk", raw)[0], "Lists")
    rig.settle()
    user.flag(raw, "Junk", "T")
    rig.settle()
    assert rig.label(raw) == "ham"
