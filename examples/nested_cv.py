"""The best score of a search flatters, and nested cross-validation shows by how much.

The winner of many candidates on few rows is partly the luckiest on those folds. Scoring the whole
search on rows that it never saw is the honest estimate. Any one small sample is noisy, so this
averages over several, drawn from made-up rows of which plenty remain to check both figures.
"""

import numpy as np
from scipy.stats import loguniform, randint
from sklearn.datasets import make_classification
from sklearn.model_selection import RandomizedSearchCV, cross_validate, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdl import DenseClassifier


def main(small: bool = False) -> None:
    rows, labels = make_classification(5000, 40, n_informative=5, flip_y=0.2, random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("net", DenseClassifier(units=(16,)))])
    # None of these changes the network's shape, so the fits share their compiled program.
    candidates = {
        "net__learning_rate": loguniform(0.002, 0.05),
        "net__epochs": randint(5, 20),
        "net__random_state": randint(0, 1000),
    }
    search = RandomizedSearchCV(pipeline, candidates, n_iter=8 if small else 20, random_state=0)

    claimed, nested, fresh = [], [], []
    for sample in range(1 if small else 6):
        X, X_fresh, y, y_fresh = train_test_split(
            rows, labels, train_size=75, stratify=labels, random_state=sample
        )
        outer = cross_validate(search, X, y, cv=3, return_estimator=True)
        nested.extend(outer["test_score"])
        claimed.extend(fitted.best_score_ for fitted in outer["estimator"])
        fresh.extend(fitted.score(X_fresh, y_fresh) for fitted in outer["estimator"])

    print(f"The search's own best score: {np.mean(claimed):.3f}")
    print(f"Nested cross-validation: {np.mean(nested):.3f}")
    print(f"On {len(y_fresh)} fresh rows: {np.mean(fresh):.3f}")
    print(f"The best score flatters by: {np.mean(claimed) - np.mean(nested):.3f}")


if __name__ == "__main__":
    main()
