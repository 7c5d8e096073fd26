"""The scaling of a series, which must lead back to the series' own units."""

import numpy as np

from skdl.aliases import Estimator
from skdl.preprocessing import ChannelScaler

_SAMPLE_ROWS = 1000
# Not all: a QuantileTransformer clips the extremes that its own sample missed.
_RESTORED_SHARE = 0.95


def fit_scaler(scaler: Estimator | None, values: np.ndarray, targets: list[int]) -> ChannelScaler:
    fitted = ChannelScaler(scaler).set_output(transform="default").fit(values)
    sample = values[:: len(values) // _SAMPLE_ROWS + 1]
    if scaler is not None and not _restores(fitted, sample, targets):
        raise ValueError(
            "scaler must have an inverse_transform that gives the targets back, so that forecasts "
            f"are in the units of the series; got {scaler!r}. A FunctionTransformer needs its "
            "inverse_func, as in FunctionTransformer(np.log, np.exp)."
        )
    return fitted


def _restores(scaler: ChannelScaler, values: np.ndarray, targets: list[int]) -> bool:
    if not hasattr(scaler.scaler_, "inverse_transform"):
        return False
    restored = scaler.inverse_transform(scaler.transform(values))[:, targets]
    actual = values[:, targets].astype(np.float64)
    close = np.isclose(restored, actual, rtol=1e-3, atol=0.01 * actual.std(axis=0))
    return bool(close.mean(axis=0).min() >= _RESTORED_SHARE)
