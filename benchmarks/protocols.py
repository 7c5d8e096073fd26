"""How each accuracy figure is measured. A protocol takes an unfitted model and returns a score."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from examples import datasets


def five_folds(load: Callable[[], datasets.Labelled], scoring: str, model: Any) -> float:
    splitter = StratifiedKFold if is_classifier(model) else KFold
    folds = splitter(5, shuffle=True, random_state=0)
    score = cross_val_score(model, *load(), scoring=scoring, cv=folds, error_score="raise").mean()
    return -score if scoring.startswith("neg_") else score


def held_out(load: Callable[[], datasets.Split], model: Any) -> float:
    X, y, X_test, y_test = load()
    return model.fit(X, y).score(X_test, y_test)


def fashion(*shape: int) -> datasets.Split:
    """Fashion-MNIST with pixels from 0 to 1, each image in the given shape."""
    X, y, X_test, y_test = datasets.load_fashion_mnist()
    X, X_test = (images.reshape(-1, *shape) / np.float32(255) for images in (X, X_test))
    return X, y, X_test, y_test


def reconstruction_error(model: Any) -> float:
    X, _, X_test, _ = fashion(784)
    return mean_squared_error(X_test, model.inverse_transform(model.fit(X).transform(X_test)))
