import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skdl import Autoencoder, CNNClassifier, LSTMClassifier, TokenSequences
from tests.estimators.samples import TOKENS, X, assert_same_fit, classifier, outputs, small, y

THIN = np.where(X > 0.5, X.round(), 0)


def test_columns_are_held_to_their_names():
    table = pd.DataFrame(X, columns=list("abcd"))
    estimator = classifier().fit(table, pd.Series(y))
    assert estimator.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(table[list("dcba")])
    with pytest.raises(ValueError, match="unseen at fit time"):
        estimator.predict(table.rename(columns={"a": "strings"}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        estimator.predict(X)
    assert not hasattr(estimator.fit(X, y), "feature_names_in_")


def test_any_numeric_type_gives_the_same_result():
    estimator = classifier().fit(THIN.astype(np.float32), y)
    expected = estimator.predict_proba(THIN.astype(np.float32))
    nullable = pd.DataFrame(THIN).astype("Int64")
    for rows in (THIN, THIN.astype(int), THIN.tolist(), THIN.astype(object), nullable):
        assert_array_equal(estimator.predict_proba(rows), expected)
        assert_same_fit(classifier().fit(rows, y), estimator)
    assert estimator.predict_proba(X[:1]).shape == (1, 3)


def test_further_axes_are_flattened():
    estimator = classifier(dropout=0).fit(X.reshape(-1, 2, 2), y)
    assert estimator.score(X.reshape(-1, 2, 2), y) > 0.8
    with pytest.raises(ValueError, match=r"rows of shape \(2, 2\)"):
        estimator.predict(np.ones((5, 2, 3)))


def untidy_csr(dense):
    """Each entry twice, in halves, with the columns of each row in falling order."""
    rows, columns = np.nonzero(dense[:, ::-1])
    columns = dense.shape[1] - 1 - columns
    starts = 2 * np.searchsorted(rows, np.arange(len(dense) + 1))
    return sparse.csr_array(
        (np.repeat(dense[rows, columns] / 2, 2), np.repeat(columns, 2), starts), dense.shape
    )


FORMATS = ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]
SPARSE = [getattr(sparse, f"{name}_{kind}") for name in FORMATS for kind in ("array", "matrix")]


@pytest.mark.parametrize("convert", [*SPARSE, untidy_csr])
def test_every_sparse_format_gives_the_result_of_csr(convert):
    expected = classifier().fit(sparse.csr_array(THIN), y)
    estimator = classifier().fit(convert(THIN), y)
    assert_same_fit(estimator, expected)
    assert_allclose(estimator.predict_proba(convert(THIN)), expected.predict_proba(THIN), atol=1e-6)


def test_untidy_sparse_input_is_left_as_it_was():
    matrix = untidy_csr(THIN)
    classifier().fit(matrix, y).predict(matrix)
    assert_array_equal(matrix.indices, untidy_csr(THIN).indices)
    assert_array_equal(matrix.data, untidy_csr(THIN).data)


def test_sparse_training_matches_dense():
    dense, thin = (classifier(dropout=0).fit(x, y) for x in (THIN, sparse.csr_array(THIN)))
    assert_allclose(thin.predict_proba(THIN), dense.predict_proba(THIN), atol=1e-4)


def test_sparse_input_is_never_made_dense():
    rows, width = 50_000, 2**20  # 200 GB if dense
    labels = np.arange(rows) % 3
    matrix = sparse.csr_array((np.ones(rows), labels * 1000, np.arange(rows + 1)), (rows, width))
    assert classifier(epochs=1).fit(matrix, labels).score(matrix, labels) == 1


def with_value(value):
    rows = X.astype(type(value) if isinstance(value, float) else object)
    rows[5, 2] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_value(np.nan), r"(?s)contains NaN.*imputer"),
        (with_value(None), "contains NaN"),
        (with_value(np.inf), "infinity.*Clip"),
        (sparse.csr_array(with_value(np.nan)), "contains NaN"),
        (sparse.coo_matrix(with_value(np.nan)), "contains NaN"),
        (with_value("red"), "strings.*DataFrame"),
        (["a raw text"] * 90, "strings.*SequenceVectorizer"),
        (pd.Series(["a raw text"] * 90), "strings.*SequenceVectorizer"),
        (np.full((90, 4), "a"), "strings"),
        (pd.DataFrame(with_value("red")).astype(str).astype("category"), "strings"),
        (pd.concat([pd.DataFrame(X[:, :3]), pd.Series(y, dtype="M8[s]", name=3)], axis=1), "dates"),
        (X[:0], "0 sample"),
        ([*X[:89], X[89, :3]], "unequal length.*row 0 has 4 values and row 89 has 3.*Pad.*LSTM"),
        (pd.Series([[1, 2], *X[1:].tolist()]), "unequal length.*row 1 has 4"),
        (pd.Series(list(X)), "arrays or lists.*np.stack"),
    ],
)
def test_unusable_rows_name_the_cause(zoo, rows, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(rows, y)
    with pytest.raises(ValueError, match=message):
        zoo["dense"][0].predict(rows)


def test_bagging_over_strings_is_told_a_remedy_that_works():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["a", "b", "c"])[y]})
    with pytest.raises(ValueError, match=r"BaggingClassifier.*into such an array.*OneHotEncoder"):
        BaggingClassifier(classifier(plain=False), n_estimators=1).fit(frame, y)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    bagging = BaggingClassifier(classifier(), n_estimators=2, random_state=0)
    assert make_pipeline(encoder, bagging).fit(frame, y).score(frame, y) > 0.9


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_values_beyond_float32_give_no_garbage(zoo):
    with pytest.raises(ValueError, match="Scale X"):
        zoo["dense"][0].predict(X * 1e300)
    with pytest.raises(ValueError, match="Scale X"):
        classifier().fit(X * 1e300, y)


