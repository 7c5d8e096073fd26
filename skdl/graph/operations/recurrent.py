"""Every recurrent cell as `state = advance(x @ kernel + state[0] @ recurrent + bias, *state)`.

The array namespace has the loop over time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import (
    Call,
    Operation,
    Packed,
    Value,
    Width,
    number,
    position_wise,
    reads,
    require,
)
from skdl.graph.operations.activations import keeps_zero
from skdl.graph.operations.arithmetic import Arithmetic
from skdl.graph.operations.embedding import Blank, mask_for
from skdl.graph.operations.reshaping import Concatenate

if TYPE_CHECKING:
    from skdl.graph.reader import Reader

_MERGES = {
    "concat": Concatenate(-1),
    "sum": Arithmetic("add", aligned=True),
    "ave": Arithmetic("add", aligned=True, averaged=True),
    "mul": Arithmetic("multiply", aligned=True),
}


@dataclass(frozen=True)
class Cell:
    kernel: Tensor
    recurrent: Tensor
    bias: Tensor
    gates: int
    states: int
    # If given, one for each gate, which the loop makes `gain * tanh(sum) + 1 - gain`.
    gains: tuple[float, ...]
    # Takes the list of gates, then the states. Returns the next states, the output first.
    advance: Callable[..., list[Tensor]]
    # Dropout's factors as (rows, gates or one, channels), which hold for all steps. Or None.
    keep_input: Tensor
    keep_state: Tensor


@dataclass(frozen=True)
class Recurrent(Operation):
    """Its outputs are in the order of its inputs, also when it reads them backwards."""

    kind: str
    activation: str
    gate_activation: str
    backwards: bool
    sequences: bool
    drops_input: bool
    drops_state: bool

    weight_axes = ("io", "oo", "o")

    @property
    def width(self) -> Width:
        return "new" if keeps_zero(self.activation) else "fixed"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.recur(self, self._cell(call, *inputs), *inputs, call.mask, call.packing)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed | None:
        require(masked, position_wise(inputs))
        return Packed.WORDS if self.sequences else None

    def _cell(self, call: Call, x: Tensor) -> Cell:
        xp, (kernel, recurrent, bias) = call.xp, call.weights
        activate, squash = xp.activation(self.activation), xp.gate_activation(self.gate_activation)
        propose, gains = activate, tuple[float, ...]()
        if (self.kind, self.activation, self.gate_activation) == ("LSTM", "tanh", "sigmoid"):
            # sigmoid(x) = (tanh(x / 2) + 1) / 2, so one tanh serves all four gates.
            gains, propose = (0.5, 0.5, 1.0, 0.5), xp.activation("linear")
            squash, factors = propose, np.array(gains, np.float32).repeat(recurrent.shape[0])
            kernel, recurrent, bias = kernel * factors, recurrent * factors, bias * factors

        def simple(gates: list[Tensor], _: Tensor) -> list[Tensor]:
            return [activate(gates[0])]

        def lstm(gates: list[Tensor], _: Tensor, memory: Tensor) -> list[Tensor]:
            admit, keep, candidate, emit = gates
            memory = squash(keep) * memory + squash(admit) * propose(candidate)
            return [squash(emit) * activate(memory), memory]

        def gru(gates: list[Tensor], output: Tensor) -> list[Tensor]:
            keep, reset, fresh, recalled = gates
            keep, candidate = squash(keep), activate(fresh + squash(reset) * recalled)
            return [keep * output + (1 - keep) * candidate]

        if self.kind == "GRU":
            # The candidate needs its input and recurrent parts apart, so each gets a gate.
            kernel, recurrent = _widen(xp, kernel, 3), _widen(xp, recurrent, 2)
            bias = _widen(xp, bias[0], 3) + _widen(xp, bias[1], 2)
        steps: dict[str, Any] = {
            "SimpleRNN": (1, 1, simple),
            "LSTM": (4, 2, lstm),
            "GRU": (4, 1, gru),
        }
        gates, states, advance = steps[self.kind]
        # As in Keras, recurrent dropout gives each gate factors of its own.
        shape = call.packing.size if call.packing else x.shape[0], gates if self.drops_state else 1
        keep_input, keep_state = (
            call.keep(which, (*shape, weight.shape[0])) if drops and call.training else None
            for which, drops, weight in [
                (0, self.drops_input, kernel),
                (1, self.drops_state, recurrent),
            ]
        )
        return Cell(kernel, recurrent, bias, gates, states, gains, advance, keep_input, keep_state)


def _widen(xp: Any, weight: Tensor, gap: int) -> Tensor:
    parts = list(xp.split(weight, 3, axis=-1))
    parts.insert(gap, xp.zeros_like(parts[0]))
    return xp.concatenate(parts, axis=-1)


def _direction(reader: Reader, layer: Layer, x: Value, mask: int | None) -> int:
    kind, cell = type(layer).__name__, layer.cell
    require(kind in ("LSTM", "GRU", "SimpleRNN"), reader.is_plain(layer), x.dtype == "float32")
    require(not layer.stateful, not layer.return_state, getattr(cell, "reset_after", True))
    require(layer.return_sequences or not layer.zero_output_for_mask)
    rates = number(cell.dropout), number(cell.recurrent_dropout)
    require(max(rates) < 1)
    operation = Recurrent(
        kind,
        reader.activation_name(cell.activation),
        reader.activation_name(getattr(cell, "recurrent_activation", cell.activation)),
        layer.go_backwards,
        layer.return_sequences,
        *map(bool, rates),
    )
    no_bias = np.zeros((2,) * (kind == "GRU") + cell.kernel.shape[1:], np.float32)
    weights = [cell.kernel, cell.recurrent_kernel, cell.bias if cell.use_bias else no_bias]
    noise: Any = {"rates": rates, "seed": cell.seed_generator.state} if any(rates) else {}
    outputs = reader.add(operation, x, weights=weights, mask=mask, **noise)
    blanks = layer.zero_output_for_mask and mask is not None
    return reader.add(Blank(), outputs, mask=mask) if blanks else outputs


@reads("LSTM", "GRU", "SimpleRNN")
def _read(reader: Reader, layer: Layer, x: Value, *state: Value, mask: Value | None = None) -> int:
    require(not state, not (layer.go_backwards and layer.return_sequences))
    return _direction(reader, layer, x, mask_for(x, mask))


@reads("Bidirectional")
def _read_both(reader: Reader, layer: Layer, x: Value, mask: Value | None = None) -> int:
    halves = layer.forward_layer, layer.backward_layer
    require(layer.merge_mode in _MERGES, not halves[0].go_backwards, halves[1].go_backwards)
    outputs = [_direction(reader, half, x, mask_for(x, mask)) for half in halves]
    return reader.add(_MERGES[layer.merge_mode], *outputs)
