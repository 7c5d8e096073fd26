import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skdl import SequenceVectorizer, TokenSequences

ROWS = [[3, 1, 2], [], [9], [4, 4]]


def rows_of(sequences):
    return [row.tolist() for row in sequences]


class WantsSequences(DummyClassifier):
    def fit(self, X, y):
        assert isinstance(X, TokenSequences)
        return super().fit(X, y)

    def predict_proba(self, X):
        return np.eye(2)[X.lengths % 2]


def test_from_ids_drops_zeros_and_pads_on_the_right():
    X = TokenSequences.from_ids(np.array([[0, 0, 5, 2], [0], [1]], dtype=object))
    assert (X.shape, X.vocabulary_size, X.offsets.tolist()) == ((3, 2), 6, [0, 2, 2, 3])
    assert X.padded().tolist() == [[5, 2], [0, 0], [1, 0]]
    assert X.padded().dtype == X.ids.dtype == np.int32
    assert (X.fingerprint, X.embedding_dim, X.embedding_matrix()) == (None, None, None)
    assert TokenSequences.from_ids([[]]).shape == (1, 1)


@pytest.mark.parametrize("row", [[-1], [1.5], ["a"], "text", 3, None, [[1]], [[1], 2], [2**31]])
def test_from_ids_names_a_bad_row(row):
    with pytest.raises(ValueError, match="Row 1 of lists"):
        TokenSequences.from_ids([[1], row])


@pytest.mark.parametrize("size", [9, True, 10.0])
def test_the_vocabulary_size_must_hold_every_id(size):
    with pytest.raises(ValueError, match="vocabulary_size must be an integer of at least 10"):
        TokenSequences.from_ids(ROWS, size)


@pytest.mark.parametrize(
    "key", [[3, 0, 0], [-1], [], slice(None, None, -2), np.array([True, True, False, False])]
)
def test_rows_are_indexed_as_in_numpy(key):
    chosen = TokenSequences.from_ids(ROWS)[key]
    assert rows_of(chosen) == [ROWS[i] for i in np.arange(4)[key]]
    assert chosen.vocabulary_size == 10


@pytest.mark.parametrize("key", [4, [True], (slice(None), 0), None])
def test_other_indices_are_refused(key):
    with pytest.raises(IndexError):
        TokenSequences.from_ids(ROWS)[key]


def test_they_are_immutable_also_after_pickling():
    X = pickle.loads(pickle.dumps(TokenSequences.from_ids(ROWS)))
    assert rows_of(X) == ROWS
    with pytest.raises(ValueError, match="read-only"):
        X.ids[0] = 1
    with pytest.raises(AttributeError):
        X.vocabulary_size = 3


def test_scikit_learn_splits_them():
    X, y = TokenSequences.from_ids(ROWS), [0, 1, 0, 1]
    train, _, rows, _ = train_test_split(X, ROWS, random_state=0)
    assert rows_of(train) == rows
    search = GridSearchCV(WantsSequences(), {"strategy": ["prior"]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ == 0.5


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(st.integers(1, 99), max_size=6), max_size=5), st.integers(1, 8))
def test_padding_keeps_the_start_of_each_row(rows, width):
    padded = TokenSequences.from_ids(rows).padded(width)
    assert padded.tolist() == [(row + [0] * width)[:width] for row in rows]


def test_a_bad_width_is_named():
    with pytest.raises(ValueError, match="width must"):
        TokenSequences.from_ids(ROWS).padded(0)


def test_word_ids_are_not_joined_to_dense_columns():
    table = pd.DataFrame({"text": ["good film", "bad"], "year": [1999, 2004]})
    alone = make_column_transformer((SequenceVectorizer(), "text"))
    tokens = alone.fit_transform(table)
    assert tokens.lengths.tolist() == [2, 1]
    with pytest.raises(ValueError, match="GloveVectorizer"):
        alone.set_params(remainder="passthrough").fit_transform(table)


@pytest.mark.parametrize(
    "steps",
    [
        [make_union(SequenceVectorizer(max_length=3), TfidfVectorizer()), DummyClassifier()],
        [SequenceVectorizer(), StandardScaler(), DummyClassifier()],
        [SequenceVectorizer(), LogisticRegression()],
        [SequenceVectorizer(), BaggingClassifier(DummyClassifier())],
    ],
)
def test_word_ids_never_become_quantities(steps):
    with pytest.raises(TypeError, match=r"word ids.*padded"):
        make_pipeline(*steps).fit(["good film", "bad"], [1, 0])


@pytest.mark.parametrize("texts", [["good film", "bad"], ["good film"]])
def test_word_ids_are_not_joined_to_sparse_columns(texts):
    steps = (SequenceVectorizer(), "text"), (TfidfVectorizer(), "text")
    columns = make_column_transformer(*steps, sparse_threshold=1.0)
    with pytest.raises((TypeError, ValueError), match="word ids"):
        columns.fit_transform(pd.DataFrame({"text": texts}))


@pytest.mark.parametrize(
    "meta",
    [
        CalibratedClassifierCV(WantsSequences(), cv=2),
        OneVsRestClassifier(WantsSequences()),
        StackingClassifier([("net", WantsSequences())], cv=2),
        TunedThresholdClassifierCV(WantsSequences(), cv=2),
        VotingClassifier([("net", WantsSequences())], voting="soft"),
    ],
    ids=lambda meta: type(meta).__name__,
)
def test_meta_estimators_that_pick_rows_hand_them_on(meta):
    X = TokenSequences.from_ids(ROWS * 3)
    assert meta.fit(X, [1, 0, 1, 0] * 3).predict(X).shape == (12,)


def test_padded_ids_can_be_asked_for_in_a_pipeline():
    steps = SequenceVectorizer(max_length=3), FunctionTransformer(TokenSequences.padded)
    pipe = pickle.loads(pickle.dumps(make_pipeline(*steps).fit(["good film", "good"])))
    assert pipe.transform(["film"]).tolist() == [[3, 0, 0]]
