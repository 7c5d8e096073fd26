"""Turns the scores of a linear model into log-odds."""

import numpy as np
from scipy import optimize, special


def honest_scale(left_out: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> float:
    """The factor that gives the least log loss, for scores of rows that the model had not seen."""
    rows, classes = left_out.shape
    # As in Platt's scaling, no class is certain, or a perfect split would have no finite scale.
    targets = (np.eye(classes)[codes] * rows + 1 / classes) / (rows + 1)

    def log_loss(scale: float) -> float:
        losses = -(targets * special.log_softmax(scale * left_out, axis=1)).sum(axis=1)
        return float(np.average(losses, weights=weights))

    return float(optimize.minimize_scalar(log_loss, bounds=(0, 100), method="bounded").x)
