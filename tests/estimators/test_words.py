"""What the default networks for texts add to the textbook ones."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

import skdl
from skdl.backend import keras
from skdl.estimators.bags import bag_scaling
from skdl.estimators.defaults import text
from skdl.graph.operation import Packed
from skdl.graph.reader import read_model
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
    net = skdl.DenseClassifier(random_state=0, epochs=100).fit(bags.transform(TEXTS), SPAM)
    rows = bags.transform(["", "zz", "win", "hi"])
    found = net.predict_proba(rows)[:, 1]
    assert_allclose(found[:2], 0.1, atol=0.01)
    assert found[2] > 0.5 > 0.1 > found[3]
    assert_allclose(net.model_(rows.toarray())[:, 0], found, atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(net)).predict_proba(rows)[:, 1], found, atol=1e-5)


TOPICS = np.arange(60) % 3
# A word of one topic, one of all topics alike, one of a single text, and one of nearly all.
BAGS = np.c_[TOPICS == 0, np.arange(60) < 21, np.arange(60) == 0, np.arange(60) > 0].astype(float)


@pytest.mark.parametrize("codes", [TOPICS, np.minimum(TOPICS, 1)], ids=["three", "two"])
def test_columns_are_weighted_by_what_they_say_of_the_classes(codes, monkeypatch):
    telling, idle, single, common = bag_scaling(BAGS, codes)[1]
    assert telling > 2 * idle > 0 and single > 0 and common == 1
    weightless = bag_scaling(np.r_[BAGS, BAGS[::-1]], np.r_[codes, np.full(60, -1)])[1]
    assert_allclose(weightless, [telling, idle, single, common])
    monkeypatch.setattr(text, "BAG", text.BagRecipe(many_entries=100))
    assert_allclose(bag_scaling(BAGS, codes)[1], [telling, idle, 0, common])


def test_leaving_out_rare_words_does_not_change_the_users_matrix(monkeypatch):
    monkeypatch.setattr(text, "BAG", text.BagRecipe(many_entries=0))
    bags = sparse.csr_array(np.c_[np.eye(100, 600), SPAM], dtype=np.float32)
    before = bags.toarray()
    net = skdl.DenseClassifier(random_state=0, members=1).fit(bags, SPAM)
    assert np.ptp(net.decision_function(bags)[~SPAM]) == 0
    assert_allclose(bags.toarray(), before)


def test_naive_bayes_is_inside_the_model_and_the_pickle(spam_filter):
    rows = WORDS.transform([*TEXTS, ""])
    expected = spam_filter.predict_proba(rows)
    assert spam_filter.model_.get_layer("naive_bayes").get_weights()[0].max() > 1
    assert_allclose(spam_filter.model_(rows.padded()), expected[:, 1:], atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(spam_filter)).predict_proba(rows), expected)


def test_naive_bayes_tells_word_order_and_ignores_padding():
    texts, labels = ["not good but bad", "not bad but good", "", "good"] * 500, [0, 1, 0, 1] * 500
    rows = skdl.SequenceVectorizer().fit_transform(texts)
    net = small(skdl.DenseClassifier, plain=False, naive_bayes=0.9).fit(rows, labels)
    assert net.predict(rows[:2]).tolist() == [0, 1]
    alone = [net.decision_function(rows[[at]])[0] for at in range(4)]
    assert_allclose(net.decision_function(rows[:4]), alone, atol=1e-5)
    for each in (net, pickle.loads(pickle.dumps(net))):
        reading = read_model(each.model_)
        assert not reading.foreign and reading.graph.packed_values(0, Packed.IDS)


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
