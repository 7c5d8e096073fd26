"""Tunes the depth and width of a hand-built residual network on scikit-learn's digits."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from skdl import KerasClassifier
from skdl.backend import keras


def residual_network(meta: dict[str, Any], depth: int = 1, width: int = 32) -> keras.Model:
    pixels = keras.Input((meta["n_features_in_"],))
    hidden = keras.layers.Dense(width, activation="relu")(pixels)
    for _ in range(depth):
        hidden = keras.layers.Add()([hidden, keras.layers.Dense(width, activation="relu")(hidden)])
    return keras.Model(pixels, keras.layers.Dense(meta["n_classes_"], activation="softmax")(hidden))


def main(small: bool = False) -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    net = KerasClassifier(
        residual_network,
        loss="sparse_categorical_crossentropy",
        optimizer="adam",
        optimizer__learning_rate=0.005,
        epochs=3 if small else 30,
        random_state=0,
        verbose=0,
    )
    grid = {"net__depth": [1] if small else [1, 3], "net__width": [16, 64]}
    pipeline = Pipeline([("scale", MinMaxScaler()), ("net", net)])
    search = GridSearchCV(pipeline, grid, cv=2 if small else 3).fit(X_train, y_train)
    results = search.cv_results_
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        print(f"depth {params['net__depth']}, width {params['net__width']}: {score:.3f}")
    print(f"Accuracy of the best on the test rows: {search.score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
