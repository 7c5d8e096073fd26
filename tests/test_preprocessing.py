import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import estimator_checks

from skdl import ChannelScaler


def channels(*shape):
    return np.random.default_rng(0).normal([0, 10, -500], [1, 5, 100], size=(*shape, 3))


@estimator_checks.parametrize_with_checks(
    [ChannelScaler(), ChannelScaler(MinMaxScaler(), fill_nan=True)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:.*feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_feature_name_checks(check):
    check("ChannelScaler", ChannelScaler())


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
def test_a_table_is_scaled_as_by_the_plain_scaler(scaler):
    X = channels(50)
    assert_array_equal(ChannelScaler(scaler()).fit_transform(X), scaler().fit_transform(X))


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
@pytest.mark.parametrize("shape", [(6, 5), (4, 3, 2), (300, 400)])
def test_other_axes_are_pooled(scaler, shape):
    X = channels(*shape)
    fitted = ChannelScaler(scaler()).fit(X)
    expected = scaler().fit_transform(X.reshape(-1, 3)).reshape(X.shape)
    assert_allclose(fitted.transform(X), expected, atol=1e-9)
    assert_allclose(fitted.inverse_transform(expected), X, atol=1e-9)
    assert_allclose(fitted.transform(X[:, :2]), expected[:, :2], atol=1e-9)


def test_nan_is_ignored_and_can_be_filled():
    X = channels(300, 400)
    X[:250, :, 1] = np.nan
    kept, filled = ChannelScaler().fit_transform(X), ChannelScaler(fill_nan=True).fit_transform(X)
    assert_array_equal(np.isnan(kept), np.isnan(X))
    assert_allclose(np.nanstd(kept, axis=(0, 1)), 1)
    assert_array_equal(filled, np.nan_to_num(kept))


@pytest.mark.parametrize(
    ("given", "expected"),
    [("uint8", "float32"), ("float32", "float32"), ("float64", "float64"), ("int64", "float64")],
)
def test_result_type(given, expected):
    X = np.arange(24).reshape(2, 4, 3).astype(given)
    assert ChannelScaler().fit_transform(X).dtype == expected


def test_images_need_little_more_memory_than_the_result():
    images = np.random.default_rng(0).integers(256, size=(8000, 28, 28, 1), dtype=np.uint8)
    tracemalloc.start()
    scaled = ChannelScaler().fit_transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * scaled.nbytes
    assert scaled.std() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("shape", [(9,), (9, 4)])
@pytest.mark.parametrize(
    "inner", [StandardScaler(copy=False), make_pipeline(StandardScaler(copy=False), MinMaxScaler())]
)
def test_a_scaler_that_works_in_place_leaves_the_input_alone(shape, inner):
    X = channels(*shape)
    scaler = ChannelScaler(inner, fill_nan=True).fit(X)
    scaler.transform(X), scaler.inverse_transform(X)
    assert_array_equal(X, channels(*shape))


def test_three_axes_under_a_global_pandas_setting():
    with config_context(transform_output="pandas"):
        scaler = ChannelScaler().set_output(transform="default")
        assert scaler.fit_transform(channels(4, 5)).shape == (4, 5, 3)


SERIES = [np.arange(length, dtype=float) for length in (4, 6, 5)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_only_tables_become_frames(library):
    frame = pytest.importorskip(library).DataFrame
    expected = ChannelScaler().fit_transform(SERIES)
    with config_context(transform_output=library):
        assert_array_equal(ChannelScaler().fit_transform(SERIES).values, expected.values)
        assert_array_equal(ChannelScaler().fit(SERIES).transform(SERIES[:1])[0], expected[0])
        assert ChannelScaler().fit_transform(channels(4, 5)).shape == (4, 5, 3)
        assert isinstance(ChannelScaler().fit_transform(channels(4)), frame)
    pipeline = make_pipeline(ChannelScaler()).set_output(transform=library)
    assert_array_equal(pipeline.fit_transform(SERIES).values, expected.values)
    assert isinstance(pipeline.fit_transform(channels(4)), frame)


@pytest.mark.parametrize("training", [SERIES, [row[:4, None] for row in SERIES]])
def test_after_a_fit_on_series_rows_of_one_length_are_series(training):
    scaler, steps = ChannelScaler().fit(training), np.concatenate(training)
    rows = np.array([[1.0, 2, 3], [7, 8, 9]])
    expected = (rows - steps.mean()) / steps.std()
    assert_allclose(scaler.transform(list(rows)).padded()[..., 0], expected)
    assert_allclose(scaler.transform(rows), expected)
    assert_allclose(scaler.inverse_transform(expected), rows)
    assert_allclose(scaler.inverse_transform(list(expected))[1][:, 0], rows[1])


def test_after_a_fit_on_a_table_rows_are_never_series():
    rows = list(channels(9))
    scaler, expected = ChannelScaler().fit(rows), StandardScaler().fit_transform(rows)
    assert_array_equal(scaler.transform(rows), expected)
    assert_array_equal(scaler.transform(pd.Series(rows)), expected)
    with pytest.raises(ValueError, match=r"Row 1 of X has 2 values.*table of 3.*\(time, 1\)"):
        scaler.transform([np.ones(3), np.ones(2)])
    assert_array_equal(scaler.transform([np.array(rows), np.array(rows[:2])])[1], expected[:2])


def test_a_failed_fit_keeps_the_last_one():
    frame = pd.DataFrame(channels(9), columns=list("abc"))
    scaler = ChannelScaler().fit(frame)
    expected = scaler.transform(frame)
    with pytest.raises(ValueError, match="feature range"):
        scaler.set_params(scaler=MinMaxScaler((1, 0))).fit(np.ones((4, 2)))
    assert_array_equal(pickle.loads(pickle.dumps(scaler)).transform(frame), expected)


@pytest.mark.parametrize(
    "params",
    [{"scaler": "standard"}, {"scaler": MinMaxScaler}, {"scaler": PCA(1)}, {"fill_nan": 0}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must"):
        ChannelScaler(**params).fit_transform(channels(9))


def test_bad_shapes():
    scaler = ChannelScaler().fit(channels(4, 5))
    with pytest.raises(ValueError, match="expecting 3 features"):
        scaler.transform(np.ones((4, 3, 5)))
    with pytest.raises(ValueError, match="5 channels"):
        scaler.inverse_transform(np.ones((4, 3, 5)))
    with pytest.raises(ValueError, match="empty axis"):
        scaler.fit(np.ones((4, 0, 3)))


def test_columns_of_one_channel_are_not_taken_for_a_tables_rows():
    scaler = ChannelScaler().fit(np.eye(3))
    with pytest.raises(ValueError, match="expecting 3 features"):
        scaler.transform([np.ones((3, 1)), np.ones((4, 1))])
