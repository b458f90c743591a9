"""A throw-away PostgreSQL for tests, on loopback. Needs root, to run it as `postgres`."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from listening import free_port
from support import until

BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))
PASSWORD = "pw-7c1f-never-shown"


class Postgres:
    def __init__(self, durable=False):
        self.port, self.durable = free_port(), durable

    def url(self, name="postgres"):
        return f"postgresql://filterd:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def ask(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def emptied(self):
        """The URL of its database, with no table left in it."""
        self.ask("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.url()

    def start(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": self.durable}
        options = [f"--{key}={value}" for key, value in settings.items()]
        self._process = self._run("postgres", "-D", "data", "-k", "", *options)
        ready = [BIN / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        until(lambda: subprocess.run(ready).returncode == 0, 60)

    def stop(self):
        """As in a crash: nothing is finished first."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        pids = [self._process.pid]
        pids += [pid for (pid,) in self.ask("SELECT pid FROM pg_stat_activity")]
        _signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(pids, signal.SIGCONT)

    def _run(self, program, *arguments):
        with (self.root / "log").open("a") as log:
            return subprocess.Popen(
                [BIN / program, *arguments],
                cwd=self.root,
                stdout=log,
                stderr=log,
                user="postgres",
                group="postgres",
                extra_groups=[],
            )

    def __enter__(self):
        self.root = Path(tempfile.mkdtemp())
        shutil.chown(self.root, "postgres", "postgres")
        (self.root / "password").write_text(PASSWORD)
        options = "-D data -U filterd --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        assert self._run("initdb", *options.split()).wait() == 0, (self.root / "log").read_text()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.root)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
