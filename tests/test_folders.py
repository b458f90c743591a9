"""What a move means, row by row, on a Maildir and on Dovecot, in SQLite and in PostgreSQL."""

import pytest
from mailboxes import altered, mail

from filterd.folders import history
from filterd.mail import parse
from filterd.store.senders import Kind

DAY = 86400
DRAGS = ("move", "copy", "append", "delete-then-append")
pytestmark = pytest.mark.parametrize(
    ("user", "database"),
    [("maildir", "sqlite"), ("imap", "sqlite"), ("maildir", "postgresql")],
    indirect=True,
)


def arrive(rig, kind, **keys):
    raw = mail(kind, **keys)
    rig.user.deliver(raw)
    rig.settle()
    return raw


def test_spam_is_filed_untouched_and_teaches_nothing(rig, user):
    rig.start()
    spam, ham = mail("spam"), mail("ham")
    user.deliver(spam)
    user.deliver(ham)
    before = user.snapshot()
    rig.settle()
    assert (user.where(spam), user.where(ham)) == (["Junk"], ["INBOX"])
    assert user.snapshot() == before
    assert rig.lessons == 0


@pytest.mark.parametrize(("flags", "age"), [("S", 0), ("F", 0), ("", 15 * DAY)])
def test_read_flagged_or_old_mail_is_left_alone(rig, user, flags, age):
    rig.start()
    user.put("INBOX", spam := mail("spam"), flags, age)
    rig.settle()
    assert user.where(spam) == ["INBOX"]


@pytest.mark.parametrize("off", [False, True], ids=["running", "off"])
@pytest.mark.parametrize("how", DRAGS)
def test_drags_teach_once(rig, user, how, off):
    rig.start()
    missed, lost = arrive(rig, "ham"), arrive(rig, "spam")
    if off:
        rig.close()
        rig.skipped += DAY
    user.drag(missed, "INBOX", "Junk", how)
    user.drag(lost, "Junk", "INBOX", how)
    rig.start() if off else rig.settle()
    rig.settle(after=400)
    assert (rig.label(missed), rig.label(lost), rig.lessons) == ("spam", "ham", 2)
    assert (user.where(missed), user.where(lost)) == (["Junk"], ["INBOX"])


@pytest.mark.parametrize(("source", "target", "label"), [
    ("Junk", "INBOX", "ham"), ("Junk", "Lists", "ham"), ("Lists", "Junk", "spam"),
])  # fmt: skip
@pytest.mark.parametrize("first", ["copy", "delete"])
def test_a_move_is_judged_only_when_both_halves_are_seen(rig, user, source, target, label, first):
    rig.start()
    user.put(source, raw := mail("spam"))
    rig.settle(after=60)
    before = rig.label(raw)
    halves = [lambda: user.put(target, altered(raw)), lambda: user.flag(raw, source, "T")]
    halves.pop(first == "delete")()
    rig.settle(after=20)
    assert rig.label(raw) == before
    halves.pop()()
    rig.settle(after=60 if first == "delete" else 0)
    assert (rig.label(raw), user.where(raw)) == (label, [target])


def test_a_rescue_before_we_have_seen_our_own_move(rig, user):
    rig.start()
    user.deliver(raw := mail("spam"))
    rig.reconciler.cycle()
    user.drag(raw, "Junk", "INBOX")
    rig.settle()
    assert (rig.label(raw), user.where(raw)) == ("ham", ["INBOX"])


def test_a_rescued_message_is_never_junked_again(rig, user):
    rig.start()
    raw = arrive(rig, "spam")
    user.drag(raw, "Junk", "INBOX")
    rig.settle()
    user.renumber("INBOX")
    user.deliver(raw)
    rig.start()
    assert (user.where(raw), rig.lessons) == (["INBOX", "INBOX"], 1)


def test_a_new_label_replaces_the_old(rig, user):
    rig.start()
    raw = arrive(rig, "ham")
    for source, target, label in [
        ("INBOX", "Archive", "weak ham"),
        ("Archive", "Junk", "spam"),
        ("Junk", "INBOX", "ham"),
        ("INBOX", "Lists", "ham"),
    ]:
        user.drag(raw, source, target)
        rig.settle()
        assert rig.label(raw) == label
        assert sum(rig.profile.ledger.counts().values()) == 1


@pytest.mark.parametrize("how", [*DRAGS, "expunge", "drafts"])
def test_deleting_teaches_nothing(rig, user, how):
    rig.start()
    for raw, folder in [(arrive(rig, "ham"), "INBOX"), (arrive(rig, "spam"), "Junk")]:
        user.flag(raw, folder, "S")
        if how == "expunge":
            user.delete(raw, folder)
        elif how == "drafts":
            user.drag(raw, folder, "Drafts")
        else:
            user.drag(raw, folder, "Trash", how)
    rig.settle()
    rig.skipped += 3 * DAY
    rig.settle()
    assert rig.lessons == 0


