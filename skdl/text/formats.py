"""Parsers of the text and binary word-vector formats, a batch of rows at a time."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

import numpy as np

MAX_LINE_BYTES = 2**20
MAX_DIM = 10_000

Batch = tuple[list[str], np.ndarray]

_SAMPLE_LINES = 20
_HEADER = re.compile(rb"\s*+(\d{1,30})[ \t]+(\d{1,30})[ \t]*(?:\r\n|\r|\n|\Z)")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# At the end of a word with spaces, this is a surplus number, where "route 66" or "web 2.0" is not.
_COMPONENT = re.compile(rb"-?(?:0\.\d|\d*\.\d\d+|[\d.]+[eE][-+]\d+)")
_EXPECTED = "Expected GloVe, word2vec or fastText .vec rows: a word, then numbers after spaces."


def parse_vectors(blocks: Iterator[bytes]) -> Iterator[Batch]:
    """Words and their float32 vectors. Whatever is wrong with the bytes is a ValueError."""
    start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16 or UTF-32 text. Save it as UTF-8.")
    promised = None
    if header := _HEADER.match(start):
        promised, dim, body = int(header[1]), _check_dim(int(header[2])), start[header.end() :]
        if _is_binary(body, dim):
            batches = _parse_binary(chain([body], blocks), dim)
        else:
            batches = _parse_text(chain([body], blocks), dim, len(header[0].splitlines()) + 1)
    else:
        batches = _parse_text(chain([start], blocks), None, 1)

    count = 0
    for words, vectors in batches:
        count += len(words)
        yield words, vectors
    if count == 0:
        raise ValueError(f"it holds no vectors. {_EXPECTED}")
    if promised is not None and count != promised:
        raise ValueError(
            f"line 1 promises {promised:,} vectors, but the file ends after {count:,}, at line "
            f"{count + 1}. Download it again or, if you edited it, correct or delete line 1."
        )


def _check_dim(dim: int) -> int:
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"its vectors have {dim:,} numbers, outside 1 to {MAX_DIM:,} (the limit).")
    return dim


def _is_binary(body: bytes, dim: int) -> bool:
    sample = body[: 100 + 32 * dim]
    lines = sample.lstrip().splitlines()
    if not lines or _count_numbers(lines[0]) >= min(dim, 3):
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
            raise _too_long(f"binary row {count + len(words) + 1}")
        if words:
            vectors = np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
            if not (finite := np.isfinite(vectors).all(axis=1)).all():
                raise ValueError(f"binary row {count + finite.argmin() + 1} holds NaN or infinity.")
            count += len(words)
            yield words, vectors
    if pending.strip():
        raise ValueError(f"it is cut off in binary row {count + 1}. Download it again.")


def _parse_text(blocks: Iterable[bytes], dim: int | None, first_line: int) -> Iterator[Batch]:
    for number, lines in _split_lines(blocks, first_line):
        rows = [line for line in lines if not line.isspace()]
        if not rows:
            continue
        dim = dim or _infer_dim(rows[:_SAMPLE_LINES], number + lines.index(rows[0]))
        try:
            yield _parse_plain_rows(rows, dim)
        except ValueError:
            numbered = enumerate(lines, number)
            parsed = [_parse_row(line, dim, n) for n, line in numbered if not line.isspace()]
            yield [word for word, _ in parsed], np.concatenate([vector for _, vector in parsed])


def _split_lines(blocks: Iterable[bytes], number: int) -> Iterator[tuple[int, list[bytes]]]:
    """Runs of whole lines, each with the number of its first line."""
    pending = b""
    for block in blocks:
        # Unlike text, bytes split at ASCII line ends and spaces only, so U+0085 can be a word.
        lines = (pending + block).splitlines(keepends=True)
        if lines and len(longest := max(lines, key=len)) > MAX_LINE_BYTES:
            raise _too_long(f"line {number + lines.index(longest)}")
        pending = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        yield number, lines
        number += len(lines)
    if pending:
        yield number, [pending]


def _too_long(place: str) -> ValueError:
    return ValueError(f"{place} is longer than {MAX_LINE_BYTES:,} bytes (the limit). {_EXPECTED}")


def _infer_dim(rows: list[bytes], number: int) -> int:
    """The most common width, so that a faulty first row is reported rather than believed."""
    widths = Counter(filter(None, map(_count_numbers, rows)))
    if not widths:
        raise ValueError(f"line {number} is not a word vector: {rows[0][:40]!r}. {_EXPECTED}")
    return _check_dim(max(widths, key=lambda width: (widths[width], width)))


def _count_numbers(row: bytes) -> int:
    return sum(1 for _ in takewhile(_is_number, reversed(row.split()[1:])))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _parse_plain_rows(rows: list[bytes], dim: int) -> Batch:
    """The quick way, for rows that are all sound and whose words have no spaces."""
    words, numbers = zip(*[row.split(None, 1) for row in rows], strict=True)
    return [word.decode() for word in words], _parse_numbers(numbers, dim)


def _parse_numbers(rows: tuple[bytes, ...], dim: int) -> np.ndarray:
    if not all(row[:1] in b"0123456789+-." for row in rows):  # loadtxt skips what it sees as blank
        raise ValueError("not a number")
    vectors = np.loadtxt(rows, np.float32, comments=None, ndmin=2, encoding="ascii")
    if vectors.shape != (len(rows), dim) or not np.isfinite(vectors).all():
        raise ValueError("not finite, or of the wrong width")
    return vectors


def _parse_row(row: bytes, dim: int, number: int) -> tuple[str, np.ndarray]:
    word, *fields = row.strip().rsplit(None, dim)
    if len(fields) < dim:
        raise ValueError(
            f"line {number} is short: it has {len(fields)} of {dim} numbers after its word. "
            "Mend or delete that line or, if the file was cut off, download it again."
        )
    if any(map(_COMPONENT.fullmatch, word.split()[1:])):
        raise ValueError(f"line {number} has more than {dim} numbers. Mend or delete that line.")
    try:
        vector = _parse_numbers((b" ".join(fields),), dim)
    except ValueError:
        raise ValueError(
            f"line {number} does not end in {dim} finite numbers: {row[:40]!r}. {_EXPECTED}"
        ) from None
    try:
        return word.decode(), vector
    except UnicodeDecodeError:
        raise ValueError(f"line {number} is not UTF-8. Save the file as UTF-8.") from None
