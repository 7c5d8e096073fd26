"""Fits the linear path, then the regressor on what it leaves, then the regressor's share."""

from dataclasses import dataclass, replace

import numpy as np

from skdl.aliases import Estimator
from skdl.forecasting import drift, regression, regressors
from skdl.forecasting.framing import Centre, Framing
from skdl.forecasting.intervals import Calibration
from skdl.forecasting.model import Model
from skdl.forecasting.origins import Origins, Rows, thin, usual_spread
from skdl.forecasting.selection import fit_linear_path
from skdl.forecasting.windows import cut

# Neighbouring windows are nearly copies, so a sample of them teaches as much in less time.
_MOST_VALUES = 4_000_000
_FEWEST_EXAMPLES = 4000
_MOST_HELD_OUT = 3000
_BLOCKS = 20
_FEWEST_BLOCKS = 3
_SHORTEST_BLOCK = 8
# A share must exceed this many standard errors: early stopping has already seen the same origins.
_DOUBT = 1.5


@dataclass(frozen=True, kw_only=True)
class Task:
    """The checked parameters of a fit. A choice that is None is left to the training rows."""

    estimator: Estimator
    window: int
    horizon: int
    targets: list[int]
    split: regression.Split
    season: int | None
    harmonics: tuple[int, ...]
    flatten: bool
    relative: bool | None
    shared: bool | None
    calendar: bool | None


def fit_alone(task: Task, rows: Rows) -> tuple[Model, Calibration | None]:
    """The regressor makes the whole forecast."""
    origins, outcomes = _examples(task, rows)
    train, held = slice(task.split.train), slice(len(origins) - task.split.held, None)
    relative = task.relative
    if relative is None:
        relative = drift.drifts(origins.past[train], outcomes[train, -1], task.targets)
    centre: Centre = "last" if relative else "none"
    shared, calendar = bool(task.shared) and len(task.targets) > 1, bool(task.calendar)
    framing = Framing(task.targets, task.flatten, centre, None, shared, calendar)
    residuals = outcomes - framing.baseline(origins)
    model = _fit_regressor(
        task, framing, (origins[train], residuals[train]), (origins[held], residuals[held])
    )
    if not task.split.held:
        return model, None
    errors = outcomes[held] - model.predict(origins[held])
    return model, Calibration.learn(origins[held], errors, task.targets, task.season)


def fit_with_linear_path(task: Task, rows: Rows) -> tuple[Model, Calibration]:
    origins, outcomes = _examples(task, rows)
    usual = usual_spread(origins.past)
    level = None if task.relative is None else not task.relative
    path, tested, errors, support = fit_linear_path(
        rows,
        origins,
        outcomes,
        task.targets,
        usual=usual,
        season=task.season,
        harmonics=task.harmonics,
        forced={"level": level, "shared": task.shared, "calendar": task.calendar},
    )
    framing = _choose_framing(task, origins, outcomes, support, usual)

    def left_over(positions: np.ndarray) -> tuple[Origins, np.ndarray]:
        chosen = origins[positions]
        return chosen, outcomes[positions] - path.predict(chosen)

    copies = len(task.targets) if framing.shared else 1
    most = max(_FEWEST_EXAMPLES, _MOST_VALUES * copies // framing.inputs(origins[:1]).size)
    first_held = len(origins) - task.split.held
    train = left_over(thin(task.split.train, -(-most // copies)))
    positions = first_held + thin(task.split.held, max(_MOST_HELD_OUT // copies, 10 * _BLOCKS))
    held = left_over(positions) if task.split.held else (origins[:0], outcomes[:0])
    model = replace(_fit_regressor(task, framing, train, held), path=path, share=0.0)

    blocks = min(task.split.held // max(task.horizon, _SHORTEST_BLOCK), _BLOCKS)
    if blocks >= _FEWEST_BLOCKS:
        unit = usual[task.targets] if framing.usual is None else framing.unit(held[0])
        share = _weigh(held[1] / unit, model.correction(held[0]) / unit, blocks)
        model = replace(model, share=share)
    if model.share and (unseen := tested >= first_held).any():
        # The regressor was trained on the earlier origins. Their errors shrink as the others do.
        corrected = errors[unseen] - model.share * model.correction(origins[tested[unseen]])
        before, after = (np.abs(each).mean(axis=(0, 1)) for each in (errors[unseen], corrected))
        errors *= after / np.maximum(before, np.finfo(float).tiny)
        errors[unseen] = corrected
    return model, Calibration.learn(origins[tested], errors, task.targets, task.season)


def _examples(task: Task, rows: Rows) -> tuple[Origins, np.ndarray]:
    origins = Origins.within(rows, task.window, task.horizon)
    return origins, cut(rows.values[task.window :, task.targets], task.horizon)


def _choose_framing(
    task: Task, origins: Origins, outcomes: np.ndarray, support: dict[str, float], usual: np.ndarray
) -> Framing:
    """The regressor gets its windows in the form that served the linear path."""
    relative, shared, calendar = task.relative, task.shared, task.calendar
    if relative is None:
        relative = not drift.keeps_its_level(origins.past, outcomes[:, -1], task.targets)
    adapts = regressors.adapts_to_shapes(task.estimator)
    if shared is None:
        shared = adapts and support["others"] < 0.5
    if calendar is None:
        calendar = adapts and support["calendar"] > 0.5
    return Framing(
        task.targets,
        task.flatten,
        "mean" if relative else "none",
        usual if relative else None,
        shared and len(task.targets) > 1,
        calendar,
    )


def _fit_regressor(
    task: Task,
    framing: Framing,
    train: tuple[Origins, np.ndarray],
    held: tuple[Origins, np.ndarray],
) -> Model:
    def table(origins: Origins, residuals: np.ndarray) -> regression.Examples:
        return framing.inputs(origins), framing.outputs(origins, residuals)

    validation = table(*held) if task.split.validates else None
    estimator = regression.fit_regressor(task.estimator, table(*train), validation)
    return Model(task.window, task.horizon, framing, estimator)


def _weigh(residuals: np.ndarray, corrections: np.ndarray, blocks: int) -> float:
    """The least-squares share of the corrections, less what its own uncertainty explains.

    Errors of nearby origins go together, so the uncertainty is taken from blocks of them.
    """
    agreement, size = (
        np.array([block.sum() for block in np.array_split(corrections * other, blocks)])
        for other in (residuals, corrections)
    )
    if not agreement.sum() > 0:
        return 0.0
    slope = agreement.sum() / size.sum()
    variance = blocks * np.var(agreement - slope * size, ddof=1) / size.sum() ** 2
    return float(np.clip(slope - _DOUBT**2 * variance / slope, 0, 1))
