"""Classifying series at default settings, beside MiniRocket: ``python -m benchmarks.series -h``."""

import statistics
import time
from typing import Any

import numpy as np

import skdl
from benchmarks import harness, machine
from examples import datasets

SETS = (
    *("ArrowHead", "OSULeaf", "ACSF1", "PickupGestureWiimoteZ", "Adiac", "CricketX", "ECG200"),
    *("FacesUCR", "Lightning7", "MedicalImages", "SwedishLeaf", "ToeSegmentation1"),
    "SonyAIBORobotSurface2",
)
CONTENDERS = {"cnn": "CNN", "lstm": "LSTM", "minirocket": "MiniRocket"}


def network(contender: str, seed: int) -> Any:
    return getattr(skdl, f"{CONTENDERS[contender]}Classifier")(random_state=seed)


def _stretched(X: np.ndarray, length: int) -> np.ndarray:
    """As aeon takes them: of one length, and with the channel first."""
    rows = [row[~np.isnan(row)] for row in X[:, :, 0]]
    places = np.linspace(0, 1, length)
    return np.array([[np.interp(places, np.linspace(0, 1, len(row)), row)] for row in rows])


def evaluate(name: str, contender: str, seed: int) -> harness.Figures:
    X, y, X_test, y_test = datasets.load_ucr(name)
    if contender == "minirocket":
        from aeon.classification.convolution_based import MiniRocketClassifier

        X, X_test = (_stretched(each, X.shape[1]) for each in (X, X_test))
        model = MiniRocketClassifier(random_state=seed, n_jobs=-1)
        model.fit(X, y)  # so that Numba's compiling is not timed
    else:
        import skdl.backend  # noqa: F401  # nor is importing

        model = network(contender, seed)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return {"accuracy": model.score(X_test, y_test), "seconds": seconds} | machine.describe()


def as_markdown(results: harness.Results) -> str:
    def column(contender: str, figure: str) -> list[float]:
        return list(harness.mean_of(results, contender, figure).values())

    scores = np.array([column(contender, "accuracy") for contender in CONTENDERS]).T
    seconds = [statistics.median(column(contender, "seconds")) for contender in CONTENDERS]
    rows = [*zip(results, scores, strict=True), ("**Mean**", scores.mean(axis=0))]
    return "\n".join(
        [
            f"| Set | {' | '.join(CONTENDERS.values())} |",
            "|---|--:|--:|--:|",
            *(f"| {name} | {' | '.join(f'{v:.3f}' for v in row)} |" for name, row in rows),
            f"| Median seconds a fit | {' | '.join(f'{v:.1f}' for v in seconds)} |",
        ]
    )


if __name__ == "__main__":
    print(as_markdown(harness.compare("series", SETS, CONTENDERS)))
