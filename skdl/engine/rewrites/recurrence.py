"""Recurrent layers with everything but the recurrence itself taken out of the loop over time.

Entries are laid out step by step, the longest rows first, so a step is one contiguous slice
and the loop ends with the batch's longest row. The input projection and the weight gradients
are each a single matrix product over all entries.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from skdl.backend import keras, ops
from skdl.engine.drivers import driver
from skdl.engine.rewrites.packing import Packing
from skdl.engine.rewrites.products import matmul, sum_over_rows

Cell = Callable[..., list[Any]]


def recur(layer: keras.Layer, values: Any, packing: Packing | None) -> Any:
    """Run a recurrent layer over packed entries, or over (batch, time, channels)."""
    run = _over_series if packing is None else partial(_over_packed, packing=packing)
    if isinstance(layer, keras.layers.Bidirectional):
        halves = [run(layer.forward_layer, values), run(layer.backward_layer, values)]
        return ops.concatenate(halves, axis=-1)
    return run(layer, values)


def _over_series(layer: keras.Layer, values: Any) -> Any:
    size, steps, channels = values.shape
    in_order = partial(ops.flip, axis=0) if layer.go_backwards else ops.convert_to_tensor
    entries = ops.reshape(in_order(ops.transpose(values, (1, 0, 2))), (-1, channels))
    outputs = _scan(layer, entries, ops.full((size,), steps, dtype="int32"))
    if not layer.return_sequences:
        return outputs[-size:]
    return ops.transpose(in_order(ops.reshape(outputs, (steps, size, -1))), (1, 0, 2))


def _over_packed(layer: keras.Layer, values: Any, packing: Packing) -> Any:
    lengths, capacity = packing.lengths(), values.shape[0]
    longest_first = ops.argsort(-lengths)
    ranks = ops.cast(ops.argsort(longest_first), "int32")

    def address(step: Any, rank: Any, used: Any) -> Any:
        start = ops.sum(ops.minimum(lengths[None, :], step[:, None]), axis=1)
        return ops.where(used, start + rank, capacity + packing.size - 1)

    of_entry = partial(ops.take, indices=ops.minimum(packing.rows, packing.size - 1), axis=0)
    steps = ops.arange(capacity, dtype="int32") - of_entry(ops.cumsum(lengths) - lengths)
    if layer.go_backwards:
        steps = of_entry(lengths) - 1 - steps
    addresses = address(steps, of_entry(ranks), packing.used)
    # A spare batch of entries keeps the last step's slice inside the array.
    entries = ops.segment_sum(values, addresses, capacity + packing.size)
    outputs = _scan(layer, entries, ops.take(lengths, longest_first))
    if not layer.return_sequences:
        addresses = address(lengths - 1, ranks, lengths > 0)
    return ops.take(outputs, addresses, axis=0)


def _scan(layer: keras.Layer, entries: Any, lengths: Any) -> Any:
    cell, state_count, (kernel, recurrent, bias) = _unpack(layer)
    size, units = lengths.shape[0], layer.units

    window = partial(driver.window, size=size)

    def write(array: Any, start: Any, block: Any) -> Any:
        return ops.slice_update(array, (start, 0), block)

    def alive(step: Any) -> tuple[Any, Any]:
        return (lengths > step)[:, None], ops.sum(ops.cast(lengths > step, "int32"))

    @ops.custom_gradient
    def loop(projected: Any, recurrent: Any) -> Any:
        def forward(step: Any, carry: Any) -> Any:
            start, state, (gates, outputs, *earlier) = carry
            active, count = alive(step)
            gate = window(projected, start) + ops.matmul(state[0], recurrent)
            later = [ops.where(active, part, 0.0) for part in cell(gate, *state)]
            blocks = zip([gates, outputs, *earlier], [gate, later[0], *state], strict=True)
            return start + count, later, [write(array, start, new) for array, new in blocks]

        def backward(steps_back: Any, carry: Any, upstream: Any, transposed: Any) -> Any:
            end, wanted, slopes = carry
            active, count = alive(lengths[0] - 1 - steps_back)
            start = end - count
            wanted = [wanted[0] + window(upstream, start), *wanted[1:]]
            inputs = [window(array, start) for array in (gates, *earlier)]
            found = driver.pull_back(cell, inputs, wanted)
            slope, *wanted = (ops.where(active, part, 0.0) for part in found)
            wanted[0] = wanted[0] + ops.matmul(slope, transposed)
            # The rest of the window belongs to later steps, whose slopes are done.
            return start, wanted, write(slopes, start, slope + window(slopes, start))

        def gradient(upstream: Any) -> Any:
            body = partial(backward, upstream=upstream, transposed=ops.transpose(recurrent))
            *_, slopes = ops.fori_loop(0, lengths[0], body, (end, rest, ops.zeros_like(gates)))
            return slopes, sum_over_rows(earlier[0], slopes)

        rest = [ops.zeros((size, units))] * state_count
        arrays = [ops.zeros_like(projected)]
        arrays += [ops.zeros((projected.shape[0], units))] * (1 + state_count)
        origin = ops.convert_to_tensor(0, "int32")
        end, _, (gates, outputs, *earlier) = ops.fori_loop(
            0, lengths[0], forward, (origin, rest, arrays)
        )
        return outputs, gradient

    return loop(matmul(entries, kernel) + bias, recurrent)


def _unpack(layer: keras.Layer) -> tuple[Cell, int, list[Any]]:
    """The layer as `state = cell(x @ kernel + state[0] @ recurrent + bias, *state)`."""
    cell = layer.cell
    kernel, recurrent, bias = (
        ops.convert_to_tensor(weight) for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
    )
    if isinstance(layer, keras.layers.LSTM):
        return partial(_lstm, cell), 2, [kernel, recurrent, bias]
    if isinstance(layer, keras.layers.SimpleRNN):
        return (lambda gate, _: [cell.activation(gate)]), 1, [kernel, recurrent, bias]

    # A GRU's candidate needs its input and recurrent parts apart, so each gets a gate.
    def widen(weight: Any, gap: int) -> Any:
        parts = ops.split(weight, 3, axis=-1)
        return ops.concatenate([*parts[:gap], ops.zeros_like(parts[0]), *parts[gap:]], axis=-1)

    weights = [widen(kernel, 3), widen(recurrent, 2), widen(bias[0], 3) + widen(bias[1], 2)]
    return partial(_gru, cell), 1, weights


def _lstm(cell: Any, gates: Any, output: Any, memory: Any) -> list[Any]:
    admit, keep, candidate, emit = ops.split(gates, 4, axis=1)
    squash = cell.recurrent_activation
    memory = squash(keep) * memory + squash(admit) * cell.activation(candidate)
    return [squash(emit) * cell.activation(memory), memory]


def _gru(cell: Any, gates: Any, output: Any) -> list[Any]:
    keep, reset, fresh, recalled = ops.split(gates, 4, axis=1)
    keep = cell.recurrent_activation(keep)
    candidate = cell.activation(fresh + cell.recurrent_activation(reset) * recalled)
    return [keep * output + (1 - keep) * candidate]
