"""Encoded texts on disk: one SQLite file of bounded size, which all processes share.

Nothing that goes wrong here stops the work or changes its result. An entry that is missing or
damaged is only encoded again.
"""

import sqlite3
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from skdl import environment

_BUSY_SECONDS = 60
_SET_UP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, checksum INTEGER, content BLOB);
"""
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = "DELETE FROM entries WHERE rowid = (SELECT min(rowid) FROM entries)"


class Store:
    """Bytes by key. Beyond `max_bytes` the oldest go, and with 0 the disk is never touched."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._path = environment.cache_folder() / "encodings" / "encodings-1.sqlite"
        self._database: sqlite3.Connection | None = None
        self._started_afresh = False
        if max_bytes:
            self._open()

    def get(self, key: bytes) -> bytes | None:
        if self._database is not None:
            with self._forgiving():
                query = "SELECT checksum, CAST(content AS BLOB) FROM entries WHERE key = ?"
                for checksum, content in self._database.execute(query, (key,)).fetchall():
                    if content and checksum == zlib.crc32(content, zlib.crc32(key)):
                        return content
        return None

    def put(self, entries: dict[bytes, bytes]) -> None:
        if (database := self._database) is None or not entries:
            return
        rows = [(key, zlib.crc32(data, zlib.crc32(key)), data) for key, data in entries.items()]
        with self._forgiving(), database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            while database.execute(_USED_BYTES).fetchall()[0][0] > self.max_bytes:
                if not database.execute(_DROP_OLDEST).rowcount:
                    break

    @contextmanager
    def turn(self, share: int, seconds: float) -> Iterator[bool]:
        """Waits for others to finish a share of the work. False if they are still at it."""
        lock = FileLock(self._path.with_name(f"{share}.lock"))
        free = True
        try:
            if self._database is not None:
                lock.acquire(seconds)
        except OSError as error:  # without locks, work is at worst done twice
            free = not isinstance(error, TimeoutError)
        try:
            yield free
        finally:
            lock.release()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _open(self) -> None:
        with self._forgiving():
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            is_new = not self._path.exists()
            self._database = sqlite3.connect(self._path, timeout=_BUSY_SECONDS)
            if is_new:  # so that the file shrinks with its content
                self._database.execute("PRAGMA auto_vacuum = FULL")
            self._database.executescript(_SET_UP)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            # The lowest byte of SQLite's code is the kind of error.
            kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damaged = kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if damaged and not self._started_afresh:
                self._started_afresh = True
                with suppress(OSError):
                    self._path.unlink()
                self._open()
            else:
                warnings.warn(
                    f"Cannot cache encoded texts ({error}), so they are encoded each time. Set "
                    "SKDL_CACHE to a folder that is writable and has room, or set cache_gb=0.",
                    stacklevel=2,
                )
