from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline

import skdl
from skdl import SearchDisplay

X, y = np.ones((8, 1)), np.arange(8) % 2
GRID = {"strategy": ["prior", "most_frequent"]}


def profit(estimator, X, y):
    return 1


class OwnScore(Ridge):
    def score(self, X, y):
        return 1


@pytest.mark.parametrize(
    ("options", "metric", "name"),
    [
        ({}, None, "accuracy"),
        ({"scoring": "roc_auc"}, None, "roc_auc"),
        ({"scoring": make_scorer(f1_score, average="macro")}, None, "f1_score"),
        ({"scoring": make_scorer(log_loss, greater_is_better=False)}, None, "neg_log_loss"),
        ({"scoring": profit}, None, "profit"),
        ({"scoring": lambda estimator, X, y: 1}, None, "score"),
        ({"scoring": ["f1", "recall"], "refit": "recall"}, None, "recall"),
        ({"scoring": {r"$\oops$": "f1", "b": "recall"}, "refit": "b"}, r"$\oops$", r"$\oops$"),
    ],
)
def test_the_metric_is_named(options, metric, name):
    grid = GridSearchCV(DummyClassifier(), GRID, cv=2, **options).fit(X, y)
    drawn = RandomizedSearchCV(DummyClassifier(), GRID, n_iter=2, cv=2, **options).fit(X, y)
    heat_map, points = (SearchDisplay.from_estimator(s, metric=metric) for s in (grid, drawn))
    heat_map.figure_.canvas.draw(), points.figure_.canvas.draw()
    assert heat_map.im_.colorbar.ax.get_ylabel() == points.ax_.get_ylabel() == f"mean test {name}"


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: make_pipeline(skdl.DenseClassifier()), "accuracy"),
        (lambda: skdl.LSTMRegressor(), "R²"),
        (lambda: skdl.KerasClassifier(), "accuracy"),
        (lambda: skdl.KerasRegressor(), "R²"),
        (lambda: skdl.Forecaster(Ridge()), "R²"),
        (lambda: skdl.Autoencoder(), "neg_mean_squared_error"),
        (OwnScore, "score"),
    ],
)
def test_the_default_metric_is_the_estimator_s_own(make, name):
    results = {"params": [{"a": 1}], "mean_test_score": [1]}
    display = SearchDisplay.from_estimator(SimpleNamespace(cv_results_=results, estimator=make()))
    assert display.ax_.get_ylabel() == f"mean test {name}"
