import os
import shutil
import signal
from contextlib import closing

import pytest
from dovecot import Dovecot
from hypothesis import settings
from mailboxes import ImapUser, MaildirUser
from postgres import BIN, Postgres
from rig import Rig
from wire import Wire

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# In a background job Ctrl-C is ignored, and the commands that we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(*programs):
    """Skip a test whose real server is missing. In CI nothing is skipped."""
    missing = [name for name in programs if not shutil.which(name)]
    if missing or os.geteuid() != 0:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs root and {', '.join(programs)}: see the install line of `make test`")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test reads or writes the real user's config or state."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.delenv("FILTERD_CONFIG", raising=False)


@pytest.fixture(scope="session")
def dovecot():
    """One server for the session; each test takes a user name of its own."""
    require("dovecot")
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    require(str(BIN / "postgres"))
    with Postgres() as server:
        yield server


@pytest.fixture
def database(request):
    """The value for `database`: None for SQLite, unless the test is given "postgresql"."""
    shared = getattr(request, "param", "sqlite") == "postgresql"
    return request.getfixturevalue("postgres").emptied() if shared else None


@pytest.fixture(params=["maildir", "imap"])
def user(request, tmp_path):
    if request.param == "imap":
        person = ImapUser(request.getfixturevalue("dovecot"), tmp_path)
    else:
        person = MaildirUser(tmp_path)
    with closing(person):
        yield person


@pytest.fixture
def rig(user, tmp_path, monkeypatch, database):
    rig = Rig(user, tmp_path, monkeypatch, database)
    yield rig
    rig.close()


@pytest.fixture
def wire(dovecot):
    with closing(Wire(dovecot.port)) as wire:
        yield wire
