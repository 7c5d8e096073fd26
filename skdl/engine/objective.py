"""A model's loss and metrics, and whether they can be kept from seeing filler rows."""

from collections.abc import Mapping

import numpy as np

from skdl.aliases import Nested, Tensor
from skdl.backend import keras, ops, private_random_state
from skdl.engine.data import Rows, device_dtype, take_batch
from skdl.graph.foreign import describe, quiet_about_lambdas
from skdl.graph.operation import Unfamiliar
from skdl.graph.operations.activations import split_heads
from skdl.graph.reader import Reading, outputs_of

# Stock losses and metrics in which a row of weight zero counts for nothing. A class and its
# function share a name here: lower case, without underscores.
_ROW_WISE_MEASURES = {
    *("acc", "accuracy", "binaryaccuracy", "categoricalaccuracy", "sparsecategoricalaccuracy"),
    *("topkcategoricalaccuracy", "sparsetopkcategoricalaccuracy"),
    *("bce", "ce", "crossentropy", "binarycrossentropy", "binaryfocalcrossentropy"),
    *("categoricalcrossentropy", "categoricalfocalcrossentropy", "sparsecategoricalcrossentropy"),
    *("hinge", "squaredhinge", "categoricalhinge", "kld", "kldivergence", "poisson"),
    *("mse", "meansquarederror", "rootmeansquarederror", "mae", "meanabsoluteerror"),
    *("mape", "meanabsolutepercentageerror", "msle", "meansquaredlogarithmicerror"),
    *("huber", "logcosh", "logcosherror", "cosinesimilarity", "r2score", "quantileloss"),
    *("auc", "precision", "recall", "f1score", "fbetascore"),
    *("truepositives", "truenegatives", "falsepositives", "falsenegatives"),
    *("precisionatrecall", "recallatprecision"),
    *("sensitivityatspecificity", "specificityatsensitivity"),
}
# The values of their settings under which that holds.
_ROW_WISE_SETTINGS = {
    "axis": (-1, 1),
    "ignore_class": (None,),
    "num_regressors": (0,),
    "reduction": ("sum_over_batch_size", "mean"),
}
_PARTS = ("loss", "metrics", "weighted_metrics")


