"""Connects one fit to a compiled program, and moves data and state between them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.engine import variables
from skdl.engine.batches import Chunk, exact_chunks, padded_chunks, read_ahead
from skdl.engine.cache import borrow, holds
from skdl.engine.data import Rows
from skdl.engine.drivers import driver
from skdl.engine.layout import Layout, lay_out
from skdl.engine.metrics import build_metrics
from skdl.engine.plan import Logs, Plan
from skdl.engine.program import Program
from skdl.engine.rewrites import with_lags
from skdl.engine.routes import Route


@dataclass
class Session:
    model: keras.Model
    program: Program
    plan: Plan
    layout: Layout
    # The table's spare row starts as ones, and so records the weight decay of the whole run.
    # This much of it has reached the rows that only the caller's model has.
    settled: Any = 1.0

    def chunks(self, epochs: range) -> AbstractContextManager[Iterator[Chunk]]:
        """Each epoch's training chunks, followed by its validation chunks."""
        return closing(read_ahead(self._cut_epochs(epochs), len(epochs) * len(self.layout.sets)))

    def run(self, chunks: Iterator[Chunk], *, training: bool) -> Logs:
        return self.program.run_epoch(chunks, self.plan.target_units, training=training)

    def pull(self) -> None:
        """Copy the state of the caller's model into the program."""
        table = self.layout.table
        for theirs, ours, is_weight in self._pairs():
            if table and theirs.shape != ours.shape:
                small = table.shrink(variables.view(theirs), self.settled if is_weight else 0)
                driver.hand_over(small.reshape(ours.shape), ours)
            else:
                driver.copy_value(theirs, ours)

    def push(self) -> None:
        """Copy the program's state into the caller's model."""
        table = self.layout.table
        for theirs, ours, is_weight in self._pairs():
            if table and theirs.shape != ours.shape:
                small = variables.view(ours).reshape(table.height, -1)
                decay = self._settle(small[-1].copy()) if is_weight else 1
                driver.hand_over(table.expand(small, variables.view(theirs), decay), theirs)
            else:
                driver.copy_value(ours, theirs)

    def push_metrics(self, rows: Rows) -> None:
        """Copy the state of the program's metrics into those of the caller's model."""
        if self.program.model is self.model:
            return
        sources = self.program.model.metrics_variables
        if len(self.model.metrics_variables) != len(sources):
            build_metrics(self.model, rows)
        # Real copies: under JAX, Keras deletes the arrays that it is given.
        variables.write(self.model.metrics_variables, variables.read(sources))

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

    def _cut_epochs(self, epochs: range) -> Iterator[Chunk]:
        (rows, *validation), table = self.layout.sets, self.layout.table
        for epoch in epochs:
            chunks = self._cut(rows, rows.order(self.plan.order_seed, epoch))
            yield from with_lags(chunks, table.height) if table and table.lazy else chunks
            for held_out in validation:
                yield from self._cut(held_out, held_out.order())

    def _cut(self, rows: Rows, order: np.ndarray) -> Iterator[Chunk]:
        size, limit = self.plan.batch_size, self.program.step_limit
        if self.layout.padding is None:
            return exact_chunks(rows, order, size, limit)
        return padded_chunks(rows, order, size, self.layout.padding, limit)


@contextmanager
def open_session(
    model: keras.Model, route: Route, plan: Plan, sets: list[Rows], *, stored: bool
) -> Iterator[Session]:
    """`sets` are the training and any validation rows.

    The state of a `stored` run must have the same shapes whatever programs are at hand.
    """
    blueprint, chain, layout = route.blueprint, route.chain, Layout(sets)
    if blueprint is None:
        yield Session(model, Program(model, route), plan, layout)
        return
    weigh_metrics = True
    if chain and route.padded:
        layout = lay_out(model, chain, sets, plan.batch_size)
        # Padding rows are hidden by their weights, so every metric becomes a weighted one.
        training = dict(blueprint.compile_config or {})
        weigh_metrics = not training["metrics"]
        if not weigh_metrics:
            training["weighted_metrics"], training["metrics"] = training["metrics"], None
        blueprint = replace(blueprint, compile_config=training)
    lazy = bool(layout.table and layout.table.lazy)
    tables: list[Any] = layout.table.choices() if layout.table else [None]
    for table in tables[-1:] if stored else tables:
        if table and chain:
            blueprint = replace(blueprint, config=table.resized(blueprint.config, chain))
        key = (blueprint.key, chain is not None, route.padded, weigh_metrics, lazy)
        if holds(key):
            break
    with borrow(key, lambda: Program(blueprint.build(), route, weigh_metrics, lazy)) as program:
        session = Session(model, program, plan, replace(layout, table=table))
        session.pull()
        yield session
