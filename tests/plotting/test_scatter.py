from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, RandomizedSearchCV

from skdl import SearchDisplay

X = np.ones((8, 1))
RATE = stats.loguniform(1e-4, 1)


class Model(BaseEstimator):
    def __init__(self, rate=0.01, units=0, extra=None, epochs=0):
        self.rate, self.units, self.extra, self.epochs = rate, units, extra, epochs

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return self.units - self.epochs - abs(self.rate - 0.01)


def search(space, n_iter=12):
    return RandomizedSearchCV(Model(), space, n_iter=n_iter, cv=2, random_state=0).fit(X)


def scatter(values, scores=None, **options):
    results = {
        "params": [{} if value == "unset" else {"a": value} for value in values],
        "mean_test_score": np.arange(len(values)) if scores is None else scores,
    }
    return SearchDisplay(results, kind="scatter", **options).plot()


def marked(ax, marker):
    return next(line for line in ax.lines if line.get_marker() == marker).get_xydata().tolist()


def legend(display):
    return [text.get_text() for text in display.figure_.legends[0].get_texts()]


def test_two_parameters_are_drawn_against_each_other():
    fitted = search({"rate": RATE, "units": stats.randint(1, 100)})
    display = SearchDisplay.from_estimator(fitted, "rate", "units")
    ax, (points,), results = display.ax_, display.points_, fitted.cv_results_
    assert (ax.get_xlabel(), ax.get_xscale()) == ("rate", "log")
    assert (ax.get_ylabel(), ax.get_yscale()) == ("units", "linear")
    expected = np.c_[results["param_rate"], results["param_units"], results["mean_test_score"]]
    drawn = np.c_[points.get_offsets(), points.get_array()]
    assert_allclose(drawn, expected[expected[:, 2].argsort()])  # better points lie on top
    assert marked(ax, "o") == [[fitted.best_params_["rate"], fitted.best_params_["units"]]]
    assert display.scores_[display.best_cell_] == fitted.best_score_


def test_more_parameters_get_a_panel_each(pyplot):
    fitted = search({"rate": RATE, "units": stats.randint(1, 100), "extra": ["b", "a"]})
    display = SearchDisplay.from_estimator(fitted)
    assert [ax.get_xlabel() for ax in display.figure_.axes] == ["extra", "rate", "units"]
    assert all(marked(ax, "o")[0][1] == fitted.best_score_ for ax in display.axes_)
    ax = pyplot.subplots()[1]
    with pytest.raises(ValueError, match=r"ax holds one panel.*x="):
        SearchDisplay.from_estimator(fitted, ax=ax)
    assert SearchDisplay.from_estimator(fitted, "rate", ax=ax).axes_ == [ax]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("rate", "mean test score")
    assert ax.get_legend() and not ax.figure.legends


@pytest.mark.parametrize(
    ("values", "distribution", "scale"),
    [
        ([0.2, 0.3, 0.4], stats.loguniform(0.1, 1), "log"),
        ([0.001, 0.01, 0.1], stats.uniform(0, 1), "linear"),
        ([0.001, 0.01, 0.1], None, "log"),
        ([8, 16, 32, 64], None, "log"),
        ([1, 2, 3, 4], None, "linear"),
        (RATE.rvs(30, random_state=0), None, "log"),
        (stats.uniform(0, 1).rvs(30, random_state=0), None, "linear"),
        ([0, *np.logspace(-4, 0, 20)], None, "linear"),
    ],
)
def test_an_axis_has_the_scale_that_its_values_were_drawn_on(values, distribution, scale):
    display = scatter(list(values), distributions={"a": distribution})
    assert display.ax_.get_xscale() == scale
    assert_allclose(display.points_[0].get_offsets()[:, 0], values)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["tanh", r"$\oops$", "relu"], [r"$\oops$", "relu", "tanh"]),
        ([(64, 32), (128,), (16,)], ["(16,)", "(128,)", "(64, 32)"]),
        ([True, False], ["False", "True"]),
        ([8, None, 2], ["2", "8", "None"]),
        ([8, "unset", 2], ["2", "8", "(not set)"]),
        ([0.1, 0, 0.001, 0.01], ["0", "0.001", "0.01", "0.1"]),
    ],
)
def test_categories(values, expected):
    display = scatter(values)
    display.figure_.canvas.draw()
    assert [label.get_text() for label in display.ax_.get_xticklabels()] == expected
    assert sorted(display.points_[0].get_offsets()[:, 0]) == list(range(len(values)))


