"""Runs a stack of dense layers in NumPy, where calling a back end would cost more than the sums.

It needs no compiling, takes sparse input as it is, and reads the model's current weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from skdl.engine.chain import Chain
from skdl.engine.variables import view

_BLOCK_BYTES = 2**19  # activations stay in the processor's cache

Step = Callable[[Any], np.ndarray]


def _softmax(values: np.ndarray) -> np.ndarray:
    values = np.exp(values - values.max(axis=1, keepdims=True))
    return values / values.sum(axis=1, keepdims=True)


_ACTIVATIONS: dict[str, Step] = {
    "linear": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softmax": _softmax,
    "silu": lambda values: values * special.expit(values),
}


def is_dense_stack(chain: Chain, input_rank: int) -> bool:
    kinds = [link.kind for link in chain.links if link.kind != "Dropout"]
    if kinds[:1] == ["Flatten"]:
        kinds.pop(0)
    elif input_rank != 2:
        return False
    activations = [link.config.get("activation", "linear") for link in chain.links]
    return (
        kinds[:1] == ["Dense"]
        and set(kinds) <= {"Dense", "BatchNormalization", "Activation"}
        and all(isinstance(name, str) and name in _ACTIVATIONS for name in activations)
    )


def run_dense_stack(chain: Chain, layers: list[Any], x: Any) -> np.ndarray:
    steps, widest = [], 1 if sparse.issparse(x) else x[0].size // 8
    for link, layer in zip(chain.links, layers, strict=True):
        if link.kind == "Dense":
            steps.append(_dense(layer))
            widest = max(widest, layer.units)
        elif link.kind == "BatchNormalization":
            steps.append(_normalization(layer))
        if "activation" in link.config:
            steps.append(_ACTIVATIONS[link.config["activation"]])

    def run(block: Any) -> np.ndarray:
        values = block.astype(np.float32, copy=False)
        values = values.reshape(values.shape[0], -1) if values.ndim > 2 else values
        for step in steps:
            values = step(values)
        return values

    size = max(_BLOCK_BYTES // (4 * widest), 256)
    if x.shape[0] <= size:
        return run(x)
    return np.concatenate([run(x[start : start + size]) for start in range(0, x.shape[0], size)])


def _dense(layer: Any) -> Step:
    kernel, bias = view(layer.kernel), view(layer.bias) if layer.use_bias else np.float32(0)

    def step(values: Any) -> np.ndarray:
        product = values @ kernel
        product += bias
        return product

    return step


def _normalization(layer: Any) -> Step:
    scale = 1 / np.sqrt(view(layer.moving_variance) + np.float32(layer.epsilon))
    if layer.scale:
        scale *= view(layer.gamma)
    shift = (view(layer.beta) if layer.center else 0) - view(layer.moving_mean) * scale
    return lambda values: values * scale + shift
