"""The reconciler in this process, run one cycle at a time, with a clock that tests can wind on."""

import time

from mailboxes import RULES

from filterd.config import Account
from filterd.engine import Engine
from filterd.folders.mover import EVERY_REASON
from filterd.folders.reconciler import Reconciler
from filterd.folders.watcher import mailbox_for
from filterd.mail import parse


class Rig:
    def __init__(self, user, home, monkeypatch, database=None):
        self.database = database
        self.user, self.home, self.engine, self.skipped = user, home, None, 0.0
        (home / "rules.yaml").write_text(RULES)
        for name in ("time", "monotonic"):
            real = getattr(time, name)
            monkeypatch.setattr(time, name, lambda real=real: real() + self.skipped)

    def start(self, dry_run=False, settle=True, **keys):
        self.close()
        self.engine = Engine(
            self.home / "state", [self.home / "rules.yaml"], database=self.database
        )
        self.profile = self.engine.profile()
        progress = keys.pop("progress", lambda done, total: None)
        account = Account.model_validate(self.user.account | keys)
        self.mailbox, allowed = mailbox_for(account), () if dry_run else EVERY_REASON
        self.reconciler = Reconciler(account, self.profile, self.mailbox, allowed, progress)
        self.mailbox.open()
        self.reconciler.connected()
        if settle:
            self.settle()
        return self

    def close(self):
        if self.engine:
            self.mailbox.close()
            self.engine.close()
        self.engine = None

    def settle(self, after=0.0):
        """Let `after` seconds of watching pass, then cycle until there is nothing to do."""
        while True:
            step = min(after, 60.0)
            self.skipped, after = self.skipped + step, after - step
            assert any(not self.reconciler.cycle() for _ in range(100)), "it never comes to rest"
            if not after:
                return

    def label(self, raw):
        lesson = self.profile.ledger.label(parse(raw).identity())
        return lesson and f"{'weak ' * lesson.weak}{lesson.label}"

    @property
    def lessons(self):
        return self.profile.ledger.position().head

    @property
    def warnings(self):
        return " ".join(self.reconciler.context.warnings)
