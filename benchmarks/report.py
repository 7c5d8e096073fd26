"""Prints the stored results as Markdown, and draws the chart: ``python -m benchmarks.report``."""

import argparse
import math
import statistics
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import RESULTS, ROOT, Figures, read_results

Results = dict[str, dict[str, Figures]]
BASELINE = "scikeras-tf"
RUNS = {"seconds": ("First run", "#0b5cad"), "later_seconds": ("Later run", "#8fc1ee")}


def markdown(rows: list[dict[str, str]]) -> str:
    """A table of the columns that any row fills."""
    columns = [
        name for name in _distinct(n for row in rows for n in row) if any(r.get(name) for r in rows)
    ]
    lines = [columns, ["---"] * len(columns), *([r.get(c, "") for c in columns] for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratios(entries: dict[str, Figures], contender: str, figure: str) -> dict[str, str]:
    """How many times as fast as SciKeras and as the fastest peer. Below 1 is a loss."""
    times = {name: entry["median"][figure] for name, entry in entries.items()}
    peers = [time for name, time in times.items() if not name.startswith("skdl")]
    rivals = {"vs SciKeras TF": times.get(BASELINE), "vs fastest peer": min(peers, default=None)}
    return {k: f"{_number(t / times[contender])}×" if t else "" for k, t in rivals.items()}


def speed_row(task: str, contender: str, entries: dict[str, Figures]) -> dict[str, str]:
    entry = entries[contender]
    figures = dict(entry["median"])
    seconds, gflop = figures.pop("seconds"), figures.pop("gflop", None)
    figures.pop("one_row_ms", None)
    return {
        "Task": task,
        "Contender": contender,
        "Seconds": _number(seconds),
        "Later run": _number(figures.pop("later_seconds")) if "later_seconds" in figures else "",
        "Score": f"{figures.pop('score'):.3f}" if "score" in figures else "",
        **ratios(entries, contender, "seconds"),
        "Share of sgemm": f"{gflop / seconds / entry['sgemm_gflops']:.1%}" if gflop else "",
        "Added MB": f"{figures.pop('added_mb'):.0f}" if "added_mb" in figures else "",
        "Import s": f"{figures.pop('import_seconds'):.1f}" if "import_seconds" in figures else "",
        "Runs": str(len(entry["runs"])),
        "Also": ", ".join(f"{k.replace('_', ' ')} {_number(v)}" for k, v in figures.items()),
    }


def timed_tables(results: Results) -> dict[str, list[dict[str, str]]]:
    tables: dict[str, list[dict[str, str]]] = {"training": [], "other tasks": [], "one row": []}
    for task, entries in results.items():
        for contender, entry in entries.items():
            figures = entry["median"]
            kind = "training" if "gflop" in figures else "other tasks"
            tables[kind].append(speed_row(task, contender, entries))
            if "one_row_ms" in figures:
                row = {"Task": task, "Contender": contender, "ms": _number(figures["one_row_ms"])}
                tables["one row"].append({**row, **ratios(entries, contender, "one_row_ms")})
    return tables


def accuracy_row(name: str, seeds: list[Figures]) -> dict[str, str]:
    scores = [entry["score"] for entry in seeds]
    return {
        "Name": name,
        "Metric": seeds[0]["metric"],
        "Mean": f"{statistics.mean(scores):.4f}",
        "Range": f"{min(scores):.4f} to {max(scores):.4f}" if len(scores) > 1 else "",
        "Seeds": str(len(scores)),
        "Seconds a seed": _number(statistics.median(entry["seconds"] for entry in seeds)),
        "Back end": ", ".join(_distinct(entry["backend"] or "" for entry in seeds)),
        "Hardware": "; ".join(_distinct(entry["hardware"] for entry in seeds)),
    }


def machine_rows(entries: list[Figures]) -> list[dict[str, str]]:
    rates: dict[tuple[str, str], list[float]] = {}
    for entry in entries:
        rates.setdefault((entry["hardware"], entry["versions"]), []).append(entry["sgemm_gflops"])
    return [
        {"Hardware": hardware, "sgemm GFLOP/s": _number(statistics.median(r)), "Versions": versions}
        for (hardware, versions), r in rates.items()
    ]


def draw_chart(results: Results, path: Path) -> None:
    """skdl's speed on the training workloads, as a multiple of the fastest peer's."""
    from matplotlib.figure import Figure

    tasks = {}
    for task, entries in results.items():
        own = entries.get("skdl", {}).get("median", {})
        peers = [e["median"]["seconds"] for c, e in entries.items() if not c.startswith("skdl")]
        if peers and "gflop" in own:
            tasks[task] = {run: min(peers) / own.get(run, math.nan) for run in RUNS}
    if not tasks:
        return
    figure = Figure(figsize=(7, 1.1 + 0.36 * len(tasks)), layout="constrained")
    ax = figure.subplots()
    for offset, (run, (label, colour)) in zip((-0.2, 0.2), RUNS.items(), strict=True):
        speeds = [each[run] for each in tasks.values()]
        places = [row + offset for row in range(len(tasks))]
        bars = ax.barh(places, speeds, 0.38, color=colour, label=label)
        ax.bar_label(bars, [f"{speed:.1f}×" for speed in speeds], padding=2, fontsize=8)
    ax.axvline(1, color="black", linewidth=0.8, zorder=0)
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_xlabel("Speed as a multiple of the fastest peer's")
    ax.set_yticks(range(len(tasks)), list(tasks))
    ax.margins(x=0.08, y=0.02)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def _distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of JSON files")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "images" / "speed.png")
    options = parser.parse_args(argv)
    speed, extras, gpu, accuracy = (
        read_results(options.results / f"{name}.json")
        for name in ("speed", "extras", "gpu", "accuracy")
    )
    suites = {"Speed": speed, "Extras": extras, "On a GPU": gpu}
    if not (accuracy or any(suites.values())):
        parser.error(f"{options.results} holds no results; run python -m benchmarks.speed first")
    timed = [e for results in suites.values() for task in results.values() for e in task.values()]
    tables = {
        **{
            f"{suite}: {kind}": rows
            for suite, results in suites.items()
            for kind, rows in timed_tables(results).items()
        },
        "Accuracy": [accuracy_row(name, list(seeds.values())) for name, seeds in accuracy.items()],
        "Timed on": machine_rows(timed),
    }
    for title, rows in tables.items():
        if rows:
            print(f"## {title}\n\n{markdown(rows)}\n")
    draw_chart(speed, options.chart)


if __name__ == "__main__":
    main()
