"""Chooses the fastest way to train a model that still gives Keras's result."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skdl.backend import keras
from skdl.engine.blueprint import (
    Blueprint,
    Config,
    describe_network,
    describe_training,
    trainable_flags,
)
from skdl.engine.callbacks import needs_batches
from skdl.engine.chain import Chain, read_chain
from skdl.engine.data import Rows, device_dtype
from skdl.engine.drivers import driver
from skdl.engine.known import is_known_optimizer, is_row_wise, is_stateful, layers_within
from skdl.engine.plan import Plan
from skdl.engine.rewrites import prefers_native

_OWN_STEPS = (
    *("fit", "evaluate", "train_step", "test_step", "make_train_function", "make_test_function"),
    *("compute_loss", "compute_metrics", "metrics"),
)
_CONVOLUTIONS = tuple(kind for name, kind in vars(keras.layers).items() if "Conv" in name)


@dataclass(frozen=True)
class Route:
    blueprint: Blueprint | None = None  # without one, the model shares no program
    chain: Chain | None = None  # with one, layers are rewritten
    padded: bool = False  # batches have one shape, and run under XLA


def choose_route(model: keras.Model, sets: list[Rows], plan: Plan) -> Route | None:
    """None means Keras's own `fit`. `sets` are the training and any validation rows."""
    if not _can_compile(model, sets, plan):
        return None
    route = _compiled_route(model, sets, plan)
    return None if route.chain is None and _convolves_slowly(model) else route


def _can_compile(model: keras.Model, sets: list[Rows], plan: Plan) -> bool:
    if driver is None or plan.keras_options or model.run_eagerly or not model.trainable_variables:
        return False
    if any(getattr(type(model), name) is not getattr(keras.Model, name) for name in _OWN_STEPS):
        return False
    if vars(model).keys() & set(_OWN_STEPS) or any(map(needs_batches, plan.callbacks)):
        return False
    if not is_known_optimizer(model.optimizer) or is_stateful(model) or driver.is_placed(model):
        return False
    leaves = keras.tree.flatten([rows.parts for rows in sets])
    return all(leaf is not None and device_dtype(leaf).kind in "fiu" for leaf in leaves)


def _compiled_route(model: keras.Model, sets: list[Rows], plan: Plan) -> Route:
    network = describe_network(model)
    training = None if network is None else describe_training(model)
    if network is None or training is None:
        return Route()
    # Several inputs or outputs are known by their names, to the data and in the logs.
    named = len(model.inputs) + len(model.outputs) > 2 or isinstance(model.loss, Mapping)
    if named or any(isinstance(part, dict) for part in sets[0].parts):
        names = [tensor.name for tensor in model.inputs], getattr(model, "output_names", None)
        return Route(Blueprint(type(model), network, trainable_flags(model), training, str(names)))
    blueprint = Blueprint(type(model), network, trainable_flags(model), training)
    chain = read_chain(model, network)
    if chain is None or not all(_fits(chain, rows) for rows in sets):
        return Route(blueprint)
    if prefers_native(chain, chain.layers(model), plan.batch_size, sets[0].x.shape[-1]):
        return Route(blueprint, chain)
    return Route(blueprint, chain, padded=True) if _survives_padding(training) else Route(blueprint)


def _fits(chain: Chain, rows: Rows) -> bool:
    if any(map(keras.tree.is_nested, rows.parts)) or np.ndim(rows.weights) > 1:
        return False
    return chain.takes(rows.x) and (not chain.uses_masks or chain.skips_padding(rows.x))


def _survives_padding(training: Config) -> bool:
    described = [training[part] for part in ("loss", "metrics", "weighted_metrics")]
    both_kinds = training["metrics"] and training["weighted_metrics"]
    return not both_kinds and is_row_wise(described)


def _convolves_slowly(model: keras.Model) -> bool:
    if driver.LOOPS_ANY_LAYER or not driver.on_cpu():
        return False
    return any(isinstance(layer, _CONVOLUTIONS) for layer in layers_within(model))
