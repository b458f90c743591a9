"""Each profile's latest saved model, in a shared database.

The excerpt of a lesson that was taken back gets erased, so a node that lags or joins later cannot
go the way that the others went. It starts from their model instead, and so scores as they do.
"""

import zlib

from filterd.store.database import Database


class Checkpoints:
    def __init__(self, database: Database, profile: str, version: int) -> None:
        """`version` is the learner's."""
        self._database, self._key = database, (profile, version)

    def seq(self) -> int:
        """The last lesson that it holds."""
        sql = "SELECT seq FROM checkpoints WHERE profile = ? AND version = ?"
        rows = self._database.read_committed(sql, self._key)
        return rows[0][0] if rows else 0

    def after(self, seq: int) -> bytes | None:
        sql = "SELECT model FROM checkpoints WHERE profile = ? AND version = ? AND seq > ?"
        rows = self._database.read_committed(sql, (*self._key, seq))
        return zlib.decompress(rows[0][0]) if rows else None

    def put(self, seq: int, model: bytes) -> None:
        self._database.write(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?) ON CONFLICT (profile) DO UPDATE"
            " SET version = excluded.version, seq = excluded.seq, model = excluded.model"
            " WHERE (excluded.version, excluded.seq) > (checkpoints.version, checkpoints.seq)",
            (*self._key, seq, zlib.compress(model, 1)),
        )
