"""The rows of a program, in the form that Keras takes."""

import numpy as np

from tests.differential.networks import SHAPES, WORDS
from tests.differential.objectives import CLASSES


def draw_rows(program, count, stream):
    """`(x, y, sample_weight)`. `stream` tells the sets of one program apart."""
    rng = np.random.default_rng([program.seed, stream])
    x = [_inputs(rng, branch.source, count) for branch in program.branches]
    y = [_targets(rng, objective, count) for objective in program.objectives]
    shape = y[0].shape[:2] if program.objectives[0].target == "steps" else count
    weights = rng.uniform(0.2, 2, shape).astype("float32") if program.weighted else None
    return x if x[1:] else x[0], y if y[1:] else y[0], weights


def _inputs(rng, source, count):
    shape = (count, *SHAPES[source])
    if source in ("tokens", "category"):
        values = rng.integers(1, WORDS // 3, shape, dtype="int32")  # most words never occur
    else:
        values = rng.normal(size=shape).astype("float32")
    if source in ("tokens", "padded_series"):
        values[np.arange(shape[1]) >= rng.integers(1, shape[1] + 1, (count, 1))] = 0
    if source == "sparse":
        values[rng.random(shape) > 0.03] = 0
    return values


def _targets(rng, objective, count):
    labels = rng.permutation(count) % CLASSES  # so that every class occurs
    match objective.target:
        case "number" | "numbers":
            values = rng.normal(size=(count, objective.units))
        case "amount":
            values = rng.uniform(0.5, 3, (count, 1))
        case "sign":
            values = np.where(labels, 1, -1)[:, None]
        case "binary":
            values = labels[:, None] > 0
        case "tags":
            values = np.eye(CLASSES)[labels] + np.eye(CLASSES)[rng.permutation(labels)] > 0
        case "one_hot":
            values = np.eye(CLASSES)[labels]
        case "label" | "label_from_logits":
            values = labels[:, None]
        case "code" | "group":
            return labels.astype("int32")
        case "transcript":
            return rng.integers(1, CLASSES, (count, 2), dtype="int32")
        case "steps":
            values = rng.normal(size=(count, SHAPES["series"][0], 1))
    return values.astype("float32")
