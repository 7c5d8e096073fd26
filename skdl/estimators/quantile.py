"""The one loss that Keras lacks."""

from typing import Any

from skdl.aliases import Config, Tensor
from skdl.backend import keras, ops


@keras.saving.register_keras_serializable(package="skdl")
class QuantileLoss(keras.Loss):
    """The pinball loss, which is least at the `quantile` of the target."""

    def __init__(self, quantile: float, **options: Any) -> None:
        super().__init__(**{"name": "quantile"} | options)
        self.quantile = quantile

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        error = y_true - y_pred
        return ops.mean(ops.maximum(self.quantile * error, (self.quantile - 1) * error), axis=-1)

    def get_config(self) -> Config:
        return super().get_config() | {"quantile": self.quantile}
