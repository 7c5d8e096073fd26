import os

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from skdl import DenseClassifier
from skdl.engine.programs import compilations
from tests.estimators.samples import classifier


def test_folds_with_different_vocabularies_share_a_program():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(0, 340, 8)) for _ in range(103)]
    pipeline = make_pipeline(CountVectorizer(), classifier(units=(7,), epochs=1))
    before = compilations()
    for rate in (0.01, 0.02):
        pipeline.set_params(denseclassifier__learning_rate=rate)
        fits = cross_validate(pipeline, texts, np.arange(103) % 2, return_estimator=True)
    widths = [fit[-1].n_features_in_ for fit in fits["estimator"]]
    assert len(set(widths)) > 2
    assert [fit[-1].model_.input_shape[1] for fit in fits["estimator"]] == widths
    assert compilations() - before == 1


@pytest.mark.parametrize(
    ("features", "units", "classes", "count"),
    [(2594, (5, 5), 2, 13_011), (784, (128,), 10, 101_770)],
)
def test_plain_networks_have_the_textbook_size(features, units, classes, count):
    estimator = DenseClassifier(units=units, epochs=1, plain=True)
    estimator.fit(sparse.eye_array(20, features), np.arange(20) % classes)
    assert estimator.model_.count_params() == count


@pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs SKDL_DATA")
@pytest.mark.slow
def test_the_textbook_network_on_fashion_mnist():
    from examples.datasets import load_fashion_mnist

    images, labels, test_images, test_labels = load_fashion_mnist()
    estimator = DenseClassifier(
        plain=True,
        **{"units": (128,), "optimizer": "rmsprop", "epochs": 10, "batch_size": 128},
        validation_split=0.2,
        metrics=["accuracy", "AUC"],
        random_state=0,
    ).fit(images / np.float32(255), labels)
    assert estimator.model_.count_params() == 101_770
    assert estimator.score(test_images / 255, test_labels) == pytest.approx(0.875, abs=0.012)
    assert estimator.history_["val_accuracy"][-1] > 0.865
    assert estimator.history_["val_AUC"][-1] > 0.98