class Objective:
    """It applies a last sigmoid or softmax itself, as Keras's losses go back to the logits."""

    def __init__(self, model: keras.Model, reading: Reading, rows: Rows) -> None:
        self._model, self._whole = model, reading.whole
        self.body, self.heads = split_heads(reading.graph)
        self.penalties = [variable.regularizer for variable in model.trainable_weights]
        self._outputs = _output_specs(model, reading, rows)
        self.output_specs = keras.tree.flatten(self._outputs)
        config = compile_config(model)
        listed = [*(config["metrics"] or ()), *(config["weighted_metrics"] or ())] if config else []
        if listed or not config or len(self.output_specs) > 1:
            self._build_metrics(rows)
        # Beside the loss's tracker and the compiled metrics, layers may hold metrics too.
        only_compiled = len(model.metrics) == 1 + bool(listed)
        self._metrics = model.metrics[1].metrics if listed and only_compiled else []
        self._unweighted = len(config["metrics"] or ()) if config else 0
        self.names = ["loss", *(metric.name for metric in self._metrics)]
        nested = any(map(keras.tree.is_nested, (self._outputs, *rows.parts[1:])))
        self.description = None  # unless filler rows are safe, and the config says it all
        if (
            config
            and only_compiled
            and not nested
            and len(self._outputs.shape) == 2
            and np.ndim(rows.weights) < 2
            and len(set(self.names)) == len(self.names)
            and _is_row_wise([config[part] for part in _PARTS])
            and not any(map(_is_loss_object, listed))  # which averages the batch by itself
        ):
            parts = {part: config[part] for part in (*_PARTS, "loss_weights")}
            self.description = describe([parts, self.penalties])

    def score(
        self,
        outputs: list[Tensor],
        targets: list[Nested],
        units: list[Tensor],
        count: Tensor,
        real: Tensor = None,
    ) -> Tensor:
        """One batch's loss, within a stateless scope. Also updates the metrics.

        `real` marks the rows that are not filler. `units` are as in `Plan.target_units`.
        """
        model, (y, weights) = self._model, (*targets, None)[:2]
        if self._whole:
            predicted = outputs[0]
        else:
            activated = [
                keras.activations.get(name)(x) for name, x in zip(self.heads, outputs, strict=True)
            ]
            predicted = keras.tree.pack_sequence_as(self._outputs, activated)
        if real is None:
            loss = model.compute_loss(None, y, predicted, weights)
            model.compute_metrics(None, *in_user_units(units, y, predicted), weights)
        else:
            flags = ops.cast(real, "float32")
            weights = flags if weights is None else flags * ops.cast(weights, "float32")
            fullness = ops.cast(count, "float32") / real.shape[0]
            loss = model.compute_loss(None, y, predicted, weights / fullness)
            for at, metric in enumerate(self._metrics):
                counted = flags if at < self._unweighted else weights
                metric.update_state(*in_user_units(units, y, predicted), sample_weight=counted)
        model.metrics[0].update_state(loss, sample_weight=count)
        return loss

    def results(self, totals: list[Tensor]) -> list[Tensor]:
        """The logs, in the order of `names`."""
        pairs = zip(self._model.metrics_variables, totals, strict=True)
        with keras.StatelessScope(list(pairs), initialize_variables=False):
            logs = self._model.get_metrics_result()
            self.names = list(logs)
            return [ops.convert_to_tensor(value) for value in logs.values()]

    def _build_metrics(self, rows: Rows) -> None:
        """Keras makes metrics on their first batch, which a compiled loop cannot."""
        model, index = self._model, rows.order()[:2]
        if len(model.metrics) > 1 and getattr(model.metrics[1], "built", False):
            return
        y = keras.tree.map_structure(ops.convert_to_tensor, take_batch(rows.y, index))
        blank = keras.tree.map_structure(
            lambda output: ops.zeros((len(index), *output.shape[1:]), output.dtype), self._outputs
        )
        # The scope hides the penalties that an earlier call left on the layers.
        with private_random_state(), keras.StatelessScope(collect_losses=True):
            if len(self.output_specs) > 1:  # each output's loss is a metric too
                model.compute_loss(None, y, blank)
            model.compute_metrics(None, y, blank)


def in_user_units(units: list[Tensor], *targets: Tensor) -> list[Tensor]:
    if not units:
        return list(targets)
    offset, scale = units
    return [ops.cast(target, scale.dtype) * scale + offset for target in targets]


def _output_specs(model: keras.Model, reading: Reading, rows: Rows) -> Nested:
    """Symbolic tensors in the structure that the model returns."""
    if not reading.whole and not any(None in output.shape[1:] for output in model.outputs):
        return outputs_of(model)
    inputs = keras.tree.map_structure(
        lambda x: keras.KerasTensor((None, *x.shape[1:]), str(device_dtype(x))), rows.x
    )
    try:
        return model.compute_output_spec(inputs)
    except Exception as error:  # if the fault is the user's, Keras will raise it in its own words
        raise Unfamiliar from error


def compile_config(model: keras.Model) -> Nested:
    """None if a custom part has no config."""
    try:
        with quiet_about_lambdas():
            return model.get_compile_config() or None
    except (TypeError, NotImplementedError):
        return None


def _is_loss_object(described: object) -> bool:
    is_object = isinstance(described, Mapping) and described["class_name"] != "function"
    return is_object and "losses" in str(described["module"])  # type: ignore[index]


def _is_row_wise(described: object) -> bool:
    """Takes the losses or metrics of a compile config."""
    if isinstance(described, list | tuple):
        return all(map(_is_row_wise, described))
    if isinstance(described, str):
        return described.replace("_", "").lower() in _ROW_WISE_MEASURES
    if not isinstance(described, Mapping):
        return described is None
    kind, settings = described.get("class_name"), described.get("config", {})
    if kind == "function":
        return _is_row_wise(settings)
    return (
        isinstance(kind, str)
        and _is_row_wise(kind)
        and all(settings.get(name, safe[0]) in safe for name, safe in _ROW_WISE_SETTINGS.items())
    )
