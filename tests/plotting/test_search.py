import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skdl import SearchDisplay


class Model(BaseEstimator):
    def __init__(self, layers=1, units=0, extra=None):
        self.layers, self.units, self.extra = layers, units, extra

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return self.units - self.layers + (0.5 if self.extra == "bonus" else 0)


def search(grid, **params):
    return GridSearchCV(Model(), grid, cv=2, **params).fit(np.ones((4, 1)))


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_cells_labels_and_frame():
    display = SearchDisplay.from_estimator(search({"layers": [2, 1], "units": [8, 32, 16]}))
    assert_array_equal(display.im_.get_array(), [[7, 15, 31], [6, 14, 30]])
    ax = display.ax_
    assert (ax.get_xlabel(), labels(ax.xaxis)) == ("units", ["8", "16", "32"])
    assert (ax.get_ylabel(), labels(ax.yaxis)) == ("layers", ["1", "2"])
    assert (display.best_cell_, ax.patches[0].get_xy()) == ((0, 2), (1.5, -0.5))
    assert {text.get_position(): text.get_text() for text in ax.texts}[2, 1] == "30.00"


def test_other_parameters_are_at_their_best(pyplot):
    fitted = search({"layers": [1, 2], "units": [8, 16], "extra": ["bonus", None]})
    ax = pyplot.subplots()[1]
    display = SearchDisplay.from_estimator(fitted, x="layers", y="units", ax=ax)
    assert display.ax_ is ax
    assert_array_equal(display.scores_, [[7.5, 6.5], [15.5, 14.5]])
    with pytest.raises(ValueError, match="Choose two"):
        SearchDisplay.from_estimator(fitted)


@pytest.mark.parametrize("axes", [{}, {"x": "units"}, {"y": "units"}])
def test_one_parameter_gives_one_row(axes):
    display = SearchDisplay.from_estimator(search({"units": [2, 3], "layers": [1]}), **axes)
    assert_array_equal(display.scores_, [[1, 2]])


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_failed_and_untried_cells_are_blank():
    grid = [{"units": [2], "extra": ["a"]}, {"units": [3]}, {"units": [np.nan], "extra": ["a"]}]
    display = SearchDisplay.from_estimator(search(grid), "units", "extra")
    assert labels(display.ax_.yaxis) == ["a", "(not set)"]
    assert_array_equal(display.scores_, [[1, np.nan, np.nan], [np.nan, 2, np.nan]])
    assert len(display.ax_.texts) == 2


def test_values_of_any_kind_stay_text():
    values = [r"$\oops$", [8, 4], None, Ridge(alpha=2), np.tanh, np.float64(0.1) * 3]
    display = SearchDisplay.from_estimator(search({"extra": values}))
    display.figure_.canvas.draw()
    expected = ["0.3", r"$\oops$", "[8, 4]", "None", "Ridge(alpha=2)", "tanh"]
    assert labels(display.ax_.xaxis) == expected


def test_values_that_are_equal_or_look_alike_keep_their_own_cells():
    values = [0.5, 0.99999, 1, 1.0, True, "1"]
    results = {"params": [{"min_df": value} for value in values], "mean_test_score": range(6)}
    display = SearchDisplay(results).plot()
    assert_array_equal(display.scores_, [range(6)])
    assert labels(display.ax_.xaxis) == ["0.5", "0.99999", "1", "1.0", "True", "'1'"]


def test_several_scorers():
    scoring = {"wide": lambda model, X: model.units, "narrow": lambda model, X: -model.units}
    fitted = search({"units": [1, 2]}, scoring=scoring, refit="wide")
    assert SearchDisplay.from_estimator(fitted).best_cell_ == (0, 1)
    assert SearchDisplay.from_estimator(fitted, metric="narrow").best_cell_ == (0, 0)
    with pytest.raises(ValueError, match="metric must be one of 'wide', 'narrow'"):
        SearchDisplay.from_estimator(search({"units": [1, 2]}, scoring=scoring, refit=False))


def test_the_search_s_own_choice_is_framed():
    fitted = search({"units": [1, 2]}, refit=lambda results: 0)
    assert SearchDisplay.from_estimator(fitted).best_cell_ == (0, 0)


def test_halving_shows_each_cell_s_last_round():
    results = {
        "params": [{"units": 1}, {"units": 2}, {"units": 2}],
        "iter": [0, 0, 1],
        "mean_test_score": [0.8, 0.9, 0.7],
    }
    display = SearchDisplay(results, kind="heatmap").plot()
    assert [text.get_text() for text in display.ax_.texts] == ["(0.8000)", "0.7000"]
    assert display.best_cell_ == (0, 1)


def test_equal_scores_get_no_made_up_range():
    display = SearchDisplay.from_estimator(search({"extra": ["a", "b"]}))
    assert list(display.im_.colorbar.get_ticks()) == [-1]


def test_bad_input_opens_no_figure(pyplot):
    fitted = search({"units": [1, 2]})
    with pytest.raises(ValueError, match="fitted search"):
        SearchDisplay.from_estimator(GridSearchCV(Model(), {}))
    with pytest.raises(ValueError, match=r"x must.*Did you mean 'units'"):
        SearchDisplay.from_estimator(fitted, x="unit")
    with pytest.raises(ValueError, match="different parameters"):
        SearchDisplay.from_estimator(fitted, "units", "units")
    with pytest.raises(ValueError, match="No candidate has a finite score"):
        SearchDisplay({"params": [{"a": 1}], "mean_test_score": [np.nan]}).plot()
    many = {"params": [{"a": i} for i in range(101)], "mean_test_score": np.ones(101)}
    with pytest.raises(ValueError, match=r"at most 100.*kind='scatter'"):
        SearchDisplay(many, kind="heatmap").plot()
    with pytest.raises(ValueError, match="kind must"):
        SearchDisplay.from_estimator(fitted, kind="bars")
    with pytest.raises(ValueError, match="needs the keys 'params'"):
        SearchDisplay({"mean_test_score": [1]}).plot()
    assert not pyplot.get_fignums()
