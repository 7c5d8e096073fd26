import inspect
import re

import pytest
from sklearn.utils.estimator_checks import check_estimator

from tests.estimators.samples import ESTIMATORS, small

_BATCHES = "repeating a row is not the same as weighting it, once rows come in batches"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _BATCHES,
    "check_sample_weight_equivalence_on_sparse_data": _BATCHES,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_scikit_learn_checks(cls):
    estimator = small(cls, units=(16,), epochs=40, batch_size=32)
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    ran = {result["check_name"] for result in results}
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(ran) > 40
    assert failed.keys() == EXPECTED_FAILURES.keys() & ran, failed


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
        assert fitted <= documented <= fitted | {"n_features_in_", "feature_names_in_"}
