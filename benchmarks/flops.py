"""The matrix-product work that a workload needs, whoever does it.

Only useful work counts: neither padding nor the zeros of a sparse matrix. The backward pass is
taken to cost two forward passes, or one in a layer that reads the data itself.
"""

import numpy as np
from scipy import sparse
from sklearn.base import clone

from benchmarks.inputs import Data
from benchmarks.workloads import IMAGE_KERNEL, TEXT_KERNEL, Network, Workload


def training_flops(workload: Workload, data: Data, networks: list[Network], best: int) -> float:
    """Operations to train every network on every fold, and then the best on all rows."""
    if workload.network.reads_text:
        data = data.as_word_ids()
        shape = (np.count_nonzero(data.X) / len(data.y), data.embedding.shape[1])
    else:
        X = clone(workload.preprocessor).fit_transform(data.X) if workload.preprocessor else data.X
        shape = (X.nnz / X.shape[0],) if sparse.issparse(X) else X.shape[1:]
    per_row = [
        n.epochs * (1 - n.validation_split) * row_flops(n, shape, data.outputs) for n in networks
    ]
    folds = workload.cv.split(data.X, data.y) if workload.cv else []
    return sum(per_row) * sum(len(train) for train, _ in folds) + per_row[best] * len(data.y)


def row_flops(network: Network, shape: tuple[float, ...], outputs: int) -> float:
    """Operations in the forward and backward pass of one row."""
    positions, fan_in = float(np.prod(shape[:-1])), shape[-1]
    products = []
    for width in network.widths:
        if network.family.endswith("lstm"):
            products += [positions * fan_in * 4 * width, positions * width * 4 * width]
        else:
            taps = {"dense": 1, "text-cnn": TEXT_KERNEL, "image-cnn": IMAGE_KERNEL**2}
            products.append(positions * taps[network.family] * fan_in * width)
        if network.family == "image-cnn":
            positions /= 4
        fan_in = width
    products.append((positions if network.family == "image-cnn" else 1) * fan_in * outputs)
    without_input_gradient = 0 if network.reads_text else products[0]
    return 2 * (3 * sum(products) - without_input_gradient)
