"""Runs each measurement in a fresh process, and keeps the results."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
LONG_RUN_SECONDS = 60
LATER_FIGURES = ("seconds", "compilations", "start_up_seconds")
# The first two tie NumPy to slower kernels, and the last would carry programs between runs.
NOT_INHERITED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR")

Figures = dict[str, Any]
Results = dict[str, dict[str, Figures]]
Suite = Mapping[str, Mapping[str, Callable[[bool], Figures]]]
"""Measurements by task and contender. Each takes ``smoke``, which asks for a tiny size."""


class RunFailed(RuntimeError):
    """A child process ended in an error. The message is the end of its output."""


def in_fresh_process(function: str, *arguments: Any, **variables: str) -> Any:
    """Call ``"module:name"`` with empty caches. Arguments and result travel as JSON."""
    inherited = {key: value for key, value in os.environ.items() if key not in NOT_INHERITED}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        child = subprocess.run(
            [sys.executable, "-m", "benchmarks.harness", function, json.dumps(arguments), result],
            env={**inherited, "SKDL_CACHE": str(Path(folder, "cache")), **variables},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if child.returncode:
            raise RunFailed(f"exit status {child.returncode}\n{child.stdout[-3000:].strip()}")
        return json.loads(result.read_text())


def read_results(path: Path) -> dict[str, dict[str, Figures]]:
    return json.loads(path.read_text()) if path.exists() else {}


def store(path: Path, task: str, key: str, entry: Figures) -> None:
    """Replace one entry of a results file, and keep the others."""
    results = read_results(path)
    results.setdefault(task, {})[key] = entry
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.tmp")
    unfinished.write_text(json.dumps(results, indent=1) + "\n")
    unfinished.replace(path)


def select(parser: argparse.ArgumentParser, asked: list[str], known: Iterable[str]) -> list[str]:
    """The names asked for, or all. ``predict`` stands for every ``predict-...``."""
    names, chosen = list(known), []
    for word in asked:
        found = [word] if word in names else [n for n in names if n.startswith(f"{word}-")]
        if not found:
            parser.error(f"unknown name {word!r}; choose from {', '.join(names)}")
        chosen += found
    return list(dict.fromkeys(chosen)) or names


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def format_figures(figures: Figures) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in figures.items())


def run_suite(module: str, suite: Suite, argv: list[str] | None = None) -> int:
    """The command line of a timed suite, which is ``SUITE`` in ``benchmarks.<module>``."""
    contenders = list(dict.fromkeys(name for task in suite.values() for name in task))
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(suite))
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--runs", type=positive, help="default: 3, or 1 if it takes over a minute")
    parser.add_argument("--smoke", action="store_true", help="one tiny run, stored only in --out")
    parser.add_argument("--out", type=Path, help=f"default: benchmarks/results/{module}.json")
    parser.add_argument("--gpu", action="store_true", help="train on a GPU; stored in gpu.json")
    options = parser.parse_args(argv)
    tasks = select(parser, options.names, suite)
    pairs = [(task, name) for task in tasks for name in suite[task] if name in options.contenders]
    if not pairs:
        parser.error("none of these contenders takes part in these tasks")
    stem = "gpu" if options.gpu else module
    out = options.out or (None if options.smoke else RESULTS / f"{stem}.json")

    # Told its platform, JAX fails without a GPU instead of falling back on the CPU.
    device = {"JAX_PLATFORMS": "cuda"} if options.gpu else {"CUDA_VISIBLE_DEVICES": ""}
    machine = in_fresh_process("benchmarks.machine:describe_with_sgemm", **device)
    failures = 0
    for task in tasks:
        runs: dict[str, list[Figures]] = {name: [] for each, name in pairs if each == task}
        # Contenders take turns, so that a machine whose speed drifts treats them alike.
        for contender in [*runs] * (options.runs or (1 if options.smoke else 3)):
            if contender not in runs:
                continue
            try:
                backend = "jax" if contender.endswith("-jax") else "tensorflow"
                run = first_and_later(
                    module, task, contender, options.smoke, KERAS_BACKEND=backend, **device
                )
            except RunFailed as error:
                print(f"{task} {contender} FAILED: {error}", flush=True)
                failures += 1
                del runs[contender]
                continue
            runs[contender].append(run)
            print(f"{task} {contender}: {format_figures(run)}", flush=True)
            if out:
                store(out, task, contender, summary(runs[contender]) | machine)
            if not options.runs and run["seconds"] >= LONG_RUN_SECONDS:
                del runs[contender]
    return int(failures > 0)


def compare(module: str, sets: Iterable[str], contenders: Iterable[str]) -> Results:
    """The command line of a comparison, whose `evaluate` takes a set, a contender and a seed."""
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(sets))
    parser.add_argument("--contenders", nargs="*", choices=contenders, default=contenders)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, default=RESULTS / f"{module}.json")
    options = parser.parse_args()
    names = select(parser, options.names, sets)
    for name, seed, contender in product(names, options.seeds, options.contenders):
        run = in_fresh_process(f"benchmarks.{module}:evaluate", name, contender, seed)
        store(options.out, name, f"{contender} {seed}", run)
        figures = {key: value for key, value in run.items() if isinstance(value, float)}
        print(f"{name} {contender}: {format_figures(figures)}", flush=True)
    return read_results(options.out)


def mean_of(results: Results, contender: str, figure: str) -> dict[str, float]:
    """For each set of a comparison, over its seeds."""
    runs = {
        name: [run[figure] for key, run in entries.items() if key.split()[0] == contender]
        for name, entries in results.items()
    }
    return {name: statistics.mean(found or [float("nan")]) for name, found in runs.items()}


def summary(runs: list[Figures]) -> Figures:
    median = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    return {"median": median, "runs": [run["seconds"] for run in runs]}


def first_and_later(module: str, *arguments: Any, **variables: str) -> Figures:
    """A run from empty caches. In the speed suite, also one that finds what that compiled."""
    with tempfile.TemporaryDirectory() as cache:
        run = partial(in_fresh_process, "benchmarks.harness:run_one", module, *arguments)
        first = run(SKDL_CACHE=cache, **variables)
        if module != "speed" or not first.get("compilations"):
            return first
        for folder in Path(cache).iterdir():
            if not folder.name.startswith("programs"):
                shutil.rmtree(folder)
        later = run(SKDL_CACHE=cache, **variables)
    return first | {f"later_{name}": later[name] for name in LATER_FIGURES}


def run_one(module: str, task: str, contender: str, smoke: bool) -> Figures:
    figures = import_module(f"benchmarks.{module}").SUITE[task][contender](smoke)
    programs = sys.modules.get("skdl.engine.programs")
    if programs and programs.start_ups:
        figures["compilations"] = programs.compilations()
        figures["start_up_seconds"] = statistics.mean(each.seconds for each in programs.start_ups)
    return figures


if __name__ == "__main__":
    function, arguments, result = sys.argv[1:]
    module, name = function.split(":")
    value = getattr(import_module(module), name)(*json.loads(arguments))
    Path(result).write_text(json.dumps(value))