def test_candidates_that_cannot_be_placed_are_accounted_for():
    display = scatter([*range(10), "unset"], [np.nan, -np.inf, *range(9)])
    assert display.ax_.get_xlabel() == "a (not set in 1)"
    assert [x for x, _ in marked(display.ax_, "x")] == [0, 1]
    assert legend(display) == ["best: 8.000 (not on these axes)", "no score: 2"]


def test_a_run_that_diverged_does_not_take_all_the_colours():
    params = [{"a": i, "b": -i} for i in range(9)]
    results = {"params": params, "mean_test_score": [-1e9, *range(8)]}
    (points,) = SearchDisplay(results, kind="scatter").plot().points_
    assert (points.get_clim(), points.colorbar.extend) == ((-11, 7), "min")


def test_halving_shows_rounds_as_sizes_and_marks_the_last_round_s_best():
    options = {"resource": "epochs", "min_resources": 1, "max_resources": 3, "cv": 2}
    fitted = HalvingGridSearchCV(Model(), {"units": [1, 2, 3]}, **options).fit(X)
    display = SearchDisplay.from_estimator(fitted)
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("units", "mean test score")
    *first, last = display.points_[0].get_sizes()
    assert len(first) == 3 and max(first) < last
    assert marked(display.ax_, "o") == [[3, 0]]
    assert legend(display)[1:] == ["round 1 (resources: 1)", "round 2 (resources: 3)"]


def test_a_grid_too_fine_for_a_heat_map_is_scattered():
    results = {"params": [{"a": i} for i in range(101)], "mean_test_score": np.ones(101)}
    assert len(SearchDisplay(results).plot().points_[0].get_offsets()) == 101


@pytest.fixture
def study():
    optuna = pytest.importorskip("optuna")

    def objective(trial):
        rate = trial.suggest_float(r"$\rate$", 0.1, 1, log=True)
        if rate == 0.1:
            trial.report(-5, step=0)
            raise optuna.TrialPruned
        return rate

    study = optuna.create_study(direction="minimize")
    for rate in (0.1, 0.3, 0.2, 0.4):
        study.enqueue_trial({r"$\rate$": rate})
    study.optimize(objective, n_trials=4)
    return study


def test_a_study_that_minimizes(study):
    display = SearchDisplay.from_estimator(study)
    display.figure_.canvas.draw()
    ax = display.ax_
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "objective (lower is better)")
    assert (marked(ax, "o"), marked(ax, "x")[0][0]) == ([[0.2, 0.2]], 0.1)


def test_results_whose_parameters_are_in_trials(study):
    """As those of OptunaSearchCV, which is in a package of its own."""
    fitted = SimpleNamespace(
        cv_results_={"mean_test_score": [np.nan, 3, 2, 4]},
        trials_=study.trials,
        param_distributions=study.trials[0].distributions,
        best_index_=3,
    )
    ax = SearchDisplay.from_estimator(fitted).ax_
    assert (ax.get_xscale(), marked(ax, "o")) == ("log", [[0.4, 4]])


def test_parameters_that_never_meet_get_a_panel_each():
    found = search([{"rate": RATE}, {"units": stats.randint(1, 999)}], 24)
    display = SearchDisplay.from_estimator(found)
    drawn = [np.ma.count(points.get_offsets()[:, 0]) for points in display.points_]
    assert len(drawn) == 2 and sum(drawn) >= 24
