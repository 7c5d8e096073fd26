"""Chooses the short cuts that are safe for one fit."""

from dataclasses import replace

from skdl.backend import keras, private_random_state
from skdl.engine.batches import ShortBatch
from skdl.engine.data import Rows
from skdl.engine.layout import Layout
from skdl.engine.objective import Objective
from skdl.engine.optimizers import Stepper
from skdl.engine.plan import Plan
from skdl.engine.routes import can_compile, read_for
from skdl.engine.session import Session
from skdl.engine.state import State
from skdl.engine.steps import Steps
from skdl.graph.operation import Unfamiliar


def open_session(
    model: keras.Model, sets: list[Rows], plan: Plan, *, stored: bool = False
) -> Session | None:
    """None means Keras's own `fit`. `sets` are the training and any validation rows."""
    if not can_compile(model, sets, plan):
        return None
    if not model.optimizer.built:
        with private_random_state():
            model.optimizer.build(model.trainable_variables)
    try:
        return Session(_choose_steps(model, sets, plan.batch_size, stored), plan)
    except Unfamiliar:
        return None


def _choose_steps(model: keras.Model, sets: list[Rows], batch_size: int, stored: bool) -> Steps:
    stepper = Stepper(model.optimizer, model.trainable_variables)
    reading, listed = read_for(model, sets)
    objective = Objective(model, reading, sets[0])
    reading = replace(reading, graph=objective.body)
    short = ShortBatch.EXACT
    if all(layer.row_wise for layer in reading.foreign):
        if objective.description:
            short = ShortBatch.FILLED
        elif stepper.description and not any(objective.penalties):
            short = ShortBatch.SCORED_APART
    # An L2 penalty on spare units is zero, and so is its gradient. But own code could read them.
    stock = short is ShortBatch.FILLED and stepper.description
    harmless = (type(None), keras.regularizers.L2) if stock else (type(None),)
    fixed = {
        number
        for number, weight in enumerate(reading.weights)
        if not stepper.element_wise
        or getattr(weight, "constraint", None)
        or type(getattr(weight, "regularizer", None)) not in harmless
    }
    layout = Layout(reading, listed, batch_size, stepper, fixed, stored=stored)
    return Steps(model, reading, layout, stepper, objective, State(reading, layout, stepper), short)
