"""What a fitted search or an Optuna study says about itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skdl.aliases import Estimator

# By the method's name, so that a subclass with a score of its own is not given a wrong one.
_DEFAULT_METRICS = {
    "ClassifierMixin.score": "accuracy",
    "RegressorMixin.score": "R²",
    "DummyClassifier.score": "accuracy",
    "DummyRegressor.score": "R²",
    "Forecaster.score": "R²",
    "Autoencoder.score": "neg_mean_squared_error",
    "KerasClassifier.scorer": "accuracy",
    "KerasRegressor.scorer": "R²",
}


def read_search(search: Any, metric: str | None) -> dict[str, Any]:
    """The arguments of a `SearchDisplay` for this search."""
    if hasattr(search, "trials") and hasattr(search, "directions"):
        return _read_study(search, metric)
    if not hasattr(search, "cv_results_"):
        raise ValueError(
            f"This {type(search).__name__} has no cv_results_. estimator must be a fitted "
            "search, such as GridSearchCV(...).fit(X, y), or an Optuna study."
        )
    # A halving search's `cv_results_` has only the last round, with which its full results end.
    results = getattr(search, "all_cv_results_", search.cv_results_)
    best, refit = getattr(search, "best_index_", None), getattr(search, "refit", None)
    if results is not search.cv_results_:
        best = search.best_index_ + len(results["params"]) - len(search.cv_results_["params"])
    if "params" not in results and hasattr(search, "trials_"):  # as in OptunaSearchCV
        results = {**results, "params": [trial.params for trial in search.trials_]}
    own_metric = refit if f"mean_test_{refit}" in results else "score"
    shown = own_metric if metric is None else metric
    spaces = getattr(search, "param_distributions", ())
    spaces = [spaces] if isinstance(spaces, Mapping) else spaces
    return {
        "cv_results": results,
        "metric": shown,
        "best_index": best if shown == own_metric else None,
        "score_label": f"mean test {_metric_name(search) if shown == 'score' else shown}",
        "distributions": {name: drawn for space in spaces for name, drawn in space.items()},
    }


def _read_study(study: Any, metric: str | None) -> dict[str, Any]:
    count = len(study.directions)
    names = study.metric_names or [
        f"objective {at}" if count > 1 else "objective" for at in range(count)
    ]
    shown = names[0] if metric is None else metric
    trials = [trial for trial in study.trials if trial.state.is_finished()]
    # A pruned trial has a value too, but from an earlier step.
    values = [t.values if t.state.name == "COMPLETE" else [np.nan] * count for t in trials]
    scores = {f"mean_test_{name}": [row[at] for row in values] for at, name in enumerate(names)}
    maximized = shown in names and study.directions[names.index(shown)].name == "MAXIMIZE"
    return {
        "cv_results": {"params": [trial.params for trial in trials], **scores},
        "metric": shown,
        "score_label": shown if maximized else f"{shown} (lower is better)",
        "distributions": {name: d for trial in trials for name, d in trial.distributions.items()},
        "greater_is_better": maximized,
    }


def _metric_name(search: Any) -> str:
    scoring = getattr(search, "scoring", None)
    if isinstance(scoring, str):
        return scoring
    if scoring is None:
        return _default_metric(
            getattr(search, "best_estimator_", getattr(search, "estimator", None))
        )
    # Only the repr of a scorer tells its function in public: make_scorer(f1_score, ...).
    maker, _, arguments = repr(scoring).partition("(")
    if maker == "make_scorer":
        sign = "neg_" if "greater_is_better=False" in arguments else ""
        name = sign + arguments.partition(",")[0]
    else:
        name = getattr(scoring, "__name__", "")
    return name if name.isidentifier() else "score"


def _default_metric(estimator: Estimator) -> str:
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    # The wrappers' `score` calls their `scorer`.
    method = getattr(type(estimator), "scorer", None) or getattr(type(estimator), "score", None)
    return _DEFAULT_METRICS.get(getattr(method, "__qualname__", ""), "score")
