"""The kinds of column, how each is recognized, and the numbers that it becomes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from typing import Protocol

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from skdl.tables.categories import FEW_LEVELS, Categories, level_names
from skdl.tables.dates import Dates, find_format

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?:[,.]|$))")
_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")
_SAMPLED_LEVELS = 1000
_FEWEST_WORDS = 4
_TOPICS = 32
_MOST_TEXTS, _MOST_WORDS = 20_000, 10_000
_SHORTEST_CODE = 4


class Column(Protocol):
    @property
    def suffixes(self) -> list[str]:
        """What each output adds to the column's name."""

    def encode(self, values: np.ndarray) -> np.ndarray:
        """A row of numbers for each value, with NaN for what is missing."""


@dataclass(frozen=True)
class Numbers:
    lenient: bool = False  # the training column held markers such as "?" among its numbers

    suffixes = property(lambda _: [""])

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.lenient:
            values = _parsed(values)
        return to_floats(values)[:, None]


@dataclass(frozen=True)
class Durations:
    """Lengths of time and times of day, in seconds."""

    suffixes = property(lambda _: [""])

    def encode(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == object:
            values = np.array([str(v) if isinstance(v, time) else v for v in values], object)
        return np.asarray(pd.to_timedelta(values).total_seconds())[:, None]


@dataclass(frozen=True)
class Texts:
    """Latent semantic analysis."""

    words: TfidfVectorizer
    topics: np.ndarray

    suffixes = property(lambda self: [f"_topic_{at}" for at in range(self.topics.shape[1])])

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.words.transform(_as_texts(values)) @ self.topics


def learn_column(values: np.ndarray, declared_categories: bool, seed: int) -> Column:
    kind = pd.api.types.infer_dtype(values)
    if declared_categories:
        return Categories.learn(values)
    if pd.isna(values).all():  # so nothing is known of what other rows may hold
        return Numbers(lenient=True)
    if kind in _NUMERIC:
        return Numbers()
    if kind in ("timedelta", "timedelta64", "time"):
        return Durations()
    if kind in ("date", "datetime", "datetime64", "period"):
        return Dates.learn(values)
    if kind in ("complex", "bytes"):
        raise TypeError(f"its values are {kind}")
    levels = pd.Series(level_names(pd.unique(values[~pd.isna(values)])[:_SAMPLED_LEVELS]))
    filled = levels[levels.str.strip() != ""]
    if pattern := find_format(filled):
        return Dates.learn(values, pattern)
    if len(levels) > FEW_LEVELS:
        if _are_quantities(filled):
            return Numbers(lenient=True)
        if filled.str.split().str.len().mean() >= _FEWEST_WORDS and _seldom_repeat(values):
            with suppress(ValueError):  # no word occurs twice
                return _learn_texts(values, seed)
    return Categories.learn(values)


def to_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "mM":
        raise TypeError("it holds dates or times, where the training rows held numbers")
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    return values.astype(np.float64, copy=False)


def _parsed(values: np.ndarray) -> np.ndarray:
    bare = [_THOUSANDS.sub("", value) if isinstance(value, str) else value for value in values]
    return pd.to_numeric(np.array(bare, object), errors="coerce")


def _are_quantities(levels: pd.Series) -> bool:
    """Whether strings are numbers that a few markers kept from being read. Codes are not."""
    numbers = levels[~pd.isna(_parsed(levels.to_numpy()))]
    lengths = set(numbers.str.len())
    of_one_length = len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
    codes = numbers.str.isdigit().all() and (of_one_length or numbers.str.match(r"0\d").any())
    return len(numbers) >= 0.9 * len(levels) and not codes


def _seldom_repeat(values: np.ndarray) -> bool:
    sample = values[~pd.isna(values)][:_MOST_TEXTS]
    return len(pd.unique(sample)) > len(sample) / 2


def _as_texts(values: np.ndarray) -> list[str]:
    return [str(value) for value in np.where(pd.isna(values), "", values)]


def _learn_texts(values: np.ndarray, seed: int) -> Texts:
    from sklearn.decomposition import TruncatedSVD

    words = TfidfVectorizer(min_df=2, max_features=_MOST_WORDS, sublinear_tf=True)
    counts = words.fit_transform(_as_texts(values[:: len(values) // _MOST_TEXTS + 1]))
    svd = TruncatedSVD(min(_TOPICS, *counts.shape), random_state=seed).fit(counts)
    return Texts(words, np.ascontiguousarray(svd.components_.T))
