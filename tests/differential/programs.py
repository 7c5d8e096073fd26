"""Draws a whole Keras program from a seed, and builds its model."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skdl.backend import keras
from tests.differential.networks import SHAPES, WIDTH, Branch, draw_branch, draw_merge, layers
from tests.differential.objectives import CLASSES, Objective, draw_objective
from tests.differential.own_code import ResetStates
from tests.differential.recipes import Dice, Recipe, make, recipe
from tests.differential.steering import draw_steering

# The logs that hold one number, by the metric's name.
_NAMED_METRICS = ("accuracy", "mae", "mse")
_SCALAR_METRICS = ("AUC", "RootMeanSquaredError", "BinaryCrossentropy", "CategoricalAccuracy")


@dataclass(frozen=True)
class Program:
    seed: int
    branches: list[Branch]
    merge: Recipe | None
    objectives: list[Objective]
    sequential: bool  # where the steps allow it
    precision: str
    optimizer: Recipe
    callbacks: list[Recipe]
    compile_options: dict
    rows: int
    validation_rows: int
    batch_size: int
    epochs: int
    weighted: bool
    shuffle: bool
    stateful: bool
    # Dropout cannot match Keras's random numbers, so such a program is only repeated.
    random: bool

    def describe(self):
        lines = []
        for name, value in vars(self).items():
            items = value if isinstance(value, list) else [value]
            lines += [f"  {name}: {item}" for item in items if item not in (None, False, {})]
        return "\n".join(lines)


def draw_program(seed):
    dice = Dice(seed)
    form = dice.weighted(straight=28, two_inputs=5, two_outputs=3, both=1, steps=2, stateful=1)
    precision = dice.weighted(float32=36, mixed_bfloat16=2, mixed_float16=2, float64=1)
    if precision == "float64" and keras.config.backend() != "tensorflow":
        precision = "float32"  # JAX has none unless it is told to at its start
    branches = _draw_branches(dice, form)
    objectives = [
        draw_objective(dice, "steps" if form == "steps" else None, smooth=precision.endswith("16"))
        for _ in range(2 if form in ("two_outputs", "both") else 1)
    ]
    if random := form != "steps" and dice.chance(0.05):
        noise = dice.pick(layers.Dropout, layers.GaussianNoise, layers.GaussianDropout)
        branches[0] = replace(branches[0], steps=[*branches[0].steps, noise(0.3, seed=seed)])
    stateful, validates = form == "stateful", dice.chance(0.6)
    batch_size = dice.pick(1, 4) if stateful else dice.pick(4, 8, 8, 16)
    short = 0 if stateful else dice.pick(0, 1, 3, 3)
    optimizer, callbacks = draw_steering(
        dice, precision, validates=validates, monitors=_monitors(objectives)
    )
    options = dice.some(0.04, steps_per_execution=2)
    options |= dice.some(0.5, loss_weights=[1.0, 0.3]) if len(objectives) > 1 else {}
    return Program(
        seed=seed,
        branches=branches,
        merge=draw_merge(dice) if len(branches) > 1 else None,
        objectives=objectives,
        sequential=dice.chance(0.6),
        precision=precision,
        optimizer=optimizer,
        callbacks=callbacks + ([recipe(ResetStates)] if stateful and dice.chance(0.5) else []),
        compile_options=options,
        rows=max(2 * batch_size, 8) + short,
        validation_rows=validates * (max(batch_size, 4) + (0 if stateful else dice.pick(0, 2))),
        batch_size=batch_size,
        epochs=dice.pick(3, 4) if callbacks else 2,
        weighted=dice.chance(0.35) and not any(map(_refuses_weights, objectives)),
        shuffle=not stateful and "steps_per_execution" not in options and dice.chance(0.15),
        stateful=stateful,
        random=random,
    )


def _draw_branches(dice, form):
    if form == "stateful":
        return [draw_branch(dice, "series", stateful=True)]
    if form == "steps":
        return [draw_branch(dice, dice.pick("series", "padded_series"), per_step=True)]
    if form in ("two_inputs", "both"):
        sources = [dice.weighted(table=4, category=4, tokens=2, series=1) for _ in range(2)]
    else:
        sources = [
            dice.weighted(table=10, wide=1, sparse=2, tokens=5, series=4, padded_series=1, image=3)
        ]
    return [draw_branch(dice, source) for source in sources]


def _refuses_weights(objective):
    """Keras cannot weigh a loss that is not one number for each row."""
    return isinstance(objective.loss, Recipe) and objective.loss.options.get("axis") == 0


def _monitors(objectives):
    names = ["loss"]
    for metric in objectives[0].metrics if len(objectives) == 1 else []:
        if metric in _NAMED_METRICS:
            names += [metric] * 2
        elif isinstance(metric, Recipe) and metric.name.removeprefix("metrics.") in _SCALAR_METRICS:
            names += [metric.options["name"]] * 2
    return names


def build_model(program, *, start=0, nudge=0.0, eagerly=False):
    """A compiled model. `start` seeds its weights, and `nudge` moves them by that share."""
    usual = keras.config.dtype_policy()
    keras.config.set_dtype_policy(program.precision)
    try:
        model = _assemble(program)
    finally:
        keras.config.set_dtype_policy(usual)
    rng, noise = np.random.default_rng([program.seed, start]), np.random.default_rng(hash(nudge))
    for weight in model.weights:
        if weight.name not in ("mean", "variance", "count", "moving_mean", "moving_variance"):
            values = rng.normal(size=weight.shape) * _spread(weight) + (weight.name == "gamma")
            weight.assign(values * (1 + nudge * noise.normal(size=weight.shape)))

    def for_each_output(field):
        parts = [make(getattr(objective, field)) for objective in program.objectives]
        return None if not any(parts) else parts if len(parts) > 1 else parts[0]

    model.compile(
        make(program.optimizer),
        **{field: for_each_output(field) for field in ("loss", "metrics", "weighted_metrics")},
        **program.compile_options,
        run_eagerly=eagerly,
    )
    return model


def _spread(weight):
    if weight.name == "embeddings":
        return 0.7
    return 0.2 if len(weight.shape) < 2 else 1 / math.sqrt(math.prod(weight.shape[:-1]))


def _assemble(program):
    inputs = [
        keras.Input(
            SHAPES[branch.source],
            batch_size=program.batch_size if program.stateful else None,
            dtype="int32" if branch.source in ("tokens", "category") else None,
            name=f"input_{number}",
        )
        for number, branch in enumerate(program.branches)
    ]
    bodies = [make(branch.steps) for branch in program.branches]
    heads = [_head(objective, number) for number, objective in enumerate(program.objectives)]
    straight = len(bodies) == len(heads) == 1
    if program.sequential and straight and all(isinstance(s, keras.Layer) for s in bodies[0]):
        return keras.Sequential([*inputs, *bodies[0], *heads[0]])
    features, *others = map(_through, bodies, inputs)
    if others:
        features = make(program.merge)([keras.layers.Dense(WIDTH)(x) for x in (features, *others)])
    outputs = [_through(head, features) for head in heads]
    return keras.Model(inputs if others else inputs[0], outputs if outputs[1:] else outputs[0])


def _head(objective, number):
    last = keras.layers.Dense(objective.units, objective.activation, name=f"head_{number}")
    if objective.target == "transcript":
        return [last, keras.layers.Reshape((-1, CLASSES), name=f"frames_{number}")]
    return [last]


def _through(steps, x):
    for step in steps:
        x = step(x)
    return x
