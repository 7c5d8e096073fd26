"""A search's scores, as a heat map or a scatter plot."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from skdl.checks import check_choice
from skdl.plotting.canvas import get_axes, new_panels
from skdl.plotting.grid import MAX_VALUES, Cells, draw_cells
from skdl.plotting.parameters import as_categories, as_drawn, choose_axes
from skdl.plotting.scatter import add_legend, choose_panels, draw_plane, draw_slice
from skdl.plotting.scores import Scores
from skdl.plotting.searches import read_search


class SearchDisplay:
    """A search's mean test scores, as a heat map or a scatter plot, with the best marked in red.

    Create it with `from_estimator`. A scatter plot has a point for each candidate, and a cross for
    each that has no score. In a halving search, later rounds have larger points.

    A heat map's cell shows the best score over all other parameters. A cell that was not tried, or
    whose fits all failed, is blank. In a halving search a cell shows the last round that it
    reached, in brackets if that was not the final one.

    Parameters
    ----------
    cv_results : dict
        A search's ``cv_results_``.
    x, y : str, default=None
        The parameters along the axes, as in `from_estimator`.
    metric : str, default="score"
        Which of several scorers to show.
    best_index : int, default=None
        The candidate to mark. None means the best score.
    kind : {"auto", "heatmap", "scatter"}, default="auto"
        "auto" means a heat map, unless the search halves or an axis has over 100 values.
    score_label : str, default=None
        What to call the scores. None means "mean test" and `metric`.
    distributions : dict, default=None
        What each parameter was drawn from, which tells whether its axis is logarithmic. Without
        it, that is judged from the values.
    greater_is_better : bool, default=True
        False if the search looked for the lowest score.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where the scores are drawn. Of several panels, `ax_` is the first.
    axes_ : list of matplotlib Axes
        All panels.
    im_ : AxesImage or None
        A heat map's cells.
    points_ : list of PathCollection
        A scatter plot's points, for each panel.
    """

    def __init__(
        self,
        cv_results: Mapping[str, Any],
        x: str | None = None,
        y: str | None = None,
        *,
        metric: str = "score",
        best_index: int | None = None,
        kind: str = "auto",
        score_label: str | None = None,
        distributions: Mapping[str, Any] | None = None,
        greater_is_better: bool = True,
    ) -> None:
        self.cv_results = cv_results
        self.x = x
        self.y = y
        self.metric = metric
        self.best_index = best_index
        self.kind = kind
        self.score_label = score_label
        self.distributions = distributions
        self.greater_is_better = greater_is_better

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        x: str | None = None,
        y: str | None = None,
        *,
        metric: str | None = None,
        kind: str = "auto",
        cmap: Any = "viridis",
        ax: Any = None,
    ) -> Self:
        """Draw the scores of a fitted search.

        Parameters
        ----------
        estimator : search or Optuna study
            A fitted search with ``cv_results_``, such as `GridSearchCV`, `RandomizedSearchCV`, a
            halving search or `OptunaSearchCV`.
        x, y : str, default=None
            The parameters along the axes, named as in the search. If more than two vary, a heat
            map needs both, and a scatter plot without them has a panel for each parameter. A
            scatter plot with `x` alone draws that against the score.
        metric : str, default=None
            Which of several scorers to show. None means the one that `refit` names, and then
            the search's own choice is marked. For a study, None means the first objective.
        kind : {"auto", "heatmap", "scatter"}, default="auto"
            "auto" means a heat map for a `GridSearchCV` with at most 100 values along each axis,
            and otherwise a scatter plot.
        cmap : str or Colormap, default="viridis"
            The colours of the scores over two parameters.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : SearchDisplay
        """
        if kind == "auto" and not hasattr(estimator, "param_grid"):
            kind = "scatter"
        return cls(x=x, y=y, kind=kind, **read_search(estimator, metric)).plot(ax, cmap=cmap)

    def plot(self, ax: Any = None, *, cmap: Any = "viridis") -> Self:
        """Draw the scores. The parameters are those of `from_estimator`."""
        kind = check_choice("kind", self.kind, ("auto", "heatmap", "scatter"))
        scores = self._scores()
        label = self.score_label or f"mean test {self.metric}"
        if kind == "scatter" or (kind == "auto" and not self._suits_a_heat_map(scores)):
            self._scatter(ax, scores, label, cmap)
        else:
            cells = self._cells()
            self.axes_, self.points_ = [get_axes(ax)], list[Any]()
            self.im_ = draw_cells(self.axes_[0], cells, label, cmap)
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        return self

    @property
    def scores_(self) -> np.ndarray:
        """The heat map's scores by row and column, NaN where blank, if one could be drawn."""
        return self._cells().scores

    @property
    def best_cell_(self) -> tuple[int, int]:
        """The row and column of the best candidate in `scores_`."""
        return self._cells().best

    def _scores(self) -> Scores:
        return Scores.read(self.cv_results, self.metric, self.best_index, self.greater_is_better)

    def _cells(self) -> Cells:
        return Cells.gather(self._scores(), self.x, self.y)

    def _suits_a_heat_map(self, scores: Scores) -> bool:
        return "iter" not in self.cv_results and all(
            len(as_categories(scores.candidates, name).categories) <= MAX_VALUES
            for name in choose_axes(scores.candidates, self.x, self.y)
        )

    def _scatter(self, ax: Any, scores: Scores, label: str, cmap: Any) -> None:
        panels, drawn_from = choose_panels(scores, self.x, self.y), self.distributions or {}
        if ax is not None and len(panels) > 1:
            raise ValueError(
                f"This search varies {[name for (name,) in panels]}, and ax holds one panel. "
                "Choose with x=, or x= and y=, or leave ax out."
            )
        self.axes_ = new_panels(len(panels)) if len(panels) > 1 else [get_axes(ax)]
        self.im_, self.points_ = None, []
        best_is_drawn = False
        for panel, names in zip(self.axes_, panels, strict=True):
            x, *y = (as_drawn(scores.candidates, name, drawn_from.get(name)) for name in names)
            best_is_drawn |= not any(np.isnan(axis.positions[scores.best]) for axis in (x, *y))
            if y:
                self.points_.append(draw_plane(panel, scores, x, y[0], label, cmap))
            elif len(panels) == 1:
                self.points_.append(draw_slice(panel, scores, x, label, room=50))
            else:
                title = label if panel.get_subplotspec().is_first_col() else ""
                self.points_.append(draw_slice(panel, scores, x, title, room=30))
        add_legend(self.axes_[0], scores, outside=ax is None, best_is_drawn=best_is_drawn)
