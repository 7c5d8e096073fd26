"""Every recurrent cell as `state = advance(x @ kernel + state[0] @ recurrent + bias, *state)`.

Nothing here depends on the kind of array, so compiled loops and NumPy share it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skdl.backend import keras


@dataclass(frozen=True)
class Cell:
    kernel: Any
    recurrent: Any
    bias: Any
    gates: int
    states: int
    # Takes the list of gates, then the states. Returns the next states, the output first.
    advance: Callable[..., list[Any]]


def read_cell(
    layer: keras.Layer,
    arrays: Any,
    read: Callable[[keras.Variable], Any],
    translate: Callable[[Any], Any] = lambda activation: activation,
) -> Cell:
    """`arrays` is `keras.ops` or NumPy. `read` and `translate` bring the layer's parts to it."""
    cell = layer.cell
    kernel, recurrent, bias = map(read, (cell.kernel, cell.recurrent_kernel, cell.bias))
    activate = translate(cell.activation)
    if isinstance(layer, keras.layers.SimpleRNN):
        return Cell(kernel, recurrent, bias, 1, 1, lambda gates, _: [activate(gates[0])])
    squash = translate(cell.recurrent_activation)

    def lstm(gates: list[Any], output: Any, memory: Any) -> list[Any]:
        admit, keep, candidate, emit = gates
        memory = squash(keep) * memory + squash(admit) * activate(candidate)
        return [squash(emit) * activate(memory), memory]

    def gru(gates: list[Any], output: Any) -> list[Any]:
        keep, reset, fresh, recalled = gates
        keep, candidate = squash(keep), activate(fresh + squash(reset) * recalled)
        return [keep * output + (1 - keep) * candidate]

    if isinstance(layer, keras.layers.LSTM):
        return Cell(kernel, recurrent, bias, 4, 2, lstm)

    # A GRU's candidate needs its input and recurrent parts apart, so each gets a gate.
    def widen(weight: Any, gap: int) -> Any:
        parts = arrays.split(weight, 3, axis=-1)
        parts.insert(gap, arrays.zeros_like(parts[0]))
        return arrays.concatenate(parts, axis=-1)

    bias = widen(bias[0], 3) + widen(bias[1], 2)
    return Cell(widen(kernel, 3), widen(recurrent, 2), bias, 4, 1, gru)
