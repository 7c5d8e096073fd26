import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.class_weight import compute_sample_weight

from skdl.estimators.storage import StoredNetwork
from tests.estimators.samples import LABELS, X, assert_same_fit, classifier, y

SEVERAL = (X[:, :3] > 0.5).astype(int)


def test_folds_of_sorted_iris_are_stratified():
    assert cross_val_score(classifier(epochs=30), *load_iris(return_X_y=True), cv=3).min() > 0.8


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.astype(object),
        LABELS.tolist(),
        pd.Series(LABELS, dtype="category"),
        pd.Series(LABELS, dtype="string"),
        -7 * y,
        y.astype(float),
        y == 0,
        np.where(y == 0, "no", "yes"),
    ],
)
def test_labels_of_any_type_come_back(labels):
    estimator, expected = classifier(epochs=10).fit(X, labels), np.asarray(labels)
    assert_array_equal(estimator.classes_, np.unique(expected))
    assert estimator.predict(X).dtype.kind == expected.dtype.kind
    assert estimator.score(X, labels) > 0.9
    probabilities = estimator.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    for column, label in zip(probabilities.T, estimator.classes_, strict=True):
        assert roc_auc_score(expected == label, column) > 0.95


def test_two_classes_end_in_one_sigmoid_unit_and_serve_probability_tools():
    last = classifier().fit(X, y == 0).model_.layers[-1].get_config()
    assert (last["units"], last["activation"]) == (1, "sigmoid")
    assert (
        cross_val_score(classifier(epochs=10), X[:60], y[:60], scoring="roc_auc", cv=2).min() > 0.9
    )
    assert CalibratedClassifierCV(classifier(epochs=10), cv=2).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, lambda y: y.astype(bool)])
def test_multilabel_targets(convert):
    estimator = classifier(epochs=30, dropout=0, metrics="accuracy")
    estimator.fit(X, convert(SEVERAL), X_val=X, y_val=convert(SEVERAL))
    right = (estimator.predict(X) == SEVERAL).mean()
    assert right > 0.9
    assert estimator.predict_proba(X).shape == SEVERAL.shape
    assert estimator.history_["val_accuracy"][-1] == pytest.approx(right)


@pytest.mark.parametrize(
    ("labels", "loss"),
    [(y, "sparse_categorical_crossentropy"), (y == 0, "categorical_crossentropy")],
)
def test_the_target_is_encoded_to_suit_the_loss(labels, loss):
    estimator = classifier(loss=loss).fit(X, labels, X_val=X, y_val=labels)
    expected = log_loss(labels, estimator.predict_proba(X))
    assert estimator.history_["val_loss"][-1] == pytest.approx(expected, rel=1e-4)


def test_class_weight_multiplies_sample_weight_without_changing_it():
    weights = np.tile(np.float32([1, 2]), 45)
    estimator = classifier(class_weight={"ant": 4}).fit(X, LABELS, sample_weight=weights)
    assert_array_equal(weights, np.tile([1, 2], 45))
    product = weights * np.where(LABELS == "ant", 4, 1)
    assert_same_fit(estimator, classifier().fit(X, LABELS, sample_weight=product))


def test_balanced_means_what_it_does_in_scikit_learn():
    weights = compute_sample_weight("balanced", y[20:])
    expected = classifier().fit(X[20:], y[20:], sample_weight=weights)
    assert_same_fit(classifier(class_weight="balanced").fit(X[20:], y[20:]), expected)


def test_a_class_of_weight_zero_is_not_learned():
    assert 2 not in classifier(class_weight={2: 0}, epochs=20).fit(X, y).predict(X)


