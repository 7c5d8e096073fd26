"""Trains a model in compiled epochs where it can, and through Keras's `fit` where it cannot."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skdl.backend import keras
from skdl.engine.batches import Chunk
from skdl.engine.callbacks import fresh, runs_own_code_first, watches_validation
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows, take_batch
from skdl.engine.fallback import fit_with_keras
from skdl.engine.forks import check_not_forked
from skdl.engine.garbage import collect_if_due
from skdl.engine.plan import Logs, Plan, Progress
from skdl.engine.reuse import checkpoints_for
from skdl.engine.session import Session
from skdl.engine.short_cuts import open_session
from skdl.engine.supervisor import Supervisor
from skdl.engine.variables import ModelState, create_weights, unshare_averages


def train(
    model: keras.Model,
    rows: Rows,
    plan: Plan,
    validation: Rows | None = None,
    memory: Path | None = None,
) -> Progress:
    """Train a compiled model in place, as `model.fit` would on the same batches.

    With `memory`, go on from the furthest stored state of an identical run.
    """
    check_not_forked()
    sets = [rows] if validation is None else [rows, validation]
    if not model.built:
        create_weights(model, take_batch(rows.x, rows.order()[:1]))
    if not plan.first_epoch:
        collect_if_due(model)
    checkpoints = checkpoints_for(memory, model, sets, plan) if memory else None
    session = open_session(model, sets, plan, stored=bool(checkpoints))
    with fresh(plan.callbacks, plan.saved_model) as callbacks:
        plan = replace(plan, callbacks=callbacks)
        model.stop_training = False
        if session is None:
            progress = fit_with_keras(model, rows, plan, validation, checkpoints)
        elif callbacks:
            progress = _fit_with_callbacks(model, session, sets, plan)
        else:
            progress = _fit_alone(model, session, plan, checkpoints)
    unshare_averages(model)
    if checkpoints or (session and not callbacks):
        _keep_history(model, plan, progress)
    return progress


def _fit_alone(
    model: keras.Model, session: Session, plan: Plan, checkpoints: Checkpoints | None
) -> Progress:
    """The state stays in the program's arrays until the end."""
    supervisor = Supervisor(session.state, plan, checkpoints)
    epochs = supervisor.remaining_epochs()
    with session.chunks(epochs) as chunks:
        for _ in epochs:
            logs = session.run(chunks, training=True)
            logs |= _as_validation(session.run(chunks, training=False)) if session.validates else {}
            if supervisor.end_epoch(logs, session.push):
                break
    if model.optimizer.use_ema:
        session.push()
        model.optimizer.finalize_variable_values(model.trainable_variables)
        session.state.pull()
    progress = supervisor.finish()
    session.push()
    return progress


def _fit_with_callbacks(
    model: keras.Model, session: Session, sets: list[Rows], plan: Plan
) -> Progress:
    """Callbacks read and change the model, so the state goes back to it after each pass."""
    supervisor = Supervisor(ModelState(model), plan, None)
    listeners = keras.callbacks.CallbackList(
        list(plan.callbacks),
        add_history=True,
        model=model,
        verbose=0,
        epochs=plan.first_epoch + plan.epochs,
        steps=math.ceil(len(sets[0].order()) / plan.batch_size),
    )
    listeners.on_train_begin()
    epochs, logs = supervisor.remaining_epochs(), {}
    listeners.on_epoch_begin(epochs.start)
    if any(map(runs_own_code_first, plan.callbacks)):  # Keras compiles only now
        session = open_session(model, sets, plan) or _refuse_change()
    with session.chunks(epochs) as chunks:
        for epoch in epochs:
            if epoch > epochs.start:
                listeners.on_epoch_begin(epoch)
            logs = _run_epoch(session, chunks, listeners)
            # `CallbackList` would hand them a copy, in this order.
            seen = dict(sorted(logs.items()))
            for callback in listeners.callbacks:
                callback.on_epoch_end(epoch, seen)
            logs = {name: seen[name] for name in logs | seen if name in seen}
            if supervisor.end_epoch(logs, stopping=model.stop_training) or model.stop_training:
                break
    model.optimizer.finalize_variable_values(model.trainable_variables)
    progress = supervisor.finish()
    listeners.on_train_end(logs)
    return progress


def _run_epoch(
    session: Session, chunks: Iterator[Chunk], listeners: keras.callbacks.CallbackList
) -> Logs:
    session.state.pull()
    logs = session.run(chunks, training=True)
    if not session.validates:
        session.push()
        return logs
    watched = any(map(watches_validation, listeners.callbacks))
    if watched:
        session.push()
    listeners.on_test_begin()
    if watched:
        session.state.pull()
    scores = session.run(chunks, training=False)
    session.push()
    listeners.on_test_end(scores)
    return logs | _as_validation(scores)


def _as_validation(scores: Logs) -> Logs:
    return {f"val_{name}": value for name, value in scores.items()}


def _refuse_change() -> Session:
    raise ValueError(
        "A callback changed the model or its optimizer before the first step, so that it needs "
        "Keras's own fit. Make that change where the model is built, or compile with "
        "run_eagerly=True."
    )


def _keep_history(model: keras.Model, plan: Plan, progress: Progress) -> None:
    """As Keras's `fit` would have left it."""
    history = model.history = keras.callbacks.History()
    history.set_model(model)
    history.history = {name: list(values) for name, values in progress.history.items()}
    history.epoch = list(range(plan.first_epoch, plan.first_epoch + progress.epochs))
