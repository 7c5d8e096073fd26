"""Pickles and saved Keras models, here and in other processes."""

import copy
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdl import storage
from skdl.backend import keras
from tests.estimators.samples import X, amounts, outputs, regressor, run_python

PREDICT = """
    import pickle, sys
    from pathlib import Path
    from tests.estimators.samples import outputs

    path = Path(sys.argv[1])
    zoo = pickle.loads(path.read_bytes())
    results = {name: outputs(estimator, rows) for name, (estimator, rows, _) in zoo.items()}
"""
REPLY = """
    path.write_bytes(pickle.dumps(results))
"""


def elsewhere(script, zoo, tmp_path, **environment):
    path = tmp_path / "zoo.pickle"
    path.write_bytes(pickle.dumps(zoo))
    finished = run_python(script + REPLY, path, **environment)
    return pickle.loads(path.read_bytes()), finished.stdout + finished.stderr


def assert_close(actual, expected, name):
    assert_allclose(actual, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max(), err_msg=name)


def test_a_pickle_names_nothing_but_its_class_and_numpy(zoo):
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(name if module.startswith("skdl") else module.partition(".")[0])
            return super().find_class(module, name)

    for estimator, _, _ in zoo.values():
        named = set()
        Recorder(io.BytesIO(pickle.dumps(estimator))).load()
        assert named == {type(estimator).__name__, "numpy"}


def test_a_newer_format_is_refused(zoo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        newer = pickle.dumps(zoo["dense"][0])
    with pytest.raises(ValueError, match="Upgrade skdl"):
        pickle.loads(newer)


def test_a_copy_trains_on_its_own():
    original = regressor().fit(X, amounts)
    before = original.predict(X)
    assert copy.deepcopy(original).partial_fit(X, -amounts).n_iter_ == 5
    assert_array_equal(original.predict(X), before)


def softsign(x):
    return x / (1 + keras.ops.abs(x))


def quartic(y_true, y_pred):
    return keras.ops.mean((y_true - y_pred) ** 4, axis=-1)


@pytest.mark.parametrize(
    "parameters",
    [
        {"activation": softsign, "loss": quartic},
        {"activation": keras.layers.LeakyReLU(0.2), "metrics": [keras.metrics.R2Score()]},
    ],
)
def test_functions_and_keras_objects_survive(parameters):
    estimator = regressor(**parameters).fit(X, amounts)
    restored = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(restored.predict(X), estimator.predict(X))
    assert restored.partial_fit(X, amounts).history_ == estimator.partial_fit(X, amounts).history_


def test_a_new_process_predicts_and_fits_the_same_in_silence(zoo, tmp_path):
    script = """
    from sklearn.base import clone
    from skdl import DenseClassifier

    for name in ("dense", "lstm-text"):
        estimator, rows, y = zoo[name]
        results[name, "refitted"] = outputs(clone(estimator).fit(rows, y), rows)
    DenseClassifier().fit(*zoo["dense"][1:])
    """.rstrip(" ")
    results, printed = elsewhere(PREDICT + script, zoo, tmp_path)
    assert printed == ""
    assert len(results) == len(zoo) + 2
    for key, result in results.items():
        estimator, rows, _ = zoo[key[0] if isinstance(key, tuple) else key]
        assert_array_equal(result, outputs(estimator, rows), err_msg=str(key))


def test_a_pickle_works_under_the_other_back_end(zoo, tmp_path):
    other = "tensorflow" if keras.config.backend() == "jax" else "jax"
    pytest.importorskip(other)
    script = """
    estimator, rows, y = zoo["dense-regressor"]
    results["continued"] = estimator.partial_fit(rows, y)
    """.rstrip(" ")
    results, _ = elsewhere(PREDICT + script, zoo, tmp_path, KERAS_BACKEND=other)
    for name, (estimator, rows, _) in zoo.items():
        assert_close(results[name], outputs(estimator, rows), name)
    estimator, rows, y = copy.deepcopy(zoo["dense-regressor"])
    expected = estimator.partial_fit(rows, y).predict(rows)
    assert_close(results["continued"].predict(rows), expected, "continued")


def test_saved_models_load_and_agree_where_skdl_cannot_be_imported(zoo, tmp_path):
    for name, (estimator, rows, _) in zoo.items():
        estimator.model_.save(tmp_path / f"{name}.keras")
        np.save(tmp_path / name, np.asarray(rows))
    script = """
        import sys
        from pathlib import Path

        sys.modules["skdl"] = None
        import keras
        import numpy as np

        for path in Path(sys.argv[1]).glob("*.keras"):
            rows = path.with_suffix(".npy")
            np.save(rows, keras.ops.convert_to_numpy(keras.saving.load_model(path)(np.load(rows))))
    """
    run_python(script, tmp_path)
    for name, (estimator, rows, _) in zoo.items():
        expected = outputs(estimator, rows)
        if name == "autoencoder":
            expected = estimator.inverse_transform(expected)
        assert_close(np.load(tmp_path / f"{name}.npy").squeeze(), expected, name)
