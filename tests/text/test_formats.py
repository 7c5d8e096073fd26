import bz2
import codecs
import csv
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skdl.text import text_format
from skdl.text.formats import parse_vectors
from skdl.text.vectors import open_table

CLEAN = "the 0.1 -0.25 3\ncafé 1e-3 0.5 -2.0\n".encode()
VALUES = np.array([[0.1, -0.25, 3], [1e-3, 0.5, -2]], np.float32)

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def binary(words=("the", "café"), values=VALUES, end=b"\n"):
    rows = [w.encode() + b" " + v.tobytes() + end for w, v in zip(words, values, strict=True)]
    return b"%d %d\n" % values.shape + b"".join(rows)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(content, member=""):
        (tmp_path / "file").write_bytes(content)
        return open_table(tmp_path / "file" / member)

    return load


SAME_VECTORS = {
    "glove": CLEAN,
    "header": b"2 3\n" + CLEAN,
    "fasttext": b"2 3\n" + CLEAN.replace(b"\n", b" \n"),
    "binary": binary(),
    "binary without line feeds": binary(end=b""),
    "gzip": gzip.compress(CLEAN, mtime=0),
    "gzipped binary": gzip.compress(binary(), mtime=0),
    "zip": zipped({"a.txt": CLEAN}),
    "zip from a Mac": zipped({"a/": b"", "a/a.txt": CLEAN, "__MACOSX/._a.txt": b"\0"}),
    "byte-order mark": codecs.BOM_UTF8 + CLEAN,
    "Notepad": codecs.BOM_UTF8 + (b"2 3\n" + CLEAN).replace(b"\n", b"\r\n"),
    "carriage returns": CLEAN.replace(b"\n", b"\r"),
    "no last line feed": CLEAN[:-1],
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \n\n"),
    "tabs": CLEAN.replace(b" ", b"\t"),
    "one stray tab": CLEAN.replace(b"\nc", b"\n\tc"),
    "aligned": b" " + CLEAN.replace(b" ", b"   "),
    "one trailing space": CLEAN[:-1] + b" \n",
    "repeated words": CLEAN + b"caf\xc3\xa9 7 7 7\nthe 9 9 9\n",
}


@pytest.mark.parametrize("form", SAME_VECTORS)
def test_every_form_gives_the_same_vectors(load, form):
    vectors = load(SAME_VECTORS[form])
    assert vectors.index == {"the": 0, "café": 1}
    np.testing.assert_array_equal(vectors.vectors, VALUES)


@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize(
    "word",
    [
        '"',
        "#",
        "null",
        "nan",
        "NA",
        "1999",
        "007",
        "True",
        "\x85",
        "\xa0",
        ". . .",
        "web 2.0",
        "\f",
        "a\f",
        "\vb",
        ",",
        ";",
        "1,000",
        "0.25",
        "<html>",
        "{",
        '"a"',
    ],
)
def test_odd_words_stay_text(load, word, position):
    lines = CLEAN.splitlines(keepends=True)
    lines.insert(position, f"{word} 4 5 6\n".encode())
    vectors = load(b"".join(lines))
    assert vectors.words[position] == word
    assert vectors.vectors[position].tolist() == [4, 5, 6]


def test_gloves_own_count_leaves_out_its_unknown_word(load):
    assert load(b"2 3\n" + CLEAN + b"<unk> 0 0 0\n").words == ["the", "café", "<unk>"]


@pytest.mark.parametrize("more", [b"", b". . . 7 8 9\n"], ids=["quick parser", "careful parser"])
def test_a_word_that_was_cut_inside_a_character_spoils_no_other(load, more):
    vectors = load(b"na\xc3 4 5 6\n" + CLEAN + more)
    assert vectors.words[:3] == ["na\ufffd", "the", "café"]
    np.testing.assert_array_equal(vectors.vectors[1:3], VALUES)


