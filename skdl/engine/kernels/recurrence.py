"""Recurrent layers with everything but the recurrence itself taken out of the loop over time.

Rows run side by side in lanes, and a short text may follow a long one in its lane. Entries are
laid out step by step, the longest lanes first, so a step is one contiguous slice. The input
projection and the weight gradients are each a single matrix product over all entries.
"""

from functools import partial

from skdl.aliases import Nested, Tensor
from skdl.backend import ops
from skdl.engine.drivers import driver
from skdl.engine.kernels.packing import Packing
from skdl.engine.kernels.products import matmul, sum_over_rows
from skdl.graph.operations.recurrent import Cell, Recurrent


def recur(layer: Recurrent, cell: Cell, x: Tensor, mask: Tensor, packing: Packing | None) -> Tensor:
    """Run a recurrent layer over packed entries, or over (batch, time, channels)."""
    if packing:
        return (_in_one_lane if packing.lopsided else _over_packed)(layer, cell, x, packing)
    size, steps, _ = x.shape

    def by_step(array: Tensor) -> Tensor:
        array = ops.transpose(array, (1, 0, 2))
        return ops.reshape(ops.flip(array, 0) if layer.backwards else array, (steps * size, -1))

    lengths = ops.full((size,), steps, dtype="int32")
    rows = ops.tile(ops.arange(size, dtype="int32"), [steps])
    mask = None if mask is None else by_step(mask[:, :, None])
    outputs = _scan(cell, by_step(x), rows, lengths, lengths, mask)
    if not layer.sequences:
        return outputs[-size:]
    outputs = ops.reshape(outputs, (steps, size, -1))
    return ops.transpose(ops.flip(outputs, 0) if layer.backwards else outputs, (1, 0, 2))


def _over_packed(layer: Recurrent, cell: Cell, values: Tensor, packing: Packing) -> Tensor:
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

    def address(row: Tensor, step: Tensor, used: Tensor) -> Tensor:
        step = step + ops.take(first_steps, row)
        start = ops.sum(ops.minimum(totals[None, :], step[:, None]), axis=1)
        return ops.where(used, start + ops.take(lanes, ops.take(pairs, row)), spare)

    # A spare step of entries keeps the last step's slice inside the array.
    spare, rows = capacity + lane_count - 1, ops.minimum(packing.rows, size - 1)
    steps = ops.arange(capacity, dtype="int32") - ops.take(packing.starts(), rows)
    if layer.backwards:
        steps = ops.take(lengths, rows) - 1 - steps
    addresses = address(rows, steps, packing.used)
    in_lanes = ops.segment_sum(ops.stack([totals, restarts], axis=1), lanes, lane_count)
    entries = ops.segment_sum(values, addresses, spare + 1)
    rows = ops.segment_sum(ops.where(packing.used, rows, 0), addresses, spare + 1)
    outputs = _scan(cell, entries, rows, *ops.unstack(in_lanes, 2, axis=1))
    if not layer.sequences:
        addresses = address(ops.arange(size, dtype="int32"), lengths - 1, lengths > 0)
    return ops.take(outputs, addresses, axis=0)


def _in_one_lane(layer: Recurrent, cell: Cell, values: Tensor, packing: Packing) -> Tensor:
    """All rows one after another, as lanes beside a long one would cost as much as it does."""
    lengths, starts = packing.lengths(), packing.starts()
    places = ops.arange(values.shape[0], dtype="int32")
    if layer.backwards:  # each row is mirrored, which the same indices undo
        places = ops.where(packing.used, packing.spread(2 * starts + lengths - 1) - places, places)
    rows, total = ops.minimum(packing.rows, packing.size - 1), ops.sum(lengths, keepdims=True)
    goes_on = ops.pad(ops.cast(packing.rows[1:] == packing.rows[:-1], "int32"), [(0, 1)])
    outputs = _scan(cell, ops.take(values, places, axis=0), rows, total, goes_on[:, None])
    if layer.sequences:
        return ops.take(outputs, places, axis=0)
    last = ops.take(outputs, ops.maximum(starts + lengths - 1, 0), axis=0)
    return ops.where(lengths[:, None] > 0, last, 0.0)


def _ranks(lengths: Tensor) -> Tensor:
    """Each length's place from the longest down. A sort would take longer to compile."""
    order = ops.arange(lengths.shape[0], dtype="int32")
    ahead = lengths[None, :] + ops.cast(order[None, :] < order[:, None], "int32") > lengths[:, None]
    return ops.sum(ops.cast(ahead, "int32"), axis=1)


def _factors(keep: Tensor, rows: Tensor) -> list[Tensor]:
    """Dropout's factors for each entry: an array for each gate, one for all gates, or none."""
    return [] if keep is None else ops.unstack(ops.take(keep, rows, axis=0), axis=1)


