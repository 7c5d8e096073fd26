"""Turns any Keras model into a graph. A layer that has no reader is called as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from skdl import compat
from skdl.aliases import Layer, Nested, Tensor
from skdl.backend import in_keras, keras
from skdl.graph.foreign import Foreign, Part, describe, is_row_wise
from skdl.graph.operation import READERS, Operation, Unfamiliar, Value, require
from skdl.graph.operations.activations import ACTIVATIONS, ELEMENT_WISE, Activation
from skdl.graph.operations.arithmetic import Constant
from skdl.graph.structure import Graph, Input, Node


@dataclass(frozen=True)
class Reading:
    graph: Graph
    weights: list[Any]  # Keras variables, and arrays for constants
    whole: bool = False  # the graph is one call of the model itself

    @property
    def foreign(self) -> list[Foreign]:
        return [node.operation for node in self.graph.nodes if isinstance(node.operation, Foreign)]


def read_model(model: keras.Model) -> Reading | None:
    """None for a model that must be called whole, such as a subclassed one."""
    reader = Reader()
    try:
        require(is_graph(model))
        known = {
            id(tensor): reader.add(Input(tensor.dtype, tuple(tensor.shape[1:])))
            for tensor in model.inputs
        }
        outputs = reader.outputs(model, known)
        require(*(output.mask is None for output in outputs))  # Keras's losses would heed it
    except Unfamiliar:
        return None
    graph = Graph(tuple(reader.nodes), ()).up_to([output.number for output in outputs])
    for variable in model.variables:  # a layer may have some that it never uses
        reader.number_of(variable)
    return Reading(graph, reader.weights)


def read_whole(model: keras.Model, x: Nested, dtypes: Sequence[str]) -> Reading:
    """A graph of one call, on the arrays of `x`."""
    reader, layout = Reader(), keras.tree.map_structure(lambda _: 0, x)
    pairs = zip(dtypes, keras.tree.flatten(x), strict=True)
    inputs = [reader.add(Input(dtype, leaf.shape[1:])) for dtype, leaf in pairs]

    def call(training: bool, *leaves: Tensor) -> Nested:
        return model(keras.tree.pack_sequence_as(layout, leaves), training=training)

    output = reader.add(Foreign(call), *inputs, weights=model.variables)
    return Reading(Graph(tuple(reader.nodes), (output,)), reader.weights, whole=True)


def inputs_of(model: keras.Model) -> Nested:
    """The symbolic inputs of a graph, in the structure in which it takes them."""
    return model.inputs[0] if isinstance(model, keras.Sequential) else model.input


def outputs_of(model: keras.Model) -> Nested:
    """Its symbolic outputs, in the structure in which it returns them."""
    outputs = model.layers[-1].output if isinstance(model, keras.Sequential) else model.output
    if len(model.outputs) == 1 and not isinstance(outputs, dict):
        return model.outputs[0]
    return keras.tree.pack_sequence_as(outputs, model.outputs)


def is_graph(layer: Layer) -> bool:
    """Whether this is a stock functional or sequential model, with its inputs known."""
    stock = isinstance(layer, keras.Model) and _is_unchanged(layer)
    return stock and bool(getattr(layer, "outputs", None)) and layer.activity_regularizer is None


@dataclass
class Reader:
    nodes: list[Node] = field(default_factory=list)
    weights: list[Any] = field(default_factory=list)
    _numbers: dict[int, int] = field(default_factory=dict)  # of the weights, by their ids
    _called: set[int] = field(default_factory=set)
    epsilon: float = field(default_factory=keras.config.epsilon)
    channels_first: bool = field(
        default_factory=lambda: keras.config.image_data_format() == "channels_first"
    )

    def add(
        self,
        operation: Operation,
        *inputs: Value | int,
        weights: Sequence[Any] = (),
        mask: int | None = None,
        rates: tuple[float, ...] = (),
        seed: keras.Variable | None = None,
    ) -> int:
        """Append a node, and return the number of its value."""
        sources = tuple(each.number if isinstance(each, Value) else each for each in inputs)
        numbers = tuple(map(self.number_of, weights))
        seed = None if seed is None else self.number_of(seed)
        self.nodes.append(Node(operation, sources, numbers, mask, rates, seed))
        return len(self.nodes) - 1

    def constant(self, value: Any) -> int:
        """A number becomes part of the program. An array is data, as folds may differ in it."""
        if isinstance(value, int | float):
            return self.add(Constant(value))
        return self.add(Constant(None), weights=[self.array(value)])

    def array(self, value: Any) -> np.ndarray:
        require(not isinstance(value, keras.Variable))
        return np.array(
            keras.ops.convert_to_numpy(value) if keras.ops.is_tensor(value) else value, np.float32
        )

    @staticmethod
    def is_plain(layer: Layer) -> bool:
        """Whether a layer is stock, and has none of the options that no reader knows."""
        if not isinstance(layer, keras.Layer):
            return _is_unchanged(layer)
        return (
            _is_unchanged(layer)
            and layer.dtype_policy.name == "float32"
            and layer.activity_regularizer is None
            and not getattr(layer, "lora_enabled", False)
            and getattr(layer, "data_format", "channels_last") == "channels_last"
        )

    def activate(self, function: Any, value: int) -> int:
        if function is keras.activations.linear:
            return value
        name = getattr(function, "__name__", "")
        if name in ACTIVATIONS and function is keras.activations.get(name):
            return self.add(Activation(name), value)
        if isinstance(function, keras.layers.ReLU | keras.layers.LeakyReLU):
            source = Value(value, (None, None), "float32", None)
            return self._call(function, [source], {}, [False])[0]
        require(not isinstance(function, keras.Layer))
        stock = describe(function)
        return self.add(Foreign(lambda _, x: function(x), stock, row_wise=bool(stock)), value)

    def activation_name(self, function: Any) -> str:
        """The name of a stock activation that treats each unit on its own."""
        name = getattr(function, "__name__", "")
        require(name in ELEMENT_WISE and function is keras.activations.get(name))
        return name

    def outputs(self, model: keras.Model, known: dict[int, int]) -> list[Value]:
        """`known` numbers the model's symbolic tensors that have been read, by their ids."""
        waiting = model.outputs[::-1]  # a deep model would exceed Python's limit on recursion
        while waiting:
            arguments = () if id(waiting[-1]) in known else compat.origin(waiting[-1])[1:3]
            unread = [each for each in _tensors_in(arguments) if id(each) not in known]
            if unread:
                waiting.append(unread[0])
            else:
                self._value(waiting.pop(), known)
        return [self._value(tensor, known) for tensor in model.outputs]

    def _value(self, tensor: Tensor, known: dict[int, int]) -> Value:
        if id(tensor) not in known:
            layer, args, kwargs, outputs = compat.origin(tensor)
            # Keras hands a `training` that is named in one call on to all later layers.
            require(not isinstance(layer, keras.layers.InputLayer), "training" not in kwargs)
            args, kwargs = self._values(args, known), self._values(kwargs, known)
            made = self._call(layer, args, kwargs, [compat.mask_of(y) is not None for y in outputs])
            known.update(zip(map(id, outputs), made, strict=True))
        mask = compat.mask_of(tensor)
        mask_number = None if mask is None else self._value(mask, known).number
        return Value(known[id(tensor)], tuple(tensor.shape), tensor.dtype, mask_number)

    def _values(self, item: Any, known: dict[int, int]) -> Any:
        if isinstance(item, keras.KerasTensor):
            return self._value(item, known)
        if isinstance(item, dict):
            return {name: self._values(part, known) for name, part in item.items()}
        if isinstance(item, list | tuple):
            return [self._values(part, known) for part in item] if _tensors_in(item) else item
        return item

    def _call(
        self, layer: Layer, args: Any, kwargs: dict[str, Any], masked: list[bool]
    ) -> list[int]:
        """The numbers of the outputs, of which Keras masks those that `masked` says."""
        values = [each for each in keras.tree.flatten([args, kwargs]) if isinstance(each, Value)]
        is_layer = isinstance(layer, keras.Layer)
        by_position = not any(isinstance(each, dict) for each in args)  # Keras goes by names
        if is_graph(layer) and by_position and not kwargs:
            return self._inline(layer, values)
        reader = READERS.get(("" if is_layer else "ops.") + type(layer).__name__)
        exotic = any("float" in value.dtype and value.dtype != "float32" for value in values)
        if reader and len(masked) == 1 and not exotic and self.is_plain(layer):
            try:
                require(kwargs.keys() <= {"mask"})
                return [reader(self, layer, *args, **kwargs)]
            except Unfamiliar:
                pass  # any nodes that it added are never used
        return self._call_as_it_is(layer, [args, kwargs], values, masked)

    def _call_as_it_is(
        self, layer: Layer, arguments: Nested, values: list[Value], masked: list[bool]
    ) -> list[int]:
        is_layer = isinstance(layer, keras.Layer)
        row_wise = is_layer and is_row_wise(layer, rank=len(values[0].shape))
        require(row_wise or id(layer) not in self._called)  # a call clears the last one's losses
        self._called.add(id(layer))

        def fill(tensors: Iterator[Tensor]) -> Nested:
            return keras.tree.map_structure(
                lambda each: next(tensors) if isinstance(each, Value) else each, arguments
            )

        def call(training: bool, *tensors: Tensor) -> list[Tensor]:
            masks = iter(tensors[len(values) :])
            for value, tensor in zip(values, tensors, strict=False):
                if value.mask is not None:
                    compat.attach_mask(tensor, next(masks))
            args, kwargs = fill(iter(tensors))
            outputs = keras.tree.flatten(
                layer(*args, **kwargs, **{"training": training} if is_layer else {})
            )
            # A mask that a layer attaches in its own code would be lost to later layers.
            require(
                *(was or compat.mask_of(y) is None for was, y in zip(masked, outputs, strict=True))
            )
            return outputs

        foreign = Foreign(call, describe([layer, fill(repeat(None))]), row_wise)
        masks = [value.mask for value in values if value.mask is not None]
        outputs = self.add(foreign, *values, *masks, weights=getattr(layer, "variables", ()))
        return [self.add(Part(position), outputs) for position in range(len(masked))]

    def _inline(self, model: keras.Model, values: list[Value]) -> list[int]:
        """A mask that enters or leaves a nested model does not show in its symbolic tensors."""
        require(len(values) == len(model.inputs), not isinstance(inputs_of(model), dict))
        for value, tensor in zip(values, model.inputs, strict=True):
            same = (len(value.shape), value.dtype) == (len(tensor.shape), tensor.dtype)
            require(same, value.mask is None)
        known = {id(tensor): v.number for tensor, v in zip(model.inputs, values, strict=True)}
        outputs = self.outputs(model, known)
        require(*(output.mask is None for output in outputs))
        return [output.number for output in outputs]

    def number_of(self, weight: Any) -> int:
        if id(weight) not in self._numbers:
            self._numbers[id(weight)] = len(self.weights)
            self.weights.append(weight)
        return self._numbers[id(weight)]


def _tensors_in(item: Nested) -> list[Tensor]:
    return [part for part in keras.tree.flatten(item) if isinstance(part, keras.KerasTensor)]


def _is_unchanged(layer: Layer) -> bool:
    return in_keras(type(layer).__module__) and "call" not in vars(layer)
