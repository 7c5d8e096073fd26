"""Connects one fit to a compiled program, and moves data and state between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skdl.backend import keras
from skdl.engine import variables
from skdl.engine.batches import Padding, exact_chunks, padded_chunks, read_ahead, usual_capacity
from skdl.engine.cache import borrow
from skdl.engine.chain import Chain
from skdl.engine.data import Ragged, Rows, is_mostly_zeros
from skdl.engine.drivers import driver
from skdl.engine.plan import Logs, Plan
from skdl.engine.program import Program
from skdl.engine.routes import Route
from skdl.engine.table import Table, check_ids, plan_table


@dataclass
class Session:
    model: keras.Model
    program: Program
    plan: Plan
    rows: Rows
    validation: Rows | None
    padding: Padding | None = None
    table: Table | None = None
    # The table's spare row starts as ones, and so records the weight decay of the whole run.
    # This much of it has reached the rows that only the caller's model has.
    settled: Any = 1.0

    def train_epoch(self, epoch: int) -> Logs:
        return self._run(self.rows, self.rows.order(self.plan.order_seed, epoch), training=True)

    def validate(self, rows: Rows) -> Logs:
        return self._run(rows, rows.order(), training=False)

    def pull(self) -> None:
        """Copy the state of the caller's model into the program."""
        for theirs, ours, is_weight in self._pairs():
            if self.table and theirs.shape != ours.shape:
                small = self.table.shrink(variables.view(theirs), self.settled if is_weight else 0)
                ours.assign(small.reshape(ours.shape))
            else:
                driver.copy_value(theirs, ours)

    def push(self) -> None:
        """Copy the program's state into the caller's model."""
        for theirs, ours, is_weight in self._pairs():
            if self.table and theirs.shape != ours.shape:
                small = variables.view(ours).reshape(self.table.height, -1)
                decay = self._settle(small[-1].copy()) if is_weight else 1
                theirs.assign(self.table.expand(small, variables.view(theirs), decay))
            else:
                driver.copy_value(ours, theirs)

    def _settle(self, spare: np.ndarray) -> np.ndarray:
        """The decay since the last push. It exceeds one when earlier weights were restored."""
        before, self.settled = self.settled, spare
        return np.divide(spare, before, out=np.ones_like(spare), where=before != 0)

    def _pairs(self) -> list[tuple[keras.Variable, keras.Variable, bool]]:
        if self.program.model is self.model:
            return []
        theirs, ours = map(variables.state_variables, (self.model, self.program.model))
        if len(theirs) != len(ours):
            raise ValueError(
                "Layers were frozen or unfrozen after the optimizer was set up. Compile the "
                "model again, with a new optimizer, before training goes on."
            )
        weights = len(self.model.variables)
        return [(*pair, at < weights) for at, pair in enumerate(zip(theirs, ours, strict=True))]

    def _run(self, rows: Rows, order: np.ndarray, *, training: bool) -> Logs:
        size, limit = self.plan.batch_size, self.program.step_limit
        if self.padding is None:
            chunks = exact_chunks(rows, order, size, limit)
        else:
            chunks = padded_chunks(rows, order, size, self.padding, limit)
        return self.program.run_epoch(read_ahead(chunks), self.plan.target_units, training=training)


@contextmanager
def open_session(
    model: keras.Model, route: Route, plan: Plan, rows: Rows, validation: Rows | None
) -> Iterator[Session]:
    blueprint, chain = route.blueprint, route.chain
    if blueprint is None:
        model.reset_metrics()
        yield Session(model, Program(model, route), plan, rows, validation)
        return
    sets = [rows] if validation is None else [rows, validation]
    padding, table, weigh_metrics = None, None, True
    if chain and route.padded:
        sets, padding, table = _prepare_padding(model, chain, sets, plan.batch_size)
        # Padding rows are hidden by their weights, so every metric becomes a weighted one.
        training = dict(blueprint.compile_config or {})
        weigh_metrics = not training["metrics"]
        if not weigh_metrics:
            training["weighted_metrics"], training["metrics"] = training["metrics"], None
        packed = padding.capacity is not None
        network = (
            table.resized(blueprint.config, chain, packed=packed) if table else blueprint.config
        )
        blueprint = replace(blueprint, config=network, compile_config=training)
    key = (blueprint.key, chain is not None, route.padded, weigh_metrics)
    with borrow(key, lambda: Program(blueprint.build(), route, weigh_metrics)) as program:
        validation = None if validation is None else sets[1]
        session = Session(model, program, plan, sets[0], validation, padding, table)
        session.pull()
        yield session


def _prepare_padding(
    model: keras.Model, chain: Chain, sets: list[Rows], batch_size: int
) -> tuple[list[Rows], Padding, Table | None]:
    embeds = chain.links[0].kind == "Embedding"
    if chain.links[0].kind == "Dense" and is_mostly_zeros(sets[0].x):
        matrices = [sparse.csr_array(rows.x, dtype=np.float32) for rows in sets]
        sets = [replace(r, x=Ragged.from_csr(x)) for r, x in zip(sets, matrices, strict=True)]
        packed = True
    else:
        packed = chain.uses_masks
        if packed:
            sets = [
                rows if isinstance(rows.x, Ragged) else replace(rows, x=Ragged.from_padded(rows.x))
                for rows in sets
            ]
    inputs: list[Any] = [rows.x for rows in sets]
    if embeds and any(map(sparse.issparse, inputs)):
        raise ValueError("An Embedding layer needs word ids, but X is a sparse matrix.")
    for x in inputs if embeds else []:
        check_ids(x.ids if isinstance(x, Ragged) else x, model.weights[0].shape[0])
    is_ragged = isinstance(inputs[0], Ragged)
    table = plan_table(model, chain, inputs) if embeds or packed or not is_ragged else None
    if table and (embeds or packed):
        sets = [table.renumbered(rows) for rows in sets]
    if packed:
        capacity = usual_capacity(sets[0].x, sets[0].order(), batch_size)
        return sets, Padding(capacity=capacity), table
    width = table.height if table and not embeds else None
    return sets, Padding(width=width, dtype="int32" if embeds else "float32"), table
