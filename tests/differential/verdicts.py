"""Decides whether skdl and Keras agree on a program."""

import pickle
import traceback
import warnings
from dataclasses import dataclass, field

import numpy as np

from tests.differential.recipes import make
from tests.differential.runs import run_keras, run_skdl, watching_keras_fit

# For each precision: the tolerance as a share of an array's largest value, the absolute one, and
# the size of a rounding error.
_TOLERANCES = {
    "float64": (1e-4, 1e-6, 3e-7),
    "float32": (1e-4, 1e-6, 3e-7),
    "mixed_float16": (5e-3, 1e-3, 1e-3),
    "mixed_bfloat16": (3e-2, 5e-3, 8e-3),
}
_NUDGED_RUNS = 3


@dataclass
class Verdict:
    """`outcome` is "agrees", "agrees within rounding", "Keras fails" or "differs"."""

    outcome: str
    fast: bool
    details: list[str] = field(default_factory=list)


def judge(program, folder):
    """`folder` is made anew for each run."""
    with warnings.catch_warnings(action="ignore"), watching_keras_fit() as keras_fit:
        try:
            runs, failure = _run_twice(program, folder), None
        except Exception:
            runs, failure = [], traceback.format_exc(limit=-4)
        fast = not keras_fit.called
    with warnings.catch_warnings(action="ignore"):
        if program.random and not failure:
            faults = _differences(program, runs[1], runs[0], {})
            return Verdict("differs" if faults else "agrees", fast, faults)
        try:
            # Some programs run eagerly, yet fail in Keras as it is normally used.
            wanted = run_keras(program, folder, fast=fast and not failure)
        except Exception as error:
            return Verdict("Keras fails", fast, [repr(error)[:500]])
        if not all(np.isfinite(v).all() for name, v in wanted.items() if "logs/loss" in name):
            return Verdict("Keras fails", fast, ["Its loss is not finite."])
        if failure:
            return Verdict("differs", fast, [failure])
        return _compare(program, folder, runs, wanted, fast)


def _run_twice(program, folder):
    """The same network runs in between, as it would get whatever the first run left behind."""
    callbacks = make(program.callbacks, folder)
    first = run_skdl(program, callbacks, folder)
    run_skdl(program, callbacks, folder, start=1)
    second = run_skdl(program, callbacks, folder)
    pickle.dumps(callbacks)
    return [first, second]


def _compare(program, folder, runs, wanted, fast):
    """Some programs magnify rounding, as Lion's signs do, or Adam where a gradient vanishes.

    So a value may be further off only as far as Keras's own moves, when the starting weights are
    nudged by a rounding error.
    """
    slack = {}
    for attempt in range(_NUDGED_RUNS + 1):
        if attempt:
            nudge = attempt * _TOLERANCES[program.precision][2]
            for name, value in run_keras(program, folder, fast=fast, nudge=nudge).items():
                if name in wanted:
                    slack[name] = max(slack.get(name, 0), 4 * _distance(value, wanted[name]))
        faults = [
            f"run {number}, {fault}"
            for number, found in enumerate(runs, 1)
            for fault in _differences(program, found, wanted, slack)
        ]
        if not faults:
            return Verdict("agrees within rounding" if attempt else "agrees", fast)
    return Verdict("differs", fast, faults)


def _differences(program, found, wanted, slack):
    relative, absolute, _ = _TOLERANCES[program.precision]
    faults = [f"{name}: missing" for name in wanted if name not in found]
    faults += [f"{name}: unexpected" for name in found if name not in wanted]
    for name in (name for name in wanted if name in found):
        if found[name].shape != wanted[name].shape:
            faults.append(f"{name}: shape {found[name].shape}, not {wanted[name].shape}")
            continue
        size = np.abs(wanted[name][np.isfinite(wanted[name])]).max(initial=0)
        distance = _distance(found[name], wanted[name])
        if distance > relative * size + absolute + slack.get(name, 0):
            faults.append(f"{name}: off by {distance:.3g}, in values of up to {size:.3g}")
    return faults


def _distance(first, second):
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore"):
        gaps = np.where(same, 0, np.abs(first - second))
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))
