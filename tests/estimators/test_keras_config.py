"""Keras's global settings, which a user may have changed for models of their own."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skdl.backend import keras
from tests.estimators.samples import as_array, assert_same_fit, outputs


@pytest.fixture(autouse=True)
def restored_settings(zoo):
    yield
    keras.config.set_image_data_format("channels_last")
    keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize("name", ["cnn-image", "cnn-text", "dense-text", "autoencoder"])
def test_channels_stay_last(zoo, name):
    expected, rows, target = zoo[name]
    from_model = expected.model_(as_array(rows))
    keras.config.set_image_data_format("channels_first")
    estimator = clone(expected).fit(rows, target)
    assert_same_fit(estimator, expected)
    assert_allclose(estimator.model_(as_array(rows)), from_model, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("dense", "mixed_float16"),
        ("dense-regressor", "mixed_float16"),
        ("cnn-text", "mixed_bfloat16"),
        ("autoencoder", "mixed_bfloat16"),
    ],
)
def test_mixed_precision_gives_float32_results(zoo, name, policy):
    expected, rows, target = zoo[name]
    keras.config.set_dtype_policy(policy)
    estimator = clone(expected).fit(rows, target)
    results = outputs(estimator, rows)
    assert estimator.model_.get_layer("hidden_0").dtype_policy.name == policy
    assert results.dtype == estimator.activations(rows, 0).dtype == np.float32
    assert estimator.model_.outputs[0].dtype == "float32"
    assert np.corrcoef(results.ravel(), outputs(expected, rows).ravel())[0, 1] > 0.98
    assert_same_fit(pickle.loads(pickle.dumps(expected)), expected)
    keras.config.set_dtype_policy("float32")
    assert_allclose(outputs(pickle.loads(pickle.dumps(estimator)), rows), results, rtol=1e-5)
