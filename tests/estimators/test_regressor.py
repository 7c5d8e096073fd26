import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_absolute_error

from skdl.backend import keras
from tests.estimators.samples import LABELS, X, amounts, regressor


@pytest.mark.parametrize(("offset", "scale"), [(2e5, 5e4), (0, 1e-9), (1e12, 1), (0, 1e40)])
def test_the_targets_units_do_not_matter(offset, scale):
    expected = regressor(epochs=20).fit(X, amounts)
    predictions = regressor(epochs=20).fit(X, offset + scale * amounts).predict(X)
    assert expected.score(X, amounts) > 0.95
    assert_allclose((predictions - offset) / scale, expected.predict(X), atol=0.02)


def test_metrics_are_in_the_users_units():
    prices = 2e5 + 5e4 * amounts
    estimator = regressor(metrics=["mae"]).fit(X, prices, X_val=X, y_val=prices)
    expected = mean_absolute_error(prices, estimator.predict(X))
    assert estimator.history_["val_mae"][-1] == pytest.approx(expected, rel=1e-4)


def test_without_scaling_the_loss_is_the_squared_error():
    estimator = regressor(scale_target=False).fit(X, amounts, X_val=X, y_val=amounts)
    expected = np.mean((estimator.predict(X) - amounts) ** 2)
    assert estimator.history_["val_loss"][-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("target", [amounts, amounts[:, None], np.c_[amounts, 1e6 * X[:, 0]]])
def test_predictions_have_the_targets_shape(target):
    estimator = regressor(epochs=20).fit(X, target)
    assert estimator.predict(X).shape == target.shape
    assert estimator.score(X, target) > 0.9


def test_a_constant_target():
    assert_allclose(regressor(epochs=40).fit(X, np.full(90, 500)).predict(X), 500, rtol=0.1)


def test_counts_stay_positive_under_the_poisson_loss():
    counts = np.exp(X[:, 0]).round()
    estimator = regressor(loss="poisson", epochs=40).fit(X, counts)
    assert estimator.predict(X).min() >= 0
    assert estimator.score(X, counts) > 0.7


@pytest.mark.parametrize(
    ("target", "message"),
    [(LABELS, "use a classifier"), (np.full(90, np.nan), "y contains NaN"), (None, "y is None")],
)
def test_unusable_targets(target, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(X, target)


def test_a_checkpoint_predicts_in_the_users_units(tmp_path):
    path = tmp_path / "last.keras"
    saving = [keras.callbacks.ModelCheckpoint(path)]
    net = regressor(callbacks=saving).fit(X, 3e5 + 1e4 * amounts)
    saved = keras.saving.load_model(path).predict_on_batch(X)
    assert_allclose(saved[:, 0], net.predict(X), rtol=1e-5)
