"""What the default networks for texts add to the textbook ones."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

import skdl
from skdl.backend import keras
from skdl.sequences import offsets_of
from skdl.text.token_vectors import TokenVectors
from tests.estimators.samples import small

RANDOM = np.random.default_rng(0)
SPAM = np.arange(100) < 10
TEXTS = [" ".join(["win" if spam else "hi", *RANDOM.choice(list("abcdef"), 3)]) for spam in SPAM]
WORDS = skdl.SequenceVectorizer().fit(TEXTS)


@pytest.fixture(scope="module")
def spam_filter():
    options = {"kernel_size": (1, 2), "naive_bayes": 0.5, "embedding_dim": 4, "epochs": 20}
    return small(skdl.CNNClassifier, plain=False, **options).fit(WORDS.transform(TEXTS), SPAM)


def test_a_text_without_known_words_gets_the_base_rate(spam_filter):
    found = spam_filter.predict_proba(WORDS.transform(["", "zz", "zz yy xx", "win", "hi"]))[:, 1]
    assert_allclose(found[:3], 0.1, atol=0.01)
    assert found[3] > 0.5 > 0.1 > found[4]


def test_so_does_an_empty_bag_of_words():
    bags = CountVectorizer(vocabulary=["win", "hi", *map(str, range(600))])
    net = skdl.DenseClassifier(random_state=0, members=1).fit(bags.transform(TEXTS), SPAM)
    assert net.predict_proba(bags.transform([""]))[0, 1] < 0.3


def test_naive_bayes_is_inside_the_model_and_the_pickle(spam_filter):
    rows = WORDS.transform([*TEXTS, ""])
    expected = spam_filter.predict_proba(rows)
    assert spam_filter.model_.get_layer("naive_bayes").get_weights()[0].max() > 1
    assert_allclose(spam_filter.model_(rows.padded()), expected[:, 1:], atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(spam_filter)).predict_proba(rows), expected)


def test_naive_bayes_needs_two_classes():
    with pytest.raises(ValueError, match="two classes"):
        small(skdl.CNNClassifier, naive_bayes=0.5).fit(WORDS.transform(TEXTS), np.arange(100) % 3)


def token_vectors(fingerprint="one"):
    lengths = 2 + np.arange(100) % 5
    values = np.random.default_rng(0).normal(size=(lengths.sum(), 6)).astype(np.float16)
    values[:, 0] += 4 * SPAM.repeat(lengths)
    return TokenVectors(values, offsets_of(lengths), np.ones(len(values)), fingerprint)


def own_model(meta):
    layers = keras.layers
    hidden = layers.Masking(), layers.GlobalAveragePooling1D(), layers.Dense(1, "sigmoid")
    return keras.Sequential([keras.Input((None, meta["X_shape_"][2])), *hidden])


@pytest.mark.parametrize(
    "net",
    [
        small(skdl.DenseClassifier, plain=False, epochs=20),
        pytest.param(small(skdl.CNNClassifier, plain=False, epochs=20), marks=pytest.mark.slow),
        pytest.param(small(skdl.LSTMClassifier, plain=False, epochs=20), marks=pytest.mark.slow),
        skdl.KerasClassifier(
            own_model,
            loss="binary_crossentropy",
            optimizer=keras.optimizers.Adam(0.1),
            epochs=20,
            verbose=0,
            random_state=0,
        ),
    ],
)
def test_every_family_takes_token_vectors(net):
    rows = token_vectors()
    assert net.fit(rows, SPAM).score(rows, SPAM) > 0.97
    assert_allclose(net.predict_proba(rows[[5]]), net.predict_proba(rows)[[5]], atol=1e-5)
    with pytest.raises(ValueError, match="same ContextualVectorizer"):
        net.predict(token_vectors("another"))


@pytest.mark.slow
def test_held_out_labels_never_weight_the_words():
    bags = sparse.random_array((400, 8000), density=0.005, rng=0, format="csr")
    net = skdl.DenseClassifier(validation_split=0.25, metrics="accuracy", members=1, random_state=0)
    assert max(net.fit(bags, RANDOM.random(400) < 0.5).history_["val_accuracy"]) < 0.7


@pytest.mark.slow
def test_later_training_is_not_outvoted_by_naive_bayes():
    rows, labels = WORDS.transform(TEXTS[:20]), SPAM[:20]
    net = small(skdl.DenseClassifier, plain=False, epochs="auto", members=1).fit(rows, labels)
    assert net.settings_["naive_bayes"] == 0.5
    net.set_params(warm_start=True, epochs=30).fit(rows, ~labels)
    assert net.settings_["naive_bayes"] == 0 and net.score(rows, ~labels) == 1
