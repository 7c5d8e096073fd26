"""Catches validation rows that missed the preprocessing of the training rows."""

import numpy as np
from scipy import sparse

# A value is far when it lies this many times its column's range outside that range.
_FAR = 3
# Rows are tiny when no value exceeds this share of a standard deviation.
_TINY = 0.05
_FEWEST_ROWS = 10
_SAMPLED_VALUES = 2**19


def check_same_scale(X: object, X_val: object) -> None:
    """Raise if `X_val` is plainly on another scale than `X`. Only numeric matrices are judged."""
    training, validation = _sample(X), _sample(X_val)
    if training is None or validation is None or training.shape[1:] != validation.shape[1:]:
        return
    if sparse.issparse(X) or sparse.issparse(X_val):
        # With zero among them, as the rows' largest values alone may span next to nothing.
        seen = np.vstack([_largest_values(training), [0]])
        other_scale = _lies_outside(seen, _largest_values(validation))
    else:
        is_tiny = 0 < np.abs(validation).max() < _TINY and _is_standardized(np.asarray(X))
        other_scale = is_tiny or _lies_outside(training, validation)
    if other_scale:
        raise ValueError(
            f"X_val is on another scale than X: its values run from {validation.min():.3g} to "
            f"{validation.max():.3g}, and those of X from {training.min():.3g} to "
            f"{training.max():.3g}. Preprocess both alike. A Pipeline transforms X_val, so "
            "give it as raw as X. It does not transform validation_data, the X_val of a nested "
            "Pipeline, or one that its transform_input leaves out."
        )


def _sample(X: object) -> np.ndarray | sparse.csr_array | None:
    """Evenly spaced rows from the first to the last, flattened, or None if X cannot be judged."""
    if not isinstance(X, np.ndarray | sparse.csr_array | sparse.csr_matrix):
        return None
    rows = X.shape[0]
    if rows < _FEWEST_ROWS or X.dtype.kind not in "biuf":
        return None
    row_size = X.size / rows  # of a sparse matrix, the stored values
    count = min(rows, max(int(_SAMPLED_VALUES / max(row_size, 1)), _FEWEST_ROWS))
    picked = X[np.linspace(0, rows - 1, count).astype(int)].astype(np.float64)
    return sparse.csr_array(picked) if sparse.issparse(X) else picked.reshape(count, -1)


def _largest_values(rows: np.ndarray | sparse.csr_array) -> np.ndarray:
    """One column that stands for all, as a sparse column has too few values to judge by."""
    return abs(sparse.csr_array(rows)).max(axis=1).toarray().reshape(-1, 1)


def _lies_outside(training: np.ndarray, validation: np.ndarray) -> bool:
    low, high = training.min(axis=0), training.max(axis=0)
    varies = high > low
    if not varies.any():
        return False
    margin = _FAR * np.maximum(high - low, np.median((high - low)[varies]))
    far = (((validation < low - margin) | (validation > high + margin)) & varies).any(axis=1)
    # However far a series drifts, its later stretch begins where the training rows end.
    return bool(far[0] and far.mean() >= 0.9)


def _is_standardized(X: np.ndarray) -> bool:
    spread, centre = X.std(axis=0), X.mean(axis=0)
    varies = spread > 0
    return bool(
        varies.any()
        and np.allclose(centre, 0, atol=1e-3)
        and np.allclose(spread[varies], 1, atol=1e-3)
    )
