"""Pickles and saved Keras models, here and in other processes."""

import copy
import functools
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skdl import storage
from skdl.backend import keras
from tests.estimators.samples import X, amounts, as_array, outputs, regressor, run_python

OTHER_BACK_END = "tensorflow" if keras.config.backend() == "jax" else "jax"
PREDICT = """
    import pickle, sys
    from pathlib import Path
    from tests.estimators.samples import outputs

    zoo = pickle.loads(Path(sys.argv[1], "zoo").read_bytes())
    results = {name: outputs(estimator, rows) for name, (estimator, rows, _) in zoo.items()}
"""
REFIT = """
    from sklearn.base import clone
    from skdl import DenseClassifier

    for name in ("dense", "lstm-text"):
        estimator, rows, y = zoo[name]
        results[f"{name} refitted"] = outputs(clone(estimator).fit(rows, y), rows)
    DenseClassifier().fit(*zoo["dense"][1:])
"""
CONTINUE = """
    estimator, rows, y = zoo["dense-regressor"]
    results["continued"] = estimator.partial_fit(rows, y)
"""
LOAD_WITHOUT_SKDL = """
    import pickle, sys
    from pathlib import Path

    sys.modules["skdl"] = None
    import keras
    import numpy as np

    results = {}
    for path in Path(sys.argv[1]).glob("*.keras"):
        model, rows = keras.saving.load_model(path), np.load(path.with_suffix(".npy"))
        results[path.stem] = keras.ops.convert_to_numpy(model(rows))
"""
REPLY = """
    Path(sys.argv[1], sys.argv[2]).write_bytes(pickle.dumps(results))
"""


@pytest.fixture(scope="module")
def elsewhere(zoo, tmp_path_factory):
    """Futures of each process's results and output. They run side by side, as starting is slow."""
    folder = tmp_path_factory.mktemp("stored")
    (folder / "zoo").write_bytes(pickle.dumps(zoo))
    for name, (estimator, rows, _) in zoo.items():
        estimator.model_.save(folder / f"{name}.keras")
        np.save(folder / name, as_array(rows))

    def run(name, script, **environment):
        finished = run_python(script + REPLY, folder, name, **environment)
        return pickle.loads((folder / name).read_bytes()), finished.stdout + finished.stderr

    with ThreadPoolExecutor() as pool:
        return {
            "same": pool.submit(run, "same", PREDICT + REFIT),
            "other": pool.submit(run, "other", PREDICT + CONTINUE, KERAS_BACKEND=OTHER_BACK_END),
            "bare": pool.submit(run, "bare", LOAD_WITHOUT_SKDL),
        }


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
    """Like `huber`, this is not Keras's function of that name."""
    return x / (2 + keras.ops.abs(x))


def huber(y_true, y_pred, power=4):
    return keras.ops.mean((y_true - y_pred) ** power, axis=-1)


class Power(keras.Loss):
    def __init__(self, power):
        super().__init__()
        self.power = power

    def call(self, y_true, y_pred):
        return huber(y_true, y_pred, self.power)


class Constant(keras.metrics.Mean):
    def __init__(self, value=1, name="constant", dtype=None):
        super().__init__(name, dtype)
        self.value = value

    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(self.value + 0 * y_pred)


class Rate(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.01

    def get_config(self):
        return {}


@pytest.mark.parametrize(
    "parameters",
    [
        {"activation": softsign, "loss": huber, "metrics": [functools.partial(huber, power=2)]},
        {
            "activation": keras.layers.LeakyReLU(0.2),
            "loss": keras.losses.Huber,
            "metrics": [keras.metrics.R2Score(), keras.metrics.RootMeanSquaredError],
        },
    ],
)
def test_functions_and_keras_objects_survive(parameters):
    estimator = regressor(**parameters).fit(X, amounts)
    restored = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(restored.predict(X), estimator.predict(X))
    assert restored.partial_fit(X, amounts).history_ == estimator.partial_fit(X, amounts).history_


def test_unregistered_classes_are_cloned_trained_and_pickled():
    optimizer = keras.optimizers.AdamW(Rate(), weight_decay=50)
    optimizer.exclude_from_weight_decay(var_names=["kernel", "bias"])
    metrics = [Constant(5), keras.metrics.MeanMetricWrapper(huber, name="quartic")]
    own = {"loss": Power(4), "metrics": metrics, "optimizer": optimizer, "scale_target": False}
    estimator = clone(regressor(**own, learning_rate="auto", weight_decay="auto", epochs=20))
    history = estimator.fit(X, X[:, 0]).history_
    assert history["constant"] == [5] * 20
    assert_allclose(history["loss"], history["quartic"], rtol=1e-4)
    assert estimator.score(X, X[:, 0]) > 0.5  # the decay would have left no weights
    restored = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(restored.predict(X), estimator.predict(X))
    assert (restored.loss.power, restored.model_.loss.power, restored.metrics[0].value) == (4, 4, 5)
    assert int(restored.model_.optimizer.iterations) == 20 * 6


@pytest.mark.slow
def test_a_new_process_predicts_and_fits_the_same_in_silence(zoo, elsewhere):
    results, printed = elsewhere["same"].result()
    assert printed == ""
    assert len(results) == len(zoo) + 2
    for name, result in results.items():
        estimator, rows, _ = zoo[name.removesuffix(" refitted")]
        assert_array_equal(result, outputs(estimator, rows), err_msg=name)


@pytest.mark.skipif(not find_spec(OTHER_BACK_END), reason=f"needs {OTHER_BACK_END}")
def test_a_pickle_works_under_the_other_back_end(zoo, elsewhere):
    results, _ = elsewhere["other"].result()
    for name, (estimator, rows, _) in zoo.items():
        assert_close(results[name], outputs(estimator, rows), name)
    estimator, rows, y = copy.deepcopy(zoo["dense-regressor"])
    expected = estimator.partial_fit(rows, y).predict(rows)
    assert_close(results["continued"].predict(rows), expected, "continued")


def test_saved_models_load_and_agree_where_skdl_cannot_be_imported(zoo, elsewhere):
    results, _ = elsewhere["bare"].result()
    for name, (estimator, rows, _) in zoo.items():
        expected = outputs(estimator, rows)
        if name == "autoencoder":
            expected = estimator.inverse_transform(expected)
        assert_close(results[name].squeeze(), expected, name)
