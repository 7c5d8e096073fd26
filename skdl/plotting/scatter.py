"""A search's candidates as points."""

from typing import Any

import numpy as np

from skdl.plotting.canvas import LITERAL, Style, add_colorbar, format_score
from skdl.plotting.parameters import Placing, check_axes, choose_axes, label_axis, varying
from skdl.plotting.scores import Scores

_RING: Style = {
    "marker": "o",
    "ms": 16,
    "mfc": "none",
    "mec": "red",
    "mew": 2,
    "ls": "",
    "zorder": 4,
}
_CROSS: Style = {"marker": "x", "ms": 5, "color": "0.45", "ls": ""}
_DOTS: Style = {"edgecolors": "0.25", "linewidths": 0.5, "zorder": 3}


def choose_panels(scores: Scores, x: str | None, y: str | None) -> list[list[str]]:
    """The parameters of each panel: two against each other, or one against the score."""
    candidates = scores.candidates
    if given := check_axes(candidates, x, y):
        if x is not None:
            return [given]
        return [[name for name in choose_axes(candidates, x, y) if name is not None]]
    # A halving search lists its resource as a parameter, but the size of a point shows that.
    names = [
        name
        for name in varying(candidates)
        if [str(c.get(name)) for c in candidates] != list(map(str, scores.resources))
    ]
    if len(names) > 2 or any(name not in c for c in candidates for name in names):
        return [[name] for name in names]
    return [names[::-1] or varying(candidates) or [choose_axes(candidates, x, y)[0]]]


def draw_plane(ax: Any, scores: Scores, x: Placing, y: Placing, label: str, cmap: Any) -> Any:
    """Two parameters against each other, with the score as colour and better points on top."""
    at, failed = scores.ranking, np.isnan(scores.means)
    ax.set(xscale=x.scale, yscale=y.scale, xmargin=0.07, ymargin=0.07)
    points = ax.scatter(
        x.positions[at], y.positions[at], _sizes(scores)[at], scores.means[at], cmap=cmap, **_DOTS
    )
    # A few runs that diverged would leave one colour for all the others.
    low, high = _colour_range(scores)
    points.set_clim(low, high)
    below, above = low > np.nanmin(scores.means), high < np.nanmax(scores.means)
    extend = ("neither", "min", "max", "both")[below + 2 * above]
    add_colorbar(points, label, extend)
    ax.plot(x.positions[failed], y.positions[failed], **_CROSS)
    ax.plot(x.positions[scores.best], y.positions[scores.best], **_RING)
    _finish_axis(ax.xaxis, x, ax.set_xlim, room=50)
    _finish_axis(ax.yaxis, y, ax.set_ylim)
    return points


def draw_slice(ax: Any, scores: Scores, x: Placing, label: str, room: int) -> Any:
    """One parameter against the score. Candidates without a score lie on the lower edge."""
    at, failed = scores.ranking, np.isnan(scores.means)
    ax.set(xscale=x.scale, xmargin=0.07, ymargin=0.08)
    points = ax.scatter(x.positions[at], scores.means[at], _sizes(scores)[at], alpha=0.7, **_DOTS)
    edge = {"transform": ax.get_xaxis_transform(), "clip_on": False, "in_layout": False}
    ax.plot(x.positions[failed], np.zeros(failed.sum()), **_CROSS, **edge)
    ax.plot(x.positions[scores.best], scores.means[scores.best], **_RING)
    _finish_axis(ax.xaxis, x, ax.set_xlim, room=room)
    ax.set_ylabel(label, **LITERAL)
    return points


def add_legend(ax: Any, scores: Scores, *, outside: bool, best_is_drawn: bool) -> None:
    """`outside` puts it under the figure, where it hides no point. That needs the whole figure."""
    from matplotlib.lines import Line2D

    best = f"best: {format_score(scores.means[scores.best])}"
    entries: dict[str, Style] = {
        best if best_is_drawn else f"{best} (not on these axes)": _RING | {"ms": 10}
    }
    if failures := np.isnan(scores.means).sum():
        entries[f"no score: {failures}"] = _CROSS
    if scores.rounds.max() > 0:
        for at in (scores.rounds.argmin(), scores.rounds.argmax()):
            text = f"round {scores.rounds[at] + 1}"
            text += f" (resources: {scores.resources[at]:,})" if scores.resources[at] else ""
            entries[text] = {
                "marker": "o",
                "ms": _sizes(scores)[at] ** 0.5,
                "color": "0.6",
                "ls": "",
            }
    handles = [Line2D([], [], label=text, **style) for text, style in entries.items()]
    if outside:
        columns = 2 if len(handles) == 4 else 3
        style = {"frameon": False, "handletextpad": 0.1, "columnspacing": 0.8}
        ax.figure.legend(handles=handles, loc="outside lower center", ncols=columns, **style)
    else:
        ax.legend(handles=handles, fontsize="small", framealpha=0.5)


def _sizes(scores: Scores) -> np.ndarray:
    if last := scores.rounds.max():
        return (4 + 7 * scores.rounds / last) ** 2
    return np.full(len(scores.means), 45 if len(scores.means) <= 200 else 16)


def _colour_range(scores: Scores) -> tuple[float, float]:
    """The range of the scores, without the outliers at the bad end."""
    low, first, third, high = np.nanpercentile(scores.means, [0, 25, 75, 100])
    reach = 3 * (third - first) or np.inf
    if scores.greater_is_better:
        return max(low, first - reach), high
    return low, min(high, third + reach)


def _finish_axis(axis: Any, placing: Placing, set_limits: Any, room: float = np.inf) -> None:
    label_axis(axis, placing, room=room)
    if placing.categories:
        set_limits(-0.5, len(placing.categories) - 0.5)
