"""SciKeras's base class, repaired and on skdl's engine. Only this module uses its private names."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skdl.aliases import Config, Estimator, Matrix, Nested
from skdl.backend import keras, private_random_state
from skdl.checks import check_flag
from skdl.engine.variables import create_weights
from skdl.estimators.keras_copies import fresh_copy, strategy_scope
from skdl.estimators.parameters import as_list
from skdl.estimators.wrappers.building import zero_rows
from skdl.estimators.wrappers.encoders import FeatureEncoder
from skdl.estimators.wrappers.fitted import FittedWrapper
from skdl.estimators.wrappers.names import (
    Arguments,
    build_arguments,
    build_function,
    check_model_options,
    check_names,
    other_spelling,
)
from skdl.estimators.wrappers.numbering import Numbering, spell_as_monitored
from skdl.estimators.wrappers.routing import check_addresses, routable
from skdl.estimators.wrappers.sharing import check_not_watched, private_model
from skdl.estimators.wrappers.weights import check_weights


@contextmanager
def _keras_left_as_it_is() -> Iterator[None]:
    """Importing SciKeras replaces Keras's pickling with one that loses an optimizer's state."""
    kinds = (keras.Model, keras.Loss, keras.Metric, keras.Optimizer)
    before = {
        (k, name): vars(k).get(name) for k in kinds for name in ("__reduce__", "__deepcopy__")
    }
    yield
    for (kind, name), method in before.items():
        if method is not None:
            setattr(kind, name, method)
        elif name in vars(kind):
            delattr(kind, name)


with _keras_left_as_it_is():
    from scikeras import wrappers as scikeras
    from scikeras._utils import route_params, unflatten_params
    from scikeras.utils import metric_name

_COMPILED = ("optimizer", "loss", "metrics")
_DEFAULTS = Arguments(scikeras.KerasClassifier).defaults | {"memory": None, "scale_target": "auto"}


class History(dict):
    """Keyed by Keras's names. Answers to both `mae` and `mean_absolute_error`."""

    def __missing__(self, wanted: str) -> list[Any]:
        for name, values in self.items():
            if _long_name(name) == _long_name(str(wanted)):
                return values
        raise KeyError(wanted)


