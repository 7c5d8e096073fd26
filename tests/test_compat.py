"""One test for each private name of another library. A new release of it must pass these."""

import inspect

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks

from skdl import compat
from skdl.backend import keras
from skdl.estimators.wrappers import scikeras_base
from tests.estimators.samples import EpochCounter, run_python

layers, scikeras = keras.layers, scikeras_base.scikeras


@pytest.fixture
def model():
    return keras.Sequential([keras.Input((2,)), layers.Dense(3), layers.Dense(1)])


class Trainer(CallbackSupportMixin, BaseEstimator):
    @with_callbacks
    def fit(self, X, y, sample_weight=None):
        self.task_ = compat.callback_context(self, 3)
        self.while_fitting_ = set(vars(self)) - {"task_"}
        return self


def test_origin_gives_the_call_that_made_a_tensor():
    layer, first, second = layers.Dropout(0.5), keras.Input((2,)), keras.Input((2,))
    layer(first)
    output = layer(second, training=True)
    found, arguments, options, outputs = compat.origin(output)
    assert found is layer and arguments[0] is second and outputs[0] is output
    assert options == {"training": True}


def test_a_model_is_marked_as_a_call_marks_it(model):
    twin = keras.Model(model.inputs[0], model.outputs[0])
    assert not twin._called
    compat.mark_called(twin)
    model(np.zeros((1, 2)))
    assert twin._called is model._called is True


def test_masks_are_read_as_keras_attaches_them():
    ids = keras.Input((4,), dtype="int32")
    assert compat.mask_of(layers.Embedding(5, 2)(ids)) is None
    assert compat.mask_of(layers.Embedding(5, 2, mask_zero=True)(ids)).shape == (None, 4)


def test_an_attached_mask_reaches_a_layer():
    values = keras.ops.convert_to_tensor([[[1.0], [3.0]]])
    compat.attach_mask(values, keras.ops.convert_to_tensor([[True, False]]))
    assert keras.ops.convert_to_numpy(layers.GlobalAveragePooling1D()(values)).item() == 1


def test_layers_within_goes_to_any_depth(model):
    outer = keras.Sequential([keras.Input((2,)), model])
    assert {outer, model, *model.layers} <= set(compat.layers_within(outer))


def test_optimized_variables(model):
    optimizer = keras.optimizers.SGD()
    optimizer.build(model.weights[:2])
    assert list(map(id, compat.optimized_variables(optimizer))) == list(map(id, model.weights[:2]))


def test_rate_source():
    schedule = keras.optimizers.schedules.CosineDecay(0.1, 10)
    assert compat.rate_source(keras.optimizers.SGD(schedule)) is schedule
    assert isinstance(compat.rate_source(keras.optimizers.SGD(0.1)), keras.Variable)


def test_exclusions_from_weight_decay_move_to_other_variables(model):
    first, second = (layer.kernel for layer in model.layers)
    optimizer, twin = keras.optimizers.AdamW(), keras.optimizers.AdamW()
    optimizer.exclude_from_weight_decay([first], ["bias"])
    old, new = compat.variable_keys(optimizer, [first, second])
    vars(twin).update(compat.with_new_keys(compat.decay_exclusions(optimizer), {old: new}))
    for each in (optimizer, twin):
        each.build(model.weights)
    assert [compat.is_decayed(optimizer, v) for v in model.weights] == [False, False, True, False]
    assert [compat.is_decayed(twin, v) for v in model.weights] == [True, False, False, False]


def test_set_path(model):
    compat.set_path(model.weights[0], "elsewhere/kernel")
    assert model.weights[0].path == "elsewhere/kernel"


def test_name_counts_follow_automatic_names():
    layers.Dense(1)
    count = compat.name_counts()["dense"]
    assert layers.Dense(1).name == f"dense_{count}"


def test_links_that_lead_back(model):
    first, second = model.layers
    assert vars(first)[compat.LAYER_USERS][0].operation is second
    callback = keras.callbacks.Callback()
    callback.set_model(model)
    assert vars(callback)[compat.CALLBACK_MODEL] is model


def test_callbacks_of_scikit_learn():
    counter = EpochCounter()
    trainer = Trainer().set_callbacks(counter).fit(np.zeros((2, 1)), [0, 1])
    assert list(compat.sklearn_callbacks(trainer)) == [counter]
    assert trainer.task_.max_subtasks == 3
    assert all(map(compat.is_set_by_sklearn, trainer.while_fitting_))


def test_settings_are_handed_on_as_by_clone():
    with sklearn.config_context(enable_metadata_routing=True):
        trainer = Trainer().set_callbacks(EpochCounter()).set_fit_request(sample_weight=True)
        compat.copy_sklearn_settings(trainer, twin := Trainer())
        assert vars(twin).keys() == vars(clone(trainer)).keys()
        assert twin.get_metadata_routing().consumes("fit", ["sample_weight"])
    assert all(map(compat.is_set_by_sklearn, vars(trainer)))


@pytest.mark.skipif(keras.config.backend() == "torch", reason="it survives a fork")
def test_a_back_end_has_started_once_it_has_computed():
    script = """
        from skdl import compat
        from skdl.backend import keras

        assert compat.started_back_ends() == set()
        keras.ops.ones(2) + 1
        assert keras.config.backend() in compat.started_back_ends()
    """
    run_python(script)


@pytest.mark.parametrize(
    ("name", "caller"),
    [
        ("_build_keras_model", "_initialize"),
        ("_check_model_compatibility", "_fit"),
        ("_ensure_compiled_model", "_fit"),
        ("_get_compile_kwargs", "_ensure_compiled_model"),
        ("_get_metadata", "_build_keras_model"),
        ("_get_param_names", None),
        ("_keras_build_fn", "_check_model_param"),
        ("_predict_raw", "predict"),
        ("_user_params", "__init__"),
    ],
)
def test_hooks_of_scikeras(name, caller):
    wrapper = scikeras.BaseWrapper
    assert name in (inspect.getsource(getattr(wrapper, caller)) if caller else vars(wrapper))


def test_routing_of_scikeras():
    wrapper = scikeras.BaseWrapper
    assert {"model", "fit", "optimizer"} <= wrapper._routing_prefixes
    assert "epochs" in wrapper._fit_kwargs and "batch_size" in wrapper._predict_kwargs
    assert "loss" in wrapper._compile_kwargs
    routed = scikeras_base.route_params({"loss__delta": 2.0, "epochs": 1}, "loss", ())
    assert routed == {"delta": 2.0}
    assert scikeras_base.unflatten_params(keras.losses.Huber, routed).get_config()["delta"] == 2
