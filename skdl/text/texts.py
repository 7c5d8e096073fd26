"""The check of the vectorizers' input."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from sklearn.utils import Tags


def tag_as_text_vectorizer(tags: Tags) -> Tags:
    tags.input_tags.string = True
    tags.input_tags.two_d_array = False
    tags.transformer_tags.preserves_dtype = []
    return tags


def check_texts(X: Any) -> list[str]:
    if isinstance(X, str | bytes):
        raise ValueError("X must be a list of texts, not a single string. For one, pass [text].")
    if hasattr(X, "shape"):
        shape = tuple(X.shape)
        if not shape or shape[1:] not in ((), (1,)) or not hasattr(X, "__array__"):
            raise ValueError(
                f"X must be one column of texts; got {type(X).__name__} of shape {shape}. Select "
                "the text column, or give each column its own vectorizer in a ColumnTransformer."
            )
        texts = np.asarray(X, dtype=object).ravel().tolist()
    elif isinstance(X, Iterable) and not isinstance(X, Mapping | Set):
        texts = list(X)
    elif hasattr(X, "__array__"):
        return check_texts(np.asarray(X))
    else:
        raise ValueError(f"X must be a list, array or column of texts; got {type(X).__name__}.")
    return [text if isinstance(text, str) else _decode(text, row) for row, text in enumerate(texts)]


def _decode(text: Any, row: int) -> str:
    if not isinstance(text, bytes):
        raise ValueError(
            f"Row {row} of X is {text!r:.60}, not a string. Each row must be one text; "
            'replace missing texts with "".'
        )
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise ValueError(f"Row {row} of X is bytes that are not UTF-8. Decode it.") from error
