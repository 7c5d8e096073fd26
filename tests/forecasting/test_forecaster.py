import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.tree import DecisionTreeRegressor

from skdl import Forecaster

TIME = np.arange(160)
WAVES = pd.DataFrame(
    {"fast": 50 + 9 * np.sin(TIME), "slow": np.cos(TIME / 5) - 3},
    index=pd.date_range("2020-01-01", periods=len(TIME), name="day"),
)
TRAIN, LATER = WAVES[:120], WAVES[120:]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def exact(**params):
    return Forecaster(LinearRegression(), window=5, **params)


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("target", [None, ["slow", "fast"]])
def test_waves_are_continued_exactly(horizon, relative, target):
    forecaster = exact(horizon=horizon, relative=relative, target=target).fit(TRAIN)
    expected = LATER[target or ["fast", "slow"]]
    pd.testing.assert_frame_equal(forecaster.forecast(40), expected)
    pd.testing.assert_frame_equal(forecaster.predict(LATER), expected)
    pd.testing.assert_frame_equal(forecaster.forecast(10, after=LATER[:30]), expected[30:])


def test_one_target_gives_a_series():
    forecaster = exact(horizon=3, target="slow").fit(TRAIN)
    pd.testing.assert_series_equal(forecaster.predict(LATER), LATER["slow"])
    pd.testing.assert_series_equal(forecaster.forecast(), LATER["slow"][:3])
    with pytest.raises(ValueError, match="horizon=4, or with target=None"):
        forecaster.forecast(4)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_arrays_give_arrays_of_the_same_shape(shape):
    series = WAVES["fast"].to_numpy().reshape(shape)
    with config_context(transform_output="pandas"):
        forecaster = exact().fit(series[:120].tolist())
        assert_allclose(forecaster.forecast(40), series[120:], strict=True)
        assert_allclose(forecaster.predict(series[120:121]), series[120:121], strict=True)


def test_each_row_gets_the_forecast_made_a_horizon_before_it():
    series = noise(70)
    forecaster = Forecaster(Ridge(), window=4, horizon=3).fit(series[:60])
    predicted = forecaster.predict(series[60:])
    assert predicted[2] == pytest.approx(forecaster.forecast()[-1])
    assert predicted[7] == pytest.approx(forecaster.forecast(after=series[60:65])[-1])
    assert forecaster.score(series[60:]) == pytest.approx(r2_score(series[60:], predicted))


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    window=st.integers(1, 6),
    horizon=st.integers(1, 4),
    changed=st.integers(0, 7),
    shift=st.sampled_from([-1e6, 0.5, 30.0]),
    relative=st.sampled_from([False, True, "auto"]),
    target=st.sampled_from([None, 1]),
)
def test_the_future_never_changes_the_past(window, horizon, changed, shift, relative, target):
    train, later = np.split(noise(52, 2).cumsum(axis=0), [40])
    forecaster = Forecaster(Ridge(), window, horizon, target=target, relative=relative).fit(train)
    before, forecast = forecaster.predict(later), forecaster.forecast()
    later[changed:] += shift
    after = forecaster.predict(later)
    unaffected = changed + horizon
    assert_array_equal(after[:unaffected], before[:unaffected])
    assert not np.array_equal(after[unaffected], before[unaffected])
    assert_array_equal(forecaster.forecast(), forecast)
    assert_allclose(forecaster.scaler_.scaler_.mean_, train.mean(axis=0))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_search_tunes_the_window_and_the_regressor_together(scoring):
    grid = {"window": [1, 5], "estimator__alpha": [100, 1e-6]}
    forecaster = Forecaster(Ridge(), target="fast", linear=False)
    search = GridSearchCV(forecaster, grid, cv=TimeSeriesSplit(2), scoring=scoring)
    search.fit(WAVES, WAVES["fast"] if scoring else None)
    assert search.best_params_ == {"window": 5, "estimator__alpha": 1e-6}


def test_k_fold_is_refused():
    with pytest.raises(ValueError, match="TimeSeriesSplit"):
        cross_val_score(exact(), WAVES, cv=KFold(3), error_score="raise")


def test_changes_are_learned_only_from_a_drifting_series():
    forecaster = Forecaster(DecisionTreeRegressor(max_depth=3, random_state=0), 8, linear=False)
    assert forecaster.fit(noise(400)).relative_ is False
    rising = np.arange(400) + noise(400)
    assert forecaster.fit(rising[:300]).relative_ is True
    assert forecaster.score(rising[300:]) > 0.99
    assert forecaster.set_params(relative=False).fit(rising[:300]).score(rising[300:]) < 0


