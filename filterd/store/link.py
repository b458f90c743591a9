"""A process's three connections to PostgreSQL, which are lost and made again together.

A thread tests them every second. Once the server is found to be away, every call fails at once
with AwayError, and only that thread waits for it to come back.
"""

import logging
import os
import re
import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import ExecStatus, PGconn, Ping
from psycopg.types.numeric import FloatLoader

from filterd.errors import AwayError, ConfigError, StoreError
from filterd.store.database import BUSY_SECONDS, Row

log = logging.getLogger(__name__)

PULSE_SECONDS = 1.0
ANSWER_SECONDS = 4  # a server that is silent for longer counts as away
SILENT_SECONDS = 15  # and so does a node, which then loses its locks
Connection = psycopg.Connection[Row]

_DEFAULTS: dict[str, str | int | None] = {
    "application_name": "filterd",
    "connect_timeout": ANSWER_SECONDS,
    "target_session_attrs": "read-write",
    "keepalives_idle": SILENT_SECONDS // 3,
    "keepalives_interval": SILENT_SECONDS // 3,
    "tcp_user_timeout": SILENT_SECONDS * 1000,
}
_LOCAL = re.compile(r"|[/@].*|localhost|127(\.\d+){3}|::1")


class Sessions:
    """One life of the connections. The locks belong to the writer's, so whoever has lost a lock
    has also lost the means to write."""

    def __init__(self, conninfo: str) -> None:
        self.over = False
        self.locks: set[str] = set()
        self._sockets: list[socket.socket] = []
        with ExitStack() as self._stack:
            self.writer, self.reader, self.pulse = (self._connect(conninfo) for _ in range(3))
            self.writer.execute(
                # Keepalives alone would miss a frozen process, for which its kernel answers.
                f"SET idle_session_timeout = '{SILENT_SECONDS}s';"
                f" SET idle_in_transaction_session_timeout = '{SILENT_SECONDS}s';"
                f" SET lock_timeout = '{BUSY_SECONDS}s';"
                " SET default_transaction_isolation = 'read committed'"
            )
            self._stack = self._stack.pop_all()

    def cut(self) -> None:
        """Safe from any thread, and wakes those that wait for an answer."""
        self.over = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.over = True
        self._stack.close()

    def _connect(self, conninfo: str) -> Connection:
        connection = psycopg.connect(
            conninfo, autocommit=True, cursor_factory=psycopg.RawCursor, client_encoding="utf8"
        )
        self._stack.callback(connection.close)
        self._sockets.append(socket.socket(fileno=os.dup(connection.fileno())))
        self._stack.callback(self._sockets[-1].close)
        connection.adapters.register_loader("numeric", FloatLoader)  # what sum() returns
        connection.execute(
            f"SET tcp_keepalives_idle = {SILENT_SECONDS // 3};"
            f" SET tcp_keepalives_interval = {SILENT_SECONDS // 3};"
            f" SET tcp_user_timeout = '{SILENT_SECONDS}s'"
        )
        return connection


