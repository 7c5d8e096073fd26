"""California house prices in dollars, from a table with gaps and a category column.

Data by Pace and Barry 1997, in Géron's variant.
"""

from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_score, cross_validate

from examples.datasets import load_california
from skdl import DenseRegressor, HistoryDisplay


def main(small: bool = False) -> None:
    X, prices = load_california()
    if small:
        X, prices = X[::10], prices[::10]
    # The network scales the columns and the prices itself, and reports its metrics in dollars.
    network = DenseRegressor(
        units=(64, 64),
        epochs=15 if small else 100,
        validation_split=0.1,
        early_stopping=False,
        metrics=["mae"],
        random_state=0,
    )
    folds = KFold(2 if small else 4, shuffle=True, random_state=0)
    protocol = {"cv": folds, "scoring": "neg_mean_absolute_error"}
    results = cross_validate(network, X, prices, return_estimator=True, **protocol)

    errors = -results["test_score"]
    baseline = -cross_val_score(DummyRegressor(strategy="median"), X, prices, **protocol)
    print(f"Mean absolute error in dollars, by fold: {', '.join(f'{e:.0f}' for e in errors)}")
    print(f"Network: {errors.mean():.0f}")
    print(f"Always the median price: {baseline.mean():.0f}")

    display = HistoryDisplay.from_estimator(results, metric="mae", skip_epochs=5, smoothing=0.8)
    display.ax_.set_ylabel("Mean absolute error in dollars (smoothed)")
    display.figure_.savefig("house_prices.png")
    print("Saved house_prices.png")


if __name__ == "__main__":
    main()
