"""Reads pickles of a `Forecaster` that held nothing but its regressor and its scaling."""

from typing import Any

import numpy as np

from skdl.forecasting.framing import Centre, Framing
from skdl.forecasting.future import FutureColumns
from skdl.forecasting.model import Model
from skdl.forecasting.origins import Rows
from skdl.forecasting.reader import Reader

_NEW_PARAMETERS = {"future": None, "calendar": "auto", "linear": "auto", "shared": "auto"}


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The state in today's layout. It forecasts the same; the next fit gets today's defaults."""
    state = _NEW_PARAMETERS | state
    if "_window" not in state:
        return state
    tail, end = state.pop("_tail"), state.pop("_end")
    no_future, nothing = FutureColumns([], [], []), np.empty((len(tail), 0))
    names, target = state.pop("_names"), state.pop("_target")
    reader = Reader(names, target, no_future, state["scaler_"], {}, tail[-1])
    centre: Centre = "last" if state["relative_"] else "none"
    framing = Framing(reader.targets, state.pop("_flatten"), centre)
    model = Model(state.pop("_window"), state.pop("_horizon"), framing, state["estimator_"])
    return state | {
        "_reader": reader,
        "_model": model,
        "_calibration": None,
        "_tail": Rows(tail, nothing, nothing),
        "_end": end and end | {"pace": None},
        "estimator_share_": 1.0,
        "linear_": False,
        "shared_": False,
        "calendar_": (),
        "season_": None,
    }