class Link:
    def __init__(self, url: str, prepare: Callable[[Connection, str], None]) -> None:
        """`prepare` is given each new writer, and our name. A server that is away is no error
        here, but one that turns us down is."""
        self._conninfo, self.name = _read(url)
        self._prepare = prepare
        self.write_lock, self.read_lock = threading.RLock(), threading.Lock()
        self._sessions: Sessions | None = None
        self._cause = ""
        self._closing = False
        self._wake = threading.Event()
        try:
            self._connect()
        except psycopg.Error as error:
            silent = isinstance(error, psycopg.errors.ConnectionTimeout)
            if not silent and PGconn.ping(self._conninfo.encode()) in (Ping.OK, Ping.NO_ATTEMPT):
                raise StoreError(f"{self.name}: {_cause(error)}") from None
            self._cause = _cause(error)
            log.error("%s", self.away())
        threading.Thread(target=self._keep, name="database", daemon=True).start()

    def sessions(self) -> Sessions:
        if (sessions := self._sessions) is None or sessions.over:
            raise self.away()
        return sessions

    def away(self) -> AwayError:
        return AwayError(f"the database {self.name} is away ({self._cause})")

    @contextmanager
    def talking(self, sessions: Sessions) -> Iterator[None]:
        if sessions.over:
            raise self.away()
        try:
            yield
        except psycopg.Error as error:
            if sessions.over or sessions.writer.closed or sessions.reader.closed:
                self._lose(sessions, _cause(error))
                raise self.away() from None
            raise StoreError(f"{self.name}: {_cause(error)}") from None

    def close(self) -> None:
        with self.write_lock, self.read_lock:
            self._closing, self._cause = True, "it has been closed"
            if self._sessions:
                self._sessions.cut()  # the other thread may be using them, so it closes them
        self._wake.set()

    def _connect(self) -> None:
        sessions = Sessions(self._conninfo)
        try:
            self._prepare(sessions.writer, self.name)
        except BaseException:
            sessions.close()
            raise
        self._sessions = sessions

    def _lose(self, sessions: Sessions, cause: str) -> None:
        if not sessions.over:
            self._cause = cause
            sessions.cut()
            log.error("%s", self.away())
            self._wake.set()

    def _keep(self) -> None:
        while not self._closing:
            self._wake.wait(PULSE_SECONDS)
            self._wake.clear()
            if (sessions := self._sessions) and not sessions.over:
                self._test(sessions)
                continue
            self._discard()
            if self._closing:
                return
            try:
                self._connect()
                log.info("the database %s is back", self.name)
            except (psycopg.Error, StoreError, OSError) as error:
                self._cause = _cause(error)
        self._discard()

    def _discard(self) -> None:
        with self.write_lock, self.read_lock:
            if self._sessions:
                self._sessions.close()
            self._sessions = None

    def _test(self, sessions: Sessions) -> None:
        try:
            _ping(sessions.pulse)
            if self.write_lock.acquire(blocking=False):  # else the server is hearing from it anyway
                try:
                    _ping(sessions.writer)
                finally:
                    self.write_lock.release()
        except (psycopg.Error, OSError) as error:
            self._lose(sessions, _cause(error))


def _ping(connection: Connection) -> None:
    """In libpq's own calls, since `execute` would wait for ever."""
    raw = connection.pgconn
    raw.send_query(b"")
    with selectors.PollSelector() as selector:
        selector.register(raw.socket, selectors.EVENT_READ)
        while True:
            while raw.is_busy():
                if not selector.select(ANSWER_SECONDS):
                    raise TimeoutError(f"no answer in {ANSWER_SECONDS} s")
                raw.consume_input()
            if (result := raw.get_result()) is None:
                return
            if result.status != ExecStatus.EMPTY_QUERY:
                raise psycopg.OperationalError(result.get_error_message())


def _read(url: str) -> tuple[str, str]:
    """What to connect to, and what to call it. libpq's complaints may quote the password, and a
    stray @, / or ? makes it take part of the password for a host."""
    try:
        keys = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        keys = None
    if keys is None or not re.fullmatch(r"postgres(ql)?://([^@/?]*@)?[^@]*", url):
        raise ConfigError(
            "`database` is not a URL such as postgresql://USER:PASSWORD@HOST/NAME;"
            " in a password, write % as %25, @ as %40, / as %2F and ? as %3F"
        )
    host = str(keys.get("host") or os.environ.get("PGHOST", ""))
    hosts = f"{host},{keys.get('hostaddr', '')}".split(",")
    if not all(map(_LOCAL.fullmatch, hosts)):  # excerpts of mail travel this way
        keys.setdefault("sslmode", os.environ.get("PGSSLMODE", "require"))
    place = ":".join(filter(None, (host, str(keys.get("port") or ""))))
    return make_conninfo("", **_DEFAULTS | keys), f"postgresql://{place}/{keys.get('dbname', '')}"


def _cause(error: Exception) -> str:
    """The first line: the next ones may quote a row."""
    line = str(error).strip().partition("\n")[0]
    return " ".join(line.rpartition("failed: ")[2].removeprefix("FATAL:").split())
