from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse

from skdl import engine
from skdl.backend import keras, ops, private_random_state
from skdl.engine import Plan, Rows, programs
from skdl.engine.drivers import COMPILES
from skdl.engine.lazy_adam import LazyAdam, is_plain_adam, usual_room, with_lags
from skdl.graph.rows import Ragged

pytestmark = pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")
RNG = np.random.default_rng(0)
# Most columns wait hundreds of steps for their next use. Their scales straddle Adam's epsilon.
X = sparse.random_array((1200, 14_000), density=0.001, format="csr", rng=0, dtype="float32")
X = sparse.csr_array(X * 10 ** RNG.uniform(-6, 0, X.shape[1]), dtype="float32")
Y = RNG.normal(size=(len(X.indptr) - 1, 1)).astype("float32")


def trained(rows=None, memory=None):
    with private_random_state(0):
        dense = [keras.layers.Dense(48, "tanh"), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input(X.shape[1:]), *dense])
        model.compile("adam", "mse")
    plan = Plan(epochs=2, batch_size=4, seed=0, cosine=True)
    engine.train(model, Rows(X[:rows], Y[:rows]), plan, memory=memory)
    return [variable.numpy() for variable in (*model.weights, *model.optimizer.variables)]


def test_long_waits_end_where_plain_adam_ends(monkeypatch):
    lazily = trained()
    monkeypatch.setattr("skdl.engine.layout._LAZY_COST", np.inf)
    monkeypatch.delattr(LazyAdam, "read")
    plainly = trained()
    assert not np.array_equal(lazily[0], plainly[0])
    for found, wanted in zip(lazily, plainly, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=2e-5 * np.abs(wanted).max())


def test_batches_with_more_distinct_rows_than_room_change_nothing(monkeypatch):
    expected, rooms, read = trained(700), set(), LazyAdam.read

    def noting_room(self, packed, tables):
        rooms.add(packed["used"].shape[0])
        return read(self, packed, tables)

    monkeypatch.setattr("skdl.engine.layout.usual_room", lambda *_: 381)  # about half have more
    monkeypatch.setattr("skdl.engine.batches._MAX_STEPS", 2)
    monkeypatch.setattr(LazyAdam, "read", noting_room)
    assert all(map(np.array_equal, expected, trained(700)))
    assert rooms and min(rooms) < 384


def test_padding_and_the_unknown_word_keep_their_ids(monkeypatch):
    ids = RNG.integers(2, 20_000, (3200, 10), dtype="int32")
    ids[1::2, 1:], ids[1::16, 0], ids[3::8, 0] = 0, 1, 2
    with private_random_state(0):
        texts = keras.Input((10,), dtype="int32")
        words = keras.layers.Embedding(20_000, 32, mask_zero=True)(texts)
        score = keras.layers.Dense(1)(keras.layers.GlobalAveragePooling1D()(words))
        known = ops.cast(ops.any(ops.greater(texts, 1), axis=1, keepdims=True), "float32")
        model = keras.Model(texts, ops.add(ops.multiply(score, 0.0), known))
        model.compile("adam", "mse")
    rows = Rows(ids, (ids > 1).any(axis=1, keepdims=True).astype("float32"))
    monkeypatch.setattr("skdl.engine.session.with_lags", spy := Mock(wraps=with_lags))
    assert engine.train(model, rows, Plan(epochs=1, batch_size=32, seed=0)).history["loss"] == [0]
    assert spy.called


def test_long_texts_get_room_for_their_distinct_words_only():
    ids = RNG.zipf(1.3, (400, 200)).astype("int32") % 50_000 + 1
    texts, capacity = Ragged.from_tokens(ids), 32 * 200
    distinct = [len(np.unique(RNG.permutation(ids)[:32])) for _ in range(100)]
    assert max(distinct) <= usual_room(texts, np.arange(400), capacity) < capacity / 3


def test_a_larger_vocabulary_and_other_chunks_change_nothing(monkeypatch):
    monkeypatch.setattr("skdl.engine.layout._lazy_heights", set())
    assert len(set(X[:700].indices)) < 2**13 < len(set(X.indices))
    fewer_words = trained(700)
    before = programs.compilations()
    trained()
    assert programs.compilations() == before
    monkeypatch.setattr("skdl.engine.session._SECONDS_PER_CALL", 0)
    monkeypatch.setattr("skdl.engine.session._step_limit", lambda _: [2])
    assert all(map(np.array_equal, fewer_words, trained(700)))


def test_a_stored_run_is_found_whatever_was_compiled_since(tmp_path, monkeypatch):
    expected = trained(700, tmp_path)
    monkeypatch.setattr("skdl.engine.layout._lazy_heights", set())
    trained(450)
    monkeypatch.delattr("skdl.engine.session.Session.run")
    assert all(map(np.array_equal, expected, trained(700, tmp_path)))


@pytest.mark.parametrize(
    "settings",
    [
        {"beta_1": 0.99},
        {"amsgrad": True},
        {"weight_decay": 0.1},
        {"clipnorm": 1.0},
        {"gradient_accumulation_steps": 2},
        {"learning_rate": keras.optimizers.schedules.CosineDecay(0.1, 10)},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_kinds_of_adam_are_left_to_keras(settings):
    assert is_plain_adam(keras.optimizers.Adam(0.1, epsilon=1e-4).get_config())
    assert not is_plain_adam(keras.optimizers.Adam(**settings).get_config())
