"""What both displays need from matplotlib."""

from typing import Any

# Keyword arguments for one of matplotlib's artists.
type Style = dict[str, Any]

# Text properties that keep "$" and "_" in users' names from being read as mathematics.
LITERAL: Style = {"parse_math": False, "usetex": False}


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. In your clone of skdl, run: pip install ".[plot]"'
        ) from error
    return pyplot


def get_axes(ax: Any) -> Any:
    """`ax` if one is given, or the axes of a new figure."""
    pyplot = _pyplot()
    if ax is None:
        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, pyplot.Axes):
        raise ValueError(f"ax must be one matplotlib Axes, or None; got {ax!r}.")
    return ax


def new_panels(count: int) -> list[Any]:
    """The axes of a new figure, in rows that share one vertical scale."""
    columns = 2 if count == 4 else 3
    rows = -(-count // columns)
    size = 0.6 + 3.4 * columns, 0.6 + 3 * rows
    _, axes = _pyplot().subplots(rows, columns, sharey=True, figsize=size, layout="constrained")
    for spare in axes.flat[count:]:
        spare.remove()
    return list(axes.flat[:count])


def add_colorbar(artist: Any, label: str, extend: str = "neither") -> None:
    low, high = artist.get_clim()
    # Around a single score matplotlib makes up a range, with accuracies above 1 in it.
    ticks = [low] if low == high else None
    bar = artist.axes.figure.colorbar(artist, ax=artist.axes, extend=extend, ticks=ticks)
    bar.set_label(label, **LITERAL)


def format_score(score: float) -> str:
    return f"{score:,.0f}" if 1e3 <= abs(score) < 1e7 else f"{score:#.4g}"
