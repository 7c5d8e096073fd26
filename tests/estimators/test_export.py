"""`model_` goes to ONNX as it is handed out, and ONNX Runtime then agrees with the estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import skdl
from skdl.backend import keras
from tests.estimators.samples import ID_LISTS, X, amounts, y

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("tf2onnx")
pytestmark = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs tf2onnx")

# Not plain, so each has the layers that the defaults add.
SMALL = {"units": 8, "layers": 1, "epochs": 3, "learning_rate": 0.03, "random_state": 0}

_random = np.random.default_rng(0)
FIRST = y == 0
TABLE = np.where(_random.random(X.shape) < 0.1, np.nan, X * [1, 10, 1000, 1])
SERIES = _random.normal(size=(90, 60, 2)) + y[:, None, None]
LENGTHS = _random.integers(1, 61, 90)
UNEQUAL = np.where(np.arange(60)[:, None] < LENGTHS[:, None, None], SERIES, np.nan)
TEXTS = skdl.TokenSequences.from_ids([ids[: n % 6] for n, ids in enumerate(ID_LISTS)])


def assert_exports(net, rows, inputs, folder):
    """`inputs` are the `rows` in the form that `model_` takes."""
    if isinstance(net, skdl.Autoencoder):
        expected = net.inverse_transform(net.transform(rows))
    elif is_classifier(net):
        expected = net.predict_proba(rows)[:, int(len(net.classes_) == 2) :]
    else:
        expected = net.predict(rows)[:, None]
    spread = expected.std(axis=0).min()
    assert spread > 1e-3  # or a constant would pass

    path = str(folder / "model.onnx")
    net.model_.export(path, format="onnx", verbose=False)
    session = onnxruntime.InferenceSession(path)
    name, dtype = ("ids", np.int32) if rows is TEXTS else ("features", np.float32)
    for count in (len(expected), 1):
        (outputs,) = session.run(None, {name: inputs[:count].astype(dtype)})
        np.testing.assert_allclose(outputs, expected[:count], rtol=1e-4, atol=1e-3 * spread)


def test_members_on_a_table_with_gaps(tmp_path):
    net = skdl.DenseClassifier(members=2, **SMALL).fit(TABLE, y)
    assert net.model_.get_layer("member_1").get_layer("ramps")
    assert_exports(net, TABLE, TABLE, tmp_path)


@pytest.mark.slow
def test_a_frame_through_its_encoder_after_pickling(tmp_path):
    frame = pd.DataFrame(TABLE).rename(columns=str).assign(town=["Oslo", "Rome", None] * 30)
    net = skdl.DenseRegressor(**SMALL).fit(frame, 1e5 + 1e4 * amounts)
    net = pickle.loads(pickle.dumps(net))
    assert_exports(net, frame, net.encoder_.transform(frame), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("net", "rows", "target"),
    [
        pytest.param(skdl.CNNClassifier(fixed_filters=4), SERIES, y, id="fixed-filters"),
        pytest.param(skdl.CNNClassifier(fixed_filters=4), UNEQUAL, y, id="unequal-cnn"),
        pytest.param(skdl.LSTMClassifier(), UNEQUAL, y, id="unequal-lstm"),
        pytest.param(skdl.LSTMRegressor(cell="gru"), SERIES, 100.0 * y, id="gru"),
        pytest.param(skdl.CNNClassifier(), SERIES.reshape(90, 10, 6, 2), y, id="images"),
        pytest.param(skdl.CNNClassifier(naive_bayes=0.5, members=2), TEXTS, FIRST, id="text-cnn"),
        pytest.param(skdl.LSTMClassifier(naive_bayes=0.5), TEXTS, FIRST, id="text-lstm"),
        pytest.param(skdl.DenseClassifier(), TEXTS, y, id="text-dense"),
        pytest.param(skdl.Autoencoder(), TABLE, None, id="autoencoder"),
    ],
)
def test_each_default_network(net, rows, target, tmp_path):
    net.set_params(**SMALL).fit(rows, target)
    assert_exports(net, rows, rows.padded() if rows is TEXTS else rows, tmp_path)


@pytest.mark.slow
def test_naive_bayes_on_word_pairs(tmp_path, monkeypatch):
    monkeypatch.setattr("skdl.estimators.defaults.text.pair_share", lambda _: 0.5)
    net = skdl.DenseClassifier(naive_bayes=0.5, **SMALL).fit(TEXTS, FIRST)
    assert np.count_nonzero(net.model_.get_layer("naive_bayes").get_weights()[1])
    assert_exports(net, TEXTS, TEXTS.padded(), tmp_path)


@pytest.mark.slow
def test_a_wrapper_before_and_after_pickling(tmp_path):
    def build():
        rows = keras.Input((4,), name="features")
        return keras.Model(rows, keras.layers.Dense(1)(rows))

    net = skdl.KerasRegressor(build, loss="mse", random_state=0, verbose=0).fit(X, 1e4 * amounts)
    for each in (net, pickle.loads(pickle.dumps(net))):
        assert_exports(each, X, X, tmp_path)
