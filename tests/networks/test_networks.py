from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdl.networks import (
    Body,
    Head,
    Tokens,
    autoencoder_network,
    convolutional_network,
    dense_network,
    recurrent_network,
)

HEAD = Head(3, "softmax")
WORDS = Tokens(vocabulary_size=10, dim=4, trainable=True)
TEXT_NETWORKS = {
    "dense": dense_network,
    **{
        f"cnn-{pooling}": partial(convolutional_network, shape=None, kernel_size=4, pooling=pooling)
        for pooling in ("max", "mean")
    },
    **{
        f"{cell}-{pooling}": partial(
            recurrent_network, shape=None, cell=cell, bidirectional=both, pooling=pooling
        )
        for cell, both, pooling in [
            ("lstm", True, "last"),
            ("gru", False, "max"),
            ("rnn", True, "mean"),
        ]
    },
}


def body(*units, dropout=0.0, batch_norm=False, seed=0):
    return Body(units, "tanh", dropout, batch_norm, seed)


def kinds(model):
    return [type(layer).__name__ for layer in model.layers[1:]]


def test_a_plain_network_is_dense_layers_and_nothing_else():
    assert kinds(dense_network((4,), body(5, 5), HEAD)) == ["Dense"] * 3


def test_batch_norm_comes_before_the_activation_and_dropout_after():
    model = dense_network((4,), body(5, dropout=0.2, batch_norm=True), HEAD)
    assert kinds(model) == ["Dense", "BatchNormalization", "Activation", "Dropout", "Dense"]


def test_the_decoder_mirrors_the_encoder():
    model = autoencoder_network((2, 5), body(8, 6), Head(10, "linear"), 2)
    assert [layer.units for layer in model.layers[1:]] == [8, 6, 2, 6, 8, 10]


@pytest.mark.parametrize(("cell", "count"), [("lstm", 160), ("gru", 135), ("rnn", 40)])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_recurrent_layers_have_their_textbook_size(cell, count, bidirectional):
    model = recurrent_network(
        (7, 2), body(5), HEAD, shape=(7, 2), cell=cell, bidirectional=bidirectional, pooling="last"
    )
    assert model.get_layer("hidden_0").count_params() == count * (1 + bidirectional)


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (1, 1, 1), (5, 2, 3)])
def test_any_depth_fits_any_size(shape):
    model = convolutional_network(
        shape, body(*[2] * 8), HEAD, shape=shape, kernel_size=6, pooling="flatten"
    )
    assert_allclose(np.sum(model(np.ones((2, *shape))), axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("name", TEXT_NETWORKS)
def test_padding_changes_nothing(name):
    model = TEXT_NETWORKS[name](WORDS, body(3, 3, batch_norm=True), HEAD)
    random = np.random.default_rng(0)  # biases of zero would hide a leak
    model.set_weights([w + random.uniform(0, 0.3, w.shape) for w in model.get_weights()])
    ids = np.array([[3, 1, 4], [5, 0, 0], [0, 0, 0]])
    expected = np.asarray(model(ids))
    assert np.isfinite(expected).all()
    assert_allclose(model(np.pad(ids, ((0, 0), (0, 4)))), expected, atol=1e-6)
    assert_allclose(model(ids[1:, :1]), expected[1:], atol=1e-6)


@pytest.mark.parametrize("name", ["dense", "cnn-max", "lstm-last"])
def test_the_seed_alone_decides_the_start(name):
    def start(seed):
        model = TEXT_NETWORKS[name](WORDS, body(3, dropout=0.5, seed=seed), HEAD)
        return np.concatenate([weights.ravel() for weights in model.get_weights()])

    assert_array_equal(start(1), start(1))
    assert not np.array_equal(start(1), start(2))
