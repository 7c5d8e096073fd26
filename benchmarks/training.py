"""Times a contender on a workload: its training, or its predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint, uniform
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, ParameterSampler
from sklearn.pipeline import Pipeline

from benchmarks.contenders import CONTENDERS
from benchmarks.flops import training_flops
from benchmarks.harness import Figures
from benchmarks.inputs import Data
from benchmarks.meters import measured, seconds
from benchmarks.workloads import WORKLOADS

PREDICT_ROWS = 100_000


def score(data: Data, truth: np.ndarray, predicted: np.ndarray) -> float:
    return float((r2_score if data.regression else accuracy_score)(truth, predicted))


def time_training(
    name: str, contender_name: str, smoke: bool, n_jobs: int = 1, folds: int = 0, **changes: Any
) -> Figures:
    workload, contender = WORKLOADS[name], CONTENDERS[contender_name]
    workload = replace(workload, network=replace(workload.network, **changes))
    if folds:
        workload = replace(workload, cv=KFold(folds, shuffle=True, random_state=0))
    import_seconds = contender.start(workload.network.reads_text)
    raw = workload.load(smoke)
    data = contender.prepare(workload, raw)
    networks = workload.candidates(smoke)
    estimator = contender.pipeline(workload, networks[0], data)
    if workload.cv:
        estimator = GridSearchCV(
            estimator,
            {"net": [contender.estimator(network, data) for network in networks]},
            scoring=lambda fitted, X, y: score(data, y, fitted.predict(X)),
            cv=workload.cv,
            n_jobs=n_jobs,
            error_score="raise",
        )
    with measured() as figures:
        estimator.fit(data.X, data.y)
    if workload.cv:
        best, result = estimator.best_index_, estimator.best_score_
    else:
        best, result = 0, score(data, data.y_test, estimator.predict(data.X_test))
    gflop = training_flops(workload, raw, networks, best) / 1e9
    return {**figures, "score": result, "import_seconds": import_seconds, "gflop": gflop}


def time_random_search(contender_name: str, smoke: bool) -> Figures:
    """40 draws on 5,000 rows. The MLP has no dropout, and takes the decay as its L2 penalty."""
    pipeline, data = unfitted("housing", contender_name, smoke, layers=2, epochs=1 if smoke else 20)
    data = data.with_rows(min(len(data.y), 5000))
    space = {
        "units": randint(8, 257),
        "dropout": uniform(0, 0.5),
        "weight_decay": loguniform(1e-4, 1e-1),
        "learning_rate": loguniform(1e-4, 1e-2),
    }
    draws = list(ParameterSampler(space, 2 if smoke else 40, random_state=0))
    if contender_name == "mlp":
        draws = [
            {
                "hidden_layer_sizes": (draw["units"],) * 2,
                "alpha": draw["weight_decay"],
                "learning_rate_init": draw["learning_rate"],
            }
            for draw in draws
        ]
    grid = [{f"net__{name}": [value] for name, value in draw.items()} for draw in draws]
    search = GridSearchCV(pipeline, grid, cv=WORKLOADS["housing"].cv, error_score="raise")
    with measured() as figures:
        search.fit(data.X, data.y)
    return {**figures, "score": search.best_score_}


def unfitted(name: str, contender_name: str, smoke: bool, **changes: Any) -> tuple[Pipeline, Data]:
    """A workload's own network, set to one epoch unless ``changes`` differ, and its data."""
    workload, contender = WORKLOADS[name], CONTENDERS[contender_name]
    contender.start(workload.network.reads_text)
    data = contender.prepare(workload, workload.load(smoke))
    network = replace(workload.network, **{"epochs": 1, "validation_split": 0.0, **changes})
    return contender.pipeline(workload, network, data), data


def briefly_fitted(name: str, contender_name: str, smoke: bool) -> tuple[Pipeline, Data]:
    pipeline, data = unfitted(name, contender_name, smoke)
    sample = data.with_rows(min(len(data.y), 5000))
    return pipeline.fit(sample.X, sample.y), data


def time_prediction(
    name: str, contender_name: str, smoke: bool, method: str = "predict"
) -> Figures:
    """The first call, on many rows, and then the median call on one row.

    The rows are the training rows repeated, so the score only shows that the answers are sane.
    """
    pipeline, data = briefly_fitted(name, contender_name, smoke)
    many, one = data.with_rows(300 if smoke else PREDICT_ROWS), data.with_rows(1)
    call = getattr(pipeline, method)
    with measured() as figures:
        predicted = call(many.X)
    labels = predicted if method == "predict" else predicted.argmax(axis=1)
    # A scaler and Pipeline's own checks would hide the network's share of so short a call.
    if not isinstance(one.X, list):
        call = getattr(pipeline["net"], method)
        one = replace(one, X=pipeline[:-1].transform(one.X)) if len(pipeline) > 1 else one
    one_row = seconds(lambda: call(one.X), repeat=5 if smoke else 51)
    return {**figures, "score": score(data, many.y, labels), "one_row_ms": 1000 * one_row}
