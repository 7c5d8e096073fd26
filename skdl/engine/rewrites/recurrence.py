"""Recurrent layers with everything but the recurrence itself taken out of the loop over time.

Rows run side by side in lanes, and a short text may follow a long one in its lane. Entries are
laid out step by step, the longest lanes first, so a step is one contiguous slice. The input
projection and the weight gradients are each a single matrix product over all entries.
"""

from functools import partial
from typing import Any

from skdl.backend import keras, ops
from skdl.engine.drivers import driver
from skdl.engine.rewrites.cells import read_cell
from skdl.engine.rewrites.packing import Packing
from skdl.engine.rewrites.products import matmul, sum_over_rows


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
    lengths = ops.full((size,), steps, dtype="int32")
    outputs = _scan(layer, entries, lengths, lengths)
    if not layer.return_sequences:
        return outputs[-size:]
    return ops.transpose(in_order(ops.reshape(outputs, (steps, size, -1))), (1, 0, 2))


def _over_packed(layer: keras.Layer, values: Any, packing: Packing) -> Any:
    lengths, capacity, size = packing.lengths(), values.shape[0], packing.size
    # A CPU pays for every lane of a step, in use or not. So it gets half as many, evenly filled.
    lane_count = (size + 1) // 2 if driver.on_cpu() else size
    ranks = _ranks(lengths)
    leads = ranks < lane_count
    pairs = ops.where(leads, ranks, size - 1 - ranks)
    both = ops.stack([lengths, ops.where(leads, lengths, 0)], axis=1)
    totals, restarts = ops.unstack(ops.segment_sum(both, pairs, lane_count), 2, axis=1)
    lanes = _ranks(totals)
    first_steps = ops.where(leads, 0, ops.take(restarts, pairs))

    def address(row: Any, step: Any, used: Any) -> Any:
        step = step + ops.take(first_steps, row)
        start = ops.sum(ops.minimum(totals[None, :], step[:, None]), axis=1)
        return ops.where(used, start + ops.take(lanes, ops.take(pairs, row)), spare)

    # A spare step of entries keeps the last step's slice inside the array.
    spare, rows = capacity + lane_count - 1, ops.minimum(packing.rows, size - 1)
    steps = ops.arange(capacity, dtype="int32") - ops.take(packing.starts(), rows)
    if layer.go_backwards:
        steps = ops.take(lengths, rows) - 1 - steps
    addresses = address(rows, steps, packing.used)
    in_lanes = ops.segment_sum(ops.stack([totals, restarts], axis=1), lanes, lane_count)
    entries = ops.segment_sum(values, addresses, spare + 1)
    outputs = _scan(layer, entries, *ops.unstack(in_lanes, 2, axis=1))
    if not layer.return_sequences:
        addresses = address(ops.arange(size, dtype="int32"), lengths - 1, lengths > 0)
    return ops.take(outputs, addresses, axis=0)


def _ranks(lengths: Any) -> Any:
    """Each length's place from the longest down. A sort would take longer to compile."""
    order = ops.arange(lengths.shape[0], dtype="int32")
    ahead = lengths[None, :] + ops.cast(order[None, :] < order[:, None], "int32") > lengths[:, None]
    return ops.sum(ops.cast(ahead, "int32"), axis=1)


def _scan(layer: keras.Layer, entries: Any, lengths: Any, restarts: Any) -> Any:
    """`lengths` of the lanes, descending, and the step at which each begins its second row."""
    cell, size, units = read_cell(layer, ops, ops.convert_to_tensor), lengths.shape[0], layer.units

    def advance(gates: Any, *state: Any) -> list[Any]:
        return cell.advance(ops.split(gates, cell.gates, axis=1), *state)

    def carried(step: Any, parts: list[Any]) -> list[Any]:
        """What passes between this step and the next."""
        goes_on = ((lengths > step + 1) & ops.not_equal(restarts, step + 1))[:, None]
        return [ops.where(goes_on, part, 0.0) for part in parts]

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
            later = advance(gate, *state)
            output = ops.where(active, later[0], 0.0)
            blocks = zip([gates, outputs, *earlier], [gate, output, *state], strict=True)
            written = [write(array, start, new) for array, new in blocks]
            return start + count, carried(step, later), written

        def backward(steps_back: Any, carry: Any, upstream: Any, transposed: Any) -> Any:
            end, wanted, slopes = carry
            step = lengths[0] - 1 - steps_back
            active, count = alive(step)
            wanted = carried(step, wanted)
            start = end - count
            wanted = [wanted[0] + window(upstream, start), *wanted[1:]]
            inputs = [window(array, start) for array in (gates, *earlier)]
            slope, *wanted = driver.pull_back(advance, inputs, wanted)
            slope = ops.where(active, slope, 0.0)
            wanted[0] = wanted[0] + ops.matmul(slope, transposed)
            # The rest of the window belongs to later steps, whose slopes are done.
            return start, wanted, write(slopes, start, slope + window(slopes, start))

        def gradient(upstream: Any) -> Any:
            body = partial(backward, upstream=upstream, transposed=ops.transpose(recurrent))
            *_, slopes = ops.fori_loop(0, lengths[0], body, (end, rest, ops.zeros_like(gates)))
            return slopes, sum_over_rows(earlier[0], slopes)

        rest = [ops.zeros((size, units))] * cell.states
        arrays = [ops.zeros_like(projected)]
        arrays += [ops.zeros((projected.shape[0], units))] * (1 + cell.states)
        origin = ops.convert_to_tensor(0, "int32")
        end, _, (gates, outputs, *earlier) = ops.fori_loop(
            0, lengths[0], forward, (origin, rest, arrays)
        )
        return outputs, gradient

    return loop(matmul(entries, cell.kernel) + cell.bias, cell.recurrent)
