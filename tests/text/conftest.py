import numpy as np
import pytest

WORDS = (
    "the , . no good bad film plot do n't u.s. mr. well made - ? ! 's it is café mr no. well-made "
    "superb awful naive"
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKDL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def keyed_vectors():
    """gensim's class. `make test-gensim` runs the tests that need it."""
    return pytest.importorskip("gensim.models").KeyedVectors


@pytest.fixture
def glove():
    words = WORDS.split()
    values = np.random.default_rng(0).normal(size=(len(words), 4)).round(3).astype(np.float32)
    return dict(zip(words, values, strict=True))


@pytest.fixture
def write_vectors(tmp_path):
    def write(vectors, name="vectors.txt"):
        lines = [f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()]
        (tmp_path / name).write_text("".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def glove_file(glove, write_vectors):
    return write_vectors(glove)
