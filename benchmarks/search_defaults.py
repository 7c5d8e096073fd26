"""Tries other constants for the rules behind "auto": ``python -m benchmarks.search_defaults -h``.

It sees only the benchmarks' training rows, or those of their first fold, and splits them again.
"""

import argparse
import ast
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import skdl
from benchmarks import accuracy, harness, series, tables
from examples import datasets
from skdl.estimators.defaults import series as series_rules
from skdl.estimators.defaults import tables as table_rules
from skdl.estimators.defaults import text as text_rules

# Small sets are scored on two inner folds, as one would be mostly noise.
_FEW_ROWS = 4000


@cache
def _table_rows(name: str) -> datasets.Labelled:
    X, y = tables.TABLES[name]()
    rows = tables.folds(name, y)[0][0]
    return X.iloc[rows], y[rows]


def _table_error(contender: str, name: str) -> float:
    X, y = _table_rows(name)
    splits = tables.folds(name, y, 4)[: 1 + (len(y) < _FEW_ROWS)]
    model, X = tables.prepared(contender, name, X, seed=0)
    return tables.score(name, model, X, y, splits)["error"]


def _inner_accuracy(model: Any, X: Any, y: np.ndarray, scored: int) -> float:
    splits = list(KFold(4, shuffle=True, random_state=0).split(y))[:scored]
    return cross_val_score(model, X, y, cv=splits, error_score="raise").mean()


def _series_accuracy(contender: str, name: str) -> float:
    X, y, _, _ = datasets.load_ucr(name)
    return _inner_accuracy(series.network(contender, seed=0), X, y, 1 + (len(y) < 100))


@cache
def _text_rows(vectorizer: Callable[[], Any], name: str) -> datasets.Labelled:
    texts, y, *test = getattr(datasets, f"load_{name}")()
    if not test:
        rows = next(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))[0]
        texts, y = [texts[row] for row in rows], y[rows]
    return vectorizer().fit_transform(texts), y


def _text_accuracy(vectorizer: Callable[[], Any], name: str) -> float:
    X, y = _text_rows(vectorizer, name)
    family = skdl.DenseClassifier if vectorizer is accuracy.tfidf else skdl.CNNClassifier
    return _inner_accuracy(family(random_state=0), X, y, 4 if len(y) < _FEW_ROWS else 1)


class Search(NamedTuple):
    rules: ModuleType
    recipe: str
    sets: Iterable[str]
    score: Callable[[str], float]
    mean: Callable[[Iterable[float]], float] = statistics.mean


def _table_ratio(name: str) -> float:
    return _table_error("skdl", name) / _table_error("trees", name)


_TEXTS = ("sentences", "trec", "mr")
_BAGS = (*_TEXTS, "reuters", "imdb")
_contextual_accuracy = partial(_text_accuracy, skdl.ContextualVectorizer)
SEARCHES = {
    "classes": Search(table_rules, "CLASSES", tables.CLASSES, _table_ratio, tables.mean_ratio),
    "numbers": Search(table_rules, "NUMBERS", tables.NUMBERS, _table_ratio, tables.mean_ratio),
    "cnn": Search(series_rules, "CNN", series.SETS, partial(_series_accuracy, "cnn")),
    "lstm": Search(series_rules, "LSTM", series.SETS, partial(_series_accuracy, "lstm")),
    "glove": Search(text_rules, "TOKENS", _TEXTS, partial(_text_accuracy, accuracy.glove)),
    "bag": Search(text_rules, "BAG", _BAGS, partial(_text_accuracy, accuracy.tfidf)),
    "contextual": Search(text_rules, "VECTORS", _TEXTS[:2], _contextual_accuracy),
}


def _changes(candidate: str) -> dict[str, object]:
    changes: dict[str, Any] = dict(pair.split("=") for pair in candidate.split() if "=" in pair)
    for name, text in changes.items():
        with suppress(ValueError):  # a word stays a string
            changes[name] = ast.literal_eval(text)
    return changes


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.search_defaults")
    parser.add_argument("search", choices=SEARCHES)
    parser.add_argument("candidates", nargs="+", help="such as 'dropout=0.2 layers=2', or present")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="some of the sets")
    options = parser.parse_args(argv)
    search = SEARCHES[options.search]
    names, present = (
        harness.select(parser, options.only, search.sets),
        getattr(search.rules, search.recipe),
    )
    print(" mean", *(f"{name[:5]:>5}" for name in names), " CPU s")
    for candidate in options.candidates:
        setattr(search.rules, search.recipe, replace(present, **_changes(candidate)))
        start, scores = time.process_time(), list(map(search.score, names))
        cells = [f"{score:.3f}" for score in (search.mean(scores), *scores)]
        print(*cells, f"{time.process_time() - start:6.0f}", candidate, flush=True)


if __name__ == "__main__":
    main()
