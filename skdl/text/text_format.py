"""The parser of vector files with one word and its numbers on each line."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import filterfalse, islice, takewhile

import numpy as np
import pandas as pd

MAX_LINE_BYTES = 2**20
MAX_DIM = 10_000
EXPECTED = "Expected GloVe, word2vec or fastText .vec rows: a word, then numbers after spaces."

Batch = tuple[list[str], np.ndarray]

_RUN_BYTES = 3 * 2**20
_THREADS = 2
_SAMPLE_ROWS = 20
_LARGEST = float(np.finfo(np.float32).max)
_BLANKS = b" \t\n"
# In a word with spaces, this is a surplus number, where that of "route 66" or "web 2.0" is not.
_COMPONENT = re.compile(rb"-?(?:0\.\d|\d*+\.\d\d+|[\d.]++[eE][-+]\d+)")


def parse_text(blocks: Iterable[bytes], dim: int | None, first_line: int) -> Iterator[Batch]:
    """Parse blocks of at most `MAX_LINE_BYTES`. A `dim` of None is read from the first rows."""
    running: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:  # pandas parses without the interpreter's lock
        for number, run in _runs_of_lines(blocks, first_line):
            if not run.isspace():
                dim = dim or _infer_dim(run, number)
                running.append(pool.submit(_parse_run, run, dim, number))
            if len(running) > _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def check_dim(dim: int) -> int:
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"its vectors have {dim:,} numbers, outside 1 to {MAX_DIM:,} (the limit).")
    return dim


def too_long(place: str) -> ValueError:
    return ValueError(f"{place} is longer than {MAX_LINE_BYTES:,} bytes (the limit). {EXPECTED}")


def split_fields(row: bytes) -> list[bytes]:
    """Only spaces and tabs part fields. Other white space, such as a form feed, can be a word."""
    return list(filter(None, row.strip(_BLANKS).replace(b"\t", b" ").split(b" ")))


def first_rows(run: bytes, count: int) -> list[bytes]:
    return [
        row.strip(_BLANKS) for row in islice(filterfalse(bytes.isspace, io.BytesIO(run)), count)
    ]


def count_numbers(row: bytes) -> int:
    """How many numbers end `row`, leaving it a word."""
    return sum(1 for _ in takewhile(is_number, reversed(split_fields(row)[1:])))


def is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _runs_of_lines(blocks: Iterable[bytes], number: int) -> Iterator[tuple[int, bytes]]:
    """Megabytes of whole lines that end in a line feed, with the number of the first."""
    pieces: list[bytes] = []
    unfinished = size = 0
    after_return = False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = block.rfind(b"\n") + 1
        if unfinished + (block.find(b"\n") if end else len(block)) > MAX_LINE_BYTES:
            line = number + sum(map(_count_lines, pieces))
            raise too_long(f"line {line}")
        unfinished = len(block) - end if end else unfinished + len(block)
        size += len(block)
        if end and size >= _RUN_BYTES:
            run = b"".join([*pieces, block[:end]])
            yield number, run
            number, pieces, size = number + _count_lines(run), [block[end:]], 0
        else:
            pieces.append(block)
    yield number, b"".join([*pieces, b"\n"])


def _count_lines(run: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(run, np.uint8) == ord("\n")))


def _infer_dim(run: bytes, number: int) -> int:
    """The most common width, so that a faulty first row is reported rather than believed."""
    rows = first_rows(run, _SAMPLE_ROWS)
    widths = Counter(filter(None, map(count_numbers, rows)))
    if not widths:
        number += _count_lines(run[: run.index(rows[0])])
        raise ValueError(f"line {number} is not a word vector: {rows[0][:40]!r}. {EXPECTED}")
    return check_dim(max(widths, key=lambda width: (widths[width], width)))


def _parse_run(run: bytes, dim: int, number: int) -> Batch:
    if batch := _parse_plain_run(run, dim):
        return batch
    lines = enumerate(io.BytesIO(run), number)
    rows = [_parse_row(line, dim, place) for place, line in lines if not line.isspace()]
    return [word for word, _ in rows], np.array([vector for _, vector in rows])


def _parse_plain_run(run: bytes, dim: int) -> Batch | None:
    """The quick way, if all rows are sound and no word has spaces."""
    first = first_rows(run, 1)[0]
    fields = split_fields(first)
    # pandas takes its width from the first row, and spends memory on padding short rows to it.
    if len(fields) != dim + 1 or count_numbers(first) != dim:
        return None
    if _count_lines(run) * dim > len(run) or any(byte in run for byte in b"\0\v\f"):
        return None
    if run.startswith(codecs.BOM_UTF8):  # here it is part of a word, and pandas would drop it
        return None
    single_spaces = first.split(b" ") == fields and b"\t" not in run
    try:
        frame = pd.read_csv(
            io.BytesIO(run),
            sep=" " if single_spaces else r"\s+",  # the first is much faster
            header=None,
            dtype={0: object} | dict.fromkeys(range(1, dim + 1), np.float64),
            quoting=csv.QUOTE_NONE,
            na_filter=False,
            encoding_errors="replace",
            low_memory=False,
        )
    except ValueError:
        return None
    words, vectors = frame.pop(0).tolist(), frame.to_numpy()
    if not all(words) or vectors.shape[1] != dim or not _is_finite(vectors):
        return None
    return words, vectors.astype(np.float32, order="C")


def _is_finite(vectors: np.ndarray) -> bool:
    """Whether all are finite as float32."""
    return bool(vectors.min() >= -_LARGEST and vectors.max() <= _LARGEST)


def _parse_row(row: bytes, dim: int, number: int) -> tuple[str, np.ndarray]:
    fields = split_fields(row)
    parts = max(len(fields) - dim, 1)
    word, fields = fields[:parts], fields[parts:]
    if len(fields) < dim:
        raise ValueError(
            f"line {number} is short: it has {len(fields)} of {dim} numbers after its word. "
            "Mend or delete that line or, if the file was cut off, download it again."
        )
    if any(map(_COMPONENT.fullmatch, word[1:])):
        raise ValueError(f"line {number} has more than {dim} numbers. Mend or delete that line.")
    try:
        vector = np.fromiter(map(float, fields), np.float64, dim)
    except ValueError:
        vector = None
    if vector is None or not _is_finite(vector):
        raise ValueError(
            f"line {number} does not end in {dim} finite numbers: {row[:40]!r}. {EXPECTED}"
        )
    return b" ".join(word).decode(errors="replace"), vector.astype(np.float32)
