"""Helpers for tests that run the real command."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "filterd"]


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT)} | extra


def until(condition, seconds=30.0):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def filterd(*arguments, input=b""):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=input, capture_output=True, env=environment()
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def patched(monkeypatch, code):
    """The daemon, with a fault built in."""
    start = f"{code}\nfrom filterd.cli import main\nmain()"
    monkeypatch.setattr("support.COMMAND", [sys.executable, "-c", start])


class Daemon:
    """`filterd run` on a config made of `settings`, for the length of a `with` block."""

    def __init__(self, home, *flags, **settings):
        self.flags, self.state = flags, home / "state"
        self.config, self.log_file = home / "config.yaml", home / "daemon.log"
        self.config.write_text(yaml.safe_dump({"state": "state", **settings}))

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "run", "--config", self.config, *self.flags],
                stderr=log,
                env=environment(),
            )
        until(lambda: "INFO running" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def command(self, *arguments, input=b""):
        return filterd(*arguments, "--config", self.config, input=input)

    def status(self):
        return json.loads(self.command("status", "--json").stdout)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        code = self.stop() if self.process.poll() is None else 0
        print(self.log[-5000:] if failure or code else "", end="")
        assert failure or (code == 0 and "Traceback" not in self.log), self.log[-5000:]