class Wrapper(FittedWrapper, scikeras.BaseWrapper):
    _routing_prefixes = scikeras.BaseWrapper._routing_prefixes | {"callbacks", "score"}
    _user_params: Any = frozenset()  # the names that the constructor does not declare
    _chosen: frozenset[str] = frozenset()  # the names given to `set_params`
    __repr__ = BaseEstimator.__repr__

    def _store(self, arguments: Config) -> None:
        extra = arguments["kwargs"]
        self.__dict__.update({k: v for k, v in arguments.items() if k in _DEFAULTS}, **extra)
        self._user_params = set(extra)

    @property
    def feature_encoder(self) -> Estimator:
        """The transformer from checked X to the model's inputs. Subclasses may override it."""
        return FeatureEncoder()

    @property
    def current_epoch(self) -> int:
        """The number of epochs in `history_`."""
        return max(map(len, getattr(self, "history_", {}).values()), default=0)

    def predict(self, X: Matrix, **kwargs: Any) -> Any:
        """Labels or values like those of y. `kwargs` are arguments of Keras's `predict`."""
        return super().predict(X, **kwargs)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, the build function's arguments and routed parameters among them."""
        present = self.get_params(deep=False)
        new = [name for name in params if name not in present]
        self._check_names(new, params)
        for name, value in params.items():
            prefix, _, rest = name.partition("__")
            if rest and hasattr(present.get(prefix), "set_params"):
                present[prefix].set_params(**{rest: value})
                continue
            setattr(self, name, value)
            if name in new:
                self._user_params = {*self._user_params, name}
            if (twin := other_spelling(name)) in self._user_params and name not in _DEFAULTS:
                setattr(self, twin, params.get(twin, value))
        self._chosen = self._chosen.union(params)
        return self

    def score(self, X: Matrix, y: Matrix, sample_weight: ArrayLike | None = None) -> float:
        """The result of `scorer`: accuracy for a classifier, R² for a regressor."""
        y, settings = self._check_target(y), route_params(vars(self), "score", ())
        check_weights(sample_weight, y)
        y, predicted, weights = self._scored_rows(y, self.predict(X), sample_weight)
        return self.scorer(y, predicted, sample_weight=weights, **settings)

    def _get_param_names(self) -> list[str]:
        # SciKeras takes a build function's argument such as `lambda_` for a fitted attribute.
        names = {*super()._get_param_names(), *self._user_params}
        return [name for name in vars(self) if name in names]

    def _source(self, changes: Config) -> Any:
        given = [changes.get(name, getattr(self, name)) for name in ("model", "build_fn")]
        return next((m for m in given if m is not None), getattr(self, "_keras_build_fn", None))

    def _check_names(self, names: Any, changes: Config) -> None:
        own = [name for name in self._get_param_names() if name not in self._user_params]
        function = Arguments(build_function(self._source(changes)))
        check_names(names, own, self._routing_prefixes, function)

    def _check_parameters(self) -> None:
        source = self._source({})
        if not callable(source):
            raise ValueError(
                "model must be a function that builds a Keras model, or a keras.Model, unless a "
                f"subclass has a _keras_build_fn; got {source!r}."
            )
        if hasattr(self, "_keras_build_fn") and source != self._keras_build_fn:
            raise ValueError("model must be None, as this class has a _keras_build_fn.")
        check_flag("run_eagerly", self.run_eagerly)
        self._check_names(self._user_params, {})

    def _routed(self, method: str) -> Config:
        names = self._fit_kwargs if method == "fit" else self._predict_kwargs
        routed = route_params(vars(self), method, names, strict=True)
        routed.pop("callbacks", None)
        return routed

    def _made(self, parameter: str, value: Any) -> Any:
        kind, routed = parameter.rpartition("__")[2], route_params(vars(self), parameter, ())
        check_addresses(parameter, value, routed)
        return unflatten_params(routable(kind, value), routed)

    def _make_callbacks(self, method: str, more: Any) -> list[keras.callbacks.Callback]:
        names = [
            name
            for name in ("callbacks", f"{method}__callbacks")
            if vars(self).get(name) is not None
        ]
        made = [self._made(name, getattr(self, name)) for name in names]
        # `flatten` would sort a dict's keys, and the order of callbacks matters.
        ordered = [list(each.values()) if isinstance(each, dict) else each for each in made]
        return keras.tree.flatten([ordered, as_list(more)])

    def _get_compile_kwargs(self) -> Config:
        kwargs = route_params(vars(self), "compile", self._compile_kwargs)
        kwargs |= {name: self._made(name, kwargs[name]) for name in _COMPILED}
        if not isinstance(kwargs["metrics"], dict | list | None):
            kwargs["metrics"] = [kwargs["metrics"]]
        return kwargs

    def _get_metadata(self) -> Config:
        meta = super()._get_metadata()
        if "_tokens" in vars(self):
            meta["embedding_matrix_"] = self._tokens.embedding_matrix()
        return meta

    def _build_keras_model(self, more_callbacks: object = None) -> keras.Model:
        source, params = self._source({}), self.get_params(deep=False)
        function = build_function(source)
        takes = Arguments(function)
        chosen = self._chosen | {k for k, v in params.items() if not _is_default(k, v)}
        supplied = {
            "meta": self._get_metadata,
            "compile_kwargs": self._get_compile_kwargs,
            "params": self.get_params,
        }
        callbacks = [more_callbacks, *(v for k, v in params.items() if "callbacks" in k)]
        check_not_watched(params, callbacks, self)
        numbering = Numbering()

        def build() -> keras.Model:
            if function is None:
                model = fresh_copy(source)
            else:
                arguments = build_arguments(takes, params, self._user_params, chosen, supplied)
                model = source(**arguments)
            if not isinstance(model, keras.Model):
                raise ValueError(f"model must give a keras.Model; got {model!r}.")
            check_model_options(self._user_params, model)
            if not model.built:
                with strategy_scope(model):
                    create_weights(model, zero_rows(self._layout))
            return model

        with private_random_state(self._seed):
            if function is None:
                model, copied = build(), True
            else:
                model, copied = private_model(build, [source, params], callbacks, self)
            numbering.rename_outputs(model)
            if not model.compiled:
                if any(params.get(name) is not None for name in ("loss", "compile__loss")):
                    with strategy_scope(model):
                        model.compile(**self._get_compile_kwargs())
            elif not (takes.takes("compile_kwargs") or takes.takes("params")):
                _warn_of_unused(
                    [name for name in params if name.split("__")[0] in _COMPILED and "__" in name]
                )
            numbering.rename_metrics(model)
            spell_as_monitored(model, _monitored(params, more_callbacks))
        if copied:
            self._recipe = None
        return model

    def _build(self, callbacks: object = None) -> keras.Model:
        return self._build_keras_model(callbacks)

    def _check_model(self, y: Any = None) -> None:
        self._ensure_compiled_model()
        if y is not None:
            self._check_model_compatibility(y)

    def _check_model_compatibility(self, y: Any) -> None:
        if getattr(self.model_, "outputs", None):  # a subclassed model does not list them
            super()._check_model_compatibility(y)

    def _predict_raw(self, X: Matrix, **kwargs: Any) -> Nested:
        return self._outputs(X, kwargs)

    def _keep_history(self, history: dict[str, list[Any]]) -> None:
        self.history_ = History(history)

    def __setstate__(self, state: Config) -> None:
        super().__setstate__(state)
        if "history_" in state:
            self._keep_history(self.history_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = tags.target_tags.required = True
        return tags


def _long_name(log: str) -> str:
    name = log.removeprefix("val_")
    with suppress(ValueError):  # not one of Keras's metrics
        return log.removesuffix(name) + metric_name(name)
    return log


def _is_default(name: str, value: object) -> bool:
    default = _DEFAULTS.get(name)
    return name in _DEFAULTS and type(value) is type(default) and value == default


def _monitored(params: Config, more_callbacks: object) -> list[str]:
    """The names in `metrics` that a callback monitors."""
    callbacks = [more_callbacks, params.get("callbacks"), params.get("fit__callbacks")]
    logs = [getattr(each, "monitor", None) for each in keras.tree.flatten(callbacks)]
    logs += [value for name, value in params.items() if name.endswith("__monitor")]
    names = [each for each in keras.tree.flatten(params.get("metrics")) if isinstance(each, str)]
    return [name for name in names if name in logs or f"val_{name}" in logs]


def _warn_of_unused(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"The model comes compiled, so {names} have no effect. Return it uncompiled, or "
            "compile it with the build function's compile_kwargs argument.",
            stacklevel=1,
        )
