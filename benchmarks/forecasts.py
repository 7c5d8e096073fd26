"""Forecasts at default settings, beside naive ones: ``python -m benchmarks.forecasts --help``."""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import skdl
from benchmarks import machine
from examples import datasets

RESULTS = Path(__file__).parent / "results" / "forecasts.json"
LEVEL = 0.8
Figures = dict[str, float]


class Task(NamedTuple):
    title: str
    load: Callable[[], pd.DataFrame]
    season: int  # of the naive forecast
    settings: dict[str, Any]


def _supplied(name: str) -> pd.DataFrame:
    table = pd.read_csv(Path(os.environ["SKDL_DATA"], name), index_col=0, parse_dates=True)
    return table[~table.index.duplicated()].sort_index()


def _melbourne() -> pd.DataFrame:
    return datasets.load_temperatures().to_frame()


def _airline() -> pd.DataFrame:
    """Monthly passengers, 1949-1960 (Box and Jenkins 1976)."""
    return _supplied("airline-passengers.csv")


def _chicago() -> pd.DataFrame:
    """Daily rail boardings, 2001-2021, and the kind of day (Chicago Transit Authority)."""
    return _supplied("cta_ridership.csv")[["rail_boardings", "day_type"]]


def _published_etth1() -> pd.DataFrame:
    table = datasets.load_etth1()[:14_400]
    return (table - table[:8640].mean()) / table[:8640].std(ddof=0)


def _ahead(target: str | None, window: int, horizon: int, **more: Any) -> dict[str, Any]:
    return {"target": target, "window": window, "horizon": horizon, **more}


TASKS = {
    "etth1": Task(
        "ETTh1, all columns, 96 hours (MSE)", _published_etth1, 24, _ahead(None, 336, 96)
    ),
    "melbourne": Task("Melbourne, 1 day", _melbourne, 365, _ahead("Temp", 30, 1)),
    "oil-6": Task("ETTh1 `OT`, 6 hours", datasets.load_etth1, 24, _ahead("OT", 96, 6)),
    "oil-24": Task("ETTh1 `OT`, 24 hours", datasets.load_etth1, 24, _ahead("OT", 96, 24)),
    "airline-3": Task("Airline, 3 months", _airline, 12, _ahead("Passengers", 24, 3)),
    "airline-12": Task("Airline, 12 months", _airline, 12, _ahead("Passengers", 24, 12)),
    "chicago": Task(
        "Chicago rail, 14 days", _chicago, 7, _ahead("rail_boardings", 56, 14, future=["day_type"])
    ),
}
NAIVE = ("last value", "last season")
MODELS: dict[str, Callable[[int], dict[str, Any]]] = {
    "ridge alone": lambda seed: {"estimator": Ridge(), "linear": False},
    "ridge": lambda seed: {"estimator": Ridge()},
    "dense": lambda seed: {"estimator": skdl.DenseRegressor(random_state=seed)},
    "cnn": lambda seed: {"estimator": skdl.CNNRegressor(random_state=seed)},
    "lstm": lambda seed: {"estimator": skdl.LSTMRegressor(random_state=seed)},
}


def _first_tested(name: str, table: pd.DataFrame) -> int:
    return 11_520 if name == "etth1" else int(0.8 * len(table))


def naive(name: str, contender: str) -> Figures:
    task = TASKS[name]
    table, horizon = task.load(), task.settings["horizon"]
    first, season = _first_tested(name, table), task.season if contender == "last season" else 1
    if name != "etth1":
        series = table[task.settings["target"]]
        return {"error": series.diff(-(-horizon // season) * season)[first:].abs().mean()}
    steps, origins = np.arange(horizon), np.arange(first, len(table) - horizon + 1)[:, None]
    values = table.to_numpy()
    return {
        "error": np.mean((values[origins + steps] - values[origins + steps % season - season]) ** 2)
    }


def fitted(name: str, contender: str, seed: int) -> Figures:
    task = TASKS[name]
    table = task.load()
    first = _first_tested(name, table)
    trained = 8640 if name == "etth1" else first
    forecaster = skdl.Forecaster(**MODELS[contender](seed), **task.settings)
    wall, cpu = time.perf_counter(), time.process_time()
    forecaster.fit(table[:trained])
    figures = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}

    later, between = table[first:], table[trained:first] if trained < first else None
    errors = forecaster.backtest(later, after=between, level=LEVEL if forecaster.linear_ else None)
    if name == "etth1":
        figures["error"] = (errors["rmse"] ** 2).mean()
    else:
        figures["error"] = (forecaster.predict(later) - later[forecaster.target]).abs().mean()
    if forecaster.linear_:
        figures |= {"coverage": errors["coverage"].mean(), "share": forecaster.estimator_share_}
    return figures


def markdown(results: dict[str, dict[str, list[Figures]]]) -> str:
    def mean(name: str, contender: str, figure: str) -> float:
        runs = results.get(name, {}).get(contender)
        return float(np.mean([run[figure] for run in runs])) if runs else np.nan

    def table(columns: list[str], cell: Callable[[str, str], str]) -> list[str]:
        rows = [["Task", *columns], ["---", *["--:"] * len(columns)]]
        for name in (name for name in TASKS if name in results):
            cells = [cell(name, each) if each in results[name] else "" for each in columns]
            rows.append([TASKS[name].title, *cells])
        return [f"| {' | '.join(row)} |" for row in rows]

    def error(name: str, contender: str) -> str:
        value = mean(name, contender, "error")
        return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"

    def details(name: str, contender: str) -> str:
        coverage, share, seconds = (
            mean(name, contender, figure) for figure in ("coverage", "share", "cpu_seconds")
        )
        return f"{coverage:.0%}, {share:.2f}, {seconds:.0f} s"

    note = f"Coverage of the {LEVEL:.0%} intervals, the regressor's share, and CPU time of a fit:"
    errors = table([*NAIVE, *MODELS], error)
    return "\n".join([*errors, "", note, "", *table(list(MODELS)[1:], details)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS, help="none: only print")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--seeds", type=int, default=3, help="for each network")
    parser.add_argument("--output", type=Path, default=RESULTS, help="other results in it are kept")
    options = parser.parse_args()
    if options.tasks and "SKDL_DATA" not in os.environ:
        parser.error("set SKDL_DATA to the folder that holds the data sets")
    stored = json.loads(options.output.read_text()) if options.output.exists() else {"tasks": {}}
    for name in options.tasks:
        results = stored["tasks"].setdefault(name, {})
        results |= {contender: [naive(name, contender)] for contender in NAIVE}
        for contender in options.models:
            seeds = range(1 if "ridge" in contender else options.seeds)
            runs = [fitted(name, contender, seed) for seed in seeds]
            results[contender] = [{key: round(v, 5) for key, v in run.items()} for run in runs]
            stored["machine"] = machine.describe()
            options.output.write_text(json.dumps(stored, indent=1) + "\n")
    print(markdown(stored["tasks"]))


if __name__ == "__main__":
    main()
