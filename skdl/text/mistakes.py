"""Names what a file is when it only looks like word vectors, or was given for them by mistake."""

import re
from collections.abc import Callable
from itertools import filterfalse

from skdl.text.text_format import EXPECTED, count_numbers, first_rows, is_number, split_fields

_UNPACK = "Unpack it yourself; gzip and zip are read, one layer deep."
_EXPORT = (
    "Write each word and its numbers, parted by tabs, and nothing else. In pandas, with the words "
    "as the index: to_csv(path, sep='\\t', header=False, quoting=csv.QUOTE_NONE). In R, with the "
    "words as row names: write.table(x, path, quote=FALSE, col.names=FALSE)."
)
SPREADSHEET = f"it is a spreadsheet or another office document. {_EXPORT}"

_SIGNATURES = {
    rb"\xff\xfe|\xfe\xff": "it is UTF-16 or UTF-32 text. Save it as UTF-8.",
    rb".{257}ustar(?:\0|  \0)": f"it is a tar archive. {_UNPACK}",
    rb"BZh\d1AY&SY": f"it is packed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ\0": f"it is packed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"it is packed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf": f"it is a 7z archive. {_UNPACK}",
    rb"Rar!\x1a": f"it is a RAR archive. {_UNPACK}",
    rb"\x1f\x8b|PK\x03\x04": f"it is an archive within an archive. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": SPREADSHEET,
    rb"PAR1\x15|ARROW1\0": f"it is a Parquet or Arrow table. {_EXPORT}",
    rb"(?:RDX\d\n)?X\n\0\0": f"it is R's own data format. {_EXPORT}",
    rb"\x80[\x02-\x05]": "it is a pickle, such as gensim's `save` writes. Open it with gensim, and "
    "give the file that `save_word2vec_format` writes.",
    rb"\xba\x16\x4f\x2f": "it is a fastText .bin model. Use the .vec file that comes with it.",
    rb"\x93NUMPY|\x89HDF": f"it is a NumPy or HDF5 file. {_EXPORT}",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the file. Run `git lfs pull`.",
    rb"(?i:\s*+<(?:!doctype|html|head|\?xml)\b(?!>?[ \t]+-?\d))": "it is a web page. The link that "
    "you saved leads to a page about the file, or to an error; save the file that the page offers.",
    rb'\s*+[{\[]\s*+(?:"[^"\n]*+"\s*+[:,]|[{\[]\s*+")': f"it is JSON. {EXPECTED}",
}
_SAMPLE_ROWS = 20
_DECIMAL_COMMA = re.compile(rb"[ \t;]-?\d+,\d+(?:[eE][-+]?\d+)?\Z")
_COMMA = re.compile(rb',[ \t]*+"?[-+]?[\d.][-+\d.eE]*+"?,*+\Z')
_SEMICOLON = re.compile(rb';[ \t]*+"?[-+]?[\d.][-+\d.,eE]*+"?;*+\Z')
_WORD_COLUMNS = (b"word", b"words", b"token", b"term")
_SURELY_COLUMN_NUMBERS = 5  # fewer, such as "a 1 2 3", may be a vector written by hand
# How CSV writers and spreadsheets spell two tokens that nearly every vocabulary has.
_QUOTED = {'""""': '"', '","': ","}


def check_kind(start: bytes) -> None:
    for signature, message in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise ValueError(message)


def check_layout(start: bytes) -> None:
    """Refuses a table of pandas, R or a spreadsheet, whose rows could pass for word vectors."""
    rows = first_rows(start.replace(b"\r", b"\n"), _SAMPLE_ROWS)
    if rows and (fault := _layout_fault(rows)):
        raise ValueError(f"{fault}. {_EXPORT}")


def _layout_fault(rows: list[bytes]) -> str | None:
    def most(test: Callable[[bytes], object]) -> bool:
        body = rows[1:] or rows  # the first may be a header
        return 2 * sum(bool(test(row)) for row in body) > len(body)

    if most(_SEMICOLON.search):
        return "its fields are parted by semicolons"
    if most(_DECIMAL_COMMA.search):
        return "its numbers have decimal commas, where points are needed"
    if most(_COMMA.search):
        return "its fields are parted by commas"
    if most(re.compile(rb'"[^"]+"[ \t]').match):
        return "its words are in quotes"
    if not most(count_numbers):
        words_last = most(lambda row: count_numbers(b" ".join(split_fields(row)[::-1])) > 1)
        return "its words come after their numbers" if words_last else None
    if len(rows) > 1 and _is_heading(rows[0]):
        return f"it starts with a title or with column names, {rows[0][:40]!r}"
    if most(_is_numbered):
        return "its rows start with row numbers"
    if all(re.match(rb"-?\d+\.\d\d", row) and is_number(split_fields(row)[0]) for row in rows):
        return "it holds numbers, but no words"
    return None


def _is_heading(row: bytes) -> bool:
    fields = split_fields(row)
    if not any(map(is_number, fields)):
        return True
    names = fields if fields[0].isdigit() else fields[1:]
    counting = ([b"%d" % (first + i) for i in range(len(names))] for first in (0, 1))
    return names in counting and (
        len(names) >= _SURELY_COLUMN_NUMBERS or fields[0].lower() in _WORD_COLUMNS
    )


def _is_numbered(row: bytes) -> bool:
    fields = split_fields(row)
    return len(fields) > 2 and fields[0].isdigit() and not is_number(fields[1])


class Spelling:
    """Watches a text file's words for faults that only all of them together show."""

    def __init__(self) -> None:
        self._broken: list[str] = []
        self._beyond_ascii = 0
        self._marks: set[str] = set()

    def add(self, words: list[str]) -> None:
        self._marks |= {*_QUOTED, *_QUOTED.values()}.intersection(words)
        beyond_ascii = list(filterfalse(str.isascii, words))
        self._beyond_ascii += len(beyond_ascii)
        self._broken += [word for word in beyond_ascii if "\ufffd" in word]

    def check(self) -> None:
        # Tools cut the odd long word in the middle of a character, which is no reason to refuse.
        if (broken := len(self._broken)) > max(self._beyond_ascii / 2, 1):
            raise ValueError(
                f"{broken:,} of its words are not UTF-8, such as {self._broken[0]!r:.40}. "
                "Save it as UTF-8."
            )
        for quoted, word in _QUOTED.items():
            if quoted in self._marks and word not in self._marks:
                raise ValueError(f"some of its words are in quotes, such as {quoted}. {_EXPORT}")
