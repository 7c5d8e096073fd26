import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skdl import sliding_windows

DAYS = pd.date_range("2020-01-01", periods=6)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 6), st.integers(1, 4), st.integers(1, 3), st.integers(1, 6))
def test_each_window_comes_with_the_rows_after_it(window, horizon, channels, n):
    series = np.arange((n + window + horizon - 1) * channels).reshape(-1, channels)
    X, y = sliding_windows(series, window, horizon)
    assert_array_equal(X, [series[i : i + window] for i in range(n)])
    after = np.array([series[i + window : i + window + horizon] for i in range(n)])
    assert_array_equal(y, after[:, 0] if horizon == 1 else after, strict=True)


@pytest.mark.parametrize(
    "series",
    [
        np.arange(20.0),
        np.arange(40, dtype=np.int16)[::2],
        np.ones((20, 3), dtype=np.float32, order="F"),
        pd.Series(np.arange(20.0)),
        pd.DataFrame(np.ones((20, 3))),
    ],
)
def test_nothing_is_copied_and_nothing_can_be_overwritten(series):
    for part in sliding_windows(series, 4, 2):
        assert np.shares_memory(part, np.asarray(series))
        assert not part.flags.writeable


def test_one_series_or_one_target_has_no_channel_axis():
    X, y = sliding_windows([0, 1, 2, 3, 4], np.int64(3))
    assert (X.shape, y.tolist()) == ((2, 3, 1), [3, 4])
    frame = pd.DataFrame({"a": range(5), "b": range(10, 15)})
    for target in ("b", 1, -1):
        assert sliding_windows(frame, 2, 2, target=target)[1].tolist() == [[12, 13], [13, 14]]


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ([1.0, 2.0, 3.0], "at least 4 rows; got 3"),
        ([1, 2, np.nan, 4, 5], "NaN or infinity.*position 2"),
        ([1, 2, 3, -np.inf, 5], "NaN or infinity.*position 3"),
        (pd.Series([1, None, 3, 4, 5], dtype="Int64"), "NaN or infinity.*position 1"),
        (np.ones((6, 2, 2)), "not windows"),
        ("temperatures.csv", "one row for each time step"),
        (DAYS.to_numpy(), "must hold numbers"),
        (pd.DataFrame({"day": DAYS, "x": 1.0}), "'day'.*set_index"),
        (pd.Series(1.0, DAYS[::-1]), "sort_index"),
        (pd.Series(1.0, DAYS.date[::-1]), "sort_index"),
        (pd.Series(1.0, DAYS.to_period()[::-1]), "sort_index"),
        (pd.Series(1.0, DAYS.repeat(2)), "repeats 2020-01-01"),
        (pd.Series(1.0, DAYS.insert(2, pd.NaT)), "missing times"),
    ],
)
def test_bad_series(series, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(series, 3)


@pytest.mark.parametrize("name", ["window", "horizon", "target"])
@pytest.mark.parametrize("value", [-3, 1.5, np.nan, True, "2", [0]])
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must"):
        sliding_windows(np.ones((9, 2)), **{"window": 2, name: value})