@pytest.mark.parametrize(
    "weights", [-np.ones(90), np.zeros(90), np.ones(89), np.ones((90, 2)), np.full(90, np.nan)]
)
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        classifier().fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_val": X}, "X_val and y_val go together"),
        ({"sample_weight_val": np.ones(90)}, "without X_val"),
        ({"X_val": X[:, :3], "y_val": y}, "validation rows.*3 features"),
        ({"X_val": X, "y_val": y[1:]}, "validation rows.*inconsistent"),
        ({"X_val": X, "y_val": y + 1}, r"validation rows.*not among the classes.*\[3\]"),
    ],
)
def test_bad_validation_rows(arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, y, **arguments)


@pytest.mark.parametrize(
    ("cls", "shape", "message"),
    [
        (CNNClassifier, (90, 1, 2, 2, 1), r"\(n, time, channels\).*\(n, height, width, channels\)"),
        (LSTMClassifier, (90, 2, 2, 1), r"\(n, time\) or \(n, time, channels\); got"),
    ],
)
def test_a_wrong_shape_is_told_which_fit(cls, shape, message):
    with pytest.raises(ValueError, match=message):
        small(cls).fit(X.reshape(shape), y)


def test_tokens_and_numbers_are_not_mixed_up(zoo):
    with pytest.raises(ValueError, match="fitted on an array"):
        zoo["dense"][0].predict(TOKENS)
    with pytest.raises(ValueError, match="fitted on TokenSequences"):
        zoo["cnn-text"][0].predict(TOKENS.padded())
    with pytest.raises(ValueError, match="same vocabulary"):
        zoo["cnn-text"][0].predict(TokenSequences.from_ids([[1, 500]]))
    with pytest.raises(ValueError, match="GloveVectorizer"):
        Autoencoder().fit(TOKENS)


def test_unfitted_estimators_say_so(zoo):
    for estimator, rows, _ in zoo.values():
        with pytest.raises(NotFittedError):
            outputs(type(estimator)(), rows)
        with pytest.raises(NotFittedError):
            type(estimator)().activations(rows, 0)
