"""Connects one fit to a compiled program: picks the program, and moves data and state."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skdl.backend import keras
from skdl.engine import variables
from skdl.engine.batches import Padding, exact_chunks, padded_chunks, usual_capacity
from skdl.engine.blueprint import (
    Blueprint,
    Config,
    describe_network,
    describe_training,
    trainable_flags,
)
from skdl.engine.cache import borrow
from skdl.engine.chain import Chain, read_chain
from skdl.engine.data import Ragged, Rows
from skdl.engine.plan import Logs, Plan
from skdl.engine.program import Program
from skdl.engine.table import Table, check_ids, plan_table

# Losses and metrics for which a row of weight zero still counts.
_WHOLE_BATCH = re.compile(r"dice|tversky|circle|ctc|num_regressors': [1-9]", re.IGNORECASE)
_OTHER_REDUCTION = re.compile(r"'reduction': (?!'(sum_over_batch_size|mean)')")


@dataclass
class Session:
    model: keras.Model
    program: Program
    plan: Plan
    rows: Rows
    validation: Rows | None
    padding: Padding | None = None
    table: Table | None = None

    def train_epoch(self, epoch: int) -> Logs:
        return self._run(self.rows, self.rows.order(self.plan.order_seed, epoch), training=True)

    def validate(self, rows: Rows) -> Logs:
        return self._run(rows, rows.order(), training=False)

    def pull(self) -> None:
        """Copy the state of the caller's model into the program."""
        for position, (theirs, ours) in enumerate(self._pairs()):
            value = variables.view(theirs)
            if self.table and theirs.shape != ours.shape:
                value = self.table.shrink(value, is_weight=position < len(self.model.variables))
            variables.write([ours], [value.reshape(ours.shape).copy()])

    def push(self) -> None:
        """Copy the program's state into the caller's model."""
        for theirs, ours in self._pairs():
            value = variables.view(ours).copy()
            if self.table and theirs.shape != ours.shape:
                value = self.table.expand(value, variables.view(theirs))
            variables.write([theirs], [value])

    def publish(self) -> None:
        """Bring the caller's model up to date in the middle of a run."""
        self.push()
        self.pull()  # the decay that absent rows were owed is paid now

    def _pairs(self) -> list[tuple[keras.Variable, keras.Variable]]:
        if self.program.model is self.model:
            return []
        both = map(variables.state_variables, (self.model, self.program.model))
        return list(zip(*both, strict=True))

    def _run(self, rows: Rows, order: np.ndarray, *, training: bool) -> Logs:
        size, limit = self.plan.batch_size, self.program.step_limit
        if self.padding is None:
            chunks = exact_chunks(rows, order, size, limit)
        else:
            chunks = padded_chunks(rows, order, size, self.padding, limit)
        return self.program.run_epoch(chunks, self.plan.target_units, training=training)


@dataclass(frozen=True)
class Route:
    """How a model can be compiled: shared if it has a blueprint, padded if it has a chain."""

    blueprint: Blueprint | None = None
    chain: Chain | None = None


def choose_route(model: keras.Model, sets: list[Rows]) -> Route:
    network = describe_network(model)
    training = None if network is None else describe_training(model)
    if network is None or training is None:
        return Route()
    # Several inputs or outputs are known by their names, to the data and in the logs.
    named = len(model.inputs) + len(model.outputs) > 2 or isinstance(training["loss"], dict)
    if named or any(isinstance(part, dict) for part in sets[0].parts):
        names = [tensor.name for tensor in model.inputs], getattr(model, "output_names", None)
        return Route(Blueprint(type(model), network, trainable_flags(model), training, str(names)))
    chain = read_chain(model, network)
    if chain and not (_survives_padding(training) and all(_fits(chain, rows) for rows in sets)):
        chain = None
    return Route(Blueprint(type(model), network, trainable_flags(model), training), chain)


@contextmanager
def open_session(
    model: keras.Model, route: Route, plan: Plan, rows: Rows, validation: Rows | None
) -> Iterator[Session]:
    blueprint, chain = route.blueprint, route.chain
    if blueprint is None:
        model.reset_metrics()
        yield Session(model, Program(model, None), plan, rows, validation)
        return
    sets = [rows] if validation is None else [rows, validation]
    padding, table, weigh_metrics = None, None, True
    if chain:
        sets, padding, table = _prepare_padding(model, chain, sets, plan.batch_size)
        # Padding rows are hidden by their weights, so every metric becomes a weighted one.
        training = dict(blueprint.compile_config or {})
        weigh_metrics = not training["metrics"]
        if not weigh_metrics:
            training["weighted_metrics"], training["metrics"] = training["metrics"], None
        packed = padding.capacity is not None
        network = table.resized(blueprint.config, chain, packed=packed) if table else blueprint.config
        blueprint = replace(blueprint, config=network, compile_config=training)
    key = (blueprint.key, chain is not None, weigh_metrics)
    with borrow(key, lambda: Program(blueprint.build(), chain, weigh_metrics)) as program:
        validation = None if validation is None else sets[1]
        session = Session(model, program, plan, sets[0], validation, padding, table)
        session.pull()
        yield session


def _survives_padding(training: Config) -> bool:
    described = repr([training[part] for part in ("loss", "metrics", "weighted_metrics")])
    both_kinds = training["metrics"] and training["weighted_metrics"]
    return not (both_kinds or _WHOLE_BATCH.search(described) or _OTHER_REDUCTION.search(described))


def _fits(chain: Chain, rows: Rows) -> bool:
    if any(map(keras.tree.is_nested, rows.parts)) or np.ndim(rows.weights) > 1:
        return False
    return not chain.uses_masks or (chain.ignores_padding and isinstance(rows.x, Ragged))


def _prepare_padding(
    model: keras.Model, chain: Chain, sets: list[Rows], batch_size: int
) -> tuple[list[Rows], Padding, Table | None]:
    embeds = chain.links[0].kind == "Embedding"
    if chain.links[0].kind == "Dense" and sparse.issparse(sets[0].x):
        sets = [replace(rows, x=Ragged.from_csr(sparse.csr_array(rows.x))) for rows in sets]
        packed = True
    else:
        packed = chain.uses_masks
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
        lengths = sets[0].x.lengths(sets[0].order())
        return sets, Padding(capacity=usual_capacity(lengths, batch_size)), table
    width = table.height if table and not embeds else None
    return sets, Padding(width=width, dtype="int32" if embeds else "float32"), table
