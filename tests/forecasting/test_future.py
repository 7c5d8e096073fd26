import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from skdl import Forecaster
from skdl.forecasting.framing import Framing
from skdl.forecasting.origins import Origins, Rows

RANDOM = np.random.default_rng(0)
SHOP = pd.DataFrame(
    {"price": RANDOM.uniform(1, 3, 200), "day": RANDOM.choice(["work", "work", "rest"], 200)},
    pd.date_range("2020-01-01", periods=200),
)
SHOP.insert(1, "sales", 90 - 10 * SHOP.price + 20 * (SHOP.day == "rest") + RANDOM.normal(size=200))
TRAIN, LATER = SHOP[:150], SHOP[150:]
KNOWN = ["day", "price"]


def fit(series=TRAIN, **params):
    return Forecaster(Ridge(), **{"window": 7, "horizon": 4, "future": KNOWN} | params).fit(series)


@pytest.mark.parametrize("steps", [1, 4, 10])
@pytest.mark.parametrize("params", [{}, {"window": 2}, {"target": "sales"}, {"linear": False}])
def test_each_step_follows_its_own_known_values(params, steps):
    forecast = fit(**params).forecast(steps, future=LATER[KNOWN][:steps])
    pd.testing.assert_series_equal(forecast, LATER.sales[:steps], atol=3.5)


def test_predict_and_forecast_agree():
    forecaster = pickle.loads(pickle.dumps(fit()))
    ahead = forecaster.forecast(after=LATER[:9], future=LATER[9:])
    assert forecaster.predict(LATER).iloc[12] == pytest.approx(ahead.iloc[-1])
    assert forecaster.score(LATER, LATER.sales) > 0.97
    assert (forecaster.n_features_in_, list(forecaster.feature_names_in_)) == (3, list(SHOP))


def test_arrays_and_a_scaler_that_would_not_suit_flags():
    table = np.column_stack([SHOP.day == "rest", SHOP.price, SHOP.sales])
    logs = FunctionTransformer(np.log, np.exp)
    forecaster = fit(table[:150], future=[0, 1], target=2, scaler=logs)
    assert_allclose(forecaster.forecast(future=table[150:, :2]), table[150:154, 2], atol=4)


def test_a_new_category_is_none_of_the_known_ones():
    forecast = fit().forecast(future=LATER.assign(day="strike"))
    assert forecast.between(50, 110).all()


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, r"future must hold \['day', 'price'\] for the 4 rows"),
        (LATER[:3], "got 3 rows"),
        (LATER[["price", "sales"]], "got the columns"),
        (LATER[1:], "right after 2020-05-29"),
        (TRAIN, "must come later"),
        (LATER.assign(price=np.nan), "'price' must hold finite numbers"),
        (LATER.assign(price="cheap"), "'price' must hold finite numbers"),
        (LATER.assign(day=None), "'day' has missing values"),
    ],
)
def test_bad_future_values(future, message):
    with pytest.raises(ValueError, match=message):
        fit().forecast(future=future)


def test_bad_future_columns():
    with pytest.raises(ValueError, match="target must not"):
        fit(target="price")
    with pytest.raises(ValueError, match="name it in future"):
        fit(future=None)
    with pytest.raises(ValueError, match="make it the index"):
        fit(TRAIN.assign(day=TRAIN.index))
    with pytest.raises(ValueError, match="no column was fitted as known"):
        fit(TRAIN.sales, future=None).forecast(future=LATER)


def test_a_network_sees_the_whole_horizon_as_channels():
    time = np.arange(8.0)[:, None]
    origins = Origins.within(Rows(time, 10 * time, time[:, :0]), window=3, horizon=5)
    inputs = Framing([0], flatten=False, centre="none").inputs(origins)
    assert_array_equal(inputs[0].T, [[0, 1, 2], [0, 10, 20], [20, 30, 40], [50, 60, 70]])
