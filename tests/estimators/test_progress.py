from inspect import signature

import pytest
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
    keyword = next(iter(signature(ScoringMonitor).parameters))  # renamed in scikit-learn 1.10
    monitor = ScoringMonitor(**{keyword: "neg_log_loss"})
    estimator = classifier().set_callbacks(monitor).fit(X, y, X_val=X, y_val=y)
    log = monitor.get_logs()
    rows = log.data if keyword == "scoring" else log.train_scores
    losses = [-row["neg_log_loss"] for row in rows if row["task_name"] != "fit"]
    assert losses == pytest.approx(estimator.history_["val_loss"], rel=1e-4)
    assert_same_fit(estimator, classifier().fit(X, y, X_val=X, y_val=y))


def test_a_callback_can_stop_the_fit():
    estimator = classifier(epochs=50).set_callbacks(EpochCounter(then=lambda count: count == 4))
    assert_same_fit(estimator.fit(X, y), classifier().fit(X, y))
