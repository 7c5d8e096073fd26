"""Draws what steers training: the optimizer and the callbacks."""

from pathlib import Path

from tests.differential.own_code import Recorder, Shrink, halve, note_epoch
from tests.differential.recipes import Stock, recipe

optimizers, schedules, callbacks = map(Stock, ("optimizers", "optimizers.schedules", "callbacks"))
# A larger epsilon keeps the rounding noise of a vanishing gradient from becoming a whole step.
_CALM = {"epsilon": 1e-4}
# For each optimizer: its weight in the draw, its rate, its usual settings, and rarer ones.
_OPTIMIZERS = {
    "Adam": (10, 0.01, _CALM, {"amsgrad": True, "beta_1": 0.7, "epsilon": 1e-7}),
    "SGD": (4, 0.03, {"momentum": 0.8}, {"nesterov": True, "momentum": 0.0}),
    "RMSprop": (3, 0.005, _CALM, {"centered": True, "momentum": 0.5}),
    "AdamW": (2, 0.01, {**_CALM, "weight_decay": 0.3}, {"amsgrad": True}),
    "Adadelta": (1, 1.0, _CALM, {"rho": 0.8}),
    "Adafactor": (1, 0.02, {}, {"relative_step": False}),
    "Adagrad": (1, 0.05, {}, {"initial_accumulator_value": 0.01}),
    "Adamax": (1, 0.01, _CALM, {"beta_2": 0.9}),
    "Ftrl": (1, 0.05, {}, {"l1_regularization_strength": 0.01}),
    "Lamb": (1, 0.01, _CALM, {"beta_1": 0.7}),
    "Lion": (1, 0.003, {}, {"beta_2": 0.9}),
    "Muon": (0.7, 0.01, _CALM, {"exclude_layers": ["head"]}),
    "Nadam": (1, 0.01, _CALM, {"beta_1": 0.7}),
    "ScheduleFreeAdamW": (0.7, 0.01, _CALM, {"warmup_steps": 3}),
}


def draw_steering(dice, precision, *, validates, monitors):
    """An optimizer, and callbacks that suit it. `monitors` are the logs that one may watch."""
    half = precision.endswith("16")
    name = dice.weighted(**{name: row[0] for name, row in _OPTIMIZERS.items()})
    name = "SGD" if half else name  # the others turn rounding in a small gradient into a step
    _, rate, usual, rare = _OPTIMIZERS[name]
    clipping = dice.pick({"clipnorm": 0.3}, {"global_clipnorm": 0.5}, {"clipvalue": 0.05})
    options = usual | dice.some(0.15, **rare) | dice.some(0.1, **clipping)
    options |= dice.some(0.06, weight_decay=0.2, gradient_accumulation_steps=2)
    options |= dice.some(0.03, loss_scale_factor=8.0)
    if averages := dice.chance(0.12):
        options |= {"use_ema": True, "ema_momentum": 0.7}
        options |= dice.some(0.3, ema_overwrite_frequency=4)
    has_rate = not dice.chance(0.15)
    optimizer = getattr(optimizers, name)(rate if has_rate else _schedule(dice, rate), **options)
    if dice.chance(0.7 if precision == "mixed_float16" else 0.03):
        optimizer = optimizers.LossScaleOptimizer(optimizer, 2.0**8, dynamic_growth_steps=4)
    elif dice.chance(0.04):
        by_name = optimizers.OptimizerMap(optimizer, {".*head.*": optimizers.SGD(0.1)})
        optimizer, has_rate = optimizers.MultiOptimizer(by_name), False
    # Rounding would decide which epoch is the best.
    watched = [] if half else [f"val_{each}" if validates else each for each in monitors]
    pool = _callbacks(dice, watched, has_rate)
    chosen = dice.sample(pool, dice.pick(0, 0, 0, 1, 1, 2, 3))
    # A `History` misses what later callbacks write to the logs, which `history_` has.
    chosen.sort(key=lambda each: each.name == "callbacks.History")
    if dice.chance(0.1):
        chosen.append(dice.choice(_batch_callbacks()))
    if averages and dice.chance(0.7):
        chosen.insert(0, callbacks.SwapEMAWeights(swap_on_epoch=dice.chance(0.5)))
    return optimizer, chosen


def _schedule(dice, rate):
    return dice.pick(
        schedules.CosineDecay(rate, 12),
        schedules.CosineDecayRestarts(rate, 4),
        schedules.ExponentialDecay(rate, 3, 0.5, staircase=True),
        schedules.InverseTimeDecay(rate, 2, 0.5),
        schedules.PiecewiseConstantDecay([4], [rate, rate / 3]),
        schedules.PolynomialDecay(rate, 8),
    )


def _callbacks(dice, monitors, has_rate):
    hook = dice.pick("on_train_begin", "on_epoch_begin", "on_test_begin", "on_test_end")
    pool = [
        callbacks.CSVLogger(Path("log.csv")),
        callbacks.History(),
        callbacks.LambdaCallback(on_epoch_end=note_epoch),
        recipe(Recorder),
        recipe(Shrink, dice.pick(hook, hook, "on_epoch_end")),
    ]
    pool += [callbacks.LearningRateScheduler(halve)] if has_rate else []
    if not monitors:
        return pool
    monitor = dice.choice(monitors)
    # Keras knows which way the loss and its named metrics improve.
    watch = {"monitor": monitor, "mode": dice.pick("min", "max") if "score" in monitor else "auto"}
    margin = dice.pick(1e-3, 0.2)
    pool += [
        callbacks.EarlyStopping(
            **watch, min_delta=margin, patience=1, restore_best_weights=dice.chance(0.6)
        ),
        callbacks.ModelCheckpoint(
            Path("{epoch}.weights.h5"), **watch, save_best_only=True, save_weights_only=True,
            **dice.some(0.3, initial_value_threshold=0.77),
        ),
    ]  # fmt: skip
    if has_rate:
        pool.append(callbacks.ReduceLROnPlateau(**watch, min_delta=margin, factor=0.5, patience=1))
    return pool


def _batch_callbacks():
    return [
        callbacks.BackupAndRestore(Path("backup")),
        callbacks.ModelCheckpoint(
            Path("{epoch}-{batch}.weights.h5"), save_weights_only=True, save_freq=4
        ),
        callbacks.ProgbarLogger(),
        callbacks.TerminateOnNaN(),
        recipe(Shrink, "on_train_batch_end"),
    ]
