"""Trains a model in compiled epochs where it can, and through Keras's `fit` where it cannot."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skdl.backend import keras, private_random_state
from skdl.engine.batches import Chunk
from skdl.engine.callbacks import fresh
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows, take_batch
from skdl.engine.fallback import fit_with_keras
from skdl.engine.garbage import collect_if_due
from skdl.engine.plan import Plan, Progress
from skdl.engine.reuse import checkpoints_for
from skdl.engine.routes import Route, choose_route
from skdl.engine.session import Session, open_session
from skdl.engine.supervisor import Supervisor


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
    sets = [rows] if validation is None else [rows, validation]
    if not model.built:
        model(take_batch(rows.x, rows.order()[:1]))
    if not plan.first_epoch:
        collect_if_due(model)
    route = choose_route(model, sets, plan)
    if (route or memory) and not model.optimizer.built:
        with private_random_state():
            model.optimizer.build(model.trainable_variables)
    checkpoints = checkpoints_for(memory, model, sets, plan) if memory else None
    with fresh(plan.callbacks, plan.saved_model) as callbacks:
        plan = replace(plan, callbacks=callbacks)
        model.stop_training = False
        if route is None:
            return fit_with_keras(model, rows, plan, validation, checkpoints)
        return _fit_compiled(model, route, sets, plan, checkpoints)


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
            add_history=bool(plan.callbacks),
            model=model,
            verbose=0,
            epochs=plan.first_epoch + plan.epochs,
            steps=math.ceil(len(sets[0].order()) / plan.batch_size),
        )
        listeners.on_train_begin()
        epochs = supervisor.remaining_epochs()
        with session.chunks(epochs) as chunks:
            logs = _run_epochs(session, epochs, chunks, supervisor, listeners)
        working.optimizer.finalize_variable_values(working.trainable_variables)
        progress = supervisor.finish()
        session.push()
    listeners.on_train_end(logs)
    return progress


def _run_epochs(
    session: Session,
    epochs: range,
    chunks: Iterator[Chunk],
    supervisor: Supervisor,
    listeners: keras.callbacks.CallbackList,
) -> dict | None:
    # Callbacks read and change the caller's model, so they cost a copy of the state each way.
    watched = bool(session.plan.callbacks)
    logs: dict = {}
    # Callbacks get a copy of the logs, and what they write there belongs in the history.
    keeper = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, seen: logs.update(seen))
    listeners.callbacks.append(keeper)
    for epoch in epochs:
        if watched:
            listeners.on_epoch_begin(epoch)
            session.pull()
        logs = session.run(chunks, training=True)
        if watched:
            session.push()
        if len(session.layout.sets) > 1:
            listeners.on_test_begin()
            scores = session.run(chunks, training=False)
            listeners.on_test_end(scores)
            logs |= {f"val_{name}": value for name, value in scores.items()}
        if watched:
            listeners.on_epoch_end(epoch, logs)
            session.pull()
            session.program.model.stop_training = session.model.stop_training
        if supervisor.end_epoch(logs, session.push) or session.model.stop_training:
            break
        if watched and session.plan.cosine:
            session.push()
    return logs
