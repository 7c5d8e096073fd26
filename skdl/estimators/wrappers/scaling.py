"""Trains a user's regressor on a standardised target, and leaves it predicting the true one.

The scaling is folded into the last layer's weights, so that the model stays the user's own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.checks import check_flag
from skdl.engine import Rows, variables
from skdl.estimators.compiling import name_of
from skdl.estimators.settings import is_auto
from skdl.estimators.wrappers.keras_copies import is_own

# One offset for each column, one scale for all, and the factor that the scale puts on the loss.
Units = tuple[np.ndarray, float, float]

_LOSS_POWERS = {"meansquarederror": 2, "meanabsoluteerror": 1}
# Keras's initializers and learning rates suit a target within this factor of unit size.
_COMFORTABLE = 10


def choose_units(scale_target: Any, model: keras.Model, rows: Rows, possible: bool) -> Units | None:
    auto = is_auto(scale_target)
    if not auto and not check_flag("scale_target", scale_target):
        return None
    loss = keras.losses.get(model.loss) if isinstance(model.loss, str) else model.loss
    power = None if is_own(loss) else _LOSS_POWERS.get(name_of(loss))
    if not (possible and power and _ends_in_new_linear_layer(model, rows.y)):
        if auto:
            return None
        raise ValueError(
            "scale_target=True needs mean squared or absolute error as the loss, and a model that "
            "ends in an untrained linear Dense layer with one unit for each column of y. For "
            "other models use TransformedTargetRegressor."
        )
    y = rows.y[rows.order()].astype(np.float64)
    offset = y.mean(axis=0)
    scale = float(np.sqrt(y.var(axis=0).mean()))
    if scale <= 1e-12 * np.abs(offset).max():  # a constant target has only its size to go by
        scale = float(np.abs(offset).max()) or 1.0
    if auto and 1 / _COMFORTABLE**2 <= scale <= _COMFORTABLE >= np.abs(offset).max():
        return None
    return offset, scale, scale**power


def standardised(rows: Rows, units: Units) -> Rows:
    return replace(
        rows, y=((rows.y.reshape(len(rows.y), -1) - units[0]) / units[1]).astype(np.float32)
    )


class Folding(keras.callbacks.Callback):
    """Moves the last layer between the two units. As a callback, shows later ones the user's."""

    def __init__(self, model: keras.Model, units: Units, folded: bool) -> None:
        super().__init__()
        last = model.layers[-1]
        self._weights, self._units, self._folded = [last.kernel, last.bias], units, folded

    def fold(self, wanted: bool) -> None:
        if wanted != self._folded:
            (offset, scale, _), (kernel, bias) = self._units, variables.read(self._weights)
            if wanted:
                variables.write(self._weights, [kernel * scale, bias * scale + offset])
            else:
                variables.write(self._weights, [kernel / scale, (bias - offset) / scale])
            self._folded = wanted

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.fold(False)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.fold(True)
        logs.update(losses_in_user_units(logs, self._units))


def losses_in_user_units(logs: dict[str, Any], units: Units) -> dict[str, Any]:
    return {k: np.multiply(logs[k], units[2]).tolist() for k in ("loss", "val_loss") if k in logs}


def _ends_in_new_linear_layer(model: keras.Model, y: Any) -> bool:
    if is_own(model) or type(last := model.layers[-1]) is not keras.layers.Dense:
        return False
    return (
        isinstance(y, np.ndarray)
        and len(model.outputs) == 1
        and model.outputs[0].shape[1:] == y.shape[1:] == (last.units,)
        and model.outputs[0] is last.output
        and last.activation is keras.activations.linear
        and len(last.trainable_weights) == 2
        and last.compute_dtype == "float32"
        and not (last.kernel_constraint or last.bias_constraint or model.optimizer.use_ema)
        and not variables.view(last.bias).any()
    )
