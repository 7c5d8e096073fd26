"""A fixture's input as plain values, so that it depends on no other library's pickles."""

import pandas as pd
from scipy import sparse

from tests.estimators.samples import as_array

_DATES = "index"


def to_plain(X):
    if not isinstance(X, pd.DataFrame):
        return X.toarray() if sparse.issparse(X) else X
    dated = isinstance(X.index, pd.DatetimeIndex)
    return X.to_dict("list") | ({_DATES: X.index.astype(str).tolist()} if dated else {})


def from_plain(X):
    if not isinstance(X, dict):
        return X
    frame = pd.DataFrame(X)
    return frame.set_index(pd.DatetimeIndex(frame.pop(_DATES))) if _DATES in X else frame


def result(estimator, method, X):
    if method == "forecast_interval":
        return as_array(estimator.forecast_interval(len(X), future=X))
    return as_array(getattr(estimator, method)(X))
