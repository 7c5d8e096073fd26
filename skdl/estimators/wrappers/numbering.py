"""Gives the logs of every fit the same names: `auc`, where Keras has counted on to `auc_7`."""

from contextlib import suppress

from skdl.backend import keras
from skdl.compat import name_counts
from skdl.estimators.compiling import is_shorthand
from skdl.estimators.keras_copies import parts_of
from skdl.estimators.parameters import name_of


class Numbering:
    """Tells the automatic names that Keras hands out from now on from those that a user chose."""

    def __init__(self) -> None:
        self._counts = name_counts()
        self._before = dict(self._counts)

    def rename_metrics(self, model: keras.Model) -> None:
        for part in parts_of(model):
            if isinstance(part, keras.Metric):
                part.name = self._restarted(part.name)

    def rename_outputs(self, model: keras.Model) -> None:
        """Several outputs are logged under the names of their layers."""
        old = list(getattr(model, "output_names", ()))
        new = [self._restarted(name) for name in old]
        if len(old) < 2 or new == old:
            return
        others = {layer.name for layer in model.layers} - {*old}
        if others & {*new} or len({*new}) < len({*old}) or _compiled_by_name(model, old):
            return
        for layer in model.layers:
            layer.name = new[old.index(layer.name)] if layer.name in old else layer.name
        model.output_names[:] = new  # in place, as the compiled loss holds this list

    def _restarted(self, name: str) -> str:
        stem, _, digits = name.rpartition("_")
        first = self._before.get(stem, 0)
        if not digits.isdecimal() or not first <= int(digits) < self._counts.get(stem, 0):
            return name
        return f"{stem}_{int(digits) - first}" if int(digits) > first else stem


def spell_as_monitored(model: keras.Model, monitored: list[str]) -> None:
    """SciKeras logs `metrics=["mae"]` as `mean_absolute_error`, and Keras as `mae`."""
    for name in monitored:
        if not is_shorthand("metrics", name):
            long_name = name_of(keras.metrics.get(name))
            for part in parts_of(model):
                if isinstance(part, keras.Metric) and name_of(part.name) == long_name:
                    part.name = name


def _compiled_by_name(model: keras.Model, names: list[str]) -> bool:
    with suppress(TypeError, NotImplementedError):  # a custom object without a config
        config = model.get_compile_config() or {}
        return any(isinstance(part, dict) and part.keys() & names for part in config.values())
    return True
