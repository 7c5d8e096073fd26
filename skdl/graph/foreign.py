"""Layers that have no operation of their own, and what is known of them."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skdl import compat
from skdl.aliases import Layer, Nested, Tensor
from skdl.backend import in_keras, keras, random_lock
from skdl.graph.operation import Call, Operation
from skdl.graph.operations.einsum import keeps_first_axis

# These keep rows apart, compile under XLA, and have no state outside their config and variables.
_ROW_WISE_LAYERS = {
    *("Dense", "EinsumDense", "Activation", "ReLU", "LeakyReLU", "ELU", "PReLU", "Softmax"),
    *("Dropout", "GaussianNoise", "GaussianDropout", "AlphaDropout", "Identity", "Masking"),
    *("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate", "Dot"),
    *("LayerNormalization", "GroupNormalization", "UnitNormalization", "RMSNormalization"),
    *("Attention", "AdditiveAttention", "Flatten", "Reshape", "Permute", "RepeatVector"),
    *(f"{kind}{axes}D" for kind in ("ZeroPadding", "Cropping", "UpSampling") for axes in "123"),
    *("MultiHeadAttention", "GroupedQueryAttention"),
}
# Left out of a description: names differ from model to model, and a seed is held in a variable.
_UNSAID = ("name", "seed", "build_config", "shared_object_id")
_CONTAINERS = ("__tuple__", "__slice__", "__ellipsis__", "__numpy__")  # a tensor may be a variable


@dataclass(frozen=True)
class Foreign(Operation):
    """Calls Keras, which finds the layer's variables in the stateless scope of the program."""

    call: Callable[..., Nested] = field(repr=False)  # takes `training`, then the inputs
    description: str | None = None  # None for the user's own code
    row_wise: bool = False

    def run(self, call: Call, *inputs: Tensor) -> Nested:
        return self.call(call.training, *inputs)


@dataclass(frozen=True)
class Part(Operation):
    """One of a foreign layer's outputs."""

    position: int

    def run(self, call: Call, *inputs: Sequence[Tensor]) -> Tensor:
        return inputs[0][self.position]


def is_row_wise(layer: Layer, rank: int) -> bool:
    """Whether filler rows cannot reach the real ones, given the rank of the first input."""
    if type(layer) is keras.layers.TimeDistributed:
        return is_row_wise(layer.layer, rank - 1) and layer.activity_regularizer is None
    axes = keras.tree.flatten([getattr(layer, name, None) for name in ("axis", "attention_axes")])
    equation = getattr(layer, "equation", "...,->...")
    return (
        type(layer).__name__ in _ROW_WISE_LAYERS
        and all(inner.activity_regularizer is None for inner in compat.layers_within(layer))
        and getattr(layer, "interpolation", "nearest") in ("nearest", "bilinear")
        and not {0, -rank}.intersection(axes)
        and keeps_first_axis(equation)
        and describe(layer) is not None
    )


def describe(item: Any) -> str | None:
    """What stock Keras objects compute, apart from their variables. None for the user's code."""
    if not all(map(_is_stock, keras.tree.flatten(item))):
        return None
    try:
        with quiet_about_lambdas():
            return json.dumps(_stock_config(keras.saving.serialize_keras_object(item)))
    except (TypeError, ValueError, NotImplementedError):
        return None


@contextmanager
def quiet_about_lambdas() -> Iterator[None]:
    """Keras warns when it writes one into a config. Filters are global, so threads take turns."""
    with random_lock, warnings.catch_warnings(action="ignore"):
        yield


def _is_known_module(module: str | None) -> bool:
    """Keras's own, or that of the one loss that skdl adds."""
    return in_keras(module) or module == "skdl.estimators.quantile"


def _is_stock(item: Any, depth: int = 0) -> bool:
    """A config calls any function named "relu" just that, so look at the objects themselves."""
    if not callable(item) or isinstance(item, np.ndarray):
        return True
    module = getattr(item, "__module__", None) or ""
    # A preprocessing layer may keep what it learned outside both its config and its variables.
    if not _is_known_module(module) or ".preprocessing." in module or isinstance(item, keras.Model):
        return False
    held = getattr(item, "__dict__", {})
    parts = [v for name, v in held.items() if not name.endswith(("build", "_initializer"))]
    return depth > 2 or all(_is_stock(part, depth + 1) for part in parts)


def _stock_config(config: Any) -> Any:
    if isinstance(config, list | tuple):
        return [_stock_config(item) for item in config]
    if not isinstance(config, dict):
        return config
    kind = config.get("class_name")
    if kind and kind not in _CONTAINERS and not _is_known_module(config.get("module")):
        raise TypeError(f"{kind} is not part of Keras.")
    if str(kind).endswith("Policy"):  # a policy's name is its meaning
        return config["config"]
    return {
        name: _stock_config(value)
        for name, value in config.items()
        if name not in _UNSAID and not str(name).endswith("_initializer")
    }
