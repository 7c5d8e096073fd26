"""From a raw CSV file to a tuned, calibrated and explained model: is this penguin female?

The table has strings, gaps, and numbers from 13 to 6,300. Data by Horst, Hill and Gorman 2020.
"""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, train_test_split

from examples.datasets import load_penguins
from skdl import DenseClassifier


def main(small: bool = False) -> None:
    table, species = load_penguins()
    X = table.assign(species=species).dropna(subset="sex")
    female = X.pop("sex") == "female"
    X_train, X_test, y_train, y_test = train_test_split(X, female, stratify=female, random_state=0)

    network = DenseClassifier(members=1 if small else "auto", layers=2, random_state=0)
    grid = {"units": [16] if small else [16, 128], "dropout": [0.1, 0.3]}
    search = GridSearchCV(network, grid, scoring="neg_log_loss", cv=3, refit=False)
    best = search.fit(X_train, y_train).best_params_
    print(f"Best settings: {best}")

    model = CalibratedClassifierCV(network.set_params(**best), cv=3).fit(X_train, y_train)
    print(f"Accuracy: {model.score(X_test, y_test):.3f}")
    print(f"Brier score: {brier_score_loss(y_test, model.predict_proba(X_test)[:, 1]):.3f}")

    found = permutation_importance(model, X_test, y_test, scoring="neg_log_loss", random_state=0)
    print("\nRise in log loss when a column is shuffled")
    for rise, name in sorted(zip(found.importances_mean, X, strict=True), reverse=True):
        print(f"{name}: {rise:.3f}")


if __name__ == "__main__":
    main()
