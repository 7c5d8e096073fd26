"""What a regressor can take, seen through the Pipelines and searches around it."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skdl.aliases import Estimator

# Losses that aim at the middle of the outcomes, and take outcomes of either sign.
_CENTRAL_LOSSES = {
    *("auto", "squared_error", "absolute_error", "friedman_mse", "huber", "log_cosh"),
    *("mse", "mae", "mean_squared_error", "mean_absolute_error", "linear", "square"),
    *("epsilon_insensitive", "squared_epsilon_insensitive"),
    *("regression", "regression_l1", "l1", "l2", "reg:squarederror", "reg:absoluteerror"),
}


def check_regressor(estimator: Estimator) -> None:
    if not (_is_estimator(estimator) and is_regressor(estimator)):
        raise ValueError(
            f"estimator must be a regressor such as LSTMRegressor() or Ridge(); got {estimator!r}."
        )


def _is_estimator(value: object) -> bool:
    return hasattr(value, "__sklearn_tags__") and not isinstance(value, type)


def is_search(estimator: Estimator) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def grids(search: Estimator) -> list[Mapping[str, Any]]:
    grid = getattr(search, "param_grid", None) or getattr(search, "param_distributions", {})
    return [grid] if isinstance(grid, Mapping) else list(grid)


def _parts(estimator: Estimator) -> list[Estimator]:
    """Every step that may be fitted, with those that a search puts in."""
    if isinstance(estimator, Pipeline):
        inner = [step for _, step in estimator.steps]
    elif is_search(estimator):
        lists = [values for grid in grids(estimator) for values in grid.values()]
        listed = [value for each in lists if isinstance(each, list | tuple) for value in each]
        inner = [estimator.estimator, *listed]
    else:
        return [estimator]
    return [part for each in inner if _is_estimator(each) for part in _parts(each)]


def _regressors(estimator: Estimator) -> list[Estimator]:
    return [part for part in _parts(estimator) if is_regressor(part)]


def takes_three_axes(estimator: Estimator) -> bool:
    return all(
        tags.input_tags.three_d_array or (tags.no_validation and not tags.regressor_tags)
        for tags in map(get_tags, _parts(estimator))
    )


def has_many_outputs(estimator: Estimator) -> bool:
    return all(get_tags(each).target_tags.multi_output for each in _regressors(estimator))


def adapts_to_shapes(estimator: Estimator) -> bool:
    """False if the user may have written the shape of a window into it, as in a Keras model."""
    return not any(
        getattr(part, name, None) is not None
        for part in _parts(estimator)
        for name in ("model", "build_fn", "input_shape", "transformers", "monotonic_cst")
    )


def aims_at_the_middle(estimator: Estimator) -> bool:
    """False for a quantile, a loss for counts or a custom one: a linear path would undo those."""
    for each in _regressors(estimator):
        losses = [getattr(each, name, None) for name in ("loss", "objective")]
        named = [getattr(loss, "name", loss) for loss in losses if loss is not None]
        if not all(isinstance(name, str) and name in _CENTRAL_LOSSES for name in named):
            return False
        is_quantile = not named and hasattr(each, "quantile")
        if is_quantile or getattr(each, "criterion", None) == "poisson":
            return False
        if get_tags(each).target_tags.positive_only:
            return False
    return True


def validation_fraction(estimator: Estimator, n_windows: int) -> float:
    """The share of the windows that the regressor would hold out by itself."""
    # Some of scikit-learn's regressors have a plain number under this name.
    methods = [getattr(each, "validation_fraction", None) for each in _regressors(estimator)]
    shares = [method(n_windows) for method in methods if callable(method)]
    return max(shares) if len(shares) == len(methods) else 0.0


def may_stop_early(estimator: Estimator) -> bool:
    """Whether it is a ready-made network whose length of training is left to skdl."""
    return all(
        getattr(each, "epochs", None) == getattr(each, "early_stopping", None) == "auto"
        and getattr(each, "validation_split", None) == "auto"
        and not each.plain
        for each in _regressors(estimator)
    )
