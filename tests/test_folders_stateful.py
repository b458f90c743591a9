"""Any order of arrivals, drags, deletions, restarts and renumberings, over both back ends."""

import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from mailboxes import ImapUser, MaildirUser, mail
from rig import Rig

PLACES = ("INBOX", "Junk", "Trash", "Archive")
picks = st.integers(0, 99)


class Mailbox(RuleBasedStateMachine):
    """Beside the real thing, a plain model of where each copy is and what it has taught."""

    def __init__(self, server):
        super().__init__()
        self.stack = ExitStack()
        home = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        person = ImapUser(server, home, PLACES) if server else MaildirUser(home, PLACES)
        self.user = self.stack.enter_context(closing(person))
        patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        self.rig = self.stack.enter_context(closing(Rig(self.user, home, patch).start()))
        self.places, self.labels = {}, {}

    def teardown(self):
        self.stack.close()

    def act(self, action, off):
        if off:
            self.rig.close()
        action()
        self.rig.start() if off else self.rig.settle()
        self.rig.settle(after=20)  # people are slower than a filter that throws mail back

    def pick(self, number):
        copies = [(raw, place) for raw, places in self.places.items() for place in places]
        return copies[number % len(copies)]

    @rule(kind=st.sampled_from(["ham", "spam"]), copies=st.integers(1, 2), off=st.booleans())
    def arrive(self, kind, copies, off):
        raw = mail(kind)
        self.act(lambda: [self.user.deliver(raw) for _ in range(copies)], off)
        self.places[raw] = ["Junk" if kind == "spam" else "INBOX"] * copies
        self.labels[raw] = None

    @precondition(lambda self: any(self.places.values()))
    @rule(
        number=picks,
        target_number=picks,
        how=st.sampled_from(["move", "copy", "append", "delete-then-append"]),
        off=st.booleans(),
    )
    def drag(self, number, target_number, how, off):
        raw, source = self.pick(number)
        target = [place for place in PLACES if place != source][target_number % 3]
        self.act(lambda: self.user.drag(raw, source, target, how), off)
        self.places[raw].remove(source)
        self.places[raw].append(target)
        if target == "Junk":
            self.labels[raw] = "spam"
        elif source == "Junk" and target != "Trash":
            self.labels[raw] = "ham"
        elif (source, target) == ("INBOX", "Archive"):
            self.labels[raw] = self.labels[raw] or "weak ham"

    @precondition(lambda self: any(self.places.values()))
    @rule(number=picks, off=st.booleans())
    def delete(self, number, off):
        raw, place = self.pick(number)
        self.act(lambda: self.user.delete(raw, place), off)
        self.places[raw].remove(place)

    @rule(place=st.sampled_from(PLACES))
    def renumber(self, place):
        self.act(lambda: self.user.renumber(place), off=True)

    @invariant()
    def matches_the_model(self):
        for raw, places in self.places.items():
            assert Counter(self.user.where(raw)) == Counter(places)
            assert self.rig.label(raw) == self.labels[raw]


@pytest.mark.parametrize("back_end", ["maildir", "imap"])
def test_the_reconciler_agrees_with_a_plain_model(back_end, request):
    server = request.getfixturevalue("dovecot") if back_end == "imap" else None
    budget = settings(max_examples=5 if server else 30, stateful_step_count=20)
    run_state_machine_as_test(lambda: Mailbox(server), settings=budget)
