"""Batch, layer and adapted normalization."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import (
    Call,
    Operation,
    Packed,
    Value,
    number,
    position_wise,
    reads,
    require,
)
from skdl.graph.operations.arithmetic import rescale
from skdl.graph.operations.dense import Bias
from skdl.graph.operations.embedding import mask_for

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class BatchNorm(Operation):
    """Takes the moving mean and variance, then any scale."""

    epsilon: float
    momentum: float
    frozen: bool

    weight_axes = ("o", "o", "o")
    width = "same"

    @property
    def changed_weights(self) -> tuple[int, ...]:
        return () if self.frozen else (0, 1)

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (x,), (mean, variance, *scale) = call.xp, inputs, call.weights
        if call.training and not self.frozen:
            counts, axes = self._counted(call, x), tuple(range(len(x.shape) - 1))
            total = xp.maximum(xp.sum(xp.cast(counts, "float32")), 1.0)
            mean = xp.sum(xp.where(counts, x, 0.0), axis=axes) / total
            variance = xp.sum(xp.square(xp.where(counts, x - mean, 0.0)), axis=axes) / total
            for at, new in enumerate((mean, variance)):
                call.weights[at] = call.weights[at] * self.momentum + new * (1 - self.momentum)
        return (x - mean) * ((scale[0] if scale else 1.0) / xp.sqrt(variance + self.epsilon))

    def _counted(self, call: Call, x: Tensor) -> Tensor:
        """The positions that are neither padding nor filler, with a last axis of one."""
        if call.packing:
            return call.packing.used[:, None]
        real = call.xp.reshape(call.real, (-1,) + (1,) * (len(x.shape) - 1))
        counts = call.xp.broadcast_to(real, (*x.shape[:-1], 1))
        return counts if call.mask is None else counts & call.xp.expand_dims(call.mask, -1)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(masked or self.frozen)
        return position_wise(inputs)


@dataclass(frozen=True)
class LayerNorm(Operation):
    epsilon: float

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, centred = call.xp, inputs[0] - call.xp.mean(*inputs, axis=-1, keepdims=True)
        variance = xp.mean(xp.square(centred), axis=-1, keepdims=True)
        normal = centred / xp.sqrt(variance + self.epsilon)
        return normal * call.weights[0] if call.weights else normal

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        return position_wise(inputs)


def _centre(reader: Reader, layer: Layer, normal: int) -> int:
    return reader.add(Bias(), normal, weights=[layer.beta]) if layer.center else normal


@reads("BatchNormalization")
def _read_batch_norm(reader: Reader, layer: Layer, x: Value, mask: Value | None = None) -> int:
    require(layer.axis in (-1, len(x.shape) - 1), not layer.renorm, x.dtype == "float32")
    operation = BatchNorm(number(layer.epsilon), number(layer.momentum), not layer.trainable)
    weights = [layer.moving_mean, layer.moving_variance, *([layer.gamma] if layer.scale else [])]
    return _centre(reader, layer, reader.add(operation, x, weights=weights, mask=mask_for(x, mask)))


@reads("LayerNormalization")
def _read_layer_norm(reader: Reader, layer: Layer, x: Value) -> int:
    require(list(layer.axis) == [len(x.shape) - 1], not layer.rms_scaling, x.dtype == "float32")
    weights = [layer.gamma] if layer.scale else []
    return _centre(reader, layer, reader.add(LayerNorm(number(layer.epsilon)), x, weights=weights))


@reads("Normalization")
def _read_adapted(reader: Reader, layer: Layer, x: Value) -> int:
    require(layer.mean is not None and layer.mean.shape[0] == 1)
    mean, variance = reader.array(layer.mean), reader.array(layer.variance)
    spread = np.maximum(np.sqrt(variance), np.float32(reader.epsilon))
    if layer.invert:
        return rescale(reader, x, ("multiply", spread), ("add", mean))
    return rescale(reader, x, ("subtract", mean), ("divide", spread))
