"""Training and validation curves."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from skdl.checks import check_choice, check_integer, check_number
from skdl.plotting.canvas import LITERAL, get_axes

History = Mapping[str, Sequence[float]]


class HistoryDisplay:
    """Training and validation curves of one fit, or their mean and spread over several.

    Create it with `from_estimator`. A band is one standard deviation over the fits. A fit that
    has ended goes on counting with its last value, and from there the mean is dotted.

    Parameters
    ----------
    histories : list of dict
        One ``history_`` for each fit: lists of values by epoch, under Keras's names.
    metric : str, default="loss"
        The name to draw, together with its ``val_`` counterpart.
    best_epoch : int, default=None
        The epoch to mark, counted from 1. None means that of the lowest mean validation loss,
        among the epochs that every fit reached.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where the curves are drawn.
    lines_ : dict of Line2D
        The solid curves, under "training" and, if there is one, "validation".
    best_epoch_ : int or None
        The best epoch, or None without validation.
    """

    def __init__(
        self, histories: Sequence[History], *, metric: str = "loss", best_epoch: int | None = None
    ) -> None:
        self.histories = histories
        self.metric = metric
        self.best_epoch = best_epoch

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        metric: str = "loss",
        skip_epochs: int = 0,
        smoothing: float = 0.0,
        ax: Any = None,
    ) -> Self:
        """Draw the curves of a fitted network.

        Parameters
        ----------
        estimator : estimator, list of estimators or dict
            A network, or a Pipeline, search or `Forecaster` around one. Also a list of these, or
            the result of ``cross_validate(..., return_estimator=True)``. If early stopping chose
            the best epoch, that one is marked: for several fits, their median.
        metric : str, default="loss"
            A name in ``history_``, such as "accuracy".
        skip_epochs : int, default=0
            Leave out this many first epochs, whose large values flatten the rest.
        smoothing : float, default=0.0
            Exponential smoothing, below 1: the weight of each epoch relative to the next.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : HistoryDisplay
        """
        networks = [_find_network(fit) for fit in _list_fits(estimator)]
        chosen: list[Any] = [getattr(network, "best_epoch_", None) for network in networks]
        best_epoch = None if None in chosen else round(float(np.median(chosen)))
        histories = [network.history_ for network in networks]
        display = cls(histories, metric=metric, best_epoch=best_epoch)
        return display.plot(ax, skip_epochs=skip_epochs, smoothing=smoothing)

    def plot(self, ax: Any = None, *, skip_epochs: int = 0, smoothing: float = 0.0) -> Self:
        """Draw the curves. The parameters are those of `from_estimator`."""
        skip_epochs = check_integer("skip_epochs", skip_epochs, low=0)
        smoothing = check_number("smoothing", smoothing, below=1)
        curves = self._curves()
        lengths = [len(history[self.metric]) for history in self.histories]
        shortest = min(lengths)
        if skip_epochs >= shortest:
            raise ValueError(
                f"skip_epochs must be below {shortest}, the number of epochs in the shortest "
                f"history; got {skip_epochs}."
            )
        best_epoch = self._find_best_epoch(shortest)

        ax = get_axes(ax)
        self.lines_ = {}
        for label, table in curves.items():
            table = table.iloc[skip_epochs:]
            smooth = table.ewm(alpha=1 - smoothing).mean().where(table.notna())
            self.lines_[label] = _draw(ax, _prolonged(smooth, lengths), shortest, label)
        if max(lengths) > shortest:
            ax.plot([], [], color="0.4", ls=":", label="ended fits keep their last value")
        if best_epoch is not None:
            # A skipped best epoch is named in the legend, but does not stretch the axis.
            place = best_epoch if best_epoch > skip_epochs else np.nan
            label = f"{self._name_best_epoch()}: {best_epoch}"
            ax.axvline(place, color="0.4", ls="--", lw=1, label=label)
        ax.set_xlabel("epoch")
        ax.set_ylabel(f"{self.metric} (smoothed)" if smoothing else self.metric, **LITERAL)
        if ax.get_xscale() == "linear":
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        n_fits = len(self.histories)
        ax.legend(title=f"mean ± SD of {n_fits} fits" if n_fits > 1 else None)
        self.ax_, self.figure_, self.best_epoch_ = ax, ax.figure, best_epoch
        return self

    def _curves(self) -> dict[str, pd.DataFrame]:
        if isinstance(self.histories, Mapping) or not self.histories:
            raise ValueError("histories must be a list with one history_ dict for each fit.")
        shared = [name for name in self.histories[0] if all(name in h for h in self.histories)]
        metric = check_choice("metric", self.metric, [n for n in shared if n[:4] != "val_"])
        curves = {"training": self._table(metric)}
        if self._has_every_epoch(f"val_{metric}"):
            curves["validation"] = self._table(f"val_{metric}")
        elif any(f"val_{metric}" in history for history in self.histories):
            warnings.warn(
                f"val_{metric} is not drawn, because it was not recorded in every epoch.",
                stacklevel=3,
            )
        return curves

    def _has_every_epoch(self, name: str) -> bool:
        return all(len(h.get(name, ())) == len(h[self.metric]) for h in self.histories)

    def _table(self, name: str) -> pd.DataFrame:
        """A row for each epoch and a column for each fit, with NaN after a fit's end."""
        table = pd.concat([pd.Series(h[name], dtype=float) for h in self.histories], axis=1)
        return table.set_axis(table.index + 1)

    def _name_best_epoch(self) -> str:
        if self.best_epoch is None:  # it need not be the best by the metric that is drawn
            return "best epoch" if self.metric == "loss" else "best epoch by loss"
        return "median best epoch" if len(self.histories) > 1 else "best epoch"

    def _find_best_epoch(self, shortest: int) -> int | None:
        if self.best_epoch is not None:
            return check_integer("best_epoch", self.best_epoch)
        if not self._has_every_epoch("val_loss"):
            return None
        losses = self._table("val_loss").loc[:shortest].mean(axis=1, skipna=False).dropna()
        return int(losses.idxmin()) if len(losses) else None


