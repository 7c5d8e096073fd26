"""What skdl needs of Keras's private state. `tests/test_compat.py` checks each name."""

import sys
from typing import Any

from skdl.aliases import Layer, Tensor


def origin(tensor: Tensor) -> tuple[Layer, tuple[Any, ...], dict[str, Any], list[Tensor]]:
    """The layer that made a symbolic tensor, the arguments of that call, and all its outputs."""
    layer, number, _ = tensor._keras_history
    call = layer._inbound_nodes[number]
    return layer, call.arguments.args, call.arguments.kwargs, call.outputs


def mask_of(tensor: Tensor) -> Tensor:
    """The mask that Keras hands on with a tensor, or None."""
    return getattr(tensor, "_keras_mask", None)


def attach_mask(tensor: Tensor, mask: Tensor) -> None:
    tensor._keras_mask = mask


def layers_within(model: Layer) -> list[Layer]:
    """The model and every layer in it, however deep."""
    return model._flatten_layers()


def optimized_variables(optimizer: Any) -> list[Any]:
    """The variables for which the optimizer was built."""
    return list(optimizer._trainable_variables)


def is_decayed(optimizer: Any, variable: Any) -> bool:
    """False for a variable that was excluded from weight decay."""
    return bool(optimizer._use_weight_decay(variable))


def rate_source(optimizer: Any) -> Any:
    """The variable, schedule or function that gives the learning rate."""
    return optimizer._learning_rate


def started_back_ends() -> set[str]:
    """Those that have started their threads. Their public ways to ask would start them."""
    eager = sys.modules.get("tensorflow.python.eager.context")
    context = getattr(eager, "_context", None)
    started = {
        "tensorflow": context and context._initialized,
        # JAX's accessor takes a lock, which a forked child may never get.
        "jax": getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None),
    }
    return {name for name, has_started in started.items() if has_started}
