import numpy as np
import pytest

import skdl
from tests.estimators.samples import LABELS, TOKENS, X, amounts, classifier, regressor, small


@pytest.fixture(scope="session")
def zoo():
    """A fitted estimator of each class, with its rows. Tests must not change them."""
    images = np.tile(X, 4).reshape(-1, 4, 4, 1)
    prices = np.c_[1e5 + 1e4 * amounts, -amounts]
    cases = {
        "dense": (classifier(), X, LABELS),
        "dense-regressor": (regressor(), X, 1e5 + 1e4 * amounts),
        "dense-text": (small(skdl.DenseClassifier, embedding_dim=4), TOKENS, LABELS),
        "cnn-text": (small(skdl.CNNClassifier, embedding_dim=4, kernel_size=3), TOKENS, LABELS),
        "cnn-image": (small(skdl.CNNRegressor, batch_norm=True, pooling="flatten"), images, prices),
        "lstm-text": (
            small(skdl.LSTMClassifier, embedding_dim=4, bidirectional=True, pooling="max"),
            TOKENS,
            LABELS,
        ),
        "lstm-series": (small(skdl.LSTMRegressor), X, amounts),
        "autoencoder": (small(skdl.Autoencoder), 100 + 10 * X.reshape(-1, 2, 2), None),
    }
    return {name: (net.fit(rows, y), rows, y) for name, (net, rows, y) in cases.items()}
