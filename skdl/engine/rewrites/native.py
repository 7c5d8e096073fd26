"""Large convolutions on a CPU, where TensorFlow's own kernels beat anything that XLA makes."""

import math
from itertools import pairwise
from typing import Any

from skdl.backend import keras, ops
from skdl.engine.chain import Chain
from skdl.engine.drivers import driver
from skdl.engine.rewrites.forward import call_stock
from skdl.engine.rewrites.products import finish

# A batch's patches no longer fit the processor's cache.
_LARGE_PATCHES = 2**20


def prefers_native(chain: Chain, layers: list[Any], batch_size: int, length: int) -> bool:
    """`length` stands in for any size that the model leaves open."""
    if chain.uses_masks or not (driver.LOOPS_ANY_LAYER and driver.on_cpu()):
        return False
    return any(
        batch_size
        * math.prod(size or length for size in layer.output.shape[1:-1])
        * math.prod(layer.kernel.shape[:-1])
        > _LARGE_PATCHES
        for link, layer in zip(chain.links, layers, strict=True)
        if link.kind.startswith("Conv")
    )


def run_native(chain: Chain, model: keras.Model, values: Any, training: bool) -> Any:
    """The stock layers, except that a bias and a ReLU wait until after the max pooling.

    They keep the order of values, so the result is the same for a quarter of the work.
    """
    layers, values = chain.layers(model), ops.cast(values, model.inputs[0].dtype)
    waiting = {
        position
        for position, (link, following) in enumerate(pairwise(chain.links))
        if link.kind.startswith("Conv")
        and link.config["activation"] == "relu"
        and link.config["padding"] != "causal"
        and following.kind.startswith("MaxPooling")
    }
    for position, layer in enumerate(layers):
        if position in waiting:
            values = layer.convolution_op(values, layer.kernel)
        elif position - 1 in waiting:
            values = finish(layers[position - 1], layer(values))
        else:
            values = call_stock(layer, values, training)
    return values
