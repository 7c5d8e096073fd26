import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor, QuantileRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from skdl import ChannelScaler, Forecaster

SERIES = np.random.default_rng(0).normal(size=(50, 2))


class Network(RegressorMixin, BaseEstimator):
    """Has the interface of skdl's regressors, and keeps what it was given."""

    def __init__(self, held_out=0.2, model=None):
        self.held_out = held_out
        self.model = model

    def validation_fraction(self, n_samples):
        return self.held_out

    def fit(self, X, y, X_val=None, y_val=None):
        self.X_, self.y_, self.X_val_, self.y_val_ = X, y, X_val, y_val
        return self

    def predict(self, X):
        assert X.shape[1:] == self.X_.shape[1:]
        return np.repeat(self.y_[-1:], len(X), axis=0)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def test_validation_targets_are_the_last_rows_and_are_never_trained_on():
    forecaster = Forecaster(Network(), 4, 3, scaler=FunctionTransformer(), relative=False)
    network = forecaster.fit(np.arange(26.0)).estimator_
    assert_array_equal(network.y_val_, [[20, 21, 22], [21, 22, 23], [22, 23, 24], [23, 24, 25]])
    assert_array_equal(network.X_val_[0, :, 0], [16, 17, 18, 19])
    assert (network.y_.min(), network.y_.max()) == (4, 19)


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.integers(1, 6), st.integers(1, 4), st.sampled_from([0.001, 0.1, 0.4]))
def test_validation_rows_change_neither_the_scaling_nor_the_training(window, horizon, held_out):
    def fit(series):
        return Forecaster(Network(held_out), window, horizon, linear=False).fit(series)

    first, changed = fit(SERIES), SERIES.copy()
    changed[-(len(first.estimator_.y_val_) + horizon - 1) :] += 1000
    second = fit(changed)
    assert_array_equal(first.scaler_.transform(SERIES), second.scaler_.transform(SERIES))
    assert_array_equal(first.estimator_.X_, second.estimator_.X_)
    assert_array_equal(first.estimator_.y_, second.estimator_.y_)
    assert (first.estimator_.y_val_ != second.estimator_.y_val_).any()


def test_nothing_is_held_out_unless_the_network_asks():
    forecaster = Forecaster(Network(0.0), 4, target=0, linear=False).fit(SERIES.astype("float32"))
    network = forecaster.estimator_
    assert (network.X_.shape, network.y_.shape, network.X_val_) == ((46, 4, 2), (46,), None)
    assert network.X_.dtype == "float32"


def test_too_few_rows_for_validation():
    with pytest.raises(ValueError, match="too short to hold validation rows out"):
        Forecaster(Network(), 4, 3).fit(SERIES[:9])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cached", [False, True])
def test_a_pipeline_transforms_the_validation_rows(routing, cached, tmp_path):
    memory = str(tmp_path) if cached else None
    pipe = make_pipeline(ChannelScaler(MinMaxScaler()), make_pipeline(Network()), memory=memory)
    with config_context(enable_metadata_routing=routing):
        forecaster = Forecaster(pipe, 4).fit(SERIES)
        assert forecaster.forecast(2).shape == (2, 2)
    plain = Forecaster(Network(), 4).fit(SERIES).estimator_
    expected = ChannelScaler(MinMaxScaler()).fit(plain.X_).transform(plain.X_val_)
    assert_allclose(forecaster.estimator_[-1][-1].X_val_, expected)


@pytest.mark.parametrize(
    ("step", "flatten", "shape"),
    [
        ("passthrough", "auto", (4, 2)),
        (FunctionTransformer(np.tanh), "auto", (4, 2)),
        (MinMaxScaler(), "auto", (8,)),
        (ChannelScaler(), True, (8,)),
    ],
)
def test_windows_are_flattened_if_a_step_needs_it(step, flatten, shape):
    forecaster = Forecaster(make_pipeline(step, Network()), 4, flatten=flatten, shared=False).fit(
        SERIES
    )
    assert forecaster.estimator_[-1].X_val_.shape[1:] == shape


def test_a_regressor_with_one_output_serves_any_horizon():
    series = np.tile([1.0, 5.0, 3.0], 30)
    trees = HistGradientBoostingRegressor(max_iter=2, learning_rate=1)
    assert_allclose(Forecaster(trees, 3, 2).fit(series).forecast(5), series[:5], atol=1e-4)


def test_the_regressor_never_trains_on_the_origins_that_weigh_it():
    network = Forecaster(Network(0.0), 4, 3, target=0).fit(SERIES.astype("float32")).estimator_
    assert (network.X_.shape, network.X_val_) == ((44 - 9 - 2, 4, 2), None)
    assert network.X_.dtype == "float32"


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("held_out", [0.0, 0.2, 0.49])  # the last gives as many rows as training
@pytest.mark.parametrize("piped", [False, True])
def test_a_network_in_a_search_gets_what_it_gets_alone(piped, held_out, routing):
    bare = make_pipeline(ChannelScaler(), Network(held_out)) if piped else Network(held_out)
    search = GridSearchCV(bare, {"network__model" if piped else "model": [None]}, cv=2)
    with config_context(enable_metadata_routing=routing):
        alone, inside = (Forecaster(each, 4, 2).fit(SERIES[:48]) for each in (bare, search))
    found, expected = inside.estimator_.best_estimator_, alone.estimator_
    found, expected = (found[-1], expected[-1]) if piped else (found, expected)
    assert_array_equal(found.X_, expected.X_, strict=True)
    assert_array_equal(found.y_, expected.y_, strict=True)
    if held_out:
        assert_array_equal(found.X_val_[: len(expected.X_val_)], expected.X_val_)
    assert_array_equal(inside.forecast(5), alone.forecast(5))


def test_a_search_may_swap_the_network_for_another_regressor():
    search = GridSearchCV(make_pipeline(Network()), {"network": [Ridge()]}, error_score="raise")
    assert Forecaster(search, 4, 2).fit(SERIES).forecast().shape == (2, 2)


def test_a_model_of_the_users_own_keeps_the_shape_of_its_windows():
    days = pd.date_range("2020-01-01", periods=200)
    weekly = np.random.default_rng(0).normal(size=(200, 2)) + 9 * (days.day_of_week == 0)[:, None]
    own, ready_made = (
        Forecaster(Network(model=model), 3, 2).fit(pd.DataFrame(weekly, days))
        for model in ("own", None)
    )
    assert (own.estimator_.X_.shape[1:], own.estimator_.y_.shape[1:]) == ((3, 2), (4,))
    assert (ready_made.estimator_.X_.shape[1:], ready_made.estimator_.y_.shape[1:]) == (
        (3, 3),
        (2,),
    )
    assert own.calendar_ == ("week",)


@pytest.mark.parametrize(
    "regressor",
    [
        QuantileRegressor(quantile=0.9, alpha=0),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=20, max_depth=1),
    ],
)
def test_a_quantile_stays_a_quantile(regressor):
    series = np.random.default_rng(0).normal(size=600)
    forecaster = Forecaster(regressor, 3).fit(series[:300])
    assert not forecaster.linear_
    assert (series[300:] < forecaster.predict(series[300:])).mean() == pytest.approx(0.9, abs=0.06)


def test_counts_stay_counts():
    counts = np.random.default_rng(0).poisson(3, size=200)
    forecaster = Forecaster(PoissonRegressor(), 3, scaler=FunctionTransformer()).fit(counts)
    assert forecaster.forecast()[0] == pytest.approx(3, abs=0.6)
