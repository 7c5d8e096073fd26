import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from skdl import Autoencoder
from skdl.estimators import autoencoder
from tests.estimators.samples import X, small, y

FLAT = 1000 + 50 * X[:, :2] @ [[1, 0, 2, -1], [0, 1, 1, 3]]  # a plane in four dimensions


def linear(**parameters):
    return small(Autoencoder, **{"layers": 0, "units": 8, "epochs": 60} | parameters)


def test_the_bottleneck_alone_finds_a_plane_and_its_outliers():
    estimator = linear().fit(FLAT)
    assert estimator.model_.count_params() == (4 * 2 + 2) + (2 * 4 + 4)
    assert_allclose(estimator.inverse_transform(estimator.transform(FLAT)), FLAT, atol=2)
    rows = FLAT.copy()
    rows[7, 0] += 60
    assert estimator.score_samples(rows).argmin() == 7


def test_scores_are_minus_the_squared_error_in_the_inputs_shape_and_units(zoo):
    estimator, rows, _ = zoo["autoencoder"]
    rebuilt = estimator.inverse_transform(estimator.transform(rows))
    errors = np.square(rebuilt - rows).mean(axis=(1, 2))
    assert rebuilt.shape == rows.shape
    assert_allclose(estimator.score_samples(rows), -errors, rtol=1e-3)
    assert estimator.score(rows) == pytest.approx(-errors.mean(), rel=1e-4)
    assert estimator.score(rows, sample_weight=y) == pytest.approx(-errors @ y / y.sum(), rel=1e-4)
    assert_allclose(estimator.activations(rows, 1), estimator.transform(rows), atol=1e-5)
    with pytest.raises(ValueError, match="bottleneck has 2"):
        estimator.inverse_transform(X)


def test_it_is_tuned_by_itself():
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(linear(), {"n_components": [1, 2]}, cv=folds).fit(FLAT)
    assert search.best_params_ == {"n_components": 2}


def test_it_is_a_pipeline_step_with_named_output():
    pipeline = make_pipeline(linear(), LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(X, y).score(X, y) > 0.9
    assert pipeline[-1].feature_names_in_.tolist() == ["autoencoder0", "autoencoder1"]


def test_validation_metrics_are_in_the_inputs_units():
    estimator = linear(epochs=2, metrics=["mse"]).fit(FLAT[::2], X_val=FLAT[1::2])
    assert estimator.history_["val_mse"][-1] == pytest.approx(-estimator.score(FLAT[1::2]), 1e-3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
def test_sparse_and_dense_rows_score_alike(convert):
    rows = X.clip(0)
    estimator = linear().fit(convert(rows))
    assert estimator.score(rows) > -0.5 * rows.var()
    expected = estimator.score_samples(rows)
    assert_allclose(estimator.score_samples(sparse.coo_array(rows)), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["transform", "score_samples", "activations"])
def test_after_a_dense_fit_sparse_rows_are_filled_block_by_block(monkeypatch, method):
    call = getattr(linear(epochs=1).fit(X), method)
    layer = ["code"] if method == "activations" else []
    expected, filled, toarray = call(X, *layer), [], sparse.csr_array.toarray
    monkeypatch.setattr(autoencoder, "_BLOCK_VALUES", 40 * 4)
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda rows: filled.append(rows.shape[0]) or toarray(rows)
    )
    assert_allclose(call(sparse.csr_array(X), *layer), expected, atol=1e-5)
    assert filled == [40, 40, 10]


def test_cross_entropy_keeps_reconstructions_between_0_and_1():
    estimator = linear(loss="binary_crossentropy")
    rebuilt = estimator.fit(np.eye(4)[y]).inverse_transform(estimator.transform(np.eye(4)[y]))
    assert_allclose(rebuilt, np.eye(4)[y], atol=0.1)
    assert 0 <= rebuilt.min() <= rebuilt.max() <= 1
    with pytest.raises(ValueError, match="MinMaxScaler"):
        estimator.fit(X)
