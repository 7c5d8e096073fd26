"""Which parameter names a Keras wrapper knows, and which of them its build function receives."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from skdl.aliases import Config
from skdl.backend import keras
from skdl.checks import suggest
from skdl.estimators.keras_copies import fresh_copy
from skdl.signatures import parameters_of

_SUPPLIED = ("meta", "compile_kwargs", "params")
_NOT_OPTIONS = ("self", "x", "y")
_STOPPING = (
    " To stop early, set validation_split=0.1 and callbacks=[keras.callbacks.EarlyStopping("
    'monitor="val_loss", patience=10, restore_best_weights=True)].'
)
# Parameters of the ready-made networks, which a wrapper spells otherwise.
REMEDIES = dict.fromkeys(("early_stopping", "patience", "monitor"), _STOPPING) | {
    "learning_rate": " To set the rate, use optimizer__learning_rate. If the build function "
    "compiles the model, give it a learning_rate argument."
}


class Arguments:
    """The keyword arguments that a function takes."""

    def __init__(self, function: Callable[..., Any] | None) -> None:
        listed = parameters_of(function).values() if function else ()
        named = [p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        self.defaults = {each.name: each.default for each in named}
        self.takes_any = any(each.kind is each.VAR_KEYWORD for each in listed)

    def takes(self, name: str) -> bool:
        return self.takes_any or name in self.defaults


KERAS_OPTIONS = {
    method: {
        name: default
        for name, default in Arguments(getattr(keras.Model, method)).defaults.items()
        if name not in _NOT_OPTIONS
    }
    for method in ("fit", "predict", "compile")
}


def check_names(
    names: Iterable[str], own: Collection[str], prefixes: Collection[str], function: Arguments
) -> None:
    """`own` are the wrapper's parameters, and `prefixes` the places to which it routes."""
    arguments = [name for name in function.defaults if name not in _SUPPLIED]
    known = [*own, *arguments, *(f"model__{name}" for name in arguments)]
    known += [f"{method}__{name}" for method, names in KERAS_OPTIONS.items() for name in names]
    for name in names:
        prefix, _, rest = name.partition("__")
        if name in known:
            continue
        if not rest:
            valid = function.takes_any
        elif prefix == "model":
            valid = function.takes("params") if "__" in rest else function.takes_any
        elif prefix in KERAS_OPTIONS:
            valid = True  # until the model is known
        else:
            # A function that reads `params` may have prefixes of its own.
            invented = function.takes("params") and not suggest(prefix, prefixes)
            valid = prefix in prefixes or prefix in arguments or invented
        if not valid:
            routed = [f"{each}__{rest}" for each in prefixes if rest and each != prefix]
            hint = REMEDIES.get(name) or suggest(name, known) or suggest(name, routed)
            if rest and prefix not in prefixes:
                hint = suggest(name, routed) or hint
            raise ValueError(
                f"Invalid parameter {name!r}.{hint} The build function's arguments are {arguments}."
            )


def check_model_options(names: Iterable[str], model: keras.Model) -> None:
    """A model may override `fit`, `predict` or `compile`, with arguments of its own."""
    for name in names:
        method, _, rest = name.partition("__")
        if method not in KERAS_OPTIONS or not rest or rest.startswith("callbacks__"):
            continue
        takes = Arguments(getattr(model, method))
        if rest in _NOT_OPTIONS or not (rest in KERAS_OPTIONS[method] or takes.takes(rest)):
            known = [f"{method}__{each}" for each in KERAS_OPTIONS[method] | takes.defaults]
            raise ValueError(
                f"Invalid parameter {name!r}: the model's {method} takes no such argument."
                + (REMEDIES.get(rest) or suggest(name, known))
            )


def build_arguments(
    function: Arguments,
    params: Mapping[str, Any],
    extra: Collection[str],
    chosen: Collection[str],
    supplied: Mapping[str, Callable[[], Any]],
) -> Config:
    """`extra` names are meant for the function. It gets `chosen` ones too if it declares them."""
    wanted = [name for name in extra if "__" not in name]
    for name, default in function.defaults.items():
        if (
            name in params
            and name != "model"
            and (name in chosen or default is inspect.Parameter.empty)
        ):
            wanted.append(name)
    arguments = {name: params[name] for name in wanted}
    for name, value in params.items():
        prefix, _, rest = name.partition("__")
        if prefix == "model" and rest and "__" not in rest:
            arguments[rest] = value
    # Some Keras layers refuse the NumPy scalars that random searches draw.
    arguments |= {k: v.item() for k, v in arguments.items() if isinstance(v, np.generic)}
    return fresh_copy(arguments) | {k: make() for k, make in supplied.items() if function.takes(k)}


def other_spelling(name: str) -> str:
    return name.removeprefix("model__") if name.startswith("model__") else f"model__{name}"


def build_function(model: Any) -> Callable[..., Any] | None:
    return model if callable(model) and not isinstance(model, keras.Layer) else None
