"""Tells the word-vector formats apart, and parses the binary one."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from skdl.text.mistakes import Spelling, check_kind, check_layout
from skdl.text.text_format import (
    EXPECTED,
    MAX_LINE_BYTES,
    Batch,
    check_dim,
    count_numbers,
    parse_text,
    too_long,
)

_HEADER = re.compile(rb"\s*+(\d{1,30})[ \t]+(\d{1,30})[ \t]*(?:\r\n|\r|\n|\Z)")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def parse_vectors(blocks: Iterator[bytes]) -> Iterator[Batch]:
    """Words and their float32 vectors. Whatever is wrong with the bytes is a ValueError."""
    start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    check_kind(start)
    promised = None
    if header := _HEADER.match(start):
        promised, dim, body = int(header[1]), check_dim(int(header[2])), start[header.end() :]
        if _is_binary(body, dim):
            batches = _parse_binary(chain([body], blocks), dim)
        else:
            batches = _parse_text(body, blocks, dim, len(header[0].splitlines()) + 1)
    else:
        batches = _parse_text(start, blocks, None, 1)

    count = 0
    for words, vectors in batches:
        count += len(words)
        yield words, vectors
    if count == 0:
        raise ValueError(f"it holds no vectors. {EXPECTED}")
    # GloVe's own tool adds this row, and leaves it out of the count.
    if promised is not None and count > promised + (words[-1] == "<unk>"):
        raise ValueError(
            f"line 1 promises {promised:,} vectors, but the file holds {count:,}. Correct line 1."
        )
    if promised is not None and count < promised:
        raise ValueError(
            f"line 1 promises {promised:,} vectors, but the file ends after {count:,}, at line "
            f"{count + 1}. Download it again or, if you edited it, correct or delete line 1."
        )


def _parse_text(
    start: bytes, blocks: Iterator[bytes], dim: int | None, first_line: int
) -> Iterator[Batch]:
    check_layout(start)
    spelling = Spelling()
    for words, vectors in parse_text(chain([start], blocks), dim, first_line):
        spelling.add(words)
        yield words, vectors
    spelling.check()


def _is_binary(body: bytes, dim: int) -> bool:
    sample = body[: 100 + 32 * dim]
    lines = sample.lstrip().splitlines()
    if not lines or count_numbers(lines[0]) >= min(dim, 3):
        return False
    return bool(_CONTROL_BYTE.search(sample)) or "\ufffd" in sample.decode(errors="replace")[:-1]


def _parse_binary(blocks: Iterable[bytes], dim: int) -> Iterator[Batch]:
    pending, count = b"", 0
    for block in blocks:
        pending += block
        words, rows, position = [], [], 0
        while 0 <= (space := pending.find(b" ", position)) < len(pending) - 4 * dim:
            # The word2vec tool cuts long words in the middle of a character.
            words.append(pending[position:space].lstrip(b"\n").decode(errors="replace"))
            position = space + 1 + 4 * dim
            rows.append(pending[space + 1 : position])
        pending = pending[position:]
        if len(pending) > MAX_LINE_BYTES:
            raise too_long(f"binary row {count + len(words) + 1}")
        if words:
            vectors = np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
            if not (finite := np.isfinite(vectors).all(axis=1)).all():
                raise ValueError(f"binary row {count + finite.argmin() + 1} holds NaN or infinity.")
            count += len(words)
            yield words, vectors
    if pending.strip():
        raise ValueError(f"it is cut off in binary row {count + 1}. Download it again.")