def _prolonged(table: pd.DataFrame, lengths: list[int]) -> pd.DataFrame:
    """Each fit stays at its last value, since a mean would jump if one dropped out of it."""
    ended = table.index.to_numpy()[:, None] > np.array(lengths)
    last = [table.loc[length].iloc[fit] for fit, length in enumerate(lengths)]
    return pd.DataFrame(np.where(ended, last, table), index=table.index)


def _draw(ax: Any, table: pd.DataFrame, shortest: int, label: str) -> Any:
    mean, spread = table.mean(axis=1, skipna=False), table.std(axis=1, ddof=0, skipna=False)
    common, rest = mean.loc[:shortest], mean.loc[shortest:]
    marker = "o" if len(common) == 1 else None
    (line,) = ax.plot(common.index.to_numpy(), common.to_numpy(), label=label, marker=marker)
    color = line.get_color()
    if len(rest) > 1:
        ax.plot(rest.index.to_numpy(), rest.to_numpy(), color=color, linestyle=":")
    if table.shape[1] > 1:
        ax.fill_between(table.index, mean - spread, mean + spread, color=color, alpha=0.2, lw=0)
    return line


def _list_fits(estimator: Any) -> list[Any]:
    if isinstance(estimator, Mapping):
        if "estimator" not in estimator:
            raise ValueError(
                "This dict holds no estimators. Call cross_validate with return_estimator=True."
            )
        estimator = estimator["estimator"]
    fits = list(estimator) if isinstance(estimator, list | tuple | np.ndarray) else [estimator]
    if not fits:
        raise ValueError("estimator is an empty list; it needs at least one fitted network.")
    return fits


def _find_network(estimator: Any) -> Any:
    network = next(_networks_in(estimator), None)
    if network is None:
        raise ValueError(
            f"This {type(estimator).__name__} holds no history_. Pass a fitted network, or a "
            "fitted Pipeline, Forecaster or search (with refit) around one."
        )
    return network


def _networks_in(estimator: Any) -> Iterator[Any]:
    """The fitted networks in an estimator, those in later Pipeline steps first."""
    if isinstance(getattr(estimator, "history_", None), Mapping):
        yield estimator
    if isinstance(estimator, Pipeline):
        for _, step in reversed(estimator.steps):
            yield from _networks_in(step)
    for name in ("best_estimator_", "estimator_", "regressor_"):
        if hasattr(estimator, name):
            yield from _networks_in(getattr(estimator, name))
