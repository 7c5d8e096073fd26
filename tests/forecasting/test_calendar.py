import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from skdl import Forecaster
from skdl.forecasting.seasons import find_season


def seasonal(index, field):
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 5, 24)[np.asarray(getattr(index, field))]
    return pd.Series(effects + rng.normal(0, 0.2, len(index)), index)


@pytest.mark.parametrize(
    ("index", "field", "cycle"),
    [
        (pd.date_range("2020-01-01", periods=200), "day_of_week", "week"),
        (pd.date_range("2020-01-01", periods=200).delete([9, 50]), "day_of_week", "week"),
        (pd.bdate_range("2020-01-01", periods=200), "day_of_week", "week"),
        (pd.date_range("2020-01-01", periods=200, freq="3h", tz="Asia/Tokyo"), "hour", "day"),
        (pd.period_range("2000-01", periods=200, freq="M"), "month", "year"),
    ],
)
def test_the_calendar_knows_what_a_short_window_cannot(index, field, cycle):
    series = seasonal(index, field)
    forecaster = Forecaster(Ridge(), window=1).fit(series[:-20])
    assert cycle in forecaster.calendar_
    assert_allclose(forecaster.forecast(20), series[-20:], atol=1)
    for after in (series[-20:-17], series[-20:-17].to_numpy(), series[-20:-17].tolist()):
        assert_allclose(forecaster.forecast(17, after=after), series[-17:], atol=1)
    assert_allclose(forecaster.predict(series[-20:].to_numpy()), series[-20:], atol=1)
    assert forecaster.set_params(calendar=False).fit(series[:-20]).calendar_ == ()
    assert forecaster.score(series[-20:]) < 0.9


def test_later_rows_are_read_by_the_clock_of_the_training_rows():
    series = seasonal(pd.date_range("2020-01-01", periods=200, freq="3h", tz="Asia/Tokyo"), "hour")
    forecaster, later = Forecaster(Ridge(), window=1).fit(series[:180]), series[180:]
    assert_allclose(forecaster.predict(later.tz_convert("UTC")), forecaster.predict(later))
    expected = forecaster.forecast(3, after=later)
    pd.testing.assert_series_equal(forecaster.forecast(3, after=later.tz_convert("UTC")), expected)


def test_a_calendar_needs_dates():
    with pytest.raises(ValueError, match="calendar=True needs an index of dates"):
        Forecaster(Ridge(), 3, calendar=True).fit(np.arange(50.0))


@pytest.mark.parametrize("season", [2, 4, 7, 12, 24])
def test_the_season_is_found_under_a_trend(season):
    rng = np.random.default_rng(0)
    series = np.resize(rng.normal(0, 5, season), 300) + np.arange(300) + rng.normal(0, 0.3, 300)
    assert find_season(series[:, None], 60, []) == season


def test_dates_suggest_a_season_where_the_values_show_none():
    walk = np.random.default_rng(0).normal(size=(2000, 1)).cumsum(axis=0)
    assert (find_season(walk, 30, []), find_season(walk, 30, [7, 365])) == (None, 7)
