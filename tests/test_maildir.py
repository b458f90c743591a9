"""Listing only what has changed in a Maildir misses nothing."""

import os
import random

import pytest
from mailboxes import mail

from filterd.folders import index, maildir
from filterd.folders.maildir import Maildir

pytestmark = pytest.mark.parametrize("user", ["maildir"], indirect=True)
DAY = 86400


def age(user):
    """As if nothing had happened in the Inbox for long."""
    for part in index.PARTS:
        os.utime(user.root / part, (DAY, DAY))


def test_no_change_is_missed(rig, user):
    dice, truth = random.Random(1), Maildir(user.root)
    truth.open()
    rig.start()
    for _ in range(60):
        for _ in range(dice.randint(1, 3)):
            user.put(folder := dice.choice(["INBOX", "INBOX", "Junk", "Lists"]), mail("ham"))
            path, act = dice.choice(sorted(user.find(folder))), dice.choice("SFTXM-")
            if act in "SFT":
                user.add_flag(folder, path, act)
            elif act != "-":
                user.expunge(folder, path) if act == "X" else user.move(folder, path, "Archive")
        if dice.random() < 0.3:  # this reads the folder again, between two listings
            list(rig.mailbox.fetch("INBOX", ["gone"]))
        rig.settle(after=60)
        for folder in ("INBOX", "Junk", "Lists", "Archive"):
            assert rig.reconciler.context.copies.flags(folder) == truth.listing(folder, None).flags
            assert len(truth.listing(folder, None).flags) == len(user.find(folder))


def test_filing_spam_does_not_read_cur(rig, user, monkeypatch):
    user.put("INBOX", mail("ham"), "S")
    age(user)
    rig.start()
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    user.deliver(spam := mail("spam"))
    rig.settle()
    assert (user.root / "new" in listed, user.root / "cur" in listed) == (True, False)
    assert user.where(spam) == ["Junk"]


def test_a_change_that_the_times_hide_is_found_in_the_end(rig, user):
    age(user)
    rig.start()
    user.deliver(spam := mail("spam"))
    age(user)
    rig.settle(after=2 * maildir.INDEX_SECONDS)
    assert user.where(spam) == ["Junk"]


@pytest.mark.parametrize("skipping", [1, 2])
def test_a_file_that_one_listing_skips_has_not_gone(user, monkeypatch, skipping):
    user.put("INBOX", mail("ham"), "S")
    files, calls, listdir = index.Index(user.root), [], os.listdir
    files.refresh()
    before = files.files(None)

    def racing(path):
        if path.name == "cur":
            calls.append(path)
            os.utime(path, (DAY + len(calls),) * 2)
        return [] if len(calls) == skipping else listdir(path)

    monkeypatch.setattr(os, "listdir", racing)
    files.refresh()
    assert (files.files(None), len(calls)) == (before, 2)
