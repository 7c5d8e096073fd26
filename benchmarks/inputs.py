"""The data of the timed workloads, made ready before any clock starts."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import LabelEncoder, scale

from examples import datasets
from skdl.text.vectors import open_table

SMOKE_ROWS = 150


@dataclass(frozen=True)
class Data:
    """Features in float32 or as raw text. Classes are numbered, other targets standardized."""

    X: Any
    y: np.ndarray
    X_test: Any = None
    y_test: np.ndarray | None = None
    embedding: np.ndarray | None = None  # set once X holds word ids

    @property
    def regression(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def outputs(self) -> int:
        if self.y.ndim == 2:
            return self.y.shape[1]
        return 1 if self.regression or self.y.max() == 1 else int(self.y.max()) + 1

    def with_rows(self, count: int) -> Self:
        """Training rows spread evenly over the data, and repeated when there are too few."""
        rows = np.linspace(0, len(self.y) - 1, count).astype(int)
        X = [self.X[row] for row in rows] if isinstance(self.X, list) else self.X[rows]
        return replace(self, X=X, y=self.y[rows])

    def as_word_ids(self) -> Self:
        """Texts as ids padded with zeros, and the GloVe rows of just their words."""
        texts = [tokens(text) for text in self.X]
        words = dict.fromkeys(word for text in texts for word in text)
        index = {word: number for number, word in enumerate(words, 1)}
        ids = np.zeros((len(texts), max(map(len, texts))), np.int32)
        for row, text in zip(ids, texts, strict=True):
            row[: len(text)] = [index[word] for word in text]
        glove = open_table(datasets.glove_vectors())
        table = np.random.default_rng(0).normal(0, 0.1, (len(index) + 1, glove.vectors.shape[1]))
        table[0] = 0
        for word in index.keys() & glove.index.keys():
            table[index[word]] = glove.vectors[glove.index[word]]
        return replace(self, X=ids, embedding=table.astype(np.float32))


def tokens(text: str) -> list[str]:
    return re.findall(r"n't|'\w+|\w+(?=n't)|\w+|[^\w\s]", text.lower())


def _data(smoke: bool, *parts: Any) -> Data:
    data = Data(*parts)
    if not smoke:
        return data
    if data.X_test is not None:
        test = Data(data.X_test, data.y_test).with_rows(SMOKE_ROWS)
        data = replace(data, X_test=test.X, y_test=test.y)
    return data.with_rows(SMOKE_ROWS)


def sentences(smoke: bool) -> Data:
    return _data(smoke, *datasets.load_sentences())


def mr(smoke: bool) -> Data:
    return _data(smoke, *datasets.load_mr())


def trec(smoke: bool) -> Data:
    texts, labels, _, _ = datasets.load_trec()
    data = _data(smoke, texts, labels)
    return replace(data, y=LabelEncoder().fit_transform(data.y))


def imdb(smoke: bool) -> Data:
    return _data(smoke, *datasets.load_imdb())


def imdb_counts(smoke: bool) -> Data:
    data, counter = imdb(smoke), CountVectorizer(dtype=np.float32)
    X = counter.fit_transform(data.X).sorted_indices()
    return replace(data, X=X, X_test=counter.transform(data.X_test))


def housing(smoke: bool) -> Data:
    table, prices = datasets.load_california()
    X = pd.get_dummies(table.fillna(table.median(numeric_only=True))).to_numpy(np.float32)
    return _data(smoke, np.ascontiguousarray(X), scale(prices).astype(np.float32))


def temperature_windows(smoke: bool, window: int = 30) -> Data:
    series = scale(datasets.load_temperatures().to_numpy()).astype(np.float32)
    X = sliding_window_view(series[:-1], window)[:, :, None].copy()
    return _data(smoke, X, series[window:])


def fashion_images(smoke: bool) -> Data:
    X, y, X_test, y_test = datasets.load_fashion_mnist()
    data = _data(smoke, X[..., None], y.astype(np.int64), X_test[..., None], y_test)
    return replace(data, X=data.X / np.float32(255), X_test=data.X_test / np.float32(255))


def fashion_rows(smoke: bool) -> Data:
    data = fashion_images(smoke)
    return replace(data, X=data.X.reshape(-1, 784), X_test=data.X_test.reshape(-1, 784))
