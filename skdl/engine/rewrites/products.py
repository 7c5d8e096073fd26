"""Matrix products whose gradients do not depend on the number of threads.

For `a.T @ b`, XLA on a CPU splits a long inner sum among its threads, so that a search would
give other weights under `n_jobs=2`. It never does so when the left factor is stored untransposed.
"""

from typing import Any

from skdl.backend import ops
from skdl.engine.drivers import driver

# Shorter sums are never split.
_LONG_SUM = 129


def matmul(values: Any, kernel: Any) -> Any:
    """`values @ kernel`, where `values` may have many rows."""
    if values.shape[0] < _LONG_SUM or not driver.on_cpu():
        return ops.matmul(values, kernel)

    @ops.custom_gradient
    def product(values: Any, kernel: Any) -> Any:
        def gradient(upstream: Any) -> Any:
            return ops.matmul(upstream, ops.transpose(kernel)), sum_over_rows(values, upstream)

        return ops.matmul(values, kernel), gradient

    return product(values, ops.convert_to_tensor(kernel))


def sum_over_rows(left: Any, right: Any) -> Any:
    """`left.T @ right`. Only the narrower factor is transposed in memory."""
    if not driver.on_cpu():
        return ops.matmul(ops.transpose(left), right)
    if left.shape[1] > right.shape[1]:
        return ops.transpose(driver.materialize(sum_over_rows(right, left)))
    return ops.matmul(driver.materialize(ops.transpose(left)), right)


def finish(layer: Any, product: Any) -> Any:
    """What a Dense layer or a convolution does after its product."""
    return layer.activation(product + layer.bias if layer.use_bias else product)
