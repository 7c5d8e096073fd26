import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from skdl.estimators.validation_scale import check_same_scale
from tests.estimators.samples import X, classifier, y

_random = np.random.default_rng(0)
TABLE = scale(_random.normal(size=(300, 4)))
PIXELS = _random.integers(0, 256, (60, 6, 6, 1)) * (_random.random((60, 6, 6, 1)) < 0.3)
COUNTS = sparse.csr_array(_random.poisson(30, (60, 50)) * (_random.random((60, 50)) < 0.2))


def stretches(series):
    windows = np.lib.stride_tricks.sliding_window_view(series, 5)
    return windows[:200], windows[200:]


@pytest.mark.parametrize(
    ("training", "validation"),
    [
        (TABLE, TABLE + np.array([0, 0, 2000, 0])),
        (TABLE, TABLE * 1e4),
        (TABLE, TABLE / 1e3),
        (PIXELS / 255, PIXELS),
        (COUNTS / COUNTS.max(), COUNTS),
    ],
)
def test_rows_that_missed_the_scaling(training, validation):
    with pytest.raises(ValueError, match="another scale"):
        check_same_scale(training, validation)


@pytest.mark.parametrize(
    ("training", "validation"),
    [
        (TABLE, 2 * TABLE + 4),
        (TABLE, np.r_[[[1e6] * 4], TABLE]),
        (np.c_[TABLE, np.zeros(300)], np.c_[TABLE, np.full(300, 50)]),
        (COUNTS, 2 * COUNTS),
        stretches(np.arange(2000.0)),
        stretches(1.2 ** np.arange(300)),
        stretches(0.9 ** np.arange(300) * np.sin(np.arange(300))),
    ],
)
def test_shifts_outliers_and_drift_are_accepted(training, validation):
    check_same_scale(training, validation)


def test_a_pipeline_scales_x_val_once():
    pipeline, raw = make_pipeline(StandardScaler(), classifier()), 900 + 40 * X
    pipeline.fit(raw, y, denseclassifier__X_val=raw, denseclassifier__y_val=y)
    by_hand = classifier().fit(scale(raw), y, X_val=scale(raw), y_val=y)
    assert pipeline[-1].history_["val_loss"] == pytest.approx(by_hand.history_["val_loss"], 1e-4)


def test_a_pipeline_that_passes_x_val_unscaled_is_told_the_remedy():
    pipeline = make_pipeline(StandardScaler(), classifier(), transform_input=None)
    raw = 900 + 40 * X
    with pytest.raises(ValueError, match="transform_input"):
        pipeline.fit(raw, y, denseclassifier__X_val=raw, denseclassifier__y_val=y)
