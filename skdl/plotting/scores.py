"""The candidates of a search, with their scores under one metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skdl.checks import check_choice, check_integer


@dataclass(frozen=True)
class Scores:
    candidates: list[Mapping[str, Any]]
    means: np.ndarray  # NaN where a candidate failed
    resources: np.ndarray  # of its round in a halving search, and otherwise zero
    rounds: np.ndarray
    ranking: np.ndarray  # the candidates that have a score, from worst to best
    best: int
    greater_is_better: bool

    @classmethod
    def read(
        cls, results: Mapping[str, Any], metric: str, best: int | None, greater_is_better: bool
    ) -> Self:
        prefix = "mean_test_"
        metrics = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
        if not metrics or "params" not in results:
            raise ValueError(
                f"cv_results needs the keys 'params' and 'mean_test_score'; got {list(results)}."
            )
        means = np.asarray(results[prefix + check_choice("metric", metric, metrics)], dtype=float)
        means = np.where(np.isfinite(means), means, np.nan)
        if np.isnan(means).all():
            raise ValueError(
                f"No candidate has a finite {metric}. Search with error_score='raise'."
            )
        rounds = np.asarray(results.get("iter", np.zeros(len(means), dtype=int)))
        resources = np.asarray(results.get("n_resources", np.zeros_like(rounds)))
        # Rounds use different resources, so a later round beats any score of an earlier one. Of
        # equal scores the first is the best, as in scikit-learn.
        keys = -np.arange(len(means)), means if greater_is_better else -means, rounds
        ranking = np.array([at for at in np.lexsort(keys) if not np.isnan(means[at])])
        best = ranking[-1] if best is None else best
        best = check_integer("best_index", best, low=0, high=len(means) - 1)
        return cls(
            list(results["params"]), means, resources, rounds, ranking, best, greater_is_better
        )
