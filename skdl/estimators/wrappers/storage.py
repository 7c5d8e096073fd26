"""How a Keras wrapper is cloned and pickled."""

from typing import Any, Self

from sklearn.base import clone

from skdl.aliases import Config
from skdl.backend import keras
from skdl.compat import copy_sklearn_settings, mark_called
from skdl.engine.serialization import (
    pack_state,
    repeats_layers,
    restore_state,
    set_trainable_flags,
    trainable_flags,
)
from skdl.estimators import keras_copies
from skdl.estimators.frozen import freeze, freeze_attributes, thaw, thaw_attributes
from skdl.signatures import parameters_of
from skdl.storage import VersionedEstimator

_BUILD_FUNCTIONS = ("model", "build_fn")
_CODE = ("code", "rules")  # the entries of a packed model that may hold the user's functions


class StoredWrapper(VersionedEstimator):
    """A model of stock layers is stored as data. One with the user's code is built again.

    `_recipe` holds the attributes from which the model was built, and `_built` the result. A copy
    of the user's model has no recipe.
    """

    _recipe: Config | None

    def __sklearn_clone__(self) -> Self:
        params = {name: _cloned(value) for name, value in self.get_params(deep=False).items()}
        # A subclass's constructor may take only some of the parameters.
        accepted = parameters_of(type(self))
        takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
        twin = type(self)(**{k: v for k, v in params.items() if takes_any or k in accepted})
        twin.__dict__.update(params)
        for name in ("_user_params", "_chosen"):
            twin.__dict__.pop(name, None)
            if name in vars(self):
                setattr(twin, name, getattr(self, name))
        copy_sklearn_settings(self, twin)
        return twin

    def __getstate__(self) -> Config:
        state = super().__getstate__()
        recipe, built = state.pop("_recipe", None), state.pop("_built", None)
        if "history_" in state:
            state["history_"] = dict(state["history_"])
        if (model := state.get("model_")) is not None:
            as_built = built == (model, getattr(model, "optimizer", None))
            if recipe and as_built and (keras_copies.own_code(model) or repeats_layers(model)):
                state["_recipe"] = _with_code_frozen(recipe)
                state["model_"] = pack_state(model) | {"trainable": trainable_flags(model)}
            else:
                packed = keras_copies.pack(model)
                state["model_"] = packed | {name: freeze(packed[name]) for name in _CODE}
        return _with_code_frozen(state, keep=("model_",))

    def __setstate__(self, state: Config) -> None:
        super().__setstate__(state)  # first, as it refuses a later format
        stored = self.__dict__.pop("model_", None)
        thaw_attributes(self.__dict__, lazy=_BUILD_FUNCTIONS if stored else ())
        if stored is None:
            return
        if "config" in stored:
            code = {name: thaw(stored[name]) for name in _CODE if name in stored}
            self.model_ = keras_copies.unpack(stored | code)
            mark_called(self.model_)
            return
        builder = object.__new__(type(self))
        thaw_attributes(recipe := dict(state["_recipe"]))
        builder.__dict__.update(recipe)
        model = builder._build()
        if [v.shape for v in model.variables] != [v.shape for v in stored["variables"]]:
            raise ValueError(
                "This model has custom parts, so it is opened by calling its build function, "
                "which now gives another network. Restore the function that it was fitted with."
            )
        set_trainable_flags(model, stored["trainable"])
        restore_state(model, stored)
        keras_copies.refresh(model)
        self._recipe = recipe
        self._keep_model(model)

    def _keep_model(self, model: keras.Model) -> None:
        mark_called(model)
        self.model_ = model
        self._built = model, getattr(model, "optimizer", None)


def _cloned(value: Any) -> Any:
    if keras_copies.keras_objects(value):
        return keras_copies.fresh_copy(value)
    return clone(value, safe=False)


def _with_code_frozen(state: Config, keep: tuple[str, ...] = ()) -> Config:
    public = [name for name in state if not name.startswith("_") and name not in keep]
    return freeze_attributes(state, [n for n in public if not keras_copies.is_plain(state[n])])
