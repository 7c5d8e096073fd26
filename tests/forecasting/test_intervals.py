import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from skdl import Forecaster

NOISE = np.random.default_rng(0).normal(size=(3000, 2))
WALKS = pd.DataFrame(
    NOISE.cumsum(axis=0) * [1, 100], pd.date_range("2020-01-01", periods=3000), ["a", "b"]
)


@pytest.mark.parametrize("horizon", [1, 4, 9])
def test_a_random_walks_bounds_grow_with_the_root_of_the_steps(horizon):
    forecaster = Forecaster(Ridge(), 10, horizon).fit(WALKS)
    (lower, upper), forecast = forecaster.forecast_interval(9), forecaster.forecast(9)
    pd.testing.assert_frame_equal((lower + upper) / 2, forecast)
    assert_allclose(
        upper - forecast, 1.28 * np.sqrt(np.arange(1, 10))[:, None] * [1, 100], rtol=0.2
    )


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("size", [0.5, 1, 3])
def test_the_level_is_kept_when_the_noise_changes_its_size(size, level):
    forecaster = Forecaster(Ridge(), 10, 3).fit(NOISE[:1000, 0])
    coverage = forecaster.backtest(size * NOISE[1000:, 0], level=level)["coverage"]
    assert_allclose(coverage, level, atol=0.04 if size == 1 else 0.11)


def test_a_backtest_is_the_forecasts_and_intervals_from_each_origin():
    forecaster, later = Forecaster(Ridge(), 14, 3).fit(WALKS[:200]), WALKS[200:260]
    errors, covered = [], []
    for origin in range(40, 58):
        actual = later[origin : origin + 3]
        lower, upper = forecaster.forecast_interval(level=0.5, after=later[:origin])
        errors.append(forecaster.forecast(after=later[:origin]) - actual)
        covered.append((lower <= actual) & (actual <= upper))
    table = forecaster.backtest(later[40:], after=later[:40], level=0.5)
    assert table.index.tolist() == [(name, step) for name in "ab" for step in (1, 2, 3)]
    assert_allclose(table["mae"], np.abs(errors).mean(axis=0).T.ravel())
    assert_allclose(table["rmse"] ** 2, np.square(errors).mean(axis=0).T.ravel())
    assert_allclose(table["coverage"], np.mean(covered, axis=0).T.ravel())


def test_a_backtest_shows_the_naive_forecasts():
    series = np.tile([0.0, 10, 40], 30) + np.arange(90)
    table = Forecaster(Ridge(), 6, 4).fit(series[:60]).backtest(series[60:])
    assert table.index.tolist() == [1, 2, 3, 4] and table.index.name == "steps_ahead"
    assert_allclose(table["last_season_mae"], [3, 3, 3, 6])
    assert table.loc[1, "last_value_mae"] == pytest.approx(np.abs(np.diff(series[59:87])).mean())
    assert_allclose(table["mae"], 0, atol=0.05)


def test_bounds_pass_through_the_scaler():
    inverse = FunctionTransformer(lambda x: -np.log(x), lambda x: np.exp(-x))
    forecaster = Forecaster(Ridge(), 5, scaler=inverse).fit(np.exp(NOISE[:, 0]))
    assert_allclose(np.ravel(forecaster.forecast_interval()), np.exp([-1.28, 1.28]), rtol=0.2)


def test_bad_calls():
    forecaster = Forecaster(Ridge(), 5, 3).fit(NOISE[:30])
    for level in (0, 1, 80, "0.8"):
        with pytest.raises(ValueError, match="level must"):
            forecaster.forecast_interval(level=level)
    with pytest.raises(ValueError, match=r"23 held-out origins.*at most 0.958"):
        forecaster.forecast_interval(level=0.99)
    with pytest.raises(ValueError, match="at least horizon=3 rows"):
        forecaster.backtest(NOISE[30:32])
    with pytest.raises(ValueError, match="Fit with linear=True"):
        forecaster.set_params(linear=False).fit(NOISE[:30]).forecast_interval()
