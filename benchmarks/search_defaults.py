"""Tries other constants for the rules behind "auto": ``python -m benchmarks.search_defaults --help``.

It sees only the training rows of the benchmarks' first fold, which it splits again.
"""

import argparse
import ast
import time
from dataclasses import replace
from functools import cache

from benchmarks import harness, tables
from skdl.estimators import defaults

# Small tables are scored on all their inner folds, as one would be mostly noise.
_FEW_ROWS = 4000
_INNER_FOLDS = 4


@cache
def _training_rows(name: str) -> tuple:
    X, y = tables.TABLES[name]()
    rows = tables.folds(name, y)[0][0]
    return X.iloc[rows], y[rows]


def _table_error(name: str, contender: str) -> float:
    X, y = _training_rows(name)
    splits = tables.folds(name, y, _INNER_FOLDS)[: 2 if len(y) < _FEW_ROWS else 1]
    model, X = tables.prepared(contender, name, X, seed=0)
    return tables.score(name, model, X, y, splits)["error"]


def _changes(text: str) -> dict[str, object]:
    pairs = (pair.split("=") for pair in text.split(",") if "=" in pair)
    return {name: value if value.isalpha() and value.islower() else ast.literal_eval(value) for name, value in pairs}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.search_defaults")
    parser.add_argument("candidates", nargs="+", help="such as dropout=0.2,layers=2; or 'present'")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="some of the sets")
    options = parser.parse_args(argv)
    names, present = harness.select(parser, options.only, tables.TABLES), defaults.TABLE
    trees = [_table_error(name, "trees") for name in names]
    print(" mean", *(f"{name[:5]:>5}" for name in names), " CPU s")
    for candidate in options.candidates:
        defaults.TABLE, start = replace(present, **_changes(candidate)), time.process_time()
        ratios = [_table_error(name, "skdl") / error for name, error in zip(names, trees, strict=True)]
        cells = [f"{ratio:.3f}" for ratio in (tables.mean_ratio(ratios), *ratios)]
        print(*cells, f"{time.process_time() - start:6.0f}", candidate, flush=True)


if __name__ == "__main__":
    main()
