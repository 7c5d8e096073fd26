"""The wrappers' default `feature_encoder` and `target_encoder`, in SciKeras's protocol."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator

from skdl.aliases import Config, Nested, Tensor
from skdl.backend import keras
from skdl.estimators.keras_copies import is_own
from skdl.estimators.labels import (
    by_class,
    check_labels,
    find_classes,
    label_codes,
    likeliest,
    log_odds,
    one_hot,
)
from skdl.estimators.wrappers import outputs
from skdl.estimators.wrappers.building import Layout, Shape, output_shape


class FeatureEncoder(BaseEstimator):
    """Hands X on whole, or gives each of several named inputs its columns."""

    _integers: tuple[str, ...] = ()  # the inputs that take whole numbers

    def fit(self, X: Nested, y: Any = None) -> Self:
        self._inputs: Any = None
        return self

    def adapt(self, model: keras.Model, columns: np.ndarray | None) -> None:
        inputs = model.input if _is_graph(model) and not isinstance(model, keras.Sequential) else []
        keyed = isinstance(inputs, dict)
        if not keyed and len(keras.tree.flatten(inputs)) < 2:
            return
        tensors = dict(inputs) if keyed else {tensor.name: tensor for tensor in inputs}
        if columns is None and len(tensors) > 1:
            raise ValueError(
                f"The model has the inputs {list(tensors)}. Give X as a DataFrame with columns of "
                "these names, or split X in a subclass's feature_encoder."
            )
        self._keyed = keyed
        self._integers = tuple(name for name, tensor in tensors.items() if "int" in tensor.dtype)
        self._inputs = {
            name: (_columns_for(name, tensor, columns, list(tensors)), tuple(tensor.shape[1:]))
            for name, tensor in tensors.items()
        }

    def transform(self, X: Nested) -> Any:
        if self._inputs is None:
            return X
        parts = {
            name: X if columns is None else X[:, columns].reshape(X.shape[0], *shape)
            for name, (columns, shape) in self._inputs.items()
        }
        # A table of mixed columns is float64, and as float32 an id past 2**24 would change.
        for name in self._integers:
            if isinstance(parts[name], np.ndarray):
                parts[name] = parts[name].astype(np.int64)
        return parts if self._keyed else list(parts.values())


class LabelEncoder(BaseEstimator):
    """Labels to the form that the model's loss takes, and outputs to labels or probabilities.

    A row of y is a label or a yes or no for each class, or one of these for each time step.
    """

    steps: tuple[int, ...] = ()  # the shape of a row's steps, or pixels
    ignored: int | None = None  # the loss's `ignore_class`
    _rounded = False  # whether a softmax in 16 bits leaves the sum of its outputs off one

    def __init__(self, classes: Any = None) -> None:
        self.classes = classes

    def fit(self, y: np.ndarray) -> Self:
        self._row_shape = y.shape[1:]
        self._categorical = self._sparse = self._logits = False
        if y.ndim > 1:
            others = y[y != y.flat[0]]
            by_label = y.shape[-1] > 1 and (others != others[:1]).any()  # over two values
            self.steps = y.shape[1:] if by_label else y.shape[1:-1]
        y = check_labels(self.by_step(y) if self.steps else y)
        self.classes_, self._no_and_yes = find_classes(y, self.classes)
        self._exclusive = self._no_and_yes is None or bool(
            ((y == self._no_and_yes[1]).sum(axis=1) == 1).all()
        )
        return self

    def get_metadata(self) -> Config:
        counts = {"n_classes_": len(self.classes_), "n_outputs_": 1, "n_outputs_expected_": 1}
        return {"classes_": self.classes_, **counts}

    def adapt(self, model: keras.Model, layout: Layout) -> None:
        if self.steps or self._no_and_yes is not None:
            self._adapt_steps(output_shape(model, layout))
        name, settings = outputs.loss_name(model), outputs.loss_settings(model)
        self._categorical, self._sparse = name.startswith("categorical"), name.startswith("sparse")
        self._logits = outputs.gives_logits(model)
        self._rounded = outputs.ends_in_rounded_softmax(model)
        if settings.get("ignore_class") is not None and self._no_and_yes is None:
            self.ignored = settings["ignore_class"]
            self.classes_, _ = find_classes(self.classes_[self.counts(self.classes_)], None)
        units, count = _units(model), len(self.classes_)
        one_suffices = count == 2 and self._no_and_yes is None
        too_few = units and units <= self._class_units()[-1]
        if too_few and (not one_suffices or self._categorical or self._sparse):
            raise ValueError(
                f"y has {count} classes, but the model ends in {units} unit(s), too few for the "
                "loss. Size the last layer by meta['n_classes_']."
            )
        # Keras's other losses compare the outputs with the target one by one.
        stock = not is_own(outputs.first_loss(model)) and not self._sparse
        one_by_one = stock or name.startswith(("binary", "meansquared", "kl"))
        self._categorical |= units == count and one_by_one

    def _adapt_steps(self, output: Shape) -> None:
        """Only the model tells a yes or no for each class from one of two labels for each step."""
        if self._no_and_yes is not None and _has_steps(output, self._row_shape):
            self.classes_, self._no_and_yes = self._no_and_yes, None
            self.steps, self._exclusive = self._row_shape, True
        if self.steps and not _has_steps(output, self.steps):
            raise ValueError(
                f"y has several columns of labels, {self.steps} a row, but the model's output for "
                f"a row has shape {output}. For a label at each time step, it needs the classes "
                "on a further axis. For multiclass-multioutput use MultiOutputClassifier."
            )

    def check_no_spare_units(self, model: keras.Model) -> None:
        """Only training can tie the classes to some of the units."""
        if (units := _units(model) or 0) > self._class_units()[-1] + 1:
            raise ValueError(
                f"y has {len(self.classes_)} classes, but the model ends in {units} units, so it "
                "is unknown which unit means which. Give initialize a y with every class."
            )

    def by_step(self, y: np.ndarray) -> np.ndarray:
        """One row for each step of each row."""
        y = y.reshape(len(y) * math.prod(self.steps), -1)
        return y[:, 0] if y.shape[1] == 1 else y

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """Whether each label is one that the loss does not ignore."""
        return np.full(len(labels), True) if self.ignored is None else labels != self.ignored

    def codes(self, y: np.ndarray) -> np.ndarray | None:
        """Each step's position in `classes_`, or -1. None if it can have several labels."""
        y = self.by_step(y)
        if self._no_and_yes is not None:
            return label_codes(y, self._no_and_yes).argmax(axis=1) if self._exclusive else None
        codes, counted = np.full(len(y), -1), self.counts(y.reshape(len(y)))
        codes[counted] = label_codes(y[counted], self.classes_)
        return codes

    def recognises(self, y: np.ndarray) -> bool:
        labels = self.classes_ if self._no_and_yes is None else self._no_and_yes
        known = {*labels.tolist(), self.ignored}
        return y.shape[1:] == self._row_shape and set(y.ravel().tolist()) <= known

    def transform(self, y: np.ndarray) -> Any:
        if self._no_and_yes is not None and not (self._sparse and self._exclusive):
            return label_codes(y, self._no_and_yes).astype(np.float32)
        codes = np.asarray(self.codes(y))
        if not self._categorical:
            units = np.append(self._class_units(), self.ignored or 0)[codes]
            return units.reshape(len(y), *self.steps, 1).astype(np.float32)
        matrix = one_hot(codes, len(self.classes_)).astype(np.float32)
        if not self.steps:
            return matrix
        return (matrix.toarray() if sparse.issparse(matrix) else matrix).reshape(
            len(y), *self.steps, -1
        )

    def inverse_transform(self, y: np.ndarray, return_proba: bool = False) -> np.ndarray:
        y = y.reshape(len(y), *self.steps, -1)
        if self._logits:
            exclusive = self._exclusive and y.shape[-1] > 1
            y = special.softmax(y, axis=-1) if exclusive else special.expit(y)
        if y.shape[-1] == 1:
            y = by_class(y)
        elif self._rounded or y.shape[-1] > len(self.classes_):  # units for classes that y lacked
            y = y[..., self._class_units()] + np.finfo(np.float32).tiny
            y /= y.sum(axis=-1, keepdims=True)
        if return_proba:
            return y
        if self._no_and_yes is None:
            return likeliest(y, self.classes_, None).reshape(-1, *self._row_shape)
        chosen = y.argmax(axis=-1)[..., None] == self.classes_ if self._exclusive else y
        return likeliest(chosen, self.classes_, self._no_and_yes)

    def logits(self, y: np.ndarray, are_probabilities: bool) -> np.ndarray:
        """The model's outputs as scores, on which zero parts no from yes."""
        y = y.reshape(len(y), *self.steps, -1).astype(np.float64)
        if not are_probabilities:
            return y if self._logits else y - 0.5
        y = y.clip(np.finfo(np.float32).tiny, 1 - np.finfo(np.float64).eps)
        return np.log(y) if self._exclusive and y.shape[-1] > 1 else special.logit(y)

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        """What `decision_function` gives."""
        of_classes = logits if logits.shape[-1] == 1 else logits[..., self._class_units()]
        return log_odds(of_classes, multilabel=self._no_and_yes is not None)

    def _class_units(self) -> np.ndarray:
        """The output unit of each class. None has the number that the loss ignores."""
        units = np.arange(len(self.classes_) + 1)
        return units[self.counts(units)][: len(self.classes_)]