def test_mail_brought_back_to_the_inbox_is_not_scored(rig, user):
    rig.start()
    for folder in ("Trash", "Lists"):
        user.put(folder, raw := mail("spam"))
        rig.settle(after=60)
        user.drag(raw, folder, "INBOX", "append")
        rig.settle()
        assert (user.where(raw), rig.lessons) == (["INBOX"], 0)


def test_first_seen_in_junk_is_weak_unless_we_said_so(rig, user):
    rig.start()
    theirs, checked = mail("spam"), mail("spam")
    tagged = mail("spam", headers="X-Spam-Status: Yes, score=9.0 by=filterd\n")
    rig.profile.decisions.add(parse(checked), "spam", 9.0, "spamd")
    for raw in (theirs, tagged, checked):
        user.put("Junk", raw)
    rig.settle()
    assert [rig.label(raw) for raw in (theirs, tagged, checked)] == ["weak spam", None, None]
    user.drag(tagged, "Junk", "INBOX")
    rig.settle()
    assert rig.label(tagged) == "ham"
    user.drag(tagged, "INBOX", "Junk")
    rig.settle()
    assert rig.label(tagged) == "spam"


@pytest.mark.parametrize("flag", "RF")
def test_answering_or_flagging_is_weak_ham(rig, user, flag):
    rig.start()
    user.flag(raw := arrive(rig, "ham"), "INBOX", flag)
    rig.settle()
    assert rig.label(raw) == "weak ham"


def test_read_mail_is_weak_ham_two_days_after_it_was_read(rig, user):
    rig.start()
    read, unread = arrive(rig, "ham"), arrive(rig, "ham")
    user.put("Lists", filed := mail("ham"))
    rig.skipped += 5 * DAY
    user.flag(read, "INBOX", "S")
    for days, label in [(0, None), (1.9, None), (0.2, "weak ham")]:
        rig.skipped += days * DAY
        rig.settle()
        assert (rig.label(read), rig.label(unread), rig.label(filed)) == (label, None, None)
    rig.profile.forget(read)
    rig.start()
    assert rig.label(read) is None


def test_sent_mail_makes_correspondents_unless_automatic(rig, user):
    user.put("Sent", mail("ham", headers="Cc: old@friends.example\n"), "S")
    rig.start()
    user.put("Sent", mail("ham", headers="Cc: new@friends.example\n"), "S")
    user.put("Sent", mail("ham", headers="Cc: x@spam.example\nAuto-Submitted: auto-replied\n"), "S")
    rig.settle(after=60)
    known = rig.profile.senders.load()[Kind.CORRESPONDENT]
    assert known - {"me@home.example"} == {"old@friends.example", "new@friends.example"}
    assert rig.lessons == 0


def test_a_second_delivery_is_filed_and_is_no_rescue(rig, user):
    rig.start()
    raw = arrive(rig, "spam")
    user.deliver(raw)
    rig.settle()
    assert user.where(raw) == ["Junk", "Junk"]
    user.delete(raw, "Junk")
    rig.settle()
    assert rig.lessons == 0


def test_one_of_two_copies_dragged(rig, user):
    rig.start()
    raw = arrive(rig, "ham")
    user.deliver(raw)
    rig.settle()
    user.drag(raw, "INBOX", "Junk")
    rig.settle()
    assert (rig.label(raw), user.where(raw)) == ("spam", ["INBOX", "Junk"])


def test_copied_headers_inherit_no_rescue(rig, user):
    rig.start()
    raw = arrive(rig, "spam")
    user.drag(raw, "Junk", "Archive")
    rig.settle()
    user.deliver(raw.replace(b"Some words", b"Other words"))
    rig.settle()
    assert user.where(raw) == ["Archive", "Junk"]


def test_a_message_thrown_back_again_and_again_stops_teaching(rig, user):
    rig.start()
    user.put("Junk", raw := mail("ham"))
    rig.settle()
    for _ in range(5):
        for source, target in [("Junk", "INBOX"), ("INBOX", "Junk")]:
            user.drag(raw, source, target)
            rig.settle()
    assert rig.label(raw) == "ham"
    assert rig.lessons == 4
    assert "another filter" in rig.warnings


def test_a_filter_that_throws_all_our_moves_back_teaches_nothing(rig, user):
    rig.start()
    for _ in range(12):
        user.drag(raw := arrive(rig, "spam"), "Junk", "INBOX")
        rig.settle()
        rig.settle(after=30)
        assert user.where(raw) == ["INBOX"]
    assert rig.profile.ledger.counts() == {"ham": 0, "spam": 0}
    assert "another filter" in rig.warnings
    raw = arrive(rig, "spam")
    rig.settle(after=30)
    user.drag(raw, "Junk", "INBOX")
    rig.settle()
    assert rig.label(raw) == "ham"


def test_renumbering_and_renaming_teach_nothing(rig, user):
    rig.start()
    ham = arrive(rig, "ham")
    user.create("Spam")
    user.put("Spam", spam := mail("spam"), "S", age=3 * DAY)
    rig.settle(after=60)
    rig.close()
    for folder in ("INBOX", "Spam"):
        user.renumber(folder)
    rig.start()
    user.rename("Spam", "Old rubbish")
    rig.settle(after=60)
    assert (rig.label(spam), rig.lessons) == ("weak spam", 1)
    user.drag(ham, "INBOX", "Junk")
    rig.settle()
    assert rig.label(ham) == "spam"


