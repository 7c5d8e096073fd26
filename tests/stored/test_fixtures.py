"""What was pickled under any released format must open whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import skdl
from skdl.estimators import frozen, keras_copies
from skdl.storage import FORMAT_VERSION
from tests.stored import calls

HERE = Path(__file__).parent
FIXTURES = sorted(HERE.glob("format_*/*.pkl"))


def test_each_estimator_has_a_fixture_in_the_present_format():
    public = [getattr(skdl, name) for name in skdl.__all__]
    estimators = {
        c.__name__ for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)
    }
    present = HERE.glob(f"format_{FORMAT_VERSION}/*.pkl")
    assert {path.stem.partition("-")[0] for path in present} == estimators


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_fixture_opens_and_agrees(path, monkeypatch):
    monkeypatch.chdir(path.parent)  # where a tiny encoder lies
    estimator, method, X, y, expected = pickle.loads(path.read_bytes())
    X = calls.from_plain(X)

    def result(of):
        return calls.result(of, method, X)

    np.testing.assert_allclose(result(estimator), expected, rtol=1e-4, atol=1e-5)
    if hasattr(estimator, "partial_fit") and hasattr(estimator, "history_"):
        estimator.partial_fit(X, y)
        assert len(estimator.history_["loss"]) == 3
        assert not np.array_equal(result(estimator), expected)
    again = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_allclose(result(again), result(estimator), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["DenseClassifier", "DenseRegressor", "Autoencoder"])
def test_parameters_newer_than_a_pickle_take_their_defaults(name):
    estimator, _, X, y, _ = pickle.loads((HERE / "format_1" / f"{name}.pkl").read_bytes())
    assert vars(estimator).items() >= {"plain": False, "monitor": "loss"}.items()
    assert clone(estimator).get_params() == estimator.get_params()
    assert estimator.set_params(warm_start=True).fit(X, y).n_iter_ == 4
    with pytest.raises(ValueError, match="plain changed"):
        estimator.set_params(plain=True).fit(X, y)


@pytest.mark.parametrize("function", [keras_copies.unpack, frozen.thaw_on_call])
def test_frozen_values_may_name_functions_by_their_former_modules(function):
    former = function.__module__.replace("estimators.", "estimators.wrappers.")
    assert frozen.thaw((None, f"c{former}\n{function.__name__}\n.".encode())) is function


def test_attributes_that_format_1_froze_together_are_thawed():
    state = {"loss": None, "_frozen": frozen.freeze({"loss": abs})}
    frozen.thaw_attributes(state)
    assert state == {"loss": abs}
