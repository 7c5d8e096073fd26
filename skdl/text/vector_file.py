"""A vector file on disk: where it is, whether it changed, and its unpacked bytes."""

import gzip
import zipfile
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from skdl.text.mistakes import SPREADSHEET

BLOCK_BYTES = 2**20
MAX_EXPANSION = 50  # real vector files unpack to about three times their size
FREE_EXPANSION_BYTES = 8 * 2**20

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_OFFICE_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
# zipfile unpacks its other methods without a bound on memory.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_UNPACKING_ERRORS = (EOFError, OSError, OverflowError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class VectorFile:
    path: Path
    member: str | None = None

    @classmethod
    def find(cls, location: Path) -> "VectorFile":
        """The file at `location`, which may go on inside a zip archive."""
        location = location.expanduser()
        if location.is_file():
            return cls(location.resolve())
        if location.exists():
            raise ValueError(f"vectors must name a regular file, which '{location}' is not.")
        for parent in location.parents:
            if parent.is_file() and zipfile.is_zipfile(parent):
                return cls(parent.resolve(), location.relative_to(parent).as_posix())
        raise FileNotFoundError(
            f"vectors: there is no file '{location.absolute()}'. Give the path of a vector file, "
            "or a gensim-data name such as 'glove-wiki-gigaword-100'."
        )

    def __str__(self) -> str:
        return str(self.path / (self.member or ""))

    def stamp(self) -> str:
        """Changes whenever the file does."""
        status = self.path.stat()
        with self.path.open("rb") as raw:
            # Two writes within one tick of the file system's clock have the same times.
            start = zlib.crc32(raw.read(2**16))
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {start}"

    def blocks(self) -> Generator[bytes]:
        """The unpacked content, `BLOCK_BYTES` at a time."""
        with self.path.open("rb") as raw, ExitStack() as stack:
            try:
                stream = self._unpack(raw, stack)
                start, unpacked = raw.tell(), 0
                while block := stream.read(BLOCK_BYTES):
                    unpacked += len(block)
                    _check_expansion(raw.tell() - start, unpacked)
                    yield block
            except _UNPACKING_ERRORS as error:
                raise ValueError(
                    f"it is damaged, encrypted or cut off ({error}). Download it again."
                ) from error

    def _unpack(self, raw: IO[bytes], stack: ExitStack) -> Any:
        magic = raw.read(4)
        raw.seek(0)
        if self.member or magic in _ZIP_MAGIC:
            archive = stack.enter_context(zipfile.ZipFile(raw))
            return stack.enter_context(archive.open(self._choose_member(archive)))
        if magic.startswith(_GZIP_MAGIC):
            return stack.enter_context(gzip.GzipFile(fileobj=raw))
        return raw

    def _choose_member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        members = {
            info.filename: info
            for info in archive.infolist()
            if info.filename and not info.is_dir() and not info.filename.startswith("__MACOSX/")
        }
        if not members:
            raise ValueError("the archive is empty.")
        if members.keys() & _OFFICE_MEMBERS:
            raise ValueError(SPREADSHEET)
        first = next(iter(members))
        chosen = members.get(self.member or (first if len(members) == 1 else ""))
        if chosen is None:
            listed = ", ".join(map(repr, list(members)[:20]))
            raise ValueError(
                f"the archive holds {listed}{', ...' * (len(members) > 20)}. "
                f"Name one of them, as in '{self.path / first}'."
            )
        if chosen.compress_type not in _ZIP_METHODS:
            raise ValueError("the archive is not packed with deflate. Unpack it yourself.")
        _check_expansion(chosen.compress_size, chosen.file_size)
        return chosen


def _check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed:
        raise ValueError(
            f"it unpacks to over {MAX_EXPANSION} times its size (the limit). "
            "If you trust it, unpack it yourself."
        )
