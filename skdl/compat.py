"""The private names of Keras, its back ends and scikit-learn on which skdl relies.

`tests/test_compat.py` checks each, and `pyproject.toml` bounds the versions. SciKeras's are in
`estimators/wrappers/scikeras_base.py`. This module imports none of these libraries until needed.
"""

import sys
from collections.abc import Mapping
from typing import Any

from skdl.aliases import Config, Estimator, Layer, Optimizer, Tensor, Variable

# Attributes that lead from a layer to those that use it, and from a callback to its last model.
LAYER_USERS, CALLBACK_MODEL = "_outbound_nodes", "_model"
_UNDECAYED = "_exclude_from_weight_decay"
_SKLEARN_PREFIXES = ("_skl_", "_parent_callback", "_callback_", "_metadata_request")


def origin(tensor: Tensor) -> tuple[Layer, tuple[Any, ...], Config, list[Tensor]]:
    """The layer that made a symbolic tensor, the arguments of that call, and all its outputs."""
    layer, number, _ = tensor._keras_history
    call = layer._inbound_nodes[number]
    return layer, call.arguments.args, call.arguments.kwargs, call.outputs


def mask_of(tensor: Tensor) -> Tensor:
    """The mask that Keras hands on with a tensor, or None."""
    from keras.src.backend.common.masking import get_keras_mask

    return get_keras_mask(tensor)


def attach_mask(tensor: Tensor, mask: Tensor) -> None:
    from keras.src.backend.common.masking import set_keras_mask

    set_keras_mask(tensor, mask)


def layers_within(model: Layer) -> list[Layer]:
    """The model and every layer in it, however deep."""
    return model._flatten_layers()


def mark_called(model: Layer) -> None:
    """Keras exports a model to ONNX only after a call, and the engine makes none."""
    model._called = True


def optimized_variables(optimizer: Optimizer) -> list[Variable]:
    """The variables for which the optimizer was built."""
    return list(optimizer._trainable_variables)


def is_decayed(optimizer: Optimizer, variable: Variable) -> bool:
    """False for a variable that was excluded from weight decay."""
    return bool(optimizer._use_weight_decay(variable))


def rate_source(optimizer: Optimizer) -> Any:
    """The variable, schedule or function that gives the learning rate."""
    return optimizer._learning_rate


def variable_keys(optimizer: Optimizer, variables: list[Variable]) -> list[object]:
    """The keys by which an optimizer knows variables."""
    return [optimizer._var_key(variable) for variable in variables]


def decay_exclusions(optimizer: Optimizer) -> Config:
    """The attributes that `exclude_from_weight_decay` has set, which a config omits."""
    found = {k: v for k, v in vars(optimizer).items() if _UNDECAYED in k and "cache" not in k}
    return found and found | {_UNDECAYED: set(found[_UNDECAYED])}  # not Keras's tracked set


def with_new_keys(attributes: Config, keys: Mapping[object, object]) -> Config:
    """Attributes in which any `decay_exclusions` name the variables of a copy."""
    if _UNDECAYED not in attributes:
        return attributes
    return attributes | {_UNDECAYED: {keys.get(key, key) for key in attributes[_UNDECAYED]}}


def set_path(variable: Variable, path: str) -> None:
    variable._path = path


def name_counts() -> Mapping[str, int]:
    """Keras's count for each automatic name. Its public `get_uid` cannot read without counting."""
    from keras.src.backend.common import global_state

    return global_state.get_global_attribute("object_name_uids", {})


def sklearn_callbacks(estimator: Estimator) -> list[object]:
    """What `set_callbacks` attached."""
    return getattr(estimator, "_skl_callbacks", [])


def callback_context(estimator: Estimator, subtasks: int) -> Any:
    """The root task of a fit, for scikit-learn's callbacks."""
    return estimator._init_callback_context(max_subtasks=subtasks)


def is_set_by_sklearn(attribute: str) -> bool:
    """Whether an attribute holds scikit-learn's callbacks or requests for metadata."""
    return attribute.startswith(_SKLEARN_PREFIXES)


def copy_sklearn_settings(estimator: Estimator, twin: Estimator) -> None:
    """Hand on callbacks and requests for metadata, as `clone` does."""
    from sklearn.base import clone

    twin.__dict__.pop("_skl_callbacks", None)
    if callbacks := sklearn_callbacks(estimator):
        twin._skl_callbacks = callbacks
    if hasattr(estimator, "_metadata_request"):
        twin._metadata_request = clone(estimator._metadata_request)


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
