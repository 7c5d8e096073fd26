"""Format 1 held the regressor, the scaling and the last rows. `tests/stored` has a real pickle."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skdl import ChannelScaler, Forecaster, sliding_windows

SERIES = pd.DataFrame(
    np.random.default_rng(0).normal(size=(60, 2)).cumsum(axis=0),
    pd.date_range("2020-01-01", periods=60),
    ["a", "b"],
)
PARAMETERS = {"estimator": Ridge(), "window": 4, "horizon": 2, "target": "b", "scaler": None}


def opened(**state):
    forecaster = Forecaster.__new__(Forecaster)
    old = PARAMETERS | {"relative": "auto", "flatten": "auto", "_skdl_format": 1}
    forecaster.__setstate__(old | state)
    return forecaster


def test_new_parameters_take_their_defaults():
    assert repr(clone(opened())) == repr(Forecaster(**PARAMETERS))
    assert len(opened().fit(SERIES).forecast()) == 2


@pytest.mark.parametrize("relative", [False, True])
def test_a_fit_forecasts_as_it_did(relative):
    scaler = ChannelScaler().fit(SERIES[:50].to_numpy())
    scaled = scaler.transform(SERIES.to_numpy())
    windows, outcomes = sliding_windows(scaled, 4, 2, target=1)
    origin = windows[:, -1:] * relative
    X = (windows - origin).reshape(len(windows), -1)
    ridge = Ridge().fit(X, outcomes - origin[..., 1])
    expected = (ridge.predict(X) + origin[..., 1]) * scaler.scaler_.scale_[1]
    expected += scaler.scaler_.mean_[1]
    old = opened(
        estimator_=ridge,
        scaler_=scaler,
        relative_=relative,
        n_features_in_=2,
        feature_names_in_=np.array(["a", "b"], object),
        _window=4,
        _horizon=2,
        _flatten=True,
        _target=1,
        _names=["a", "b"],
        _end={"last": SERIES.index[49], "step": SERIES.index.freq, "name": None},
        _tail=scaled[45:50],
    )
    for forecaster in (old, pickle.loads(pickle.dumps(old))):
        assert_allclose(forecaster.predict(SERIES[50:]), expected[-10:, 1])
        ahead = pd.Series(expected[-1], SERIES.index[58:], name="b")
        pd.testing.assert_series_equal(forecaster.forecast(after=SERIES[50:58]), ahead)
        assert len(forecaster.backtest(SERIES[50:])) == 2
        with pytest.raises(ValueError, match="held-out origins"):
            forecaster.forecast_interval()