def _project(x: Tensor, weight: Tensor, factors: list[Tensor]) -> Tensor:
    if not factors:
        return matmul(x, weight)
    parts = zip(factors, ops.split(weight, len(factors), axis=1), strict=True)
    return ops.concatenate([matmul(x * factor, part) for factor, part in parts], axis=1)


def _scan(
    cell: Cell,
    entries: Tensor,
    rows: Tensor,
    lengths: Tensor,
    restarts: Tensor,
    mask: Tensor = None,
) -> Tensor:
    """`lengths` of the lanes, descending, and the step at which each begins its second row.

    For a single lane, `restarts` may instead be a column with 1 for each entry whose row goes on.
    `rows` names each entry's row. Where `mask` is false, the state passes an entry by.
    """
    size, units = lengths.shape[0], cell.recurrent.shape[0]
    factors = _factors(cell.keep_state, rows)
    window = partial(driver.window, size=size)

    def advance(start: Tensor, *inputs: Tensor) -> list[Tensor]:
        gates, state = inputs[: cell.gates], inputs[cell.gates :]
        if cell.gains:
            gates = tuple(x * gain + (1 - gain) for x, gain in zip(gates, cell.gains, strict=True))
        later = cell.advance(gates, *state)
        if mask is None:
            return later
        return [ops.where(window(mask, start), *pair) for pair in zip(later, state, strict=True)]

    def carried(step: Tensor, parts: list[Tensor]) -> list[Tensor]:
        """What passes between this step and the next."""
        if len(restarts.shape) == 2:
            goes_on = window(restarts, step) > 0
        else:
            goes_on = ((lengths > step + 1) & ops.not_equal(restarts, step + 1))[:, None]
        return [ops.where(goes_on, part, 0.0) for part in parts]

    def write(array: Tensor, start: Tensor, block: Tensor) -> Tensor:
        return ops.slice_update(array, (start, 0), block)

    def alive(step: Tensor) -> tuple[Tensor, Tensor]:
        return (lengths > step)[:, None], ops.sum(ops.cast(lengths > step, "int32"))

    # Each gate has an array of its own, as XLA does not vectorize a kernel that slices a window.
    @ops.custom_gradient
    def loop(projected: Tensor, recurrent: Tensor) -> Nested:
        def forward(step: Tensor, carry: Nested) -> Nested:
            start, state, arrays = carry
            active, count = alive(step)
            recalled = _project(state[0], recurrent, [window(each, start) for each in factors])
            sums = window(projected, start) + recalled
            gates = ops.split(ops.tanh(sums) if cell.gains else sums, cell.gates, axis=1)
            later = advance(start, *gates, *state)
            blocks = zip(arrays, [ops.where(active, later[0], 0.0), *gates, *state], strict=True)
            written = [write(array, start, new) for array, new in blocks]
            return start + count, carried(step, later), written

        def backward(steps_back: Tensor, carry: Nested, upstream: Tensor, parts: Nested) -> Nested:
            end, wanted, slopes = carry
            step = lengths[0] - 1 - steps_back
            active, count = alive(step)
            wanted = carried(step, wanted)
            start = end - count
            wanted = [wanted[0] + window(upstream, start), *wanted[1:]]
            inputs = [window(array, start) for array in kept]
            found = driver.pull_back(partial(advance, start), inputs, wanted)
            by_gate, wanted = found[: cell.gates], found[cell.gates :]
            if cell.gains:
                by_gate = [s * (1 - ops.square(g)) for s, g in zip(by_gate, inputs, strict=False)]
            slope = ops.concatenate([ops.where(active, each, 0.0) for each in by_gate], axis=1)
            for gate, part in enumerate(ops.split(slope, len(parts), axis=1)):
                back = ops.matmul(part, parts[gate])
                wanted[0] = wanted[0] + (back * window(factors[gate], start) if factors else back)
            # The rest of the window belongs to later steps, whose slopes are done.
            return start, wanted, write(slopes, start, slope + window(slopes, start))

        def gradient(upstream: Tensor) -> Nested:
            inputs = [kept[cell.gates] * factor for factor in factors] or [kept[cell.gates]]
            parts = ops.split(ops.transpose(recurrent), len(inputs), axis=0)
            body = partial(backward, upstream=upstream, parts=parts)
            *_, slopes = ops.fori_loop(0, lengths[0], body, (end, rest, ops.zeros_like(projected)))
            sums = map(sum_over_rows, inputs, ops.split(slopes, len(inputs), axis=1))
            return slopes, ops.concatenate(list(sums), axis=1)

        rest = [ops.zeros((size, units))] * cell.states
        arrays = [ops.zeros((projected.shape[0], units))] * (1 + cell.gates + cell.states)
        origin = ops.convert_to_tensor(0, "int32")
        end, _, (outputs, *kept) = ops.fori_loop(0, lengths[0], forward, (origin, rest, arrays))
        return outputs, gradient

    projected = _project(entries, cell.kernel, _factors(cell.keep_input, rows))
    return loop(projected + cell.bias, cell.recurrent)
