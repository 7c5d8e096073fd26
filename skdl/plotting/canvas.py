"""What both displays need from matplotlib."""

from typing import Any

# Text properties that keep "$" and "_" in users' names from being read as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_axes(ax: Any) -> Any:
    """`ax` if one is given, or the axes of a new figure."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. In your clone of skdl, run: pip install ".[plot]"'
        ) from error
    if ax is None:
        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, pyplot.Axes):
        raise ValueError(f"ax must be one matplotlib Axes, or None; got {ax!r}.")
    return ax
