import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdl.engine.batches import Feed, ShortBatch, cut_epoch, usual_capacity
from skdl.engine.data import Rows, bucket
from skdl.engine.drivers import COMPILES
from skdl.graph.rows import Ragged

pytestmark = pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def ragged(lengths):
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(int)
    return Ragged(np.arange(1, offsets[-1] + 1, dtype=np.int32), offsets, max(lengths))


@quick
@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=40),
    st.integers(1, 9),
    st.integers(1, 5),
    st.sampled_from(ShortBatch),
)
def test_chunks_hold_every_row_once_in_order(lengths, size, limit, short):
    x = ragged(lengths)
    rows = Rows([x], np.arange(len(lengths)))
    order, found, lasts = rows.order(seed=0), [], []
    feeds = [Feed(np.dtype("int32"), capacity=32)]
    for chunk in cut_epoch(rows, order, size, feeds, short, lambda: limit):
        (packed,), (targets,) = chunk.inputs, chunk.targets
        lasts.append(chunk.ends_epoch)
        for step in range(chunk.steps):
            count = chunk.counts[step]
            assert chunk.size == (count if short is ShortBatch.EXACT else size)
            assert count == size or chunk.steps == 1 or short is ShortBatch.FILLED
            assert np.isin(packed["rows"][step], [*range(count), chunk.size]).all()
            found += [
                (targets[step, row], packed["ids"][step][packed["rows"][step] == row].tolist())
                for row in range(count)
            ]
    assert found == [(row, x.ids[x.offsets[row] : x.offsets[row + 1]].tolist()) for row in order]
    assert lasts == [0] * (len(lasts) - 1) + [1]


@quick
@given(st.integers(1, 10**9), st.sampled_from([1, 2, 4, 8]))
def test_buckets_waste_a_bounded_share(size, steps):
    assert size <= bucket(size, steps) <= size * (1 + 1 / steps)


def test_an_input_that_is_also_the_target_is_gathered_once():
    x = np.arange(40, dtype=np.float32).reshape(10, 4)
    feeds = [Feed(np.dtype("float32"))]
    for y in (x, x + 1):
        rows = Rows([x], y)
        (chunk,) = cut_epoch(rows, rows.order(), 5, feeds, ShortBatch.FILLED, lambda: 2)
        assert (chunk.targets[0] is chunk.inputs[0]) == (y is x)
        assert (chunk.targets[0][:2].reshape(10, 4) == y).all()


def test_one_huge_text_barely_raises_the_capacity():
    lengths, index = np.full(1000, 20), np.arange(1000)
    usual = usual_capacity(ragged(lengths), index, 32)
    lengths[0] = 1_000_000
    assert usual_capacity(ragged(lengths), index, 32) <= 1.25 * usual
