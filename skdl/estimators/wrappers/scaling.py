"""Trains a user's regressor on a standardised target, and leaves it predicting the true one.

The scaling is folded into the last layer's weights, so that the model stays the user's own.
"""

from typing import Any

import numpy as np

from skdl.aliases import Config
from skdl.backend import keras
from skdl.checks import check_flag
from skdl.engine import Plan, Rows, variables
from skdl.engine.data import take_batch
from skdl.estimators.keras_copies import is_own, layers_in, parts_of
from skdl.estimators.parameters import is_auto, name_of
from skdl.estimators.targets import level_and_spread

# One offset for each column, one scale for all, and the factor that the scale puts on the loss.
Units = tuple[np.ndarray, float, float]

_LOSS_POWERS = {"meansquarederror": 2, "meanabsoluteerror": 1}
# Keras's initializers and learning rates suit a target within this factor of unit size.
_COMFORTABLE = 10
_OPTIMIZER_PENALTIES = (
    *("weight_decay", "adam_weight_decay", "l1_regularization_strength"),
    *("l2_regularization_strength", "l2_shrinkage_regularization_strength"),
)


def choose_units(
    scale_target: object,
    model: keras.Model,
    rows: Rows,
    plan: Plan,
    earlier: Units | None,
    own_encoder: bool,
) -> Units | None:
    """The units in which to train: the `earlier` ones, if training goes on."""
    auto = is_auto(scale_target)
    if not auto and not check_flag("scale_target", scale_target):
        return None
    loss = keras.losses.get(model.loss) if isinstance(model.loss, str) else model.loss
    power = None if is_own(loss) else _LOSS_POWERS.get(name_of(loss))
    if own_encoder or not power or not _ends_in_linear_layer(model, rows.y, new=not earlier):
        needed = (
            "mean squared or absolute error as the loss, and a model that ends in an untrained "
            "linear Dense layer with one unit for each column of y"
        )
    else:
        y = rows.y[rows.order()].astype(np.float64)
        offset, scale = earlier[:2] if earlier else level_and_spread(y, pooled=True)
        if auto and 1 / _COMFORTABLE**2 <= scale <= _COMFORTABLE >= np.abs(offset).max():
            return None
        if _is_penalised(model, rows, plan.batch_size):
            needed = "a model without regularizers, add_loss or weight decay"
        elif "validation_data" in plan.keras_options or any(map(_looks_in, plan.callbacks)):
            needed = "validation rows as arrays, and callbacks that act only between epochs"
        else:
            return offset, float(scale), float(scale) ** power
    if auto:
        return None
    raise ValueError(f"scale_target=True needs {needed}. Otherwise use TransformedTargetRegressor.")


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

    def last(self) -> keras.callbacks.Callback:
        """The callback that ends the list, and goes back to the standardised target."""
        return keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: self.fold(False))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.fold(True)
        logs.update(losses_in_user_units(logs, self._units))


def losses_in_user_units(logs: Config, units: Units) -> Config:
    return {k: np.multiply(logs[k], units[2]).tolist() for k in ("loss", "val_loss") if k in logs}


def _looks_in(callback: keras.callbacks.Callback) -> bool:
    """Whether a callback would see the standardised weights or losses, inside an epoch."""
    if isinstance(callback, keras.callbacks.ModelCheckpoint):
        return callback.save_freq != "epoch"
    if not is_own(callback) and not isinstance(callback, keras.callbacks.LambdaCallback):
        return False  # such as TerminateOnNaN, to which the units are all the same
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not stock
        for hook, stock in vars(keras.callbacks.Callback).items()
        if hook.startswith(("on_batch", "on_train_batch", "on_test"))
    )


def _is_penalised(model: keras.Model, rows: Rows, batch_size: int) -> bool:
    """A penalty keeps its size when the loss is scaled, so the two would balance elsewhere."""
    layers = layers_in(model)
    optimizers = [part for part in parts_of(model.optimizer) if isinstance(part, keras.Optimizer)]
    if (
        any(weight.regularizer for weight in model.trainable_weights)
        or any(layer.activity_regularizer for layer in layers)
        or any(getattr(each, name, None) for each in optimizers for name in _OPTIMIZER_PENALTIES)
    ):
        return True
    if not any(map(is_own, layers)):
        return False
    state = [
        [v.value for v in kind]
        for kind in (model.trainable_variables, model.non_trainable_variables)
    ]
    x = take_batch(rows.x, rows.order()[:batch_size])
    return bool(model.stateless_call(*state, x, training=True, return_losses=True)[2])


def _ends_in_linear_layer(model: keras.Model, y: Any, *, new: bool) -> bool:
    if is_own(model) or type(last := model.layers[-1]) is not keras.layers.Dense:
        return False
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    return (
        isinstance(y, np.ndarray)
        and len(model.outputs) == 1
        and model.outputs[0].shape[1:] == y.shape[1:] == (last.units,)
        and model.outputs[0] is last.output
        and last.activation is keras.activations.linear
        and len(last.trainable_weights) == 2
        and last.compute_dtype == "float32"
        and not (last.kernel_constraint or last.bias_constraint or optimizer.use_ema)
        and not (new and variables.view(last.bias).any())
    )
