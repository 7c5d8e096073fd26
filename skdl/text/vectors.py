"""Whatever `vectors=` accepts, as a table of vectors or as gensim's KeyedVectors."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from skdl.text.cache import cached_table
from skdl.text.download import fetch, is_data_name
from skdl.text.table import VectorTable
from skdl.text.vector_file import VectorFile

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

type Vectors = str | os.PathLike[str] | KeyedVectors

_loaded: WeakKeyDictionary[Any, VectorTable] = WeakKeyDictionary()


def load_vectors(vectors: Vectors) -> "KeyedVectors":
    """Load word vectors by name or from a file, for use with gensim, which needs Python 3.13.

    A file is parsed once. After that it is memory-mapped from the user's cache folder, or from
    the folder that the environment variable ``SKDL_CACHE`` names.

    Parameters
    ----------
    vectors : str, path or gensim.models.KeyedVectors
        A gensim-data name such as ``"glove-wiki-gigaword-100"``, which is downloaded on first
        use; or a GloVe, word2vec (text or binary) or fastText ``.vec`` file, plain, gzipped or
        zipped (``"glove.6B.zip/glove.6B.50d.txt"``). `KeyedVectors` are returned as they are.

    Returns
    -------
    gensim.models.KeyedVectors
        The array of a file's vectors is read-only, as processes share it.
    """
    if is_keyed_vectors(vectors):
        return vectors
    try:
        from gensim.models import KeyedVectors
    except ModuleNotFoundError as error:
        raise ImportError(
            "load_vectors needs gensim, which has no release for Python 3.14. Use Python 3.13, or "
            "give the name or path straight to a vectorizer: SequenceVectorizer(vectors=...)."
        ) from error
    table = open_table(vectors)
    keyed = KeyedVectors(table.vectors.shape[1])
    keyed.vectors = table.vectors
    keyed.index_to_key = table.words.copy()
    keyed.key_to_index = table.index.copy()
    keyed.next_index = len(table.words)
    _loaded[keyed] = table
    return keyed


def is_keyed_vectors(vectors: Any) -> bool:
    # Whoever has KeyedVectors has imported gensim; others are spared the wait.
    module = sys.modules.get("gensim.models.keyedvectors")
    return isinstance(vectors, getattr(module, "KeyedVectors", ()))


def open_table(vectors: Any) -> VectorTable:
    if is_keyed_vectors(vectors):
        return _view_of(vectors)
    if isinstance(vectors, str) and is_data_name(vectors):
        vectors = fetch(vectors)
    if not isinstance(vectors, str | os.PathLike):
        raise ValueError(
            "vectors must be a gensim-data name, a path or gensim KeyedVectors (for a gensim "
            f"model, its `wv`); got {vectors!r:.60}."
        )
    return cached_table(VectorFile.find(Path(vectors)))


def file_stamp(vectors: object) -> str | None:
    """Changes whenever the file does. None if `vectors` names no file that can be read."""
    if not isinstance(vectors, str | os.PathLike):
        return None
    try:
        return VectorFile.find(Path(vectors)).stamp()
    except (OSError, ValueError):  # a gensim-data name, or a mistake that `fit` reports
        return None


def _view_of(keyed: Any) -> VectorTable:
    words, vectors = keyed.index_to_key, keyed.vectors
    table = _loaded.get(keyed)
    if table and vectors is table.vectors and words == table.words:
        return table
    if not vectors.size or len(words) != len(vectors):
        raise ValueError(f"vectors is empty or incomplete: {keyed}.")
    # The owner may change these at any time, so the view is made anew for each fit.
    table = VectorTable(words, vectors)
    table.index = keyed.key_to_index
    return table
