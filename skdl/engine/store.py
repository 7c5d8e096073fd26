"""Compiled programs on disk. Nothing that goes wrong here costs more than a compilation."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from skdl.environment import cache_folder

_DEFAULT_MEGABYTES = 512
_CHECKSUM_BYTES = 32
# Past this, the process that holds a lock is more likely stopped than compiling.
_PATIENCE_SECONDS = 120


def read(key: str) -> bytes | None:
    """The entry, unless it is missing or damaged."""
    with suppress(OSError):
        if folder := _folder():
            content = (folder / f"{key}.program").read_bytes()
            entry = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == _checksum(key, entry):
                with suppress(OSError):
                    os.utime(folder / f"{key}.program")  # the least recently used go first
                return entry
    return None


def write(key: str, entry: bytes) -> None:
    with suppress(OSError):
        if folder := _folder():
            descriptor, draft = tempfile.mkstemp(".draft", dir=folder)
            try:
                with open(descriptor, "wb") as file:
                    file.write(_checksum(key, entry) + entry)
                os.replace(draft, folder / f"{key}.program")
            finally:
                Path(draft).unlink(missing_ok=True)
            _trim(folder)


@contextmanager
def compiling(key: str) -> Iterator[None]:
    """Other processes that need this program wait, and then find it stored."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a time-out too, or a disk without locks
            if folder := _folder():
                stack.enter_context(FileLock(folder / f"{key[:2]}.lock", _PATIENCE_SECONDS))
        yield


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


def _size_limit() -> int:
    megabytes = os.environ.get("SKDL_PROGRAM_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise ValueError(
            f"SKDL_PROGRAM_CACHE_MB must be a whole number of megabytes; got {megabytes!r}. "
            "Set it to 0 to keep no programs on disk."
        )
    return int(megabytes) * 10**6


def _folder() -> Path | None:
    """An entry is code that will run, so nobody else may be able to write one."""
    if not _size_limit():
        return None
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = cache_folder() / ("programs" if user is None else f"programs-{user}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    return folder if user is None or (status.st_uid == user and not status.st_mode & 0o22) else None


def _trim(folder: Path) -> None:
    files = []
    for path in [*folder.glob("*.program"), *folder.glob("*.draft")]:
        with suppress(FileNotFoundError):  # another process was quicker
            files.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    room = _size_limit()
    for _, size, path in sorted(files, reverse=True):
        if (room := room - size) < 0:
            path.unlink(missing_ok=True)
