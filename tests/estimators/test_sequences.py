"""Texts, series and images, through the families that take them."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.pipeline import Pipeline

import skdl
from skdl import Forecaster, HistoryDisplay, SequenceVectorizer, TokenSequences
from skdl.engine.programs import compilations
from tests.estimators.samples import ID_LISTS, LABELS, TOKENS, X, as_array, classifier, small, y

TEXT_NETWORKS = ["dense-text", "cnn-text", "lstm-text"]
VECTORS = {
    **{"good": [1, 1, 0, 0], "superb": [1.1, 0.9, 0, 0]},
    **{"bad": [-1, -1, 0, 0], "awful": [-0.9, -1.1, 0, 0]},
    **{"fair": [0, 0, 1, 0], "film": [0, 0, 0, 0.3], "a": [0, 0, 0, -0.3]},
}
VERDICTS = np.array(["good", "bad", "fair"])[y]
TEXTS = [f"a {word} film" + " film" * (n % 3) for n, word in enumerate(VERDICTS)]


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    monkeypatch.setenv("SKDL_CACHE", str(tmp_path / "cache"))
    lines = [f"{word} {' '.join(map(str, row))}\n" for word, row in VECTORS.items()]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    return tmp_path / "vectors.txt"


def text_pipeline(net, vectors, **parameters):
    net = clone(net).set_params(**{"epochs": 10} | parameters)
    return Pipeline([("words", SequenceVectorizer(vectors=vectors)), ("net", net)])


@pytest.mark.parametrize("name", TEXT_NETWORKS)
@pytest.mark.slow
def test_a_word_that_training_never_saw_acts_as_its_vector_suggests(zoo, vectors, name):
    pipeline = text_pipeline(zoo[name][0], vectors).fit(TEXTS, VERDICTS)
    assert pipeline.predict(["a superb film", "a awful film"]).tolist() == ["good", "bad"]


def test_a_pickled_pipeline_needs_no_vector_file(zoo, vectors, tmp_path):
    pipeline = text_pipeline(zoo["cnn-text"][0], vectors).fit(TEXTS, VERDICTS)
    texts, stored = ["superb", "an awful plot"], pickle.dumps(pipeline)
    expected = pipeline.predict_proba(texts)
    vectors.unlink()
    shutil.rmtree(tmp_path / "cache")
    assert_array_equal(pickle.loads(stored).predict_proba(texts), expected)


@pytest.mark.parametrize("trained", [False, True])
def test_embeddings_are_frozen_or_fine_tuned(zoo, vectors, trained):
    pipeline = text_pipeline(zoo["dense-text"][0], vectors, train_embeddings=trained)
    words, net = pipeline.fit(TEXTS, VERDICTS)
    (table,) = net.model_.get_layer("embedding").get_weights()
    assert np.allclose(table[words.vocabulary_["good"]], VECTORS["good"]) != trained
    assert_allclose(table[words.vocabulary_["superb"]], VECTORS["superb"])


def test_vectors_and_vocabularies_are_held_to(zoo, vectors):
    pipeline = text_pipeline(zoo["cnn-text"][0], vectors).fit(TEXTS, VERDICTS)
    with pytest.raises(ValueError, match="numbers its words differently"):
        pipeline[-1].predict(SequenceVectorizer().fit_transform(TEXTS))
    with pytest.raises(ValueError, match="embedding_dim=9 contradicts"):
        pipeline.set_params(net__embedding_dim=9).fit(TEXTS, VERDICTS)


def test_one_grid_serves_all_families_and_folds_share_programs(zoo, vectors):
    nets = [clone(zoo[name][0]).set_params(epochs=15) for name in TEXT_NETWORKS]
    texts = [f"{text} rare{n}" if n % 7 == 0 else text for n, text in enumerate(TEXTS)]
    search = GridSearchCV(text_pipeline(nets[0], vectors), {"net": nets}, cv=2, refit=False)
    assert search.fit(texts, VERDICTS).cv_results_["mean_test_score"].min() > 0.9
    before = compilations()
    search.set_params(cv=3).fit(texts, VERDICTS)
    assert compilations() == before


@pytest.mark.parametrize("name", TEXT_NETWORKS)
def test_a_prediction_depends_on_neither_padding_nor_other_rows(zoo, name):
    estimator = zoo[name][0]
    lists = [ID_LISTS[0], [], [3], [5, 6] * 20]
    rows = TokenSequences.from_ids(lists)
    together = estimator.predict_proba(rows)
    alone = [estimator.predict_proba(TokenSequences.from_ids([ids]))[0] for ids in lists]
    assert np.isfinite(together).all()
    assert_allclose(alone, together, atol=1e-5)
    assert_allclose(estimator.predict_proba(rows.truncated(500)), together, atol=1e-5)
    assert_allclose(estimator.model_(rows.padded(50)), together, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (small(skdl.CNNClassifier, layers=5, units=4, kernel_size=5), X[:, :3]),
        (small(skdl.CNNClassifier, layers=4, units=8, input_shape=(2, 2, 1)), X),
        (small(skdl.CNNClassifier, layers=3, units=8, kernel_size=8, batch_norm=True), TOKENS),
        (small(skdl.LSTMClassifier, layers=2, units=4, cell="gru", input_shape=(1, 4)), X),
        (small(skdl.LSTMClassifier, layers=2, units=4, cell="rnn", pooling="mean"), TOKENS),
    ],
)
@pytest.mark.slow
def test_deep_networks_learn_from_short_rows(estimator, rows):
    estimator.set_params(epochs=40, learning_rate=0.01).fit(rows, LABELS)
    assert estimator.score(rows, LABELS) > 0.8
    assert_allclose(estimator.model_(as_array(rows)), estimator.predict_proba(rows), atol=1e-4)


def test_a_forecaster_tunes_a_network_and_validates_on_the_end(zoo):
    days = pd.date_range("2020-01-01", periods=240)
    series = pd.Series(50 + 10 * np.sin(np.arange(240) * np.pi / 6), days)
    net = clone(zoo["lstm-series"][0]).set_params(early_stopping=True)
    search = GridSearchCV(
        Forecaster(net, window=4, linear=False),
        {"estimator__epochs": [1, 30]},
        cv=TimeSeriesSplit(2),
    ).fit(series[:-12])
    assert search.best_params_ == {"estimator__epochs": 30}
    assert search.best_estimator_.estimator_.model_.input_shape == (None, 4, 1)
    assert "val_loss" in search.best_estimator_.estimator_.history_
    forecast = search.best_estimator_.forecast(12)
    assert forecast.index.equals(days[-12:])
    assert_allclose(forecast, series[-12:], atol=2)


def test_history_display_draws_real_fits():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    net = classifier(early_stopping=True, validation_split=0.3, epochs=8)
    results = cross_validate(net, X, y, cv=2, return_estimator=True)
    fits = results["estimator"]
    one = HistoryDisplay.from_estimator(fits[0], ax=figure.add_subplot())
    assert_allclose(one.lines_["validation"].get_ydata(), fits[0].history_["val_loss"])
    assert one.best_epoch_ == fits[0].best_epoch_
    both = HistoryDisplay.from_estimator(results, ax=figure.add_subplot())
    mean = np.mean([fit.history_["loss"] for fit in fits], axis=0)
    assert_allclose(both.lines_["training"].get_ydata(), mean)
