"""One search compares dense, convolutional and recurrent networks on scikit-learn's digits."""

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from skdl import CNNClassifier, DenseClassifier, LSTMClassifier


def main(small: bool = False) -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

    training = {"epochs": 5 if small else 20, "learning_rate": 0.01, "schedule": "cosine"}
    networks = [
        DenseClassifier(**training, random_state=0),  # a digit is 64 pixels,
        CNNClassifier(**training, random_state=0, input_shape=(8, 8, 1)),  # or an image,
        LSTMClassifier(**training, random_state=0, input_shape=(8, 8)),  # or 8 rows in turn
    ]
    grid = {
        "net": networks,
        "net__layers": [1] if small else [1, 2],
        "net__units": [16] if small else [16, 32],
    }
    pipeline = Pipeline([("scale", MinMaxScaler()), ("net", networks[0])])
    search = GridSearchCV(pipeline, grid, cv=3, verbose=1).fit(X_train, y_train)

    results = pd.DataFrame(search.cv_results_).sort_values("rank_test_score", kind="stable")
    print("\nrank  network          layers  units  accuracy")
    for row in results.itertuples():
        print(
            f"{row.rank_test_score:4}  {type(row.param_net).__name__:15}"
            f"{row.param_net__layers:8}{row.param_net__units:7}"
            f"  {row.mean_test_score:.3f} +/- {row.std_test_score:.3f}"
        )
    print(f"\nThe best, on {len(y_test)} held-out digits: {search.score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
