"""What the defaults make of series whose best forecast is known."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skdl import Forecaster

needs_data = pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs SKDL_DATA")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def error(forecaster, series, cut):
    return np.abs(forecaster.fit(series[:cut]).predict(series[cut:]) - series[cut:]).mean()


@pytest.mark.parametrize("drift", [0, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_a_regressor_that_only_overfits_does_no_harm_on_a_random_walk(seed, drift):
    walk = (noise(900, seed=seed) + drift).cumsum()
    forecaster = Forecaster(DecisionTreeRegressor(random_state=0), 12, 4)
    assert error(forecaster, walk, 600) < 1.04 * np.abs(walk[600:] - walk[596:-4]).mean()
    assert forecaster.estimator_share_ < 0.2


def test_a_regressor_gets_its_share_where_the_rule_is_not_linear():
    chaos = [0.3]
    for _ in range(899):
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    chaos, forecaster = np.array(chaos), Forecaster(KNeighborsRegressor(), 3)
    assert error(forecaster, chaos, 700) < 0.1 * error(Forecaster(Ridge(), 3), chaos, 700)
    assert forecaster.estimator_share_ > 0.9
    assert np.ptp(forecaster.forecast_interval()) < 0.05


@pytest.mark.parametrize("years", [4, 8])
def test_a_short_seasonal_series_beats_its_last_season(years):
    time, ratios = np.arange(12 * years + 24), []
    for seed in range(5):
        shape = 1 + 0.2 * noise(12, seed=seed)[time % 12]
        sales = (100 + time) * shape * (1 + 0.03 * noise(len(time), seed=seed + 9))
        forecaster = Forecaster(Ridge(), horizon=6)
        ratios.append(error(forecaster, sales, -24) / np.abs(sales[-24:] - sales[-36:-12]).mean())
        assert forecaster.season_ == 12
    assert max(ratios) < 1 and np.mean(ratios) < 0.8


def test_forecasts_follow_a_series_to_a_level_and_a_size_that_it_never_had():
    weekly = np.tile([5.0, 6, 6, 7, 9, 2, 1], 60) + 0.1 * noise(420)
    forecaster = Forecaster(HistGradientBoostingRegressor(max_iter=10), 14).fit(weekly[:350])
    moved = 1000 + 20 * weekly[350:]
    assert np.abs(forecaster.predict(moved) - moved)[14:].mean() < 0.15 * moved.std()


def test_columns_share_a_model_unless_one_leads_another():
    apart = noise(500, 3).cumsum(axis=0)
    forecaster = Forecaster(Ridge(), 8, 2).fit(apart)
    assert forecaster.shared_ and forecaster.estimator_.n_features_in_ == 8

    led = noise(600, 2)
    led[5:, 1] = led[:-5, 0]
    assert not forecaster.fit(led[:500]).shared_
    assert_allclose(forecaster.predict(led[500:])[:, 1], led[500:, 1], atol=0.15)


@pytest.mark.parametrize("linear", [False, True])
def test_a_shared_model_keeps_targets_and_steps_apart(linear):
    time = np.arange(200)
    waves = np.column_stack([np.sin(time), noise(200), np.cos(time / 3)])
    forecaster = Forecaster(Ridge(1e-9), 8, 3, target=[2, 0], shared=True, linear=linear)
    assert_allclose(forecaster.fit(waves[:197]).forecast(), waves[197:, [2, 0]], atol=1e-4)


def test_one_spike_does_not_bend_the_map():
    clean = 5 * np.sin(np.arange(400) / 2) + 0.3 * noise(400)
    spiked = clean.copy()
    spiked[100] += 30
    forecaster = Forecaster(DummyRegressor(), 12)
    assert error(forecaster, spiked, 300) < 1.25 * error(forecaster, clean, 300)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("window", "horizon"), [(1, 1), (2, 5), (6, 2)])
@pytest.mark.parametrize("extra", [0, 1, 40])
@pytest.mark.parametrize("value", [0, 7.1, np.float32(3e5)])
def test_a_constant_series_of_any_length_stays_constant(value, extra, window, horizon):
    size = window + horizon + extra
    series = pd.Series(np.full(size, value), pd.date_range("2020-01-01", periods=size))
    forecaster = Forecaster(Ridge(), window, horizon).fit(series)
    assert_allclose(forecaster.forecast(9), value, atol=1e-6)
    assert_allclose(forecaster.forecast_interval(9, 0.5), value, atol=1e-6)


def test_many_long_windows_are_thinned(monkeypatch):
    monkeypatch.setattr("skdl.forecasting.training._MOST_VALUES", 1000)
    monkeypatch.setattr("skdl.forecasting.training._FEWEST_EXAMPLES", 10)
    monkeypatch.setattr("skdl.forecasting.ridges._MOST_EXAMPLES", 1)
    monkeypatch.setattr("skdl.forecasting.ridges._FEWEST_ORIGINS", 300)
    series = np.sin(np.arange(2003) / 4)
    forecaster = Forecaster(KNeighborsRegressor(), 10, 3).fit(series[:2000])
    assert forecaster.estimator_.n_samples_fit_ == 100
    assert_allclose(forecaster.forecast(), series[2000:], atol=1e-5)


@needs_data
@pytest.mark.parametrize("task", ["melbourne", "airline-3", "airline-12", "chicago"])
@pytest.mark.slow
def test_real_series_beat_the_naive_forecasts_and_are_covered(task):
    from benchmarks import forecasts

    figures = forecasts.fitted(task, "ridge", 0)
    assert figures["error"] < min(forecasts.naive(task, each)["error"] for each in forecasts.NAIVE)
    assert 0.72 < figures["coverage"] < 0.9


@needs_data
@pytest.mark.slow
def test_etth1_as_published():
    from benchmarks import forecasts

    assert forecasts.fitted("etth1", "ridge", 0)["error"] < 0.372
