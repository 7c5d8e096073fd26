"""A short cut for a run of `partial_fit` calls that differ in nothing but their values."""

from __future__ import annotations

import operator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from skdl.aliases import Estimator
from skdl.compat import sklearn_callbacks
from skdl.engine import Plan

if TYPE_CHECKING:
    from skdl.engine import Rows
    from skdl.engine.stream import Stream


@dataclass
class LastCall:
    """What the last `partial_fit` was like, and the stream that may carry on from it."""

    parameters: list[object]
    form: object
    plan: Plan
    stream: Stream | None = None


def note_call(estimator: Estimator, rows: Rows, plan: Plan) -> LastCall | None:
    watched = estimator.callbacks or estimator.verbose or estimator.memory is not None
    if watched or estimator._others or not isinstance(rows.x, np.ndarray):
        return None
    return LastCall(_parameters(estimator), _form(rows), plan)


def may_repeat(estimator: Estimator, last: LastCall) -> bool:
    """Whoever has had `model_` may read or change it at any time."""
    watched = "model_" in vars(estimator) or sklearn_callbacks(estimator)
    return not watched and all(map(operator.is_, last.parameters, _parameters(estimator)))


def stream_for(estimator: Estimator, last: LastCall, rows: Rows) -> Stream | None:
    from skdl.engine.stream import Stream
    from skdl.estimators.fitting import with_fitting_batch

    if last.form != _form(rows):
        return None
    if last.stream is None:
        last.stream = Stream.open(estimator._network, rows, with_fitting_batch(last.plan, rows))
        last.form = last.stream and last.form
    return last.stream


def _parameters(estimator: Estimator) -> list[object]:
    return [getattr(estimator, field.name) for field in fields(estimator)]


def _form(rows: Rows) -> object:
    return [(type(part), part.shape, getattr(part, "dtype", None)) for part in rows.parts]
