"""What a client has given away, kept on disk so that a restart does not make it forget."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from threading import Lock

import platformdirs

from ..util.errors import BadInput
from ..util.output import Unwritable

WAIT_S = 60
# Closing a file drops the locks that other threads of the process hold on it.
_ONE_THREAD = Lock()


class RecordFile:
    """Three methods of a `dict` of bytes. Each is atomic among processes, and on disk when it ends."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        if path is None:
            path = platformdirs.user_state_path("uavfl") / "zkfed-record.sqlite"
        if not isinstance(path, str | PathLike):
            raise BadInput(f"record: expected the path of a file, got {type(path).__name__}")
        self.path = Path(path).expanduser().absolute()

    def get(self, key: bytes) -> bytes | None:
        with self._transaction() as database:
            return _value(database, key)

    def setdefault(self, key: bytes, value: bytes) -> bytes | None:
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO record VALUES (?, ?)", (key, value))
            return _value(database, key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO record VALUES (?, ?)", (key, value))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with _ONE_THREAD:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)  # SQLite would let others read it. Its journal gets the same mode.
                with closing(sqlite3.connect(self.path, WAIT_S)) as database, database:
                    database.execute("BEGIN IMMEDIATE")
                    database.execute("CREATE TABLE IF NOT EXISTS record (key PRIMARY KEY, value) WITHOUT ROWID")
                    yield database
        except (OSError, sqlite3.Error) as error:
            raise Unwritable(
                f"{self.path}: the record of this client's updates cannot be kept, so none is sent: "
                f"{getattr(error, 'strerror', None) or error}. Repair the file, or name another with "
                "Identity(secret, record=PATH) and send only newly trained updates"
            ) from None


def _value(database: sqlite3.Connection, key: bytes) -> bytes | None:
    row = database.execute("SELECT value FROM record WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None
