import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skdl import ChannelScaler, CNNClassifier, CNNRegressor, LSTMClassifier
from skdl.backend import keras
from skdl.graph.reader import read_model
from skdl.sequences import VectorSequences
from tests.estimators.samples import small

RANDOM = np.random.default_rng(0)
FAST = np.arange(60) % 2


def wave(length, fast):
    return 500 + 30 * np.sin(np.arange(length) / (4 - 3 * fast) + RANDOM.uniform(0, 6))


SERIES = [
    wave(length, fast) for length, fast in zip(RANDOM.integers(20, 70, 60), FAST, strict=True)
]
PADDED = VectorSequences.from_arrays(SERIES).padded(width=80)
EQUAL = PADDED[:, :20, 0]
CNN = small(CNNClassifier, plain=False, units=(4,), members=2, fixed_filters=64, epochs=15)
LSTM = small(LSTMClassifier, plain=False, bidirectional=False, epochs=15)


@pytest.fixture(scope="module", params=[CNN, pytest.param(LSTM, marks=pytest.mark.slow)])
def fitted(request):
    return clone(request.param).fit(SERIES[:40], FAST[:40])


def test_unscaled_series_of_unequal_length_are_learned(fitted):
    assert fitted.score(SERIES[40:], FAST[40:]) == 1
    assert fitted.predict([wave(300, 0), wave(300, 1)]).tolist() == [0, 1]


def test_neither_padding_nor_other_rows_matter(fitted):
    expected = fitted.decision_function(SERIES)
    alone = [fitted.decision_function([row])[0] for row in SERIES]
    for found in (
        alone,
        *map(fitted.decision_function, (PADDED, PADDED[..., 0], pd.Series(SERIES))),
    ):
        assert_allclose(found, expected, atol=2e-3)


def test_the_keras_file_and_the_pickle_agree(fitted, tmp_path):
    expected = fitted.predict_proba(SERIES)
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict_proba(SERIES), expected, atol=1e-5)
    fitted.model_.save(tmp_path / "net.keras")
    outputs = keras.saving.load_model(tmp_path / "net.keras")(PADDED)
    assert_allclose(keras.ops.convert_to_numpy(outputs), expected[:, 1:], atol=1e-3)


def test_an_opened_pickle_is_read_as_the_fitted_network_is(fitted):
    opened = read_model(pickle.loads(pickle.dumps(fitted))._network)
    assert not opened.foreign
    assert opened.graph == read_model(fitted._network).graph


def test_nan_at_the_end_trains_as_a_list_does(fitted):
    assert clone(fitted).fit(PADDED[:40], FAST[:40]).history_ == fitted.history_


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([np.array([1, np.nan, 2]), np.ones(5)], "Row 0 of X contains NaN .* step 1"),
        ([np.ones(3), np.ones(0)], "Row 1 of X is empty"),
        ([np.ones((3, 2)), np.ones((4, 2))], "2 channels"),
    ],
)
def test_bad_series_are_named(fitted, rows, cause):
    with pytest.raises(ValueError, match=cause):
        fitted.predict(rows)


def test_a_scaler_and_folds_take_a_list():
    scaler = ChannelScaler().fit(SERIES)
    assert scaler.transform(SERIES).values.std() == pytest.approx(1)
    assert_allclose(scaler.inverse_transform(scaler.transform(SERIES))[3][:, 0], SERIES[3])
    assert_allclose(scaler.transform(SERIES[:1])[0], scaler.transform(PADDED)[0, : len(SERIES[0])])
    assert cross_val_score(make_pipeline(ChannelScaler(), CNN), SERIES, FAST, cv=3).min() > 0.9


@pytest.mark.slow
def test_a_fit_on_one_length_predicts_others():
    net = clone(CNN).fit(EQUAL, FAST)
    assert net.score(SERIES, FAST) == net.score(PADDED, FAST) == 1
    with pytest.raises(ValueError, match="features"):
        net.predict(EQUAL[:, :10])


def test_a_flattening_network_needs_its_length():
    net = small(CNNRegressor, epochs=1).fit(EQUAL, FAST)
    with pytest.raises(ValueError, match="takes only series of 20"):
        net.predict(SERIES)
    with pytest.raises(ValueError, match="pooling must be one of"):
        small(CNNRegressor, pooling="flatten").fit(SERIES, FAST)
