"""Trains a model in compiled epochs where it can, and through Keras's `fit` where it cannot."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skdl.backend import keras, private_random_state
from skdl.engine.batches import Chunk
from skdl.engine.callbacks import fresh, runs_own_code_first, watches_validation
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows, take_batch
from skdl.engine.drivers import driver
from skdl.engine.fallback import fit_with_keras
from skdl.engine.forks import check_not_forked
from skdl.engine.garbage import collect_if_due
from skdl.engine.plan import Logs, Plan, Progress
from skdl.engine.reuse import checkpoints_for, explain_no_reuse
from skdl.engine.routes import Route, choose_route
from skdl.engine.session import Session, open_session
from skdl.engine.supervisor import Supervisor
from skdl.engine.variables import unshare_averages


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
        model(take_batch(rows.x, rows.order()[:1]))
    if not plan.first_epoch:
        collect_if_due(model)
    route = choose_route(model, sets, plan)
    if memory and driver and driver.is_placed(model):
        explain_no_reuse("the model was built under a device or strategy scope")
        memory = None
    if (route or memory) and not model.optimizer.built:
        with private_random_state():
            model.optimizer.build(model.trainable_variables)
    checkpoints = checkpoints_for(memory, model, sets, plan) if memory else None
    with fresh(plan.callbacks, plan.saved_model) as callbacks:
        plan = replace(plan, callbacks=callbacks)
        model.stop_training = False
        if route is None:
            progress = fit_with_keras(model, rows, plan, validation, checkpoints)
        else:
            progress = _fit_compiled(model, route, sets, plan, checkpoints)
    unshare_averages(model)
    if checkpoints:
        _keep_history(model, plan, progress)
    return progress


def _fit_compiled(
    model: keras.Model,
    route: Route,
    sets: list[Rows],
    plan: Plan,
    checkpoints: Checkpoints | None,
) -> Progress:
    with open_session(model, route, plan, sets, stored=bool(checkpoints)) as session:
        working = session.program.model
        working.stop_training = False
        supervisor = Supervisor(working, plan, checkpoints)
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
        with session.chunks(epochs) as chunks:
            for epoch in epochs:
                listeners.on_epoch_begin(epoch)
                if epoch == epochs.start and any(map(runs_own_code_first, plan.callbacks)):
                    _check_unchanged(model, route, sets, plan)
                logs = _run_epoch(session, chunks, listeners, sets)
                logs = _end_epoch(session, epoch, logs, listeners)
                if supervisor.end_epoch(logs, session.push) or model.stop_training:
                    break
                if plan.callbacks and plan.cosine:
                    session.push()
        working.optimizer.finalize_variable_values(working.trainable_variables)
        progress = supervisor.finish()
        session.push()
        if epochs:
            session.push_metrics(sets[0])
    listeners.on_train_end(logs)
    return progress


def _run_epoch(
    session: Session,
    chunks: Iterator[Chunk],
    listeners: keras.callbacks.CallbackList,
    sets: list[Rows],
) -> Logs:
    """Train and validate. Callbacks read and change the caller's model, so it is kept in step."""
    callbacks, validates = session.plan.callbacks, len(sets) > 1

    def update_model() -> None:
        if callbacks:
            session.push()
            session.push_metrics(sets[0])

    if callbacks:
        session.pull()
    logs = session.run(chunks, training=True)
    if not validates:
        update_model()
        return logs
    watched = any(map(watches_validation, callbacks))
    if watched:
        update_model()
    listeners.on_test_begin()
    if watched:
        session.pull()
    scores = session.run(chunks, training=False)
    update_model()
    listeners.on_test_end(scores)
    return logs | {f"val_{name}": value for name, value in scores.items()}


def _end_epoch(
    session: Session, epoch: int, logs: Logs, listeners: keras.callbacks.CallbackList
) -> Logs:
    """The logs, with what the callbacks wrote there."""
    # `CallbackList` would hand them a copy, in this order.
    seen = dict(sorted(logs.items()))
    for callback in listeners.callbacks:
        callback.on_epoch_end(epoch, seen)
    if session.plan.callbacks:
        session.pull()
        session.program.model.stop_training = session.model.stop_training
    return {name: seen[name] for name in logs | seen if name in seen}


def _check_unchanged(model: keras.Model, route: Route, sets: list[Rows], plan: Plan) -> None:
    """Keras compiles at the first step, so it would follow a change that comes too late here."""
    if route.blueprint is None:  # the caller's own model runs, and is not compiled yet
        return
    now = choose_route(model, sets, plan)
    if now is None or now.blueprint is None or now.blueprint.key != route.blueprint.key:
        raise ValueError(
            "A callback changed the settings of the model or its optimizer before the first "
            "step. Make that change where the model is built, or compile with run_eagerly=True."
        )


def _keep_history(model: keras.Model, plan: Plan, progress: Progress) -> None:
    """Keras's `History` has missed the epochs that came from `memory`."""
    model.history.history = {name: list(values) for name, values in progress.history.items()}
    model.history.epoch = list(range(plan.first_epoch, plan.first_epoch + progress.epochs))