def test_a_rescue_into_a_new_folder(rig, user):
    rig.start()
    raw = arrive(rig, "spam")
    user.create("Receipts")
    user.drag(raw, "Junk", "Receipts")
    rig.settle()
    assert rig.label(raw) == "ham"


def test_first_start_learns_what_is_there_and_moves_nothing(rig, user):
    expected = {}
    for folder, flags, label in [
        ("INBOX", "S", "weak ham"),
        ("INBOX", "", None),
        ("Archive", "", "weak ham"),
        ("Lists", "S", "weak ham"),
        ("Lists", "", None),
        ("Junk", "", "weak spam"),
        ("Trash", "S", None),
        ("Drafts", "S", None),
        ("Sent", "S", None),
    ]:
        user.put(folder, raw := mail("spam"), flags)
        expected[raw] = (label, [folder])
    before = user.snapshot()
    rig.start()
    assert {raw: (rig.label(raw), user.where(raw)) for raw in expected} == expected
    assert user.snapshot() == before


def test_an_interrupted_first_start_goes_on_and_misses_no_drag(rig, user, monkeypatch):
    monkeypatch.setattr(history, "CHUNK", 2)
    for _ in range(6):
        user.put("Archive", mail("ham"), "S", age=7200)
        user.put("Junk", mail("spam"), age=7200)
    user.put("Junk", rescued := mail("spam"), age=3600)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rig.start(progress=interrupt)
    assert rig.profile.ledger.counts() == {"ham": 2, "spam": 2}
    user.drag(rescued, "Junk", "INBOX")
    user.deliver(new := mail("spam"))
    rig.start()
    assert (rig.profile.ledger.counts(), rig.lessons) == ({"ham": 7, "spam": 6}, 13)
    assert (rig.label(rescued), user.where(rescued), user.where(new)) == (
        "ham",
        ["INBOX"],
        ["Junk"],
    )


def test_old_mail_that_was_never_fetched_teaches_when_dragged(rig, user):
    user.put("INBOX", raw := mail("ham"), age=400 * DAY)
    rig.start()
    user.drag(raw, "INBOX", "Junk")
    rig.settle()
    assert rig.label(raw) == "spam"


def test_a_dry_run_moves_nothing_and_a_real_run_catches_up(rig, user):
    rig.start(dry_run=True)
    waiting, dragged, read = (arrive(rig, "spam") for _ in range(3))
    user.drag(dragged, "INBOX", "Junk")
    user.flag(read, "INBOX", "S")
    rig.settle(after=60)
    assert (user.where(waiting), rig.label(dragged)) == (["INBOX"], "spam")
    rig.start()
    assert (user.where(waiting), user.where(read)) == (["Junk"], ["INBOX"])


@pytest.mark.parametrize("moved", [False, True])
def test_a_kill_around_the_move_leaves_one_copy_and_no_lesson(rig, user, moved):
    rig.start()
    real = rig.mailbox.move

    def killed(*arguments):
        if moved:
            real(*arguments)
        raise SystemExit

    rig.mailbox.move = killed
    user.deliver(raw := mail("spam"))
    with pytest.raises(SystemExit):
        rig.settle()
    rig.start()
    assert (user.where(raw), rig.lessons) == (["Junk"], 0)


def test_unreadable_mail_stops_nothing(rig, user):
    rig.start()
    for raw in (b" \xff\xfe broken\r\n", b"Content-Transfer-Encoding: base64\r\n\r\n=!=\r\n"):
        user.put("INBOX", raw)
    assert user.where(arrive(rig, "spam")) == ["Junk"]
    assert len(user.find("INBOX")) == 2


CAMPAIGN = "Your trade register entry is incomplete. Sign the form and return it to stay listed."


def test_look_alikes_follow_a_drag_and_return_with_it(rig, user):
    rig.start()
    leader, read, *others = (mail("unknown", f"{CAMPAIGN} {n}") for n in range(25))
    unlike = mail("other", "The minutes of our autumn meeting are on the notice board.")
    for raw in (leader, read, unlike, *others):
        user.deliver(raw)
    user.flag(read, "INBOX", "S")
    rig.settle()
    (rig.home / "rules.yaml").write_text("- {name: all, when: [{size: {over: 1}}], then: spam}")
    rig.engine.rules.reload()
    user.drag(leader, "INBOX", "Junk")
    rig.settle(after=30)
    assert len(user.find("Junk")) == 21
    assert (user.where(read), user.where(unlike), rig.lessons) == (["INBOX"], ["INBOX"], 1)
    user.drag(leader, "Junk", "INBOX")
    rig.settle()
    assert (len(user.find("Junk")), len(user.find("INBOX")), rig.lessons) == (0, 26, 2)
