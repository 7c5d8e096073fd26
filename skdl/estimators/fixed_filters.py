"""Sets the thresholds of a bank of fixed filters, and solves for its last layer."""

import numpy as np
from sklearn.linear_model import RidgeCV

from skdl import engine
from skdl.aliases import Features
from skdl.backend import keras
from skdl.estimators.calibration import honest_scale
from skdl.estimators.inputs import engine_input
from skdl.networks.fixed_filters import Bank
from skdl.sequences import VectorSequences

_MOST_ROWS = 3000
_THRESHOLD_ROWS = 16
_THRESHOLD_POSITIONS = 2**11
# A response goes from "below" to "above" within this share of its deviation.
_SOFTNESS = 0.05


def fit_bank(
    bank: Bank, X: Features, codes: np.ndarray, weights: np.ndarray | None, seed: int
) -> None:
    """`codes` number the rows' classes from zero."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(codes) if weights is None else np.flatnonzero(weights))
    _set_thresholds(bank, X[rows[:_THRESHOLD_ROWS]], random)
    rows = rows[:_MOST_ROWS]
    features = engine.predict(bank.features, engine_input(X[rows])).astype(np.float64)
    output = bank.logits.get_layer("output")
    kernel, bias = _solve(
        features, codes[rows], None if weights is None else weights[rows], max(output.units, 2)
    )
    output.set_weights([np.diff(w) if output.units == 1 else w for w in (kernel, bias)])


def _set_thresholds(bank: Bank, X: Features, random: np.random.Generator) -> None:
    """Each at a value that its filter takes somewhere."""
    is_ragged = isinstance(X, VectorSequences)
    rows = [X[at][None, :_THRESHOLD_POSITIONS] if is_ragged else X[[at]] for at in range(len(X))]
    seen: list[list[np.ndarray]] = [[] for _ in bank.filters]
    for row in rows:
        responses = keras.tree.flatten(engine.predict(bank.responses, row))
        for samples, found in zip(seen, responses, strict=True):
            places = random.integers(found.shape[1], size=(8, found.shape[2]))
            samples.append(np.take_along_axis(found[0], places, axis=0))
    for layer, values in zip(bank.filters, map(np.vstack, seen), strict=True):
        thresholds = values[random.integers(len(values), size=layer.filters), range(layer.filters)]
        slopes = 1 / (_SOFTNESS * np.maximum(values.std(axis=0), 1e-3))
        layer.set_weights([layer.get_weights()[0] * slopes, -thresholds * slopes])


def _solve(
    features: np.ndarray, codes: np.ndarray, weights: np.ndarray | None, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on the classes, scaled so that left-out rows get honest probabilities."""
    spread, targets = np.maximum(features.std(axis=0), 1e-3), np.eye(classes)[codes]
    alphas = features.shape[1] * np.logspace(-3, 1, 9)
    weights = None if weights is None else weights / weights.mean()
    ridge = RidgeCV(alphas, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(features / spread, targets, weights)
    left_out = ridge.cv_results_[..., alphas.tolist().index(ridge.alpha_)]
    scale = honest_scale(left_out, codes, weights)
    return scale * ridge.coef_.T / spread[:, None], scale * ridge.intercept_
