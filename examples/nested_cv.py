"""The best score of a search flatters, and nested cross-validation shows by how much.

The winner of many candidates on few rows is partly the luckiest on those folds. Scoring the whole
search on rows that it never saw is the honest estimate. Made-up rows are used so that there are
plenty more, on which to check both figures.
"""

import numpy as np
from scipy.stats import loguniform, randint
from sklearn.datasets import make_classification
from sklearn.model_selection import (
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdl import DenseClassifier


def main(small: bool = False) -> None:
    X, y = make_classification(5000, n_features=40, n_informative=5, flip_y=0.2, random_state=0)
    X, X_fresh, y, y_fresh = train_test_split(X, y, train_size=100, stratify=y, random_state=0)

    pipeline = Pipeline([("scale", StandardScaler()), ("net", DenseClassifier(units=(16,)))])
    # None of these changes the network's shape, so all the fits share one compiled program.
    candidates = {
        "net__learning_rate": loguniform(0.002, 0.05),
        "net__epochs": randint(5, 40),
        "net__random_state": randint(0, 1000),
    }
    search = RandomizedSearchCV(
        pipeline, candidates, n_iter=8 if small else 30, cv=3, random_state=0
    )
    outer = RepeatedStratifiedKFold(
        n_splits=3 if small else 5, n_repeats=1 if small else 2, random_state=0
    )
    results = cross_validate(search, X, y, cv=outer, return_estimator=True)

    searches = results["estimator"]
    claimed = np.mean([fitted.best_score_ for fitted in searches])
    nested = results["test_score"].mean()
    fresh = np.mean([fitted.score(X_fresh, y_fresh) for fitted in searches])
    print(f"The search's own best score: {claimed:.3f}")
    print(f"Nested cross-validation: {nested:.3f}")
    print(f"On {len(y_fresh)} fresh rows: {fresh:.3f}")
    print(f"The best score flatters by: {claimed - nested:.3f}")


if __name__ == "__main__":
    main()
