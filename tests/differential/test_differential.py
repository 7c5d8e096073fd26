"""A quick sample of drawn programs. For many more, run `python -m tests.differential`."""

import inspect
import re
from dataclasses import replace

import pytest

from skdl import engine
from skdl.backend import keras
from tests.differential.programs import draw_program
from tests.differential.verdicts import judge

NOT_DRAWN = {
    "losses.Loss": "a base class",
    "metrics.Metric": "a base class",
    "metrics.Mean": "takes values, not targets and predictions, so compile cannot use it",
    "metrics.Sum": "takes values, not targets and predictions, so compile cannot use it",
    "optimizers.Optimizer": "a base class",
    "optimizers.schedules.LearningRateSchedule": "a base class",
    "callbacks.Callback": "a base class",
    "callbacks.CallbackList": "a container, which fit makes itself",
    "callbacks.OrbaxCheckpoint": "needs the orbax package",
    "callbacks.RemoteMonitor": "needs a network",
    "callbacks.TensorBoard": "needs the tensorboard package",
    "regularizers.Regularizer": "a base class",
    "constraints.Constraint": "a base class",
}


@pytest.mark.parametrize(
    "seed", [1, 3, 4, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 2, 5))]
)
def test_skdl_agrees_with_keras(seed, tmp_path):
    program = draw_program(seed)
    verdict = judge(program, tmp_path / "run")
    assert verdict.outcome.startswith("agrees"), "\n".join([program.describe(), *verdict.details])


def test_a_lost_row_is_noticed(tmp_path, monkeypatch):
    train = engine.train

    def without_a_row(model, rows, plan, validation):
        return train(model, rows.subset(rows.order()[:-1]), plan, validation)

    monkeypatch.setattr(engine, "train", without_a_row)
    small = next(
        program
        for program in map(draw_program, range(1000))
        if program.shuffle and [len(branch.steps) for branch in program.branches] == [1]
        if program.branches[0].source == "table" and program.precision == "float32"
    )
    assert judge(replace(small, callbacks=[]), tmp_path / "run").outcome == "differs"


def test_every_stock_class_is_drawn_or_excused():
    described = "".join(draw_program(seed).describe() for seed in range(3000))
    drawn = set(re.findall(r"([\w.]+)\(", described))
    modules = {
        name: getattr(keras, name)
        for name in ("losses", "metrics", "optimizers", "callbacks", "regularizers", "constraints")
    }
    modules["optimizers.schedules"] = keras.optimizers.schedules
    exported = {
        f"{path}.{name}"
        for path, module in modules.items()
        for name, value in vars(module).items()
        if inspect.isclass(value) and name == value.__name__  # not an alias
    }
    assert exported - drawn == NOT_DRAWN.keys()
