"""Runs a program through skdl or through Keras, and notes all that a user could see of it."""

import csv
import math
import shutil
from contextlib import contextmanager
from functools import partial
from numbers import Number
from unittest import mock

import numpy as np
from scipy import sparse, special

from skdl import KerasClassifier, KerasRegressor, engine
from skdl.backend import keras, ops
from tests.differential.data import draw_rows
from tests.differential.programs import build_model
from tests.differential.recipes import make

TENSORFLOW = keras.config.backend() == "tensorflow"
_CLASSIFIED = ("binary", "one_hot", "label", "label_from_logits")
_REGRESSED = ("number", "numbers", "amount", "sign", "tags")
_CALLBACK_RESULTS = (
    *("best", "best_epoch", "best_weights", "stopped_epoch", "wait", "cooldown_counter"),
    *("epoch", "history", "seen"),
)


@contextmanager
def watching_keras_fit():
    """Gives a mock whose `called` says whether the block went through Keras's `fit`."""
    stock = keras.Model.fit
    with mock.patch.object(keras.Model, "fit", autospec=True, side_effect=stock) as fit:
        yield fit


def run_skdl(program, callbacks, folder, start=0):
    """`start` other than 0 gives the same network other weights and rows."""
    _empty(folder)
    training, validation = _sets(program, start)
    target = program.objectives[0].target
    plain = len(program.branches) == len(program.objectives) == 1 and not program.shuffle
    run = _run_estimator if plain and target in _CLASSIFIED + _REGRESSED else _run_engine
    build = partial(build_model, program, start=start)
    return _observe(*run(program, build, training, validation, callbacks), callbacks, folder)


def run_keras(program, folder, *, fast, nudge=0.0):
    """`fast` says that skdl did without Keras's `fit`."""
    _empty(folder)
    (x, y, weights), validation = _sets(program, 0)
    # TensorFlow starts sooner eagerly. Then too, a short batch counts by its rows in the loss of
    # each output, as it does in JAX and in skdl's loop, but not in TensorFlow's graph.
    model = build_model(program, nudge=nudge, eagerly=TENSORFLOW and fast)
    if TENSORFLOW and fast:
        _sum_repeated_words(model.optimizer)
    callbacks = make(program.callbacks, folder)
    options = {"epochs": program.epochs, "callbacks": callbacks, "verbose": 0, "shuffle": False}
    options |= {"validation_data": validation, "validation_batch_size": program.batch_size}
    if program.shuffle:
        steps = math.ceil(program.rows / program.batch_size)
        logs = model.fit(_shuffled(program, x, y, weights), steps_per_epoch=steps, **options)
    else:
        logs = model.fit(x, y, program.batch_size, sample_weight=weights, **options)
    # On JAX, averaged weights share their arrays with the optimizer, and `predict` deletes those.
    model.set_weights(model.get_weights())
    outputs = model.predict(x, program.batch_size, verbose=0)
    if program.objectives[0].target == "label_from_logits" and len(program.objectives) == 1:
        outputs = special.softmax(outputs.astype("float32"), axis=1)
    return _observe(model, logs.history, outputs, callbacks, folder)


def _sets(program, start):
    count = program.validation_rows
    validation = draw_rows(program, count, 2 * start + 1) if count else None
    return draw_rows(program, program.rows, 2 * start), validation


def _run_estimator(program, build, training, validation, callbacks):
    target = program.objectives[0].target

    def as_given(x, y, weights):
        y = y.argmax(axis=1) if target == "one_hot" else y[:, 0] if y.shape[1] == 1 else y
        return _sparse_if_drawn(program, x), y, weights

    kind = KerasClassifier if target in _CLASSIFIED else partial(KerasRegressor, scale_target=False)
    estimator = kind(
        lambda: build(),
        batch_size=program.batch_size,
        epochs=program.epochs,
        callbacks=callbacks,
        shuffle=False,
        random_state=0,
        verbose=0,
    )
    x, y, weights = as_given(*training)
    names = ("X_val", "y_val", "sample_weight_val")
    held_out = dict(zip(names, as_given(*validation), strict=True)) if validation else {}
    estimator.fit(x, y, weights, **held_out)
    if target in _CLASSIFIED:
        outputs = estimator.predict_proba(x)[:, -program.objectives[0].units :]
        assert outputs.dtype.itemsize >= 4, f"the probabilities are {outputs.dtype}"
    else:
        outputs = estimator.predict(x).reshape(program.rows, -1)
    return estimator.model_, dict(estimator.history_), outputs


def _run_engine(program, build, training, validation, callbacks):
    def as_rows(x, y, weights):
        return engine.Rows(_sparse_if_drawn(program, x), y, weights)

    model, rows = build(), as_rows(*training)
    plan = engine.Plan(
        epochs=program.epochs,
        batch_size=program.batch_size,
        seed=program.seed,
        shuffle=program.shuffle,
        callbacks=callbacks,
    )
    history = engine.train(model, rows, plan, validation and as_rows(*validation)).history
    outputs = engine.predict(model, rows.x, program.batch_size)
    if program.objectives[0].target == "label_from_logits" and len(program.objectives) == 1:
        outputs = special.softmax(outputs, axis=1)
    return model, history, outputs


def _sparse_if_drawn(program, x):
    return sparse.csr_array(x) if program.branches[0].source == "sparse" else x


def _shuffled(program, x, y, weights):
    parts = keras.tree.lists_to_tuples(engine.Rows(x, y, weights).parts)
    for epoch in range(program.epochs + 1):  # Keras reads ahead
        order = engine.Rows(x).order(program.seed, epoch)
        for index in np.split(order, range(program.batch_size, len(order), program.batch_size)):
            yield keras.tree.map_structure(lambda part, index=index: part[index], parts)


def _sum_repeated_words(optimizer):
    """The one deliberate difference: skdl sums a word's gradients first, as Keras does on JAX."""
    import tensorflow as tf

    apply = optimizer.apply
    optimizer.apply = lambda gradients, variables: apply(
        [None if each is None else tf.convert_to_tensor(each) for each in gradients], variables
    )


def _empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def _observe(model, history, outputs, callbacks, folder):
    """A flat dict of arrays, whose keys say what each is."""
    seen = {
        "logs": history,
        "weights": {f"{at} {weight.name}": weight for at, weight in enumerate(model.weights)},
        "optimizer": list(model.optimizer.variables),
        "model.history": model.history.history,
        "model.metrics": model.get_metrics_result(),
        "predictions": outputs,
        "files": {path.name: _read(path) for path in folder.iterdir()},
        "callbacks": [
            {name: vars(callback).get(name) for name in _CALLBACK_RESULTS} for callback in callbacks
        ],
    }
    return dict(_flatten("", seen))


def _read(path):
    if path.suffix != ".csv":
        return 1
    with path.open() as file:
        return [(float(row["epoch"]), float(row["loss"])) for row in csv.DictReader(file)]


def _flatten(name, value):
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(f"{name}/{key}", item)
    elif value is not None:
        plain = value if isinstance(value, Number | np.ndarray) else ops.convert_to_numpy(value)
        yield name[1:], np.array(plain, np.float64)
