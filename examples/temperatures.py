"""Tomorrow's lowest temperature in Melbourne, by three recurrent cells and two baselines.

Data from the Australian Bureau of Meteorology.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

from examples.datasets import load_temperatures
from skdl import Forecaster, LSTMRegressor

DAYS_SHOWN = 90


def main(small: bool = False) -> None:
    series = load_temperatures()
    past, later = train_test_split(series, test_size=0.2, shuffle=False)

    regressors = {"ridge": Ridge()}
    for cell in ("rnn", "gru", "lstm"):
        regressors[cell] = LSTMRegressor(cell=cell, epochs=3 if small else "auto", random_state=0)
    forecasts = {"last value": series.shift().loc[later.index]}
    forecasters = {}
    for name, regressor in regressors.items():
        forecasters[name] = Forecaster(regressor, window=7 if small else 30).fit(past)
        # Each day of `later` gets the forecast made from the days before it alone.
        forecasts[name] = forecasters[name].predict(later)

    print("Mean absolute error in degrees Celsius, one day ahead")
    for name, forecast in forecasts.items():
        print(f"{name}: {mean_absolute_error(later, forecast):.3f}")

    lstm = forecasters["lstm"]
    coverage = lstm.backtest(later, level=0.8)["coverage"].mean()
    lower, upper = (bound.iloc[0] for bound in lstm.forecast_interval(level=0.8, after=later))
    print(f"The LSTM's 80% intervals held {coverage:.0%} of those days.")
    print(f"For the day after the last, it expects {lower:.1f} to {upper:.1f} degrees.")

    figure, ax = plt.subplots(figsize=(10, 4), layout="constrained")
    ax.plot(later.tail(DAYS_SHOWN), "k.:", linewidth=0.8, label="measured")
    ax.plot(forecasts["ridge"].tail(DAYS_SHOWN), color="0.85", linewidth=5, label="ridge", zorder=1)
    # The dashes take turns, so that no forecast hides another.
    for turn, name in enumerate(("rnn", "gru", "lstm")):
        ax.plot(forecasts[name].tail(DAYS_SHOWN), linestyle=(3 * turn, (3, 6)), label=name)
    ax.set_ylabel("Daily minimum (°C)")
    ax.margins(x=0.01)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, handlelength=4)
    figure.savefig("temperatures.png")
    print("Saved temperatures.png")


if __name__ == "__main__":
    main()
