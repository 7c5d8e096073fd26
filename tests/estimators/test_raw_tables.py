import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_validate

from skdl import Autoencoder, DenseClassifier, DenseRegressor
from skdl.backend import keras
from skdl.engine.programs import compilations

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4))
TARGET = X[:, 0] + np.abs(X[:, 2])
NET = DenseRegressor(units=(16,), epochs=40, batch_size=32, schedule="cosine", random_state=0)
FRAME = pd.DataFrame(
    {
        "town": RANDOM.choice(["Oslo", "Rome", "Lima"], 400),
        "income": np.where(X[:, 1] > 1, np.nan, 5e4 + 1e4 * X[:, 0]),
        "id": [f"c{n}" for n in range(400)],
    }
)
PRICE = 3.0 * (FRAME.town == "Rome") + np.where(X[:, 1] > 1, 4, X[:, 0])


@pytest.fixture(scope="module")
def of_array():
    return clone(NET).fit(X[:300], TARGET[:300])


@pytest.fixture(scope="module")
def of_frame():
    return clone(NET).fit(FRAME[:300], PRICE[:300])


@pytest.mark.parametrize(
    ("factor", "shift"), [([1e5, 1, 1e-4, 3], 50), (1, [1.7e9, 0, 0, 0]), ([1e60, 1, 1e-60, 1], 0)]
)
def test_units_do_not_matter(of_array, factor, shift):
    raw = (X + shift) * factor
    found = clone(NET).fit(raw[:300], TARGET[:300]).predict(raw[300:])
    assert of_array.score(X[300:], TARGET[300:]) > 0.95
    assert_allclose(found, of_array.predict(X[300:]), atol=0.02)


def test_a_wild_value_has_a_bounded_effect(of_array):
    usual, *wild = of_array.predict([[0, value, 0, 0] for value in (0, 1e3, -1e9, 1e300)])
    assert np.abs(np.subtract(wild, usual)).max() < 1


def test_a_gap_that_training_never_saw_counts_as_the_median(of_array):
    gap, median = of_array.predict([[1, 0, np.nan, 0], [1, 0, np.median(X[:300, 2]), 0]])
    assert gap == pytest.approx(median, abs=0.02)


def test_a_constant_column_has_no_effect():
    net = clone(NET).fit(X * [1, 0, 1, 1], TARGET)
    assert_array_equal(net.predict(X), net.predict(X * [1, 0, 1, 1]))


def test_a_raw_frame(of_frame):
    assert of_frame.score(FRAME[300:], PRICE[300:]) > 0.97
    assert of_frame.feature_names_in_.tolist() == list(FRAME) and of_frame.n_features_in_ == 3
    assert_array_equal(of_frame.predict(FRAME[["id", "income", "town"]]), of_frame.predict(FRAME))
    assert_allclose(pickle.loads(pickle.dumps(of_frame)).predict(FRAME), of_frame.predict(FRAME))
    with pytest.raises(ValueError, match="Column 'income' of X contains infinity"):
        of_frame.predict(FRAME.assign(income=np.inf))


def test_the_keras_file_takes_what_the_encoder_gives(of_frame, tmp_path):
    of_frame.model_.save(tmp_path / "net.keras")
    outputs = keras.saving.load_model(tmp_path / "net.keras")(of_frame.encoder_.transform(FRAME))
    assert_allclose(keras.ops.convert_to_numpy(outputs)[:, 0], of_frame.predict(FRAME), atol=1e-4)


def test_a_frame_of_numbers_needs_no_encoder(of_array):
    frame = pd.DataFrame(X, columns=list("abcd"))
    net = clone(NET).fit(frame[:300], TARGET[:300])
    assert not hasattr(net, "encoder_")
    assert_array_equal(net.predict(frame[list("dcba")]), of_array.predict(X))


def test_validation_rows_and_later_rows_are_frames_too(of_frame):
    net = clone(NET).set_params(epochs=2).fit(FRAME, PRICE, X_val=FRAME[:50], y_val=PRICE[:50])
    assert net.partial_fit(FRAME[:32], PRICE[:32]).n_iter_ == 3


def test_folds_with_other_categories_share_a_program():
    frame = FRAME.assign(shop=[f"s{n}" for n in [*RANDOM.integers(15, size=399), 99]])
    before = compilations()
    fits = cross_validate(clone(NET).set_params(epochs=1), frame, PRICE, return_estimator=True)
    assert len({fit.model_.input_shape for fit in fits["estimator"]}) > 1
    assert compilations() - before == 1


@pytest.mark.slow
def test_a_large_column_beside_words_is_scaled():
    words = sparse.random_array((400, 600), density=0.01, rng=0)
    rows = sparse.hstack([words, 1e6 * np.abs(X[:, :1])], format="csr")
    net = clone(NET).set_params(dropout=0, learning_rate=0.02).fit(rows[:300], np.abs(X[:300, 0]))
    assert net.score(rows[300:], np.abs(X[300:, 0])) > 0.7
    outputs = keras.ops.convert_to_numpy(net.model_(rows.toarray()))
    assert_allclose(outputs[:, 0], net.predict(rows), atol=1e-4)


def test_a_plain_network_takes_only_clean_numbers():
    with pytest.raises(ValueError, match="strings"):
        DenseClassifier(plain=True).fit(FRAME.dropna(), PRICE[FRAME.income.notna()] > 1)


def test_the_autoencoder_weighs_raw_columns_alike():
    frame = pd.DataFrame({"town": FRAME.town, "price": 1e5 * X[:, 0], "rate": 1e-3 * X[:, 0]})
    frame.loc[0, "rate"] = None
    coder = Autoencoder(n_components=2, units=(16,), epochs=60, random_state=0).fit(frame)
    odd = frame[1:2].assign(price=1e5, rate=-3e-3)
    assert coder.score_samples(odd)[0] < coder.score_samples(frame[1:]).min()
    rebuilt = keras.ops.convert_to_numpy(coder.model_(coder.encoder_.transform(frame)))
    assert_allclose(rebuilt[:, 0], coder.inverse_transform(coder.transform(frame))[:, 0], atol=1)


@pytest.mark.slow
def test_oversampling_does_not_turn_ids_into_categories():
    frame = FRAME.assign(shop=[f"s{n % 30}" for n in range(400)])
    rows = np.r_[np.arange(400), np.repeat(np.flatnonzero(PRICE > 3), 4)]
    net = clone(NET).set_params(epochs=1).fit(frame.iloc[rows], PRICE.iloc[rows])
    assert np.ptp(net.predict(frame.iloc[[0] * 400].assign(id=FRAME.id.to_numpy()))) < 1e-5


@pytest.mark.slow
def test_a_wide_frame_of_mostly_zeros_may_have_gaps():
    rows = sparse.random_array((60, 600), density=0.01, rng=0).toarray()
    rows[0, 0] = np.nan
    assert np.isfinite(clone(NET).set_params(epochs=1).fit(rows, TARGET[:60]).predict(rows)).all()
