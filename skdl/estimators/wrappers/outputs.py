"""What a model's last layer and its loss say about the meaning of its outputs."""

import functools

from skdl.aliases import Config
from skdl.backend import keras
from skdl.estimators.keras_copies import is_own
from skdl.estimators.parameters import name_of

_SQUASHING = ("softmax", "sigmoid")


def first_loss(model: keras.Model) -> object:
    loss = keras.tree.flatten(getattr(model, "loss", None))[0]
    return keras.losses.get(loss) if isinstance(loss, str) else loss


def loss_name(model: keras.Model) -> str:
    loss = first_loss(model)
    return name_of(loss.func if isinstance(loss, functools.partial) else loss)


def loss_settings(model: keras.Model) -> Config:
    """Empty for a loss of the user's, whose settings may mean anything."""
    if isinstance(loss := first_loss(model), functools.partial):
        return {} if is_own(loss.func) else loss.keywords
    return loss.get_config() if isinstance(loss, keras.Loss) and not is_own(loss) else {}


def gives_logits(model: keras.Model) -> bool:
    # Keras lets such a loss follow a softmax or a sigmoid, whose output needs no second one.
    return bool(loss_settings(model).get("from_logits")) and _activation(model) not in _SQUASHING


def gives_probabilities(model: keras.Model) -> bool:
    by_loss = "crossentropy" in loss_name(model) and not gives_logits(model)
    return by_loss or _activation(model) in _SQUASHING


def ends_in_rounded_softmax(model: keras.Model) -> bool:
    """In 16 bits, its outputs do not quite add up to one."""
    return _activation(model) == "softmax" and model.layers[-1].compute_dtype.endswith("16")


def ends_in_squashed_dense(model: keras.Model) -> bool:
    if is_own(model) or type(last := model.layers[-1]) is not keras.layers.Dense:
        return False
    return (
        _activation(model) in _SQUASHING
        and model.outputs[0] is last.output
        and len(last.output.shape) == 2
        and not last.quantization_mode
    )


def _activation(layer: keras.Layer) -> str:
    if isinstance(layer, keras.Model) and layer.layers:
        return _activation(layer.layers[-1])
    if isinstance(layer, keras.layers.TimeDistributed):
        return _activation(layer.layer)
    return name_of(getattr(layer, "activation", layer))
