"""The dense network for raw columns: scaled, bounded, and each with a small learned embedding."""

from dataclasses import dataclass

import numpy as np

from skdl.aliases import Tensor
from skdl.backend import keras, ops
from skdl.networks.dense import add_layers
from skdl.networks.stack import CHANNELS_LAST, Body, Head, Stack
from skdl.tables.ramps import Ramps
from skdl.tables.scaling import Spread

# The interquartile ranges from the median at which a value's effect levels off.
_REACH = 3.0


@dataclass(frozen=True)
class Table:
    spread: Spread
    has_gaps: bool
    ramps: Ramps | None = None
    dim: int = 0  # of the embedding of a group of ramps


def table_network(table: Table, body: Body, head: Head) -> keras.Model:
    spread, stack = table.spread, Stack(table.spread.centre.shape, body)
    stack.rescale("scaling", spread.centre, 1 / (spread.width * (_REACH if body.units else 1)))
    gaps = ops.cast(ops.isnan(stack.top), keras.config.floatx()) if table.has_gaps else None
    stack.top = scaled = ops.nan_to_num(stack.top)
    if body.units:  # or else the model is linear
        stack.top = ops.tanh(stack.top)
    # A column that was constant has no effect until training has seen it vary.
    live = spread.varies | ~spread.varies.any()
    _add_einsum(stack, "bc,c->bc", live * (_REACH if body.units else 1.0), "gain")
    if not body.units:
        stack.top = stack.top if gaps is None else keras.layers.Concatenate()([stack.top, gaps])
        return stack.finish(head, gain=0.0)
    units = body.units[0]
    stack.add_kernel(keras.layers.Dense, units, use_bias=not body.batch_norm)
    sums = [stack.top]
    if gaps is not None:
        sums.append(_summand(stack, gaps, units, 0.0))
    if table.ramps is not None:
        sums.append(_summand(stack, _embed(stack, scaled, table, table.ramps), units, 1.0))
    stack.top = keras.layers.Add()(sums) if len(sums) > 1 else sums[0]
    stack.activate()
    stack.drop()
    add_layers(stack, body.units[1:])
    return stack.finish(head, gain=0.0)


def _summand(stack: Stack, source: Tensor, units: int, gain: float) -> Tensor:
    """A linear map of the source, which leaves the top of the stack where it is."""
    top, stack.top = stack.top, source
    stack.add_kernel(keras.layers.Dense, units, gain=gain, use_bias=False)
    made, stack.top = stack.top, top
    return made


def _embed(stack: Stack, scaled: Tensor, table: Table, ramps: Ramps) -> Tensor:
    centre, width = (
        each[ramps.columns, None] for each in (table.spread.centre, table.spread.width)
    )
    starts, stops = ((each - centre) / (width * _REACH) for each in (ramps.starts, ramps.stops))
    rises = stops > starts
    slopes = rises * 2 / np.where(rises, np.maximum(stops - starts, 1e-6), 1)
    middles = np.where(rises, (starts + stops) / 2, 0)
    picked = ops.expand_dims(ops.take(scaled, ramps.columns.astype(np.int32), axis=1), -1)
    stack.top = ops.multiply(
        ops.subtract(picked, middles.astype(np.float32)), slopes.astype(np.float32)
    )
    stack.add(keras.layers.Activation("hard_tanh", name="ramps"))
    _add_einsum(stack, "bcr,crd->bcd", np.zeros((*slopes.shape, table.dim)), "embeddings")
    stack.add(keras.layers.Flatten(**CHANNELS_LAST))
    return stack.top


def _add_einsum(stack: Stack, equation: str, kernel: np.ndarray, name: str) -> None:
    shape = kernel.shape[::2]
    layer = keras.layers.EinsumDense(equation, shape, kernel_initializer="zeros", name=name)
    stack.add(layer)
    layer.kernel.assign(kernel)