def test_a_fit_outlives_its_input_new_parameters_and_a_failed_fit():
    train = TRAIN.copy()
    forecaster = exact().fit(train)
    pd.testing.assert_frame_equal(train, TRAIN)
    train.iloc[:] = 0
    forecaster.set_params(window=9, horizon=2, estimator=Ridge(alpha=-1))
    with pytest.raises(ValueError, match="alpha"):
        forecaster.fit(noise(50))
    restored = pickle.loads(pickle.dumps(forecaster))
    pd.testing.assert_frame_equal(restored.predict(LATER), LATER)
    pd.testing.assert_frame_equal(restored.forecast(40), LATER)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("estimator", Ridge),
        ("estimator", "ridge"),
        ("estimator", LogisticRegression()),
        ("window", 0),
        ("horizon", True),
        ("target", "fats"),
        ("target", []),
        ("target", ["fast", 0]),
        ("scaler", "standard"),
        ("relative", "yes"),
        ("flatten", 1),
        ("linear", None),
        ("shared", "no"),
        ("calendar", ["week"]),
        ("future", ["fats"]),
        ("future", ["fast", 0]),
        ("future", ["fast", "slow"]),
    ],
)
def test_bad_parameters_are_named(name, value):
    forecaster = exact()
    setattr(forecaster, name, value)
    with pytest.raises(ValueError, match=f"{name} must"):
        forecaster.fit(TRAIN)


def test_bad_calls():
    for call in (exact().forecast, lambda: exact().predict(LATER)):
        with pytest.raises(NotFittedError):
            call()
    with pytest.raises(ValueError, match="too short"):
        exact().fit(TRAIN[:5])
    with pytest.raises(ValueError, match="target="):
        exact().fit(TRAIN[["slow"]], TRAIN["fast"])
    forecaster = exact().fit(TRAIN)
    with pytest.raises(ValueError, match="same order"):
        forecaster.predict(LATER[["slow", "fast"]])
    with pytest.raises(ValueError, match="NaN"):
        forecaster.predict(LATER.shift())
    for steps in (0, 2.0, 10**12):
        with pytest.raises(ValueError, match="steps must"):
            forecaster.forecast(steps)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_forecast_that_explodes_is_explained():
    forecaster = Forecaster(LinearRegression(), window=1, linear=False).fit(1000.0 ** np.arange(6))
    with pytest.raises(ValueError, match="fewer steps"):
        forecaster.forecast(200)


def test_neither_keras_nor_matplotlib_is_imported():
    code = (
        "import sys; from skdl import Forecaster, HistoryDisplay\n"
        "assert not {'keras', 'matplotlib', 'skdl.estimators'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs SKDL_DATA")
def test_melbourne_with_ridge():
    path = Path(os.environ["SKDL_DATA"], "daily-min-temperatures.csv")
    series = pd.read_csv(path, index_col=0, parse_dates=True)["Temp"]
    predicted = Forecaster(Ridge()).fit(series[:2920]).predict(series[2920:])
    assert (predicted - series[2920:]).abs().mean() < 1.74


def test_numbered_columns_in_another_order_are_refused():
    shops = WAVES.set_axis([101, 102], axis=1)
    forecaster = exact().fit(shops[:120])
    pd.testing.assert_frame_equal(forecaster.predict(shops[120:]), shops[120:])
    with pytest.raises(ValueError, match=r"same order as in fit, \[101, 102\]"):
        forecaster.predict(shops[120:][[102, 101]])


def test_a_polars_frame_of_the_future_goes_by_name():
    pl = pytest.importorskip("polars")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["p", "q"])
    forecaster = Forecaster(Ridge(), window=3, future=["p", "q"]).fit(table.assign(y=2 * table.p))
    expected = forecaster.forecast(3, future=table[:3])
    found = forecaster.forecast(3, future=pl.DataFrame(table[["q", "p"]][:3].to_dict("list")))
    np.testing.assert_allclose(found, expected)


def test_a_criterion_for_splits_does_not_cost_the_linear_path():
    trees = GradientBoostingRegressor(n_estimators=2)
    assert Forecaster(trees, window=3).fit(np.sin(np.arange(200) / 3)).linear_
