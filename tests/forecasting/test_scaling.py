import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from skdl import Forecaster

SERIES = np.random.default_rng(0).lognormal(5, 0.3, size=(300, 2))


@pytest.mark.parametrize(
    "scaler",
    [
        Normalizer(),
        FunctionTransformer(np.log),
        make_pipeline(FunctionTransformer(np.log), StandardScaler()),
    ],
)
def test_a_scaler_with_no_way_back_is_refused(scaler):
    with pytest.raises(ValueError, match="scaler must have an inverse_transform"):
        Forecaster(Ridge(), 3, scaler=scaler).fit(SERIES)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize(
    "scaler",
    [
        FunctionTransformer(np.log, np.exp, check_inverse=False),
        FunctionTransformer(lambda rows: rows * [1, 0.01]),  # the target needs no way back
        MinMaxScaler(clip=True),
        PowerTransformer(),
        QuantileTransformer(
            n_quantiles=50, output_distribution="normal", subsample=200, random_state=0
        ),
    ],
)
def test_forecasts_are_in_the_units_of_the_series(scaler, dtype):
    forecaster = Forecaster(Ridge(), 3, target=0, scaler=scaler).fit(SERIES.astype(dtype))
    assert forecaster.forecast()[0] == pytest.approx(150, rel=0.2)
