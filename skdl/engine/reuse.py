"""Decides whether two runs are the same run.

The key covers what training reads, not the parameters that led to it: the model's description,
the starting value of every variable, the data, the plan and the versions.
"""

import hashlib
import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import skdl
from skdl import compat
from skdl.backend import keras, private_random_state
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows
from skdl.engine.drivers import driver
from skdl.engine.objective import compile_config
from skdl.engine.optimizers import is_known
from skdl.engine.plan import Plan
from skdl.engine.variables import state_variables, view
from skdl.graph.foreign import describe
from skdl.graph.reader import read_model
from skdl.graph.rows import Ragged


@cache  # so that a search says it once, not once for each fit
def explain_no_reuse(reason: str) -> None:
    warnings.warn(f"memory is not used, because {reason}. Training afresh.", stacklevel=1)


def checkpoints_for(
    memory: Path, model: keras.Model, sets: list[Rows], plan: Plan
) -> Checkpoints | None:
    if plan.callbacks or plan.keras_options:
        explain_no_reuse("the effect of callbacks and extra Keras arguments cannot be stored")
        return None
    if driver and driver.is_placed(model):
        explain_no_reuse("the model was built under a device or strategy scope")
        return None
    if (described := _describe(model)) is None:
        explain_no_reuse("the model has a custom layer, loss, metric, optimizer or function")
        return None
    backend = keras.config.backend()
    versions = [each.__version__ for each in (skdl, keras, np, sys.modules[backend])]
    # Under a constant rate a longer run begins as the shorter one did.
    length = plan.epochs if plan.cosine else 0
    digest = hashlib.sha256()
    for part in (
        [*versions, backend, bool(driver and driver.on_cpu())],
        # Names matter where they label the logs, or pick the inputs.
        getattr(model, "output_names", []) if len(model.outputs) > 1 else [],
        [each.name for each in model.inputs] if isinstance(sets[0].x, dict) else [],
        described,
        repr(replace(plan, epochs=length, on_epoch=None, saved_model=None, target_units=None)),
        plan.target_units,
        [view(variable) for variable in state_variables(model)],
        [vars(rows) for rows in sets],
    ):
        _feed(digest, part)
    return Checkpoints(memory / digest.hexdigest()[:32])


def _describe(model: keras.Model) -> list[object] | None:
    """All but the values of the variables, or None if a config leaves something unsaid."""
    reading, config, optimizer = read_model(model), compile_config(model), model.optimizer
    stepper = getattr(optimizer, "inner_optimizer", optimizer)
    if not (reading and config and is_known(stepper)):
        return None
    if not optimizer.built:
        with private_random_state():
            optimizer.build(model.trainable_variables)
    rules = [(each.regularizer, each.constraint, each.trainable) for each in model.variables]
    decayed = [compat.is_decayed(stepper, each) for each in compat.optimized_variables(stepper)]
    parts = [
        describe([config, optimizer, rules, decayed]),
        *(each.description for each in reading.foreign),
    ]
    nodes = [(node, node.rates) for node in reading.graph.nodes]
    constants = [weight for weight in reading.weights if isinstance(weight, np.ndarray)]
    named = config["metrics"], config["weighted_metrics"]
    return [parts, repr((nodes, reading.graph.outputs, named)), constants] if all(parts) else None


def _feed(digest: Any, part: Any) -> None:
    if sparse.issparse(part):
        part = Ragged.from_csr(part)
    if isinstance(part, Ragged):
        part = vars(part)
    if isinstance(part, dict):
        part = sorted(part.items())
    if isinstance(part, list | tuple):
        digest.update(f"[{len(part)}]".encode())
        for item in part:
            _feed(digest, item)
    elif isinstance(part, np.ndarray) and part.dtype.kind != "O":
        digest.update(f"{part.dtype}{part.shape}".encode())
        # In blocks, because a strided view of windows may be far larger than its series.
        for block in np.array_split(np.atleast_1d(part), part.nbytes // 2**24 + 1):
            digest.update(np.ascontiguousarray(block))
    else:
        digest.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
