"""What makes a network a regressor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from skdl.aliases import Config, Identifier, Matrix, Source
from skdl.checks import check_flag, check_number
from skdl.estimators.inputs import Data, Request
from skdl.estimators.losses import BERNOULLI, LOGARITHMIC, PERCENTAGE, ignores_shifts
from skdl.estimators.parameters import is_auto, name_of
from skdl.estimators.supervised import MOST_GUIDES, SupervisedNetwork
from skdl.estimators.targets import level_and_spread, standardised

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Head

_POSITIVE = (*LOGARITHMIC, "poisson")
_ACTIVATIONS = dict.fromkeys(_POSITIVE, "softplus") | dict.fromkeys(BERNOULLI, "sigmoid")
# Losses that have the same minimum in any unit, though not from any zero.
_OF_RATIOS = (*PERCENTAGE, "poisson")
# float32 has seven digits; a target this far from zero, in its own spread, needs more.
_FLOAT32_REACH = 1e3


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkRegressor(RegressorMixin, MultiOutputMixin, SupervisedNetwork):
    scale_target: bool = True
    quantile: float | None = None

    def partial_fit(self, X: Matrix, y: Matrix, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch on these rows. The first call fixes the scaling of the target.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        return self._learn(Request(Data(X, y, sample_weight), partial=True))

    def predict(self, X: Matrix) -> np.ndarray:
        """Predictions in the units and the shape of the target."""
        predictions = self._forward(self._checked_input(X)) * self._scale + self._offset
        return predictions.astype(self._dtype).reshape(-1, *self._target_shape)

    def _check_target(self, y: Any) -> np.ndarray:
        # scikit-learn's checks would take longer than a step on a few rows.
        is_clean = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind == "f" and len(y)
        try:
            if not (is_clean and np.isfinite(y := y.astype(np.float64, copy=False)).all()):
                y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        except ValueError as error:
            if "convert string" not in str(error):
                raise
            raise ValueError("y holds strings. To predict labels, use a classifier.") from error
        loss = name_of(self.loss)
        if loss in _POSITIVE and y.min() < 0:
            raise ValueError(f"loss={self.loss!r} needs y of 0 or more. Choose another loss.")
        if loss in BERNOULLI and not 0 <= y.min() <= y.max() <= 1:
            raise ValueError(f"loss={self.loss!r} needs y between 0 and 1. Choose another loss.")
        return y

    def _named_loss(self) -> Identifier:
        from skdl.estimators.quantile import QuantileLoss

        if not self._is_quantile():
            return super()._named_loss()
        return QuantileLoss(check_number("quantile", self.quantile, 1, allow_zero=False))

    def _is_quantile(self) -> bool:
        return isinstance(self.loss, str) and self.loss == "quantile"

    def _learn_target(self, data: Data) -> None:
        if self.quantile is not None:
            check_number("quantile", self.quantile, 1, allow_zero=False)
        self._target_shape = data.y.shape[1:]
        columns, name = data.y.reshape(len(data.y), -1), name_of(self.loss)
        count = columns.shape[1]
        self._offset, self._scale = np.zeros(count), np.ones(count)
        self._head_options: Config = {"activation": _ACTIVATIONS.get(name, "linear")}
        if check_flag("scale_target", self.scale_target) and name not in BERNOULLI:
            level, spread = level_and_spread(columns, data.weights)
            if is_auto(self.loss) or ignores_shifts(self._named_loss(), columns):
                self._offset, self._scale = level, spread
            else:
                # The target keeps its zero, so the network itself must start at its level.
                self._head_options = _start_at(level / spread, positive=columns.min() >= 0)
                if name in _OF_RATIOS:
                    self._scale = spread
                else:
                    self._head_options["scale"] = spread
        precise = (np.abs(self._offset) < _FLOAT32_REACH * self._scale).all()
        single = precise and self._scale.max() < 1e30
        # The network works in float32, but scikit-learn wants several outputs in float64.
        self._dtype = "float32" if single and len(self._scale) == 1 else "float64"

    def _encode_target(self, data: Data, training: Data) -> tuple[Source, np.ndarray | None]:
        return standardised(data.y, self._offset, self._scale), data.weights

    def _head(self) -> tuple[Head, str]:
        from skdl.networks import Head

        return Head(len(self._scale), **self._head_options), "mean_squared_error"

    def _guides(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        columns = y.reshape(len(y), -1)[:, :MOST_GUIDES]
        if reset:
            self._guide_units = level_and_spread(columns)
        return standardised(columns, *self._guide_units)

    def _usual_output(self, data: Data) -> np.ndarray:
        return np.zeros(len(self._scale))

    def _target_units(self) -> tuple[np.ndarray, np.ndarray]:
        return self._offset.astype(np.float32), self._scale.astype(np.float32)

    def _in_user_units(self, predictor: keras.Model) -> keras.Model:
        from skdl.backend import keras, ops

        network = super()._in_user_units(predictor)
        if not self._offset.any() and (self._scale == 1).all():
            # Compiled, its file would name a loss that only skdl has.
            bare = self._is_quantile()
            return keras.Model(network.input, network.output) if bare else network
        output, scale = network.output, self._scale.tolist()[0]
        if len(self._scale) > 1:  # under channels_first, Rescaling takes several for an image's
            output, scale = ops.multiply(output, self._scale.astype(output.dtype)), 1.0
        to_units = keras.layers.Rescaling(
            scale, self._offset.tolist(), name="units", dtype=output.dtype
        )
        return keras.Model(network.input, to_units(output))


def _start_at(level: np.ndarray, *, positive: bool) -> Config:
    """Options of a `Head` that starts at `level`, and stays above zero if `positive`."""
    if not positive:
        return {"activation": "linear", "shift": level}
    level = np.maximum(level, 1e-3)
    inverse_softplus = level + np.log(-np.expm1(-level))
    return {"activation": "softplus", "shift": inverse_softplus}
