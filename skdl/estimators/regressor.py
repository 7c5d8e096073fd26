"""What makes a network a regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from skdl.backend import keras
from skdl.checks import check_flag
from skdl.estimators.compiling import name_of
from skdl.estimators.inputs import Data
from skdl.estimators.supervised import SupervisedNetwork
from skdl.networks import Head

# Losses to which the target's zero means something, so that it must not be shifted.
_LOGARITHMIC = ("msle", "meansquaredlogarithmicerror")
_POSITIVE = (*_LOGARITHMIC, "poisson")
_RELATIVE = (*_POSITIVE, "mape", "meanabsolutepercentageerror")
# float32 has seven digits; a target this far from zero, in its own spread, needs more.
_FLOAT32_REACH = 1e3


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkRegressor(RegressorMixin, MultiOutputMixin, SupervisedNetwork):
    scale_target: bool = True

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows. The first call fixes the scaling of the target.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        return self._fit(Data(X, y, sample_weight), None, partial=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predictions in the units and the shape of the target."""
        predictions = self._outputs(X) * self._scale + self._offset
        return predictions.astype(self._dtype).reshape(-1, *self._target_shape)

    def _check_target(self, y: Any) -> np.ndarray:
        try:
            return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        except ValueError as error:
            if "convert string" not in str(error):
                raise
            raise ValueError("y holds strings. To predict labels, use a classifier.") from error

    def _learn_target(self, data: Data) -> None:
        self._target_shape = data.y.shape[1:]
        columns, loss = data.y.reshape(len(data.y), -1), name_of(self.loss)
        self._offset, self._scale = np.zeros(columns.shape[1]), np.ones(columns.shape[1])
        if check_flag("scale_target", self.scale_target) and loss not in _LOGARITHMIC:
            if loss not in _RELATIVE:
                self._offset = np.average(columns, axis=0, weights=data.weights)
            spread = np.sqrt(np.average((columns - self._offset) ** 2, 0, data.weights))
            # A constant target, as in a first batch of one row, has only its size to go by.
            size = np.where(self._offset, np.abs(self._offset), 1.0)
            self._scale = np.where(spread > 1e-12 * size, spread, size)
        precise = (np.abs(self._offset) < _FLOAT32_REACH * self._scale).all()
        single = precise and self._scale.max() < 1e30
        # The network works in float32, but scikit-learn wants several outputs in float64.
        self._dtype = "float32" if single and len(self._scale) == 1 else "float64"

    def _encode_target(self, data: Data, training: Data) -> tuple[Any, Any]:
        columns = data.y.reshape(len(data.y), -1)
        if columns.shape[1] != len(self._scale):
            raise ValueError(f"y must have {len(self._scale)} column(s); got {columns.shape[1]}.")
        return ((columns - self._offset) / self._scale).astype(np.float32), data.weights

    def _head(self) -> tuple[Head, str]:
        activation = "softplus" if name_of(self.loss) in _POSITIVE else "linear"
        return Head(len(self._scale), activation), "mean_squared_error"

    def _target_units(self) -> tuple[np.ndarray, np.ndarray]:
        return self._offset.astype(np.float32), self._scale.astype(np.float32)

    def _views(self) -> dict[str, keras.Model]:
        if not self._offset.any() and (self._scale == 1).all():
            return super()._views()
        to_units = keras.layers.Rescaling(self._scale.tolist(), self._offset.tolist(), name="units")
        return {"model_": keras.Model(self._network.input, to_units(self._network.output))}
