"""An opened pickle predicts without Keras, and builds its model only when that is needed."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skdl
from skdl.backend import keras
from tests.estimators.samples import (
    LABELS,
    X,
    amounts,
    assert_same_fit,
    classifier,
    outputs,
    regressor,
    run_python,
    small,
)

METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
SERVE = """
    import pickle, sys
    from pathlib import Path

    from sklearn.base import clone

    import skdl

    for name in ("Dense", "CNN", "LSTM"):
        clone(getattr(skdl, f"{name}Classifier")()), clone(getattr(skdl, f"{name}Regressor")())
    results = []
    for estimator, method, arguments in pickle.loads(Path(sys.argv[1]).read_bytes()):
        repr(estimator), estimator.get_params(), clone(estimator)
        results.append(getattr(pickle.loads(pickle.dumps(estimator)), method)(*arguments))
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
    heavy = ("keras", "tensorflow", "jax", "torch", "scikeras", "gensim", "tqdm", "matplotlib")
    print(*(name for name in heavy if name in sys.modules))
"""


def reopened(estimator):
    return pickle.loads(pickle.dumps(estimator))


def is_built(estimator):
    return "_network" in vars(estimator)


def test_a_new_process_serves_without_a_back_end(zoo, tmp_path):
    texts = [f"a {label} here" for label in LABELS]
    words = make_pipeline(skdl.SequenceVectorizer(), small(skdl.CNNClassifier, embedding_dim=4))
    named = classifier(loss="categorical_crossentropy", metrics=["f1_macro"], monitor="accuracy")
    cases = [
        (words, texts, LABELS),
        (make_pipeline(StandardScaler(), named), X, LABELS),
        (classifier(), sparse.csr_array(X), LABELS),
        (regressor(loss="quantile", quantile=0.9), X, amounts),
        (regressor(loss="msle"), X, np.abs(amounts)),
    ]
    cases = [*((each.fit(rows, y), rows, y) for each, rows, y in cases), *zoo.values()]
    calls = [(each, "score", (rows, y)) for each, rows, y in cases]
    calls += [(each, m, (rows,)) for each, rows, _ in cases for m in METHODS if hasattr(each, m)]
    calls.append((zoo["autoencoder"][0], "inverse_transform", (X[:, :2],)))
    calls.append(
        (skdl.Forecaster(regressor(), window=4, linear=False).fit(amounts), "forecast", (3,))
    )
    (path := tmp_path / "calls").write_bytes(pickle.dumps(calls))

    assert run_python(SERVE, path).stdout.split() == []
    for (each, method, arguments), result in zip(
        calls, pickle.loads(path.read_bytes()), strict=True
    ):
        assert_array_equal(result, getattr(each, method)(*arguments), f"{each}.{method}")


def test_the_graph_adds_no_second_copy_of_the_weights():
    estimator = regressor(units=(256, 256), optimizer="sgd", learning_rate=1e-4, epochs=1)
    estimator.fit(X, amounts)
    assert len(pickle.dumps(estimator)) < 1.2 * 4 * estimator.model_.count_params()


def test_changes_to_the_model_count(zoo):
    original, rows, y = zoo["dense"]
    estimator = reopened(original)
    assert_array_equal(estimator.predict(rows), original.predict(rows))
    twin = copy.copy(estimator)
    assert not is_built(estimator)
    last = estimator.model_.get_layer("output")
    last.set_weights([np.zeros_like(each) for each in last.get_weights()])
    for changed in (estimator, reopened(estimator)):
        assert_allclose(changed.predict_proba(rows), 1 / 3)
    estimator.set_params(learning_rate=1e-9).partial_fit(rows, y)
    assert_allclose(estimator.predict_proba(rows), 1 / 3, atol=1e-5)
    assert_same_fit(twin, original)


def test_a_failed_fit_leaves_an_opened_pickle_whole(zoo):
    original, rows, y = zoo["dense"]
    estimator = reopened(original)
    with pytest.raises(ValueError, match="inconsistent"):
        estimator.fit(rows, y[1:])
    assert_same_fit(estimator, original)


def test_a_new_fit_drops_the_stored_network(zoo):
    original, rows, y = zoo["dense-regressor"]
    estimator = reopened(original).fit(rows, -y)
    assert estimator.score(rows, -y) > 0.5 and reopened(estimator).score(rows, -y) > 0.5


def test_threads_predict_while_others_ask_for_the_model(zoo):
    original, rows, _ = zoo["lstm-text"]
    estimator, expected, start = reopened(original), outputs(original, rows), threading.Barrier(4)

    def serve(asks):
        start.wait()
        model = estimator.model_ if asks else None
        for _ in range(20):
            assert_array_equal(outputs(estimator, rows), expected)
        return model or estimator.model_

    with ThreadPoolExecutor(4) as pool:
        assert len({id(model) for model in pool.map(serve, [True, False] * 2)}) == 1


@pytest.mark.parametrize(
    "change", [{"release": "0.0.1"}, {"graphs": {"_network": ([[("Gone", {})], (0,)], [])}}]
)
def test_a_graph_that_cannot_be_trusted_gives_way_to_the_config(zoo, change):
    original, rows, _ = zoo["dense"]
    state, estimator = original.__getstate__(), skdl.DenseClassifier()
    estimator.__setstate__(state | {"_network": state["_network"] | change})
    assert_array_equal(outputs(estimator, rows), outputs(original, rows))
    assert is_built(estimator)


def test_a_layer_that_numpy_cannot_run_is_left_to_keras():
    original = regressor(activation=keras.activations.log_sigmoid).fit(X, amounts)
    assert_allclose(reopened(original).predict(X), original.predict(X), rtol=1e-5)


@pytest.mark.parametrize(("name", "builds"), [("cnn-image", True), ("dense", False)])
def test_only_many_images_are_worth_starting_the_back_end(zoo, monkeypatch, name, builds):
    original, rows, _ = zoo[name]
    estimator = reopened(original)
    monkeypatch.setattr("skdl.estimators.shortcuts.MUCH_WORK", 10_000)
    outputs(estimator, rows[:1])
    assert not is_built(estimator)
    assert_array_equal(outputs(estimator, rows), outputs(original, rows))
    assert is_built(estimator) == builds


def test_an_unfitted_estimator_has_no_model():
    assert not hasattr(reopened(classifier()), "model_")
