"""Runs a chain of layers on a padded or packed batch, choosing each layer's fastest form."""

from typing import Any

from skdl.backend import keras, ops
from skdl.engine.chain import RECURRENT, Chain
from skdl.engine.drivers import driver
from skdl.engine.rewrites.convolution import convolve, convolve_packed, max_pool
from skdl.engine.rewrites.packing import Packing
from skdl.engine.rewrites.products import finish, matmul
from skdl.engine.rewrites.recurrence import recur


def run_chain(chain: Chain, model: keras.Model, x: Any, real: Any, training: bool) -> Any:
    """The model's output for `x`, where `real` marks the rows that are not padding.

    `x` is an array, or packed entries: their `rows`, their `ids` or the `vectors` that those pick
    from the first layer's table, and for a sparse matrix their `values`.
    """
    steps = list(zip(chain.links, chain.layers(model), strict=True))
    values, packing = x, None
    if isinstance(x, dict):
        values, packing = _first_layer(steps.pop(0)[1], x, Packing(x["rows"], real.shape[0]))
    for link, layer in steps:
        if link.kind in RECURRENT:  # on a GPU the stock layer calls cuDNN, which XLA cannot
            values = recur(layer, values, packing)
            packing = packing if layer.return_sequences else None
        elif link.kind == "BatchNormalization":
            values = _normalize(layer, values, real, packing, training)
        elif link.kind == "Dense" and len(values.shape) == 2:
            values = finish(layer, matmul(values, layer.kernel))
        elif packing is not None:
            values, packing = _on_packed(link.kind, layer, values, packing, training)
        elif link.kind in ("Conv1D", "Conv2D") and driver.on_cpu():
            values = convolve(layer, values)
        elif link.kind in ("MaxPooling1D", "MaxPooling2D") and driver.on_cpu():
            values = max_pool(layer, values)
        else:
            values = call_stock(layer, values, training)
    return values


def _first_layer(layer: keras.Layer, x: Any, packing: Packing) -> tuple[Any, Packing | None]:
    picked = x.get("vectors")
    if picked is None:
        width = layer.units if "values" in x else layer.output_dim
        picked = ops.take(ops.reshape(layer.weights[0], (-1, width)), x["ids"], axis=0)
    if "values" in x:
        return finish(layer, packing.sum(picked * x["values"][:, None])), None
    return picked, packing


def _on_packed(
    kind: str, layer: Any, values: Any, packing: Packing, training: bool
) -> tuple[Any, Packing | None]:
    match kind:
        case "Blank":  # nothing reads the unused entries
            return values, packing
        case "Conv1D":
            return convolve_packed(layer, values, packing), packing
        case "GlobalMaxPooling1D":
            return packing.max(values), None
        case "GlobalAveragePooling1D":
            return packing.mean(values), None
    return call_stock(layer, values[None], training)[0], packing


def _normalize(layer: Any, values: Any, real: Any, packing: Packing | None, training: bool) -> Any:
    if packing is not None:
        return layer(values[None], training=training, mask=packing.used[None])[0]
    rows = ops.reshape(real, (-1,) + (1,) * (len(values.shape) - 2))
    # `call`, because `__call__` would hand the mask on to the layers that follow.
    return layer.call(values, training=training, mask=ops.broadcast_to(rows, values.shape[:-1]))


def call_stock(layer: Any, values: Any, training: bool) -> Any:
    return layer(values, training=training) if isinstance(layer, keras.Layer) else layer(values)
