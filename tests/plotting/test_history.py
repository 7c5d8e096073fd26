import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdl import Forecaster, HistoryDisplay

X, y = np.arange(20.0).reshape(10, 2), np.arange(10.0)
HISTORY = {"loss": [9, 4, 2, 1], "val_loss": [8, 3, 4, 5], "accuracy": [0.1, 0.2, 0.3, 0.4]}


class Network(DummyRegressor):
    def fit(self, X, y):
        self.history_ = HISTORY
        return super().fit(X, y)


def fitted(best_epoch=None, **history):
    return SimpleNamespace(history_=history or HISTORY, best_epoch_=best_epoch)


def points(display, name):
    return display.lines_[name].get_xydata().tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Network().fit(X, y),
        lambda: make_pipeline(StandardScaler(), Network()).fit(X, y),
        lambda: GridSearchCV(make_pipeline(Network()), {}, cv=2).fit(X, y),
        lambda: Forecaster(make_pipeline(Network()), window=2).fit(y),
        lambda: cross_validate(Network(), X, y, cv=2, return_estimator=True),
        lambda: cross_validate(Network(), X, y, cv=2, return_estimator=True)["estimator"],
    ],
)
def test_the_network_is_found(make):
    display = HistoryDisplay.from_estimator(make())
    assert points(display, "training") == [[1, 9], [2, 4], [3, 2], [4, 1]]
    assert points(display, "validation") == [[1, 8], [2, 3], [3, 4], [4, 5]]
    assert display.best_epoch_ == 2


def test_folds_of_different_lengths():
    folds = [fitted(loss=[4, 2], val_loss=[6, 4]), fitted(loss=[2, 2, 1], val_loss=[4, 2, 0])]
    display = HistoryDisplay.from_estimator(folds)
    assert points(display, "validation") == [[1, 5], [2, 3]]
    dotted = [line for line in display.ax_.lines if line.get_linestyle() == ":"]
    assert dotted[1].get_xydata().tolist() == [[2, 3], [3, 2]]
    band = display.ax_.collections[1].get_paths()[0].vertices
    assert set(band[band[:, 0] == 1, 1]) == {4, 6}
    assert display.best_epoch_ == 2


def test_skipped_epochs_stay_out_of_the_smoothing():
    display = HistoryDisplay.from_estimator(fitted(), skip_epochs=np.int64(2), smoothing=0.5)
    assert_allclose(points(display, "training"), [[3, 2], [4, (0.5 * 2 + 1) / 1.5]])
    assert display.ax_.get_xlim()[0] > 2.5


@pytest.mark.parametrize("options", [{}, {"smoothing": 0.9, "skip_epochs": 1}])
def test_neither_mean_nor_band_jumps_when_a_fold_ends(options):
    folds = [fitted(loss=[9, 9]), fitted(loss=[1, 1, 1, 1]), fitted(loss=[2, 2, 2])]
    ax = HistoryDisplay.from_estimator(folds, **options).ax_
    assert_allclose(ax.lines[1].get_xydata(), [[2, 4], [3, 4], [4, 4]])
    assert_allclose(abs(ax.collections[0].get_paths()[0].vertices[:, 1] - 4), np.std([9, 1, 2]))


def test_a_fold_s_nan_leaves_a_gap_and_no_jump():
    display = HistoryDisplay.from_estimator([fitted(loss=[9, np.nan, 9]), fitted(loss=[1, 1, 1])])
    assert_allclose(display.lines_["training"].get_ydata(), [5, np.nan, 5])


def test_the_legend_says_that_the_loss_chose_the_epoch():
    legend = HistoryDisplay.from_estimator(fitted(), metric="accuracy").ax_.get_legend()
    assert legend.get_texts()[-1].get_text() == "best epoch by loss: 2"


@pytest.mark.parametrize(("chosen", "marked"), [([4], 4), ([1, 3, 4], 3), ([4, None], 2)])
def test_the_epoch_that_early_stopping_chose_is_marked(chosen, marked):
    display = HistoryDisplay.from_estimator([fitted(epoch) for epoch in chosen])
    assert list(display.ax_.lines[-1].get_xdata()) == [marked, marked]


def test_a_metric_without_validation_on_given_axes(pyplot):
    ax = pyplot.subplots(1, 2)[1][1]
    display = HistoryDisplay.from_estimator(fitted(accuracy=[0.5]), metric="accuracy", ax=ax)
    assert (display.ax_, list(display.lines_), display.best_epoch_) == (ax, ["training"], None)
    assert len(pyplot.get_fignums()) == 1


def test_validation_in_some_epochs_only_is_not_misplaced():
    with pytest.warns(UserWarning, match="every epoch"):
        display = HistoryDisplay.from_estimator(fitted(loss=[3, 2, 1, 0], val_loss=[2, 1]))
    assert list(display.lines_) == ["training"]


def test_a_metric_name_stays_text():
    name = r"$\oops$"
    display = HistoryDisplay.from_estimator(fitted(**{name: [1, 2]}), metric=name)
    display.figure_.canvas.draw()
    assert display.ax_.get_ylabel() == name


@pytest.mark.parametrize(
    ("estimator", "params", "message"),
    [
        (Network(), {}, "fitted network"),
        ([], {}, "empty list"),
        ({"test_score": [1]}, {}, "return_estimator=True"),
        (fitted(), {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (fitted(), {"skip_epochs": 4}, "skip_epochs must be below 4"),
        (fitted(), {"skip_epochs": True}, "skip_epochs must"),
        (fitted(), {"smoothing": 1}, "smoothing must"),
        (fitted(), {"smoothing": np.nan}, "smoothing must"),
        (fitted(), {"ax": "left"}, "ax must"),
    ],
)
def test_bad_input_opens_no_figure(estimator, params, message, pyplot):
    with pytest.raises(ValueError, match=message):
        HistoryDisplay.from_estimator(estimator, **params)
    assert not pyplot.get_fignums()


def test_missing_matplotlib_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        HistoryDisplay.from_estimator(fitted())
