import inspect
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from tests.estimators.samples import ESTIMATORS, outputs

_BATCHES = "repeating a row is not the same as weighting it, once rows come in batches"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _BATCHES,
    "check_sample_weight_equivalence_on_sparse_data": _BATCHES,
}
# Whether these fail depends on the processor.
_ROUNDING = "float32 products round a row by its place in the batch, and the check allows 1e-7"
FAILURES_BY_ROUNDING = {
    "check_methods_sample_order_invariance": _ROUNDING,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_scikit_learn_checks(cls):
    # One check hides the only telling value early in a series, which an LSTM is slow to find.
    epochs = 100 if cls.__name__ == "LSTMRegressor" else 20
    results = check_estimator(cls(epochs=epochs), on_fail=None, on_skip=None)
    ran = {result["check_name"] for result in results}
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(ran) > 40
    assert failed.keys() - FAILURES_BY_ROUNDING.keys() == EXPECTED_FAILURES.keys() & ran, failed


def test_other_rows_change_a_result_only_by_rounding(zoo):
    order = np.random.default_rng(0).permutation(90)[:37]
    for estimator, rows, _ in zoo.values():
        expected = outputs(estimator, rows)[order]
        assert_allclose(outputs(estimator, rows[order]), expected, rtol=1e-5, atol=1e-5)


def entries(docstring, section):
    text = inspect.cleandoc(docstring).split(f"{section}\n{'-' * len(section)}\n")[1]
    return dict(re.findall(r"^(\w[\w, ]*?)(?: : (.*))?$", text.split("\n\n")[0], re.MULTILINE))


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_docstring_gives_each_parameter_with_its_default(cls):
    documented = entries(cls.__doc__, "Parameters")
    parameters = inspect.signature(cls).parameters
    assert list(documented) == list(parameters)
    for name, parameter in parameters.items():
        assert parameter.kind is parameter.KEYWORD_ONLY
        assert documented[name].endswith(f"default={parameter.default!r}".replace("'", '"'))


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("method", ["fit", "partial_fit", "activations"])
def test_method_docstrings_name_every_argument(cls, method):
    function = getattr(cls, method)
    documented = ", ".join(entries(function.__doc__, "Parameters")).split(", ")
    assert {"self", *documented} == set(inspect.signature(function).parameters)


def test_docstring_gives_each_fitted_attribute(zoo):
    for estimator, _, _ in zoo.values():
        fitted = {name for name in vars(estimator) if name.endswith("_")}
        documented = set(entries(type(estimator).__doc__, "Attributes"))
        optional = {"n_features_in_", "feature_names_in_", "encoder_", "model_"}
        assert fitted <= documented <= fitted | optional
