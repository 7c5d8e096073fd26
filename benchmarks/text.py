"""Times the reading of word vectors, and the turning of text into numbers."""

import csv
import os
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

import skdl
from benchmarks import inputs
from benchmarks.harness import Figures, in_fresh_process
from benchmarks.meters import measured
from examples.datasets import glove_vectors
from skdl.text.vectors import open_table

GLOVE_READERS: dict[str, Callable[[], Callable[[str], Any]]] = {
    "skdl": lambda: lambda path: open_table(path).index,
    "gensim": lambda: partial(
        resolve_name("gensim.models:KeyedVectors.load_word2vec_format"), no_header=True
    ),
    "pandas": lambda: partial(
        pd.read_csv, sep=" ", header=None, index_col=0, quoting=csv.QUOTE_NONE, na_filter=False
    ),
}


def time_glove_load(reader: str, smoke: bool) -> Figures:
    """The first load, and a second in another process, which finds the cache of the first."""
    default = Path(os.environ.get("SKDL_DATA", ""), "glove.6B.50d.txt")
    path = Path(os.environ.get("SKDL_GLOVE") or default)
    if not path.is_file():
        raise FileNotFoundError(
            "Put Stanford's glove.6B.50d.txt in SKDL_DATA, or set SKDL_GLOVE to it."
        )
    with tempfile.TemporaryDirectory() as folder:
        if smoke:
            with path.open("rb") as lines:
                path = Path(folder, "head.txt")
                path.write_bytes(b"".join(islice(lines, 1000)))
        first = load_once(reader, str(path))
        cache = os.environ["SKDL_CACHE"]
        second = in_fresh_process("benchmarks.text:load_once", reader, str(path), SKDL_CACHE=cache)
    return {**first, "second_load_seconds": second["seconds"]}


def load_once(reader: str, path: str) -> Figures:
    read = GLOVE_READERS[reader]()
    with measured() as figures:
        vectors = read(path)
    return {**figures, "words": len(vectors)}


def time_tokenize(contender: str, smoke: bool, method: str = "fit_transform") -> Figures:
    data = inputs.imdb(smoke)
    vectorizer = skdl.SequenceVectorizer() if contender == "skdl" else CountVectorizer()
    if method == "transform":
        vectorizer.fit(data.X_test)
    with measured() as figures:
        getattr(vectorizer, method)(data.X)
    return figures


def time_mean_vectors(contender: str, smoke: bool) -> Figures:
    data = inputs.imdb(smoke)

    def with_gensim(texts: list[str]) -> np.ndarray:
        words = map(CountVectorizer().build_analyzer(), texts)
        return np.array([glove.get_mean_vector(text, pre_normalize=False) for text in words])

    if contender == "skdl":
        vectorizer = skdl.GloveVectorizer(vectors=glove_vectors(), pooling="mean")
        transform = vectorizer.fit(data.X_test).transform
    else:
        glove, transform = skdl.load_vectors(glove_vectors()), with_gensim
    with measured() as figures:
        transform(data.X)
    return figures
