import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skdl import TokenSequences
from skdl.engine import Rows
from skdl.estimators.inputs import engine_input
from skdl.estimators.splitting import hold_out
from tests.estimators.samples import X, classifier, y


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(1, 40), max_size=5), st.floats(0.01, 0.99), st.integers(0, 99))
def test_each_row_goes_to_one_side_and_each_class_stays_in_training(sizes, fraction, seed):
    labels = np.repeat(np.arange(len(sizes) + 1), [2, *sizes])
    ((training, validation),) = hold_out(Rows(labels), fraction, seed, labels)
    assert sorted([*training.index, *validation.index]) == list(range(len(labels)))
    assert set(labels[training.index]) == set(labels)
    assert len(validation.index) >= 1


def test_the_split_is_shuffled_and_stratified():
    labels = np.repeat(["a", "b", "c"], [100, 50, 1])
    held = [hold_out(Rows(labels), 0.2, seed, labels)[0][1].index for seed in (0, 1)]
    assert labels[held[0]].tolist() == ["a"] * 20 + ["b"] * 10
    assert held[0].tolist() != held[1].tolist()


def test_the_last_class_of_sorted_rows_is_learned():
    estimator = classifier(validation_split=0.4, epochs=15).fit(X, y)
    assert estimator.score(X[y == 2], y[y == 2]) > 0.8


def test_too_few_rows_to_hold_any_out():
    with pytest.raises(ValueError, match="early_stopping=False"):
        classifier(early_stopping=True).fit(X[::30], y[::30])


def _texts(random):
    return [random.integers(1, 5000, random.integers(4, 9)) for _ in range(100)]


@pytest.mark.parametrize(
    "oversample",
    [
        lambda random, picks: random.normal(size=(100, 5))[picks],
        lambda random, picks: (random.random((100, 20, 20)) < 0.02)[picks],
        lambda random, picks: sparse.random_array((100, 9000), format="csr", rng=random)[picks],
        lambda random, picks: engine_input(TokenSequences.from_ids(_texts(random))[picks]),
        lambda random, picks: [np.zeros((len(picks), 1)), random.normal(size=(100, 3))[picks]],
    ],
    ids=["table", "images", "sparse", "tokens", "two inputs"],
)
def test_copies_of_a_row_stay_on_one_side(oversample):
    random = np.random.default_rng(0)
    picks = random.integers(100, size=500)
    ((training, validation),) = hold_out(Rows(oversample(random, picks)), 0.2, 0, picks % 2)
    assert not set(picks[training.index]) & set(picks[validation.index])
    assert np.bincount(picks[validation.index] % 2) == pytest.approx([50, 50], abs=12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_rows_that_agree_by_chance_are_all_trained_on(convert):
    categories = np.arange(2000) % 100
    ((training, validation),) = hold_out(Rows(convert(np.eye(100)[categories])), 0.1, 0)
    assert len(set(categories[training.index])) == 100
    assert len(validation.index) == 200
