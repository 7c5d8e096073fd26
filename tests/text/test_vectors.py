import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from skdl import SequenceVectorizer, load_vectors
from skdl.text import cache as cache_module
from skdl.text.vectors import open_table


@pytest.fixture
def parses(monkeypatch):
    calls, parse = [], cache_module.parse_vectors
    monkeypatch.setattr(cache_module, "parse_vectors", lambda b: calls.append(1) or parse(b))
    return calls


def test_the_result_is_working_keyed_vectors(keyed_vectors, glove_file, glove, tmp_path):
    vectors = load_vectors(str(glove_file))
    reference = keyed_vectors.load_word2vec_format(glove_file, no_header=True)
    assert vectors.most_similar("good") == reference.most_similar("good")
    assert load_vectors(reference) is reference
    vectors.save_word2vec_format(tmp_path / "saved.bin", binary=True)
    np.testing.assert_array_equal(load_vectors(tmp_path / "saved.bin")["café"], glove["café"])


def test_a_result_can_grow_without_touching_later_ones(keyed_vectors, glove_file):
    load_vectors(glove_file).add_vectors(["new"], [np.ones(4)])
    assert "new" not in load_vectors(glove_file)


def test_keyed_vectors_have_the_fingerprint_of_their_file(keyed_vectors, glove_file):
    own = keyed_vectors.load_word2vec_format(glove_file, no_header=True)
    sources = glove_file, own, load_vectors(glove_file)
    fitted = [SequenceVectorizer(vectors=source).fit(["good"]) for source in sources]
    assert len({each.vocabulary_.fingerprint for each in fitted}) == 1


def test_a_missing_gensim_names_the_remedy_before_any_download(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    monkeypatch.setattr("skdl.text.vectors.fetch", pytest.fail)
    with pytest.raises(ImportError, match=r"needs gensim.* straight to a vectorizer"):
        load_vectors("glove-tiny-2")


def test_a_file_is_parsed_once_then_mapped_read_only(glove_file, parses):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(open_table, [glove_file] * 4))
    cache_module._map.cache_clear()
    vectors = open_table(glove_file).vectors
    assert len(parses) == 1
    assert isinstance(vectors, np.memmap)
    assert not vectors.flags.writeable


def test_a_change_that_keeps_size_and_date_is_noticed(write_vectors, cache):
    path = write_vectors({"a": [1.0]})
    status = path.stat()
    assert open_table(path).vectors == 1
    write_vectors({"a": [2.0]})
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert open_table(path).vectors == 2
    assert len(list(cache.glob("*/*.vectors"))) == 1


@pytest.mark.parametrize("keep", [0, 5, 100, -3])
def test_a_damaged_entry_and_a_crashed_draft_are_replaced(glove_file, glove, cache, keep):
    open_table(glove_file)
    cache_module._map.cache_clear()
    (entry,) = cache.glob("*/*.vectors")
    content = entry.read_bytes()
    entry.unlink()
    entry.write_bytes(content[:keep])
    entry.with_suffix(".1.draft").write_bytes(content[:9])
    np.testing.assert_array_equal(open_table(glove_file).vectors, list(glove.values()))
    assert not list(cache.glob("*/*.draft"))


@pytest.mark.parametrize(
    ("old", "new"), [(np.float32(0.25).tobytes(), bytes(4)), (b"good", b"evil")]
)
def test_an_entry_that_is_damaged_at_the_same_length_is_replaced(write_vectors, cache, old, new):
    path = write_vectors({"good": [0.25]})
    open_table(path)
    cache_module._map.cache_clear()
    (entry,) = cache.glob("*/*.vectors")
    content = entry.read_bytes()
    entry.unlink()
    entry.write_bytes(content.replace(old, new))
    assert open_table(path).vectors == 0.25


def test_an_unusable_cache_costs_only_the_sharing(glove_file, glove, cache, parses):
    cache.write_text("a file is in the way")
    for _ in range(2):
        with pytest.warns(UserWarning, match="SKDL_CACHE"):
            assert open_table(glove_file).words == list(glove)
    assert len(parses) == 1


def test_processes_share_the_cache_and_import_neither_keras_nor_gensim(glove_file, cache):
    script = (
        "import sys; from skdl import GloveVectorizer, SequenceVectorizer\n"
        "X = SequenceVectorizer(vectors=sys.argv[1]).fit_transform(['good film zzz'])\n"
        "print(X.fingerprint, {'keras', 'tensorflow', 'gensim'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, str(glove_file)]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second
    assert first.endswith(" set()\n")
    assert len(list(cache.glob("*/*.vectors"))) == 1


def test_what_is_no_vector_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*missing\.txt"):
        open_table(str(tmp_path / "missing.txt"))
    with pytest.raises(ValueError, match="regular file"):
        open_table(tmp_path)
    with pytest.raises(ValueError, match="vectors must be a gensim-data name"):
        open_table({"a": [1.0]})


@pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs SKDL_DATA")
@pytest.mark.slow
def test_real_glove_is_read_as_gensim_reads_it(keyed_vectors):
    path = Path(os.environ["SKDL_DATA"], "glove.6B.50d.top100k.txt.gz")
    vectors, reference = (
        load_vectors(path),
        keyed_vectors.load_word2vec_format(path, no_header=True),
    )
    assert vectors.index_to_key == reference.index_to_key
    np.testing.assert_array_equal(vectors.vectors, reference.vectors)