class NumberEncoder(BaseEstimator):
    """Gives predictions the shape of the target."""

    def fit(self, y: np.ndarray) -> Self:
        self._row_shape = y.shape[1:]
        self._dtype = "float32" if y.dtype == np.float32 else "float64"
        return self

    def get_metadata(self) -> Config:
        return {
            "n_outputs_": self._row_shape[0] if self._row_shape else 1,
            "n_outputs_expected_": 1,
        }

    def recognises(self, y: np.ndarray) -> bool:
        return True

    def transform(self, y: np.ndarray) -> np.ndarray:
        rows = y.reshape(len(y), -1) if y.ndim == 1 else y
        if rows.shape[1:] != (self._row_shape or (1,)):
            raise ValueError(f"Each row of y must have shape {self._row_shape}; got {y.shape[1:]}.")
        return rows

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        # A model may give more than the target has, such as quantiles or a mean and a variance.
        fits = y[0].size == np.prod(self._row_shape)
        return (y.reshape(-1, *self._row_shape) if fits else y).astype(self._dtype, copy=False)


def as_arrays(encoded: Nested) -> Nested:
    """What a user's encoder returned, in the forms that the engine takes."""
    if isinstance(encoded, dict):
        return {name: as_arrays(part) for name, part in encoded.items()}
    if (
        isinstance(encoded, list | tuple)
        and hasattr(encoded[0], "__len__")
        and not isinstance(encoded[0], list | str)
    ):
        return [as_arrays(part) for part in encoded]
    return sparse.csr_array(encoded) if sparse.issparse(encoded) else np.asarray(encoded)


def _has_steps(output: Shape, steps: tuple[int, ...]) -> bool:
    return len(output) == len(steps) + 1 and all(
        size in (None, wanted) for size, wanted in zip(output, steps, strict=False)
    )


def _units(model: keras.Model) -> int | None:
    return model.outputs[0].shape[-1] if _is_graph(model) else None


def _is_graph(model: keras.Model) -> bool:
    return bool(getattr(model, "outputs", None))


def _columns_for(name: str, tensor: Tensor, columns: np.ndarray | None, names: list[str]) -> Any:
    """The column of the input's name, or else those that start with it and an underscore."""
    if columns is None:
        return None

    def owner(column: str) -> str:
        return max((n for n in names if f"{column}_".startswith(f"{n}_")), key=len, default="")

    found = [at for at, column in enumerate(columns) if column == name] or [
        at for at, column in enumerate(columns) if owner(column) == name
    ]
    if not found and len(names) == 1:
        return None
    sizes = tensor.shape[1:]
    if not found or None in sizes or len(found) != np.prod(sizes):
        raise ValueError(
            f"The input {name!r} takes rows of shape {sizes}, but X has {len(found)} column(s) "
            f"named {name!r} or '{name}_...'. Its columns are {columns.tolist()}."
        )
    return found
