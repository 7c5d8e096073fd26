"""Keras callbacks: which of them a compiled epoch can serve, and how each fit starts them anew."""

import copy
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from skdl.backend import in_keras, keras

type Callback = keras.callbacks.Callback
_BASE = keras.callbacks.Callback  # the alias is for annotations only

_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]
# What a stock callback works with during a fit, apart from its private attributes.
_WORKING_STATE = ("monitor_op", "min_delta", "csv_file", "writer", "append_header", "progbar")
_CHECKPOINTS = (keras.callbacks.ModelCheckpoint, keras.callbacks.OrbaxCheckpoint)

_lock = threading.Lock()
# For each callback that a fit is using, by id: a copy from before that fit began.
_in_use: dict[int, Callback] = {}


def needs_batches(callback: Callback) -> bool:
    if type(callback) is keras.callbacks.ModelCheckpoint:
        return callback.save_freq != "epoch"
    return _has_any(callback, _BATCH_HOOKS)


def watches_validation(callback: Callback) -> bool:
    """Whether the callback acts between an epoch's training and its validation."""
    return _has_any(callback, ["on_test_begin"])


def runs_own_code_first(callback: Callback) -> bool:
    """Whether code of the user's sees the model before the first step."""
    stock = in_keras(type(callback).__module__)
    if stock and type(callback) is not keras.callbacks.LambdaCallback:
        return False
    return _has_any(callback, ["set_model", "on_train_begin", "on_epoch_begin"])


def _has_any(callback: Callback, hooks: Iterable[str]) -> bool:
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(_BASE, hook)
        for hook in hooks
    )


@contextmanager
def fresh(
    callbacks: Sequence[Callback], saved_model: keras.Model | None = None
) -> Iterator[list[Callback]]:
    """The callbacks for one fit. Keras's own have forgotten the last one, and will show this."""
    with borrowed(callbacks) as ready, ExitStack() as stack:
        for callback in ready:
            _forget_results(callback)
            if saved_model is not None and isinstance(callback, keras.callbacks.ModelCheckpoint):
                stack.enter_context(_tied_to(saved_model, callback))
        yield ready


@contextmanager
def borrowed(callbacks: Sequence[Callback]) -> Iterator[list[Callback]]:
    """The callbacks for one call of Keras. Afterwards they hold no model or file, so they pickle.

    One that another thread is using is copied, and goes on showing that thread's results.
    """
    with ExitStack() as stack:
        ready = [stack.enter_context(_claimed(callback)) for callback in callbacks]
        for callback in ready:
            stack.enter_context(_tidied(callback))
        yield ready


@contextmanager
def _claimed(callback: Callback) -> Iterator[Callback]:
    with _lock:
        unused = _in_use.get(id(callback))
        if unused is None:
            _in_use[id(callback)] = copy.copy(callback)
    if unused is not None:
        yield copy.copy(unused)
        return
    try:
        yield callback
    finally:
        with _lock:
            del _in_use[id(callback)]


def _forget_results(callback: Callback) -> None:
    # The other stock callbacks clear their results when training begins.
    if isinstance(callback, keras.callbacks.History):
        callback.history = {}
    elif isinstance(callback, _CHECKPOINTS):
        # Keras keeps this argument only as the first `best`, which a fit overwrites.
        callback.best = vars(callback).setdefault("initial_value_threshold", callback.best)


@contextmanager
def _tidied(callback: Callback) -> Iterator[None]:
    before = _working_state(callback)
    try:
        yield
    finally:
        if isinstance(callback, keras.callbacks.CSVLogger) and callback.csv_file:
            callback.csv_file.close()  # still open if the fit failed
        for name in _working_state(callback).keys() - before.keys():
            delattr(callback, name)
        vars(callback).update(before)
        _BASE.set_model(callback, None)  # an override may use the model


def _working_state(callback: Callback) -> dict[str, object]:
    """Empty for a callback that is wholly the user's, whose attributes are theirs to manage."""
    stock_bases = {base for base in type(callback).__mro__ if in_keras(base.__module__)}
    if stock_bases <= {_BASE, keras.callbacks.LambdaCallback}:
        return {}
    return {
        name: value
        for name, value in vars(callback).items()
        if name.startswith("_") or name in _WORKING_STATE
    }


@contextmanager
def _tied_to(model: keras.Model, callback: Callback) -> Iterator[None]:
    callback.set_model(model)
    callback.set_model = lambda _: None
    try:
        yield
    finally:
        del callback.set_model
