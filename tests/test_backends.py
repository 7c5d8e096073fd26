import pytest

from tests.estimators.samples import run_python

pytestmark = pytest.mark.slow

EACH_FAMILY = """
    import pickle

    import numpy as np

    import skdl
    from skdl.backend import keras
    from tests.estimators.samples import LABELS, TOKENS, X, amounts, outputs, small

    assert keras.config.backend() == "torch"
    prices = 1e5 + 1e4 * amounts
    text = {"embedding_dim": 8, "epochs": 8}
    regressor = small(skdl.DenseRegressor, epochs=8, metrics=["mae"], validation_split=0.2)
    series = 50 + 10 * X[:, None].repeat(6, axis=1)
    linear = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    softmax = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, "softmax")])
    wrapped = {"epochs": 20, "optimizer": "adam", "optimizer__learning_rate": 0.1}
    wrapped |= {"verbose": 0, "random_state": 0}
    cases = [
        (small(skdl.DenseClassifier, members=2), X, LABELS),
        (small(skdl.CNNClassifier, **text), TOKENS, LABELS),
        (small(skdl.CNNClassifier, plain=False, fixed_filters=8), series, LABELS),
        (small(skdl.LSTMClassifier, **text), TOKENS, LABELS),
        (regressor, X, prices),
        (small(skdl.CNNRegressor, plain=False, epochs=12, dropout=0), series, prices),
        (small(skdl.LSTMRegressor, plain=False, epochs=12, dropout=0), series, prices),
        (skdl.KerasClassifier(softmax, loss="categorical_crossentropy", **wrapped), X, LABELS),
        (skdl.KerasRegressor(linear, loss="mse", **wrapped), X, prices),
    ]
    for network, rows, target in cases:
        assert network.fit(rows, target).score(rows, target) > 0.8, network
        restored = pickle.loads(pickle.dumps(network))
        np.testing.assert_allclose(outputs(restored, rows), outputs(network, rows), rtol=1e-5)

    error = np.abs(regressor.predict(X) - prices).mean()
    assert 0.3 * error < regressor.history_["val_mae"][-1] < 3 * error  # in the target's units
"""

BROKEN_PACKAGE = """
    import os, sys

    class Finder:
        def find_spec(self, name, *_):
            if name == {name!r}:
                os.write(2, b"last words of the library")
                raise {error}

    sys.meta_path.insert(0, Finder())
    from skdl import DenseClassifier

    DenseClassifier().fit([[0], [1]], [0, 1])
"""


@pytest.mark.parametrize(
    ("name", "error", "ending"),
    [
        ("jax", "ModuleNotFoundError(name=name)", 'pip install ".[jax]"'),
        ("torch", "ModuleNotFoundError(name=name)", "pip install torch"),
        ("tensorflow", "AttributeError('a clash of versions')", "a clash of versions"),
    ],
)
def test_a_back_end_that_cannot_be_imported_is_explained(name, error, ending):
    script = BROKEN_PACKAGE.format(name=name, error=error)
    printed = run_python(script, status=1, KERAS_BACKEND=name).stderr
    assert printed.strip().endswith(ending)
    assert "last words of the library" in printed


def test_each_family_learns_and_pickles_on_torch():
    assert run_python(EACH_FAMILY, KERAS_BACKEND="torch").stdout == ""


def test_a_worker_starts_quietly_and_collects_garbage_afterwards():
    script = "import gc, skdl.backend; assert gc.isenabled()"
    assert run_python(script, TF_CPP_MIN_LOG_LEVEL="3").stderr == ""
