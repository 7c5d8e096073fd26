"""A dense and a convolutional network on Fashion-MNIST (Xiao, Rasul and Vollgraf 2017)."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from examples.datasets import load_fashion_mnist
from skdl import ChannelScaler, CNNClassifier, DenseClassifier, HistoryDisplay


def main(small: bool = False) -> None:
    X_train, y_train, X_test, y_test = load_fashion_mnist()
    X_train, X_test = X_train[..., np.newaxis], X_test[..., np.newaxis]  # one channel: grey
    if small:
        X_train, y_train, X_test, y_test = X_train[:900], y_train[:900], X_test[:500], y_test[:500]

    training = {
        "epochs": 3 if small else 6,
        "schedule": "cosine",
        "validation_split": 0.1,
        "metrics": ["accuracy"],
        "random_state": 0,
        "verbose": 1,
    }
    networks = {
        "Dense": DenseClassifier(units=(128,), **training),
        "CNN": CNNClassifier(units=(8,) if small else (32, 64), **training),
    }
    figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for (name, network), ax in zip(networks.items(), axes, strict=True):
        pipeline = make_pipeline(ChannelScaler(), network).fit(X_train, y_train)
        print(f"{name}, test accuracy: {pipeline.score(X_test, y_test):.3f}")
        HistoryDisplay.from_estimator(pipeline, metric="accuracy", ax=ax)
        ax.set_title(f"{name}, {network.model_.count_params():,} parameters")
    figure.savefig("fashion_mnist.png")
    print("Saved fashion_mnist.png")


if __name__ == "__main__":
    main()
