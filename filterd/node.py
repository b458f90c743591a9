"""The worker that stands for this daemon in a shared database.

It holds the lock by which others see that the daemon is alive, and keeps the models in memory
level, so that they are fresh should the database go away. Each time that it comes back, the node's
health lines are brought up to date and what was put off is stored.
"""

import threading
from collections import deque
from contextlib import suppress

from filterd import page_rules
from filterd.engine import Engine, Filter
from filterd.errors import AwayError, StoreError
from filterd.reserve import store_waiting
from filterd.shelf import MAX_MODELS
from filterd.store.health import Health, restate

POLL_SECONDS = 0.5


class Node(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="database", daemon=True)
        self._engine, self._database = engine, engine.database
        self._expected: deque[Filter] = deque()
        self._seen: dict[str, tuple[int, int]] = {}
        self._health = Health(engine.database, self.name)
        self._stopping = threading.Event()

    def expect(self, profiles: list[str]) -> None:
        """These are loaded before their first mail, as far as there is room."""
        first = sorted(profiles, key=lambda name: name != "default")[:MAX_MODELS]
        self._expected.extend(map(self._engine.profile, first))

    def run(self) -> None:
        while not self._stopping.is_set():
            with suppress(StoreError), self._database.hold(self._database.node) as held:
                if held:
                    self._attend()
            for profile in self._engine.shelf.held():  # we may be restarted before it is back
                profile.save()
            self._stopping.wait(POLL_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def stuck(self) -> bool:
        return not self.is_alive()

    def _attend(self) -> None:
        restate(self._database)
        self._health.report("ok")
        while not self._stopping.is_set():
            try:
                store_waiting(self._engine.state, self._database)
                page_rules.follow(self._engine)
                self._follow()
                self._health.report("ok")
            except AwayError:
                raise
            except (StoreError, OSError) as error:
                self._health.report("error", f"{error}; retrying")
            self._stopping.wait(POLL_SECONDS)

    def _follow(self) -> None:
        while self._expected:
            self._expected[0].refresh()
            self._expected.popleft()
        profiles = {each.profile: each for each in self._engine.shelf.held()}
        sql = "SELECT name, head, senders FROM profiles WHERE name = ANY(?)"
        now = {row[0]: row[1:] for row in self._database.read(sql, (list(profiles),))}
        for name, profile in profiles.items():
            if name not in now or now[name] != self._seen.get(name):
                profile.refresh()
        self._seen = now
