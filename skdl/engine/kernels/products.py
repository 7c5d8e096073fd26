"""Matrix products whose gradients do not depend on the number of threads.

For `a.T @ b`, XLA on a CPU splits a long inner sum among its threads, so that a search would
give other weights under `n_jobs=2`. It never does so when the left factor is stored untransposed.
"""

from skdl.aliases import Tensor
from skdl.backend import ops
from skdl.engine.drivers import driver

# Shorter sums are never split.
_LONG_SUM = 129
_MANY_ROWS, _BLOCK = 8192, 512


def matmul(values: Tensor, kernel: Tensor) -> Tensor:
    """`values @ kernel`, where `values` may have many rows."""
    if values.shape[0] < _LONG_SUM or not driver.on_cpu():
        return ops.matmul(values, kernel)

    @ops.custom_gradient
    def product(values: Tensor, kernel: Tensor) -> Tensor:
        def gradient(upstream: Tensor) -> Tensor:
            return ops.matmul(upstream, ops.transpose(kernel)), sum_over_rows(values, upstream)

        return ops.matmul(values, kernel), gradient

    return product(values, ops.convert_to_tensor(kernel))


def sum_over_rows(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`. Only the narrower factor is transposed in memory."""
    if not driver.on_cpu():
        return ops.matmul(ops.transpose(left), right)
    if left.shape[1] > right.shape[1]:
        return driver.materialize(ops.transpose(driver.materialize(sum_over_rows(right, left))))
    if left.shape[0] < _MANY_ROWS or left.shape[0] % _BLOCK or left.shape[1] > _BLOCK:
        return ops.matmul(driver.materialize(ops.transpose(left)), right)
    # Threads can share the blocks, and each block stays in the cache.
    left, right = (ops.reshape(each, (-1, _BLOCK, each.shape[1])) for each in (left, right))
    return ops.sum(ops.matmul(driver.materialize(ops.swapaxes(left, 1, 2)), right), axis=0)
