import numpy as np
import pytest
from sklearn import config_context
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.model_selection import GridSearchCV

from tests.estimators.samples import EpochCounter, X, assert_same_fit, classifier, y


def test_verbose_shows_a_bar_with_the_loss(capfd):
    estimator = classifier(verbose=1).fit(X, y)
    shown = capfd.readouterr().err
    assert "4/4" in shown
    assert f"loss={estimator.history_['loss'][-1]:.4g}" in shown


def test_one_bar_covers_a_search_down_to_its_epochs(capsys):
    pytest.importorskip("rich")
    search = GridSearchCV(classifier(), {"epochs": [2, 3]}, cv=2)
    search.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, y)
    lines = [line for line in capsys.readouterr().out.splitlines() if "DenseClassifier" in line]
    assert len(lines) == 5


def test_a_monitor_scores_each_epochs_weights_and_changes_nothing():
    monitor = ScoringMonitor(scoring_train="neg_log_loss")
    estimator = classifier().set_callbacks(monitor).fit(X, y, X_val=X, y_val=y)
    losses = epoch_scores(monitor.get_logs().train_scores)
    assert losses == pytest.approx(estimator.history_["val_loss"], rel=1e-4)
    assert_same_fit(estimator, classifier().fit(X, y, X_val=X, y_val=y))


def test_a_callback_can_stop_the_fit():
    estimator = classifier(epochs=50).set_callbacks(EpochCounter(then=lambda count: count == 4))
    assert_same_fit(estimator.fit(X, y), classifier().fit(X, y))


def epoch_scores(rows):
    return [-row["neg_log_loss"] for row in rows if row["task_name"] != "fit"]


def test_a_monitor_gets_the_sample_weights():
    monitor, weights = ScoringMonitor(scoring_train="neg_log_loss"), np.where(y == 0, 20.0, 1.0)
    estimator = classifier().set_callbacks(monitor).fit(X, y, weights, X, y, weights)
    losses = epoch_scores(monitor.get_logs().train_scores)
    assert losses == pytest.approx(estimator.history_["val_loss"], rel=1e-4)


@pytest.mark.parametrize("given", [{}, {"X_val": X[::2], "y_val": y[::2]}])
def test_a_monitor_gets_the_validation_rows(given):
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="neg_log_loss")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        estimator = classifier(validation_split=0.3).set_callbacks(monitor).fit(X, y, **given)
    losses = epoch_scores(monitor.get_logs().val_scores)
    assert losses == pytest.approx(estimator.history_["val_loss"], rel=1e-4)
