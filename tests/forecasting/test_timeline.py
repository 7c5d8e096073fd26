import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from skdl import Forecaster

DAYS = pd.date_range("2020-01-01", periods=14, name="day")


def months(day, every=1):
    first = pd.Timestamp(2019, 7, day, 9)
    return pd.DatetimeIndex([first + pd.DateOffset(months=every * n) for n in range(14)])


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
        pd.date_range("2020-01-01", periods=14, freq="MS"),
        months(15),
        months(30),
        months(15, every=3),
        months(15, every=12).tz_localize("Europe/Paris"),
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


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M+01:00", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%m/%d/%y"]
)
def test_dates_as_text_must_be_in_order(form):
    text = pd.date_range("2019-12-20", periods=40).strftime(form)
    assert len(fit(text).forecast(2)) == 2
    for index in (text[::-1], text[::-1].astype("category")):
        with pytest.raises(ValueError, match="not sorted"):
            fit(index)


@pytest.mark.parametrize("labels", [list("dcba"), ["Nov", "Dec", "Jan", "Feb"], ["9", "3", "7"]])
def test_other_text_says_nothing_about_time(labels):
    assert len(fit(pd.Index(labels)).forecast(2)) == 2


def test_long_format_is_refused():
    both = pd.MultiIndex.from_product([["a", "b"], DAYS], names=["shop", "day"])
    long = series(both).rename("sales")
    numbered = series(pd.MultiIndex.from_product([[1, 2], range(9)]))
    forms = [long, long.swaplevel().sort_index(), long.droplevel(0), numbered]
    for table in [*forms, long.reset_index("shop"), long.reset_index()]:
        with pytest.raises(ValueError, match="unstack"):
            Forecaster(DummyRegressor(), window=2).fit(table)
    assert fit(both[:10]).forecast(4).index.equals(DAYS[10:])


@pytest.mark.parametrize(
    ("trained", "later"), [("h", "D"), ("D", "h"), ("B", "D"), ("D", "B"), ("MS", "W"), ("D", "2D")]
)
def test_another_frequency_is_refused(trained, later):
    index = pd.date_range("2020-01-01", periods=20, freq=trained)
    rows = series(pd.date_range(index[-1], periods=9, freq=later)[1:])
    forecaster = fit(index)
    for call in (forecaster.predict, forecaster.backtest, lambda X: forecaster.forecast(after=X)):
        with pytest.raises(ValueError, match="another frequency"):
            call(rows)


def test_another_frequency_is_refused_after_an_irregular_index_and_for_periods():
    weeks = pd.date_range("2020-01-15", periods=5, freq="7D")
    with pytest.raises(ValueError, match="another frequency"):
        fit(DAYS.delete(4)).predict(series(weeks))
    with pytest.raises(ValueError, match="same frequency"):
        fit(DAYS.to_period()).predict(series(pd.period_range("2021-01", periods=3, freq="M")))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("index", [DAYS, DAYS.to_period(), DAYS - DAYS[0], months(15)])
def test_a_gap_is_refused_only_in_the_last_window(index):
    forecaster = fit(index[:6])
    for rows in ([7], [6, 7, 8, 10]):
        with pytest.raises(ValueError, match=r"last 2 rows.*gap"):
            forecaster.forecast(after=series(index[rows]))
    for rows in ([10, 11], [6, 7, 10, 11]):
        assert forecaster.forecast(2, after=series(index[rows])).index.equals(index[12:])


def test_an_irregular_series_may_go_on_with_gaps_like_its_own():
    days = pd.date_range("2020-01-01", periods=40)
    forecaster = fit(days[:14].delete(4))
    assert len(forecaster.forecast(after=series(days[[14, 15, 16, 18]]))) == 1
    with pytest.raises(ValueError, match="gap"):
        forecaster.forecast(after=series(days[[14, 15, 16, 30]]))
