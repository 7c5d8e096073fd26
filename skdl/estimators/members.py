"""Trains the members of one estimator side by side, within the process's share of the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache

import joblib
import numpy as np

from skdl.engine import Plan, Progress
from skdl.engine.plan import Logs
from skdl.environment import core_share

Run = Callable[[Plan], Progress]


def member_seeds(seed: int, count: int) -> list[int]:
    """The first is the fit's own, so one member is the same with or without the others."""
    return [seed, *np.random.SeedSequence(seed).generate_state(count - 1).tolist()]


def side_by_side(first: Run, others: Sequence[Run], plan: Plan, *, leads: bool = False) -> Progress:
    """The first member's progress. It runs in this thread, and a failure stops the others.

    If it `leads`, callbacks may cut it short, so the others wait to learn its number of epochs.
    """
    if not others:
        return first(plan)
    if leads:
        progress = first(plan)
        plan = plan if progress.stopped else replace(plan, epochs=progress.epochs)
        side_by_side(lambda _: progress, others, replace(plan, callbacks=[], saved_model=None))
        return progress
    failed = threading.Event()

    def attempt(run: Run, seed: int, turn: threading.Semaphore | None) -> Progress:
        def on_epoch(logs: Logs, update_model: Callable[[], None]) -> bool:
            return failed.is_set()

        try:
            with turn or nullcontext():
                if failed.is_set():
                    return Progress()
                return run(replace(plan, seed=seed, on_epoch=on_epoch))
        except BaseException:
            failed.set()
            raise

    seeds, turns = member_seeds(plan.seed, len(others) + 1)[1:], _turns()
    with ThreadPoolExecutor(min(_cores(), len(others))) as pool:
        try:
            with turns:
                started = [
                    pool.submit(attempt, *pair, turns) for pair in zip(others, seeds, strict=True)
                ]
                progress = attempt(first, plan.seed, None)
            for each in started:
                each.result()
        except BaseException:
            failed.set()
            raise
    return progress


@contextmanager
def meanwhile(task: Callable[[], None] | None, *, first: bool) -> Iterator[None]:
    """Do the task on the core that compiling leaves idle, or else `first`."""
    if task is None or first or _cores() == 1:
        if task:
            task()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(task)
        yield
        started.result()


def _cores() -> int:
    from skdl.engine.drivers import driver

    cores = joblib.cpu_count()
    return min(core_share() or cores, cores) if driver else 1


@cache
def _turns() -> threading.Semaphore:
    """One for the process, so that the threads of a search do not each take all cores."""
    return threading.Semaphore(_cores())