def test_integers_can_be_words(load):
    assert load(b"0 0.25 0.5\n1 0.75 1.5\n").words == ["0", "1"]


TABLE = pd.DataFrame(np.arange(20).reshape(4, 5) / 8 + 0.01, ["the", "good", "film", '"'])


def exported(table=TABLE, **how):
    return table.to_csv(**{"sep": "\t", "header": False} | how).encode()


def tarred(content):
    stream, member = io.BytesIO(), tarfile.TarInfo("vectors.txt")
    member.size = len(content)
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


MISTAKES = [
    ("commas", exported(sep=",", header=True)),
    ("commas", b"good, 1, 0\nbad, -1, 0\n"),
    ("semicolons", exported(sep=";", decimal=",")),
    ("decimal commas", exported(decimal=",")),
    ("column names", exported(header=True)),
    ("column names", exported(header=True, index_label="vocabulary")),
    ("column names", b"word 0 1 2\n" + CLEAN),
    ("column names", b"V1 V2 V3\n" + CLEAN),
    ("row numbers", exported(TABLE.reset_index())),
    ("no words", exported(index=False)),
    ("words come after", exported(TABLE.assign(word=TABLE.index), index=False)),
    ("in quotes", exported()),
    ("in quotes", b'"V1" "V2"\n"good" 1 0\n"bad" -1 0\n'),
    ("spreadsheet", zipped({"[Content_Types].xml": b"", "xl/workbook.xml": b""})),
    ("tar archive", tarred(CLEAN)),
    ("tar archive", gzip.compress(tarred(CLEAN), mtime=0)),
    ("bzip2", bz2.compress(CLEAN)),
    ("xz", lzma.compress(CLEAN)),
    ("within an archive", zipped({"a.gz": gzip.compress(CLEAN, mtime=0)})),
    ("pickle", pickle.dumps({"the": [1.0]})),
    ("JSON", b'{"the": [0.5, 1.5]}'),
    ("web page", b"\n<!DOCTYPE html>\n<title>Error 404\n"),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 171350079\n"),
]


@pytest.mark.parametrize(("cause", "content"), MISTAKES, ids=[cause for cause, _ in MISTAKES])
def test_what_is_no_vector_file_is_named(load, cause, content):
    with pytest.raises(ValueError, match=f"file': [^.]*{cause}"):
        load(content)


def test_the_advice_for_pandas_gives_a_file_that_is_read(load):
    vectors = load(exported(quoting=csv.QUOTE_NONE))
    assert vectors.words == list(TABLE.index)
    np.testing.assert_allclose(vectors.vectors, TABLE, rtol=1e-6)


def test_only_the_start_of_the_file_has_a_byte_order_mark(load):
    words = load("2 2\n\ufeffthe 1 2\nthe 3 4\n".encode()).words
    assert words == ["\ufeffthe", "the"]


