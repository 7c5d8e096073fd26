"""A search's scores as a heat map over two of its parameters."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skdl.plotting.canvas import add_colorbar, format_score
from skdl.plotting.parameters import Placing, as_categories, choose_axes, label_axis
from skdl.plotting.scores import Scores

MAX_VALUES = 100
_MAX_ANNOTATED = (16, 9)


@dataclass(frozen=True)
class Cells:
    columns: Placing
    rows: Placing
    scores: np.ndarray  # the best in each cell
    final: np.ndarray  # whether that is from the last round of a halving search
    best: tuple[int, int]

    @classmethod
    def gather(cls, scores: Scores, x: str | None, y: str | None) -> Self:
        names = choose_axes(scores.candidates, x, y)
        columns, rows = (as_categories(scores.candidates, name) for name in names)
        for placing in (columns, rows):
            if (count := len(placing.categories)) > MAX_VALUES:
                raise ValueError(
                    f"{placing.title} takes {count} values, and a heat map shows at most "
                    f"{MAX_VALUES}. Draw it with kind='scatter'."
                )
        shape = len(rows.categories), len(columns.categories)
        means, reached = np.full(shape, np.nan), np.full(shape, -1)
        for at in scores.ranking:
            cell = rows.positions[at], columns.positions[at]
            means[cell], reached[cell] = scores.means[at], scores.rounds[at]
        best = int(rows.positions[scores.best]), int(columns.positions[scores.best])
        return cls(columns, rows, means, reached == reached.max(), best)


def draw_cells(ax: Any, cells: Cells, label: str, cmap: Any) -> Any:
    from matplotlib.patches import Rectangle

    image = ax.imshow(cells.scores, cmap=cmap, aspect="auto", interpolation="nearest")
    add_colorbar(image, label)
    ax.grid(False)
    label_axis(ax.xaxis, cells.columns, room=50)
    label_axis(ax.yaxis, cells.rows)
    if np.less_equal(cells.scores.shape, _MAX_ANNOTATED).all():
        _write_scores(ax, image, cells)
    corner = (cells.best[1] - 0.5, cells.best[0] - 0.5)
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="red", lw=2.5, clip_on=False, zorder=3))
    return image


def _write_scores(ax: Any, image: Any, cells: Cells) -> None:
    size = "medium" if cells.scores.shape[1] <= 6 else "x-small"
    for row, column in np.argwhere(np.isfinite(cells.scores)):
        score = cells.scores[row, column]
        brightness = np.dot(image.to_rgba(score)[:3], [0.299, 0.587, 0.114])
        color = "black" if brightness > 0.5 else "white"
        text = format_score(score) if cells.final[row, column] else f"({format_score(score)})"
        ax.text(column, row, text, ha="center", va="center", color=color, size=size)
