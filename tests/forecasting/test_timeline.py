import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from skdl import Forecaster

DAYS = pd.date_range("2020-01-01", periods=14, name="day")


def series(index):
    return pd.Series(np.arange(len(index), dtype=float), index)


def fit(index):
    return Forecaster(DummyRegressor(), window=2).fit(series(index))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.as_unit("s"),
        pd.DatetimeIndex(DAYS.to_list()),
        pd.date_range("2020-01-31", periods=14, freq="ME"),
        pd.bdate_range("2020-01-01", periods=14),
        pd.date_range("2021-03-17", periods=14, tz="Europe/Paris"),
        pd.period_range("2020Q1", periods=14, freq="Q"),
        pd.period_range("2020-01", periods=14, freq="2M"),
        pd.timedelta_range("0s", periods=14, freq="250ms"),
        pd.RangeIndex(14),
        pd.Index(list(range(1900, 1970, 5)), name="year"),
    ],
)
def test_a_regular_index_is_continued(index):
    forecaster = fit(index[:10])
    continued = forecaster.forecast(4).index
    assert continued.equals(index[10:])
    assert (continued.dtype, continued.name) == (index.dtype, index.name)
    for after in (series(index[10:11]), [1.0]):
        assert forecaster.forecast(3, after=after).index.equals(index[11:])


@pytest.mark.parametrize("index", [DAYS.delete(4), DAYS.astype(str), pd.Index([5, 2, 9, 1])])
def test_no_times_are_invented_after_an_irregular_index(index):
    expected = pd.RangeIndex(1, 4, name="steps_ahead")
    pd.testing.assert_index_equal(fit(index).forecast(3).index, expected)


@pytest.mark.parametrize("index", [DAYS, DAYS.delete(3), DAYS.to_period(), DAYS - DAYS[0]])
def test_rows_that_do_not_come_later_are_refused(index):
    forecaster, overlapping = fit(index[:10]), series(index[9:])
    for call in (forecaster.predict, forecaster.score, lambda X: forecaster.forecast(after=X)):
        with pytest.raises(ValueError, match="must come later"):
            call(overlapping)


def test_times_of_another_kind_are_refused():
    with pytest.raises(ValueError, match="same kind of index"):
        fit(DAYS[:10]).predict(series(DAYS[10:].tz_localize("UTC")))


def test_a_gap_is_pointed_out():
    with pytest.warns(UserWarning, match="gap"):
        assert len(fit(DAYS[:10]).predict(series(DAYS[11:]))) == 3


def test_row_numbers_may_start_again():
    assert fit(pd.RangeIndex(10)).predict(series(pd.RangeIndex(2))).index.tolist() == [0, 1]


def test_the_callers_index_gains_no_frequency():
    values = series(pd.DatetimeIndex(DAYS.to_list()))
    Forecaster(DummyRegressor(), window=2).fit(values)
    assert values.index.freq is None