def test_an_unknown_class_weight_key_lists_the_classes():
    with pytest.raises(ValueError, match=r"\[0\].*\['ant', 'bee', 'cat'\]"):
        classifier(class_weight={0: 2}).fit(X, LABELS)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros(90), "only 1 class"),
        (X[:, 0], "Unknown label type: continuous"),
        (np.array(["a", None, "b"] * 30), "missing"),
        (np.array([0, np.nan, 1] * 30), "NaN"),
        (pd.Series(["a", None, "b"] * 30, dtype="string"), "missing"),
        (np.array(["a", 1, "b"] * 30, object), "different types"),
        (np.c_[y, y], "MultiOutputClassifier"),
        (y[1:], "inconsistent numbers of samples"),
    ],
)
def test_unusable_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, labels)


def test_partial_fit_learns_classes_that_come_later():
    estimator = classifier()
    with pytest.raises(ValueError, match="classes must be passed"):
        estimator.partial_fit(X, LABELS)
    estimator.partial_fit(X[:30], LABELS[:30], classes=["cat", "ant", "bee"])
    for _ in range(10):
        estimator.partial_fit(X, LABELS)
    assert estimator.score(X, LABELS) > 0.9
    with pytest.raises(ValueError, match="not the same as on the first call"):
        estimator.partial_fit(X, LABELS, classes=["cat", "ant"])
    with pytest.raises(ValueError, match="not among the classes"):
        estimator.partial_fit(X[:1], ["dog"])


def test_balanced_counts_sample_weights():
    weights = np.where(y == 0, 9.0, 1.0)
    estimator = classifier(class_weight="balanced").fit(X, y, sample_weight=weights)
    assert_allclose(estimator.predict_proba(X), classifier().fit(X, y).predict_proba(X), atol=1e-4)


def test_only_the_ratios_of_weights_matter():
    def fitted(weights):
        return classifier(optimizer="sgd").fit(X, y, weights, X, y, weights)

    weights = np.tile([1.0, 3.0], 45)
    large, small = fitted(weights), fitted(weights / weights.sum())
    assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-5)
    assert_allclose(small.history_["val_loss"], large.history_["val_loss"], rtol=1e-5)


def test_weights_keep_their_ratios_from_one_partial_fit_to_the_next():
    estimator = classifier().partial_fit(X, y, [0, 1, 2], np.full(90, 1000.0))
    first, second = estimator.partial_fit(X, y, sample_weight=np.ones(90)).history_["loss"]
    assert second < first / 100


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_a_matrix_of_zeros_and_ones_is_predicted_as_integers(dtype):
    assert classifier(dropout=0).fit(X, SEVERAL.astype(dtype)).predict(X).dtype == int


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (y == 0, {}),
        (LABELS, {}),
        (SEVERAL, {"dropout": 0}),
        (y == 0, {"activation": "gelu"}),  # not among those that run in NumPy
    ],
)
def test_decision_function_gives_log_odds_that_do_not_saturate(labels, options):
    estimator = classifier(**options).fit(X, labels)
    scores, probabilities = estimator.decision_function(X), estimator.predict_proba(X)
    if labels is LABELS:
        assert_allclose(special.softmax(scores, axis=1), probabilities, atol=1e-5)
    else:
        yes = probabilities if labels is SEVERAL else probabilities[:, 1]
        assert_allclose(special.expit(scores), yes, atol=1e-5)
    far = estimator.decision_function(1e4 * X)
    assert np.abs(far).max() > 1000 and len(np.unique(far)) > 80


@pytest.mark.slow
def test_predict_never_holds_all_probabilities(zoo, monkeypatch):
    forward = StoredNetwork._forward

    def measured(network, x):
        sizes.append(x.shape[0])
        return forward(network, x)

    for estimator, rows, _ in (zoo["dense"], zoo["cnn-text"]):
        expected, sizes = estimator.classes_[estimator.predict_proba(rows).argmax(axis=1)], []
        monkeypatch.setattr("skdl.estimators.classifier._BLOCK_VALUES", 3 * 40)
        monkeypatch.setattr(StoredNetwork, "_forward", measured)
        assert_array_equal(estimator.predict(rows), expected)
        assert sizes == [40, 40, 10]