FAULTS = {
    "line 3 is short": CLEAN + b"cut 0.5",
    "line 1 is short": b"cut 0.5 0.5\n" + CLEAN,
    "line 2 is short": b"3 3\ncut 0.5\n" + CLEAN,
    "line 4 is short": CLEAN + b"\n 1 2 3\n",
    "line 3 has more than 3": CLEAN + b"long 0.5 1 2 3\n",
    "line 3 does not end in 3 finite": CLEAN + b"x 1 nan 3\n",
    "line 4 does not end in 3 finite": CLEAN + b"\nx 1 1e39 3\n",
    "line 5 does not end in 3 finite": CLEAN + b"\n\nx 1 2 3\0\0\0",
    "2 of its words are not UTF-8": (CLEAN.decode() + "naïve 1 2 3\n").encode("latin-1"),
    "line 2 is not a word vector": b"\nNot found\n",
    "promises 5 vectors.* after 2": b"5 3\n" + CLEAN,
    "promises 1 vectors, but the file holds 2": b"1 3\n" + CLEAN,
    "cut off in binary row 2": binary()[:-3],
    "binary row 2 holds NaN": binary(values=VALUES * np.float32([[1], [np.nan]])),
    "damaged, encrypted or cut off": gzip.compress(CLEAN, mtime=0)[:-9],
    "holds no vectors": b"",
    "Save it as UTF-8": CLEAN.decode().encode("utf-16"),
    "archive is empty": zipped({}),
    "not packed with deflate": zipped({"a": CLEAN}, zipfile.ZIP_BZIP2),
    r"10,001 numbers.*10,000 \(the limit\)": b"x" + b" 1" * 10_001,
    r"999,999,999 numbers.*\(the limit\)": b"1 999999999\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named_and_leave_no_entry(load, cache, message):
    with pytest.raises(ValueError, match=f"Cannot read word vectors from .*file.*{message}"):
        load(FAULTS[message])
    assert not [path for path in cache.glob("*/*") if path.suffix != ".lock"]


def test_a_zip_member_is_chosen_by_path(load):
    archive = zipped({"50d.txt": CLEAN, "deep/1d.txt": b"x 1.5\n"})
    assert load(archive, "50d.txt").vectors.shape[1] == 3
    assert load(archive, "deep/1d.txt").vectors.shape[1] == 1
    for member in ("", "300d.txt"):
        with pytest.raises(ValueError, match=r"holds '50d\.txt', 'deep/1d\.txt'"):
            load(archive, member)


@pytest.mark.parametrize("start", [CLEAN, binary()], ids=["text", "binary"])
def test_an_endless_line_is_refused_early(start):
    blocks = iter([start] + [b"x" * 2**20] * 1000)
    with pytest.raises(ValueError, match=r"3 is longer than 1,048,576 bytes \(the limit\)"):
        list(parse_vectors(blocks))
    assert len(list(blocks)) >= 998


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a": content})])
def test_an_archive_that_swells_is_refused(load, pack):
    with pytest.raises(ValueError, match=r"over 50 times its size \(the limit\)"):
        load(pack((b"x" * 1000 + b" 1 2 3\n") * 30_000))


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [7, 10, 33])
def test_line_numbers_hold_across_blocks(monkeypatch, end, size):
    monkeypatch.setattr(text_format, "_RUN_BYTES", 40)
    content = (CLEAN * 5 + b"cut 1\n" + CLEAN).replace(b"\n", end)
    with pytest.raises(ValueError, match="line 11 is short"):
        list(parse_vectors(content[i : i + size] for i in range(0, len(content), size)))


word = st.text(st.characters(codec="utf-8", exclude_characters=" \t\n\r\ufeff"), min_size=1)
word = word.filter(lambda text: not text.startswith('"'))  # quoted words are refused
row = st.lists(st.floats(-1e6, 1e6, width=32), min_size=3, max_size=3)


@quick
@given(st.dictionaries(word, row, min_size=1, max_size=5), st.booleans())
def test_what_is_written_is_read(load, table, header):
    lines = [f"{len(table)} 3"] * header + [
        f"{w} {' '.join(map(str, v))}" for w, v in table.items()
    ]
    vectors = load("\n".join(lines).encode())
    assert vectors.words == list(table)
    np.testing.assert_allclose(vectors.vectors, list(table.values()), rtol=1e-6, atol=1e-12)


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from(list(SAME_VECTORS.values())))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.integers(0, 4))
        content = content[:start] + draw(st.binary(max_size=4)) + content[stop:]
    return content


@settings(quick, max_examples=400)
@given(damaged_files() | st.binary(max_size=60))
def test_any_bytes_give_vectors_or_a_clear_error(load, content):
    try:
        vectors = load(content)
    except ValueError as error:
        assert str(error).startswith("Cannot read word vectors from")
    else:
        assert len(vectors.index) == len(vectors.vectors) > 0
        assert np.isfinite(vectors.vectors).all()
