"""Fashion-MNIST (Xiao, Rasul and Vollgraf 2017) in two dimensions, by PCA and by an autoencoder."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import mean_squared_error

from examples.datasets import load_fashion_mnist
from skdl import Autoencoder

GARMENTS = [
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
]


def main(small: bool = False) -> None:
    train, _, test, labels = load_fashion_mnist()
    if small:
        train, test, labels = train[:2000], test[:500], labels[:500]
    X_train, X_test = (images.reshape(-1, 784) / np.float32(255) for images in (train, test))

    models = [
        PCA(n_components=2, random_state=0),
        Autoencoder(n_components=2, epochs=8 if small else "auto", random_state=0),
    ]
    figure, axes = plt.subplots(2, 2, figsize=(12, 7), height_ratios=(4, 1), layout="constrained")
    for model, (plane, strip) in zip(models, axes.T, strict=True):
        name = type(model).__name__
        codes = model.fit(X_train).transform(X_test)
        rebuilt = model.inverse_transform(codes)
        print(f"{name}, mean squared error: {mean_squared_error(X_test, rebuilt):.4f}")

        points = plane.scatter(*codes.T, c=labels, cmap="tab10", s=4)
        plane.set_title(name)
        pairs = [np.hstack(images[:10].reshape(-1, 28, 28)) for images in (X_test, rebuilt)]
        strip.imshow(np.vstack(pairs), cmap="gray_r", vmin=0, vmax=1)
        strip.set(xticks=[], yticks=[14, 42], yticklabels=["original", "rebuilt"])
    figure.legend(points.legend_elements()[0], GARMENTS, loc="outside right upper")
    figure.savefig("autoencoder_vs_pca.png")
    print("Saved autoencoder_vs_pca.png")


if __name__ == "__main__":
    main()
