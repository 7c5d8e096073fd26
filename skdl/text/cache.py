"""Parsed vector files, kept on disk and memory-mapped so that processes share them.

An entry is one file: the float32 rows, a JSON list of the words, two integers that give the
shape, and a checksum of all that. It is renamed into place when complete.
"""

import hashlib
import io
import json
import os
import struct
import warnings
import zlib
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock

from skdl import environment
from skdl.text.formats import parse_vectors
from skdl.text.table import VectorTable
from skdl.text.vector_file import BLOCK_BYTES, VectorFile

_LAYOUT_VERSION = 2
_SHAPE = struct.Struct("<QQ")
_CHECKSUM_BYTES = 4
_OPEN_TABLES = 4


def cache_folder() -> Path:
    return environment.cache_folder() / "vectors"


def cached_table(file: VectorFile) -> VectorTable:
    name = _digest(str(file))
    entry = cache_folder() / f"{name}-{_digest(f'{_LAYOUT_VERSION} {file.stamp()}')}.vectors"
    if table := _open(entry):
        return table
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.with_name(f"{name}.lock")):
            return _open(entry) or _store(file, entry, name)
    except OSError as error:
        warnings.warn(
            f"Cannot cache word vectors ({error}), so each process parses them into its own "
            "memory. Set SKDL_CACHE to a folder that is writable and has room.",
            stacklevel=2,
        )
        return _parse_into_memory(file, entry.stem)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def _open(entry: Path) -> VectorTable | None:
    """The table in `entry`, unless it is missing or damaged."""
    try:
        return _map(entry, entry.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError):
        return None


@lru_cache(_OPEN_TABLES)
def _map(entry: Path, written_at: int) -> VectorTable:
    with entry.open("rb") as stream:
        content = np.memmap(stream, np.uint8, "r")[:-_CHECKSUM_BYTES]
        if _checksum(stream, len(content)) != stream.read():
            raise ValueError(f"{entry} is damaged.")
    return _decode(content)


def _checksum(stream: IO[bytes], size: int) -> bytes:
    """Of the first `size` bytes. Reading them, unlike the map, adds nothing to the process."""
    stream.seek(0)
    checksum = 0
    for start in range(0, size, BLOCK_BYTES):
        checksum = zlib.crc32(stream.read(min(BLOCK_BYTES, size - start)), checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES)


@lru_cache(1)
def _parse_into_memory(file: VectorFile, version: str) -> VectorTable:
    """`version` keeps the cache from answering for a file that has changed."""
    stream = io.BytesIO()
    _encode(file, stream)
    return _decode(np.frombuffer(stream.getvalue(), np.uint8))


def _store(file: VectorFile, entry: Path, name: str) -> VectorTable:
    for outdated in entry.parent.glob(f"{name}-*"):
        with suppress(OSError):  # Windows keeps a file that is still mapped
            outdated.unlink()
    draft = entry.with_suffix(f".{os.getpid()}.draft")
    try:
        with draft.open("w+b") as stream:
            index = _encode(file, stream)
            stream.write(_checksum(stream, stream.tell()))
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)
    table = _map(entry, entry.stat().st_mtime_ns)
    table.index = index
    return table


def _encode(file: VectorFile, stream: IO[bytes]) -> dict[str, int]:
    """Write the entry of `file`, and return the row of each word."""
    index: dict[str, int] = {}
    try:
        with closing(file.blocks()) as blocks:
            for words, vectors in parse_vectors(blocks):
                stream.write(_add_new_words(index, words, vectors).astype("<f4", copy=False).data)
    except ValueError as error:
        raise ValueError(f"Cannot read word vectors from '{file}': {error}") from error
    stream.write(json.dumps(list(index)).encode())
    stream.write(_SHAPE.pack(len(index), vectors.shape[1]))
    return index


def _add_new_words(index: dict[str, int], words: list[str], vectors: np.ndarray) -> np.ndarray:
    """The vectors of the words that `index` lacked. Of a repeated word, the first wins."""
    start = len(index)
    rows = [index.setdefault(word, len(index)) for word in words]
    if len(index) - start == len(words):
        return vectors
    distinct, first = np.unique(rows, return_index=True)
    return vectors[first[distinct >= start]]


def _decode(content: np.ndarray) -> VectorTable:
    count, dim = _SHAPE.unpack(content[-_SHAPE.size :].tobytes().rjust(_SHAPE.size))
    end = 4 * count * dim
    words = json.loads(content[end : -_SHAPE.size].tobytes())
    return VectorTable(words, content[:end].view("<f4").reshape(len(words), dim))
