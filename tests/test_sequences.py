import pickle

import joblib
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score
from sklearn.utils import _safe_indexing

from skdl.sequences import VectorSequences
from skdl.text.token_vectors import TokenVectors

ROWS = [[[1, 2], [3, 4]], [], [[5, 6]], [[7, 8], [9, 10], [11, 12]]]


@pytest.fixture
def rows():
    return VectorSequences.from_arrays(ROWS)


def lists(sequences):
    return [row.tolist() for row in sequences]


def test_layout(rows):
    assert (rows.shape, rows.ndim, len(rows)) == ((4, 3, 2), 3, 4)
    assert rows.lengths.tolist() == [2, 0, 1, 3]
    assert lists(rows) == ROWS
    assert not rows.values.flags.writeable


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_keep_their_precision(dtype):
    rows = VectorSequences.from_arrays([np.ones(2, dtype), [], np.ones(3, dtype)])
    assert rows.shape == (3, 3, 1)
    assert rows.dtype == rows.padded().dtype == dtype


@pytest.mark.parametrize("key", [[3, 0, 0], slice(1, 3), np.array([True, False, False, True])])
def test_rows_are_picked_as_from_an_array(rows, key):
    assert lists(_safe_indexing(rows, key)) == [ROWS[row] for row in np.arange(4)[key]]


def test_columns_cannot_be_picked(rows):
    with pytest.raises(IndexError, match="padded"):
        rows[:, 0]


def test_cross_validation_pickling_and_hashing(rows):
    assert len(cross_val_score(DummyClassifier(), rows, [0, 1, 0, 1], cv=2)) == 2
    copy = pickle.loads(pickle.dumps(rows))
    assert lists(copy) == ROWS
    assert not copy.values.flags.writeable
    assert joblib.hash(copy) == joblib.hash(rows) != joblib.hash(rows[::-1])


def test_padding_and_back(rows):
    assert lists(VectorSequences.from_padded(rows.padded(width=5))) == ROWS
    assert rows.padded(0, width=1).tolist() == [[[1, 2]], [[0, 0]], [[5, 6]], [[7, 8]]]


def test_gaps_inside_a_row_are_kept():
    rows = VectorSequences.from_padded([[np.nan, 1, np.nan, 2, np.nan]])
    np.testing.assert_array_equal(rows[0].ravel(), [np.nan, 1, np.nan, 2])


def test_an_array_must_be_asked_for(rows):
    with pytest.raises(TypeError, match="padded"):
        np.asarray(rows)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.ones((2, 3)), np.ones((2, 4))], "Row 1 has 4 channels"),
        ([[1.0], ["a"]], "Row 1 must be"),
        ([[[1], [2, 3]]], "Row 0 must be"),
        ([1.0], "Row 0 must have the shape"),
    ],
)
def test_bad_rows(arrays, message):
    with pytest.raises(ValueError, match=message):
        VectorSequences.from_arrays(arrays)


def test_token_vectors_keep_their_kind_and_ids(rows):
    picked = TokenVectors(rows.values, rows.offsets, np.arange(6), "weights")[[3, 0]]
    assert isinstance(picked, TokenVectors)
    assert (picked.ids.tolist(), picked.fingerprint) == ([3, 4, 5, 0, 1], "weights")
