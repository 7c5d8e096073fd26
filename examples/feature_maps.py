"""What each layer of a CNN makes of a Fashion-MNIST image (Xiao, Rasul and Vollgraf 2017)."""

import matplotlib.pyplot as plt
import numpy as np

from examples.datasets import load_fashion_mnist
from skdl import CNNClassifier

MAPS_SHOWN = 8


def main(small: bool = False) -> None:
    train, y_train, test, y_test = load_fashion_mnist()
    rows = 1000 if small else 10_000
    X_train, X_test = (images[:rows, ..., np.newaxis] / np.float32(255) for images in (train, test))
    filters = (8, 8) if small else (16, 32, 32)
    network = CNNClassifier(units=filters, epochs=3, random_state=0).fit(X_train, y_train[:rows])
    print(f"Test accuracy: {network.score(X_test, y_test[:rows]):.3f}")

    figure, axes = plt.subplots(
        len(filters), 1 + MAPS_SHOWN, figsize=(12, 1.6 * len(filters)), layout="constrained"
    )
    for ax in axes.flat:
        ax.set_axis_off()
    axes[0, 0].imshow(test[0], cmap="gray")
    axes[0, 0].set_title("input")
    for layer, row in enumerate(axes):
        (maps,) = network.activations(X_test[:1], layer)
        height, width, count = maps.shape
        print(f"Layer {layer} gives {count} maps of {height} x {width}")
        liveliest = np.argsort(-maps.std(axis=(0, 1)))[:MAPS_SHOWN]
        for number, ax in zip(liveliest, row[1:], strict=True):
            ax.imshow(maps[..., number])
            ax.set_title(f"layer {layer}, map {number}", fontsize="small")
    figure.savefig("feature_maps.png")
    print("Saved feature_maps.png")


if __name__ == "__main__":
    main()
