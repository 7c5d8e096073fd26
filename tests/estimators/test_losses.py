import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, mean_squared_log_error

from skdl.backend import keras, ops
from skdl.engine.programs import compilations
from skdl.estimators.losses import ignores_shifts, needs_both_classes
from tests.estimators.samples import X, amounts, classifier, regressor, y

PRICES = 3e5 + 1e4 * amounts


def log_likelihood(truth, guess):
    return -ops.sum(truth * ops.log(guess), axis=-1)


def cubed_error(truth, guess):
    return ops.mean(ops.abs(truth - guess) ** 3, axis=-1)


def relative_error(truth, guess):
    return ops.mean(ops.square(guess / truth - 1), axis=-1)


def test_which_losses_need_a_column_for_each_of_two_classes():
    both = ["kld", keras.losses.CosineSimilarity(), "categorical_hinge", "mape", log_likelihood]
    one = ["binary_focal_crossentropy", "mse", "hinge", "dice", "poisson", cubed_error]
    assert [each for each in both + one if needs_both_classes(each)] == both


def test_a_divergence_learns_two_classes():
    estimator = classifier(loss="kl_divergence", epochs=10).fit(X, y == 0)
    assert estimator.score(X, y == 0) > 0.9
    odds = estimator.predict_proba(X)[:, 1] / estimator.predict_proba(X)[:, 0]
    assert_allclose(estimator.decision_function(X), np.log(odds), atol=1e-4)


def test_a_loss_that_chooses_one_class_is_refused_for_several_labels():
    with pytest.raises(ValueError, match="y is multilabel"):
        classifier(loss="kl_divergence").fit(X, X > 0)


@pytest.mark.parametrize("target", [PRICES, amounts - amounts.mean(), np.full(90, 7.0)])
def test_which_losses_ignore_the_targets_zero(target):
    losses = ["huber", cubed_error, "msle", "poisson", relative_error, "cosine_similarity"]
    two_columns = np.c_[target, 2 * target[::-1]]
    assert [each for each in losses if ignores_shifts(each, two_columns)] == losses[:2]


@pytest.mark.parametrize("loss", ["msle", "mape", relative_error])
def test_a_loss_to_which_zero_matters_starts_at_the_targets_level(loss):
    estimator = regressor(loss=loss, epochs=20).fit(X, PRICES, X_val=X, y_val=PRICES)
    predictions = pickle.loads(pickle.dumps(estimator)).predict(X)
    assert estimator.score(X, PRICES) > 0.9
    assert_allclose(estimator.model_.predict_on_batch(X)[:, 0], predictions, rtol=1e-5)
    in_dollars = keras.losses.get(loss)(PRICES[:, None].astype("float32"), predictions[:, None])
    assert estimator.history_["val_loss"][-1] == pytest.approx(np.mean(in_dollars), rel=1e-2)


def test_targets_of_other_levels_share_a_program():
    regressor(loss="msle").fit(X, PRICES, X_val=X, y_val=PRICES)
    before = compilations()
    estimator = regressor(loss="msle", epochs=20).fit(X, PRICES / 7, X_val=X, y_val=PRICES / 7)
    assert compilations() == before
    assert mean_squared_log_error(PRICES / 7, estimator.predict(X)) < 1e-3


@pytest.mark.parametrize("loss", ["msle", "poisson", "binary_crossentropy"])
def test_targets_outside_a_losss_domain(loss):
    with pytest.raises(ValueError, match="needs y"):
        regressor(loss=loss).fit(X, amounts)


def test_a_quantile_covers_its_share_of_the_targets():
    rows, noise = np.tile(X, (5, 1)), np.random.default_rng(0).exponential(size=450)
    target = rows[:, 0] + 3 * noise
    estimator = regressor(loss="quantile", quantile=0.9, epochs=15, learning_rate=0.01)
    predictions = estimator.fit(rows, target, X_val=rows, y_val=target).predict(rows)
    assert (target < predictions).mean() == pytest.approx(0.9, abs=0.04)
    expected = mean_pinball_loss(target, predictions, alpha=0.9) / target.std()
    assert estimator.history_["val_loss"][-1] == pytest.approx(expected, rel=1e-3)


def test_a_quantile_model_is_stored_without_skdls_loss(tmp_path):
    estimator = regressor(loss="quantile", quantile=0.2, scale_target=False).fit(X, amounts)
    restored = pickle.loads(pickle.dumps(estimator))
    restored.model_.save(tmp_path / "low.keras")
    assert b"skdl" not in zipfile.ZipFile(tmp_path / "low.keras").read("config.json")
    assert restored.partial_fit(X, amounts).history_ == estimator.partial_fit(X, amounts).history_


def test_the_quantile_must_be_named():
    with pytest.raises(ValueError, match="quantile must be"):
        regressor(loss="quantile").fit(X, amounts)
