"""Prints the stored results as Markdown, and draws the chart: ``python -m benchmarks.report``."""

import argparse
import statistics
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import RESULTS, ROOT, Figures, read_results

Results = dict[str, dict[str, Figures]]
BASELINE = "scikeras-tf"
CHARTED = {
    "skdl": ("skdl, TensorFlow", "#0b5cad"),
    "skdl-jax": ("skdl, JAX", "#5fa8e8"),
    "scikeras-jax": ("SciKeras, JAX", "#e08a1e"),
    "skorch": ("skorch", "#8c5a3c"),
    "mlp": ("scikit-learn MLP", "#9a9a9a"),
}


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
    """Each contender's speed on the training workloads, as a multiple of SciKeras's."""
    from matplotlib.figure import Figure

    tasks = {t: e for t, e in results.items() if "gflop" in e.get(BASELINE, {}).get("median", {})}
    if not tasks:
        return
    figure = Figure(figsize=(8, 1.2 + 0.75 * len(tasks)), layout="constrained")
    ax = figure.subplots()
    legend = {}
    for row, entries in enumerate(tasks.values()):
        present = [name for name in CHARTED if name in entries]
        for place, name in enumerate(present):
            ratio = entries[BASELINE]["median"]["seconds"] / entries[name]["median"]["seconds"]
            y = row + 0.17 * (place - (len(present) - 1) / 2)
            legend[name] = ax.barh(y, ratio - 1, 0.15, left=1, color=CHARTED[name][1])
            ax.bar_label(legend[name], [f"{_number(ratio)}×"], padding=2, fontsize=7)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_xlabel("Speed as a multiple of SciKeras on TensorFlow, compiling included")
    ax.set_yticks(range(len(tasks)), list(tasks))
    ax.use_sticky_edges = False
    ax.margins(x=0.08, y=0.02)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    names = [name for name in CHARTED if name in legend]
    handles, labels = [legend[n] for n in names], [CHARTED[n][0] for n in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False, fontsize=9)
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
    speed, later, extras, gpu, accuracy = (
        read_results(options.results / f"{name}.json")
        for name in ("speed", "later", "extras", "gpu", "accuracy")
    )
    suites = {"Speed": speed, "First and later runs": later, "Extras": extras, "On a GPU": gpu}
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
