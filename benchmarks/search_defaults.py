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
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import skdl
from benchmarks import accuracy, harness, series, tables
from examples import datasets
from skdl.estimators import defaults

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


_error_of_trees = cache(partial(_table_error, "trees"))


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
    return _inner_accuracy(skdl.CNNClassifier(random_state=0), X, y, 4 if len(y) < _FEW_ROWS else 1)


class Search(NamedTuple):
    recipe: str  # its name in `defaults`
    sets: Iterable[str]
    score: Callable[[str], float]
    mean: Callable[[Iterable[float]], float] = statistics.mean


SEARCHES = {
    "tables": Search(
        "TABLE",
        tables.TABLES,
        lambda name: _table_error("skdl", name) / _error_of_trees(name),
        tables.mean_ratio,
    ),
    "series-cnn": Search("SERIES", series.SETS, partial(_series_accuracy, "cnn")),
    "series-lstm": Search("SERIES", series.SETS, partial(_series_accuracy, "lstm")),
    "glove": Search("TEXT", ("sentences", "trec", "mr"), partial(_text_accuracy, accuracy.glove)),
    "contextual": Search(
        "VECTORS", ("sentences", "trec"), partial(_text_accuracy, skdl.ContextualVectorizer)
    ),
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
    names, present = harness.select(parser, options.only, search.sets), getattr(defaults, search.recipe)
    print(" mean", *(f"{name[:5]:>5}" for name in names), " CPU s")
    for candidate in options.candidates:
        setattr(defaults, search.recipe, replace(present, **_changes(candidate)))
        start, scores = time.process_time(), list(map(search.score, names))
        cells = [f"{score:.3f}" for score in (search.mean(scores), *scores)]
        print(*cells, f"{time.process_time() - start:6.0f}", candidate, flush=True)


if __name__ == "__main__":
    main()
