"""Forecasting with any regressor, over sliding windows."""

from skdl.forecasting.forecaster import Forecaster
from skdl.forecasting.windows import sliding_windows

__all__ = ["Forecaster", "sliding_windows"]
