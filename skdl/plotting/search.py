"""A heat map of a search's scores."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any, Self

import numpy as np

from skdl.checks import check_choice, check_integer
from skdl.plotting.canvas import LITERAL, get_axes
from skdl.plotting.grid import best_per_cell, choose_axes, place

_MAX_ANNOTATED = (16, 9)
_MAX_TICKS = 20
_LINE = 28


class SearchDisplay:
    """A heat map of mean test scores over two parameters, with the best cell framed.

    Create it with `from_estimator`. Each cell shows the best score over all other parameters. A
    cell that was not tried, or whose fits all failed, is blank. In a halving search a cell shows
    the last round that it reached, in brackets if that was not the final one.

    Parameters
    ----------
    cv_results : dict
        A search's ``cv_results_``.
    x, y : str, default=None
        The parameters along the columns and the rows. They are needed if more than two vary.
    metric : str, default="score"
        Which of several scorers to show.
    best_index : int, default=None
        The candidate whose cell is framed. None means the best score.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where the map is drawn.
    im_ : AxesImage
        The coloured cells.
    scores_ : ndarray of shape (rows, columns)
        The cells' scores, NaN where blank.
    best_cell_ : tuple of int
        The row and column of the framed cell.
    """

    def __init__(
        self,
        cv_results: Mapping[str, Any],
        x: str | None = None,
        y: str | None = None,
        *,
        metric: str = "score",
        best_index: int | None = None,
    ) -> None:
        self.cv_results = cv_results
        self.x = x
        self.y = y
        self.metric = metric
        self.best_index = best_index

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        x: str | None = None,
        y: str | None = None,
        *,
        metric: str | None = None,
        cmap: Any = "viridis",
        ax: Any = None,
    ) -> Self:
        """Draw the scores of a fitted search.

        Parameters
        ----------
        estimator : search
            A fitted `GridSearchCV`, `RandomizedSearchCV` or halving search.
        x, y : str, default=None
            The parameters along the columns and the rows, named as in the grid. They are needed
            if more than two vary. Each may take at most 100 values.
        metric : str, default=None
            Which of several scorers to show. None means the one that `refit` names, and then
            the search's own choice is framed.
        cmap : str or Colormap, default="viridis"
            The colours.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : SearchDisplay
        """
        if not hasattr(estimator, "cv_results_"):
            raise ValueError(
                f"This {type(estimator).__name__} has no cv_results_. estimator must be a fitted "
                "search, such as GridSearchCV(...).fit(X, y)."
            )
        results, refit = estimator.cv_results_, getattr(estimator, "refit", None)
        own_metric = refit if f"mean_test_{refit}" in results else "score"
        shown: Any = own_metric if metric is None else metric
        best_index = getattr(estimator, "best_index_", None) if shown == own_metric else None
        return cls(results, x, y, metric=shown, best_index=best_index).plot(ax, cmap=cmap)

    def plot(self, ax: Any = None, *, cmap: Any = "viridis") -> Self:
        """Draw the heat map. The parameters are those of `from_estimator`."""
        results, prefix = self.cv_results, "mean_test_"
        metrics = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
        metric = check_choice("metric", self.metric, metrics)
        candidates = list(results["params"])
        x, y = choose_axes(candidates, self.x, self.y)
        x_labels, columns = place(candidates, x)
        y_labels, rows = place(candidates, y)
        scores, rounds = best_per_cell(results, metric, rows, columns)
        if np.isnan(scores).all():
            raise ValueError(
                f"No candidate has a finite {metric}. Search with error_score='raise'."
            )
        final = rounds == rounds.max()
        if self.best_index is None:
            row, column = divmod(int(np.nanargmax(np.where(final, scores, np.nan))), len(x_labels))
        else:
            best = check_integer("best_index", self.best_index, low=0, high=len(rows) - 1)
            row, column = rows[best], columns[best]

        ax = get_axes(ax)
        image = ax.imshow(scores, cmap=cmap, aspect="auto", interpolation="nearest")
        ax.figure.colorbar(image, ax=ax).set_label(f"mean test {metric}", **LITERAL)
        ax.grid(False)
        _label_axis(ax.xaxis, x, x_labels, slant=max(map(len, x_labels)) * len(x_labels) > 50)
        _label_axis(ax.yaxis, y, y_labels, slant=False)
        if np.less_equal(scores.shape, _MAX_ANNOTATED).all():
            _write_scores(ax, image, scores, final)
        _frame(ax, row, column)
        self.ax_, self.figure_, self.im_ = ax, ax.figure, image
        self.scores_, self.best_cell_ = scores, (row, column)
        return self


def _label_axis(axis: Any, name: str | None, labels: list[str], slant: bool) -> None:
    if name is None:
        axis.set_ticks([])
        return
    ticks = range(0, len(labels), -(-len(labels) // _MAX_TICKS))
    texts = [_wrap(labels[tick]) for tick in ticks]
    style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slant else {}
    axis.set_ticks(ticks, texts, **LITERAL, **style)
    axis.set_label_text(name, **LITERAL)


def _wrap(label: str) -> str:
    """At most four short lines. An estimator's name stays apart from its arguments."""
    if len(label) <= _LINE:
        return label
    name, bracket, arguments = label.partition("(")
    lines = wrap(name, _LINE) + wrap(bracket + arguments, _LINE)
    return "\n".join(lines[:4]) + ("…" if len(lines) > 4 else "")


def _write_scores(ax: Any, image: Any, scores: np.ndarray, final: np.ndarray) -> None:
    size = "medium" if scores.shape[1] <= 6 else "x-small"
    for row, column in np.argwhere(np.isfinite(scores)):
        score = scores[row, column]
        text = f"{score:,.0f}" if 1e3 <= abs(score) < 1e7 else f"{score:#.4g}"
        brightness = np.dot(image.to_rgba(score)[:3], [0.299, 0.587, 0.114])
        color = "black" if brightness > 0.5 else "white"
        text = text if final[row, column] else f"({text})"
        ax.text(column, row, text, ha="center", va="center", color=color, size=size)


def _frame(ax: Any, row: int, column: int) -> None:
    from matplotlib.patches import Rectangle

    corner = (column - 0.5, row - 0.5)
    frame = Rectangle(corner, 1, 1, fill=False, color="red", lw=2.5, clip_on=False, zorder=3)
    ax.add_patch(frame)
