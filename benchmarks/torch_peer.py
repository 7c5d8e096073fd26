"""The workloads' networks in PyTorch, for skorch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skorch
import torch
from scipy import sparse
from skorch.dataset import ValidSplit
from torch import Tensor, nn
from torch.utils.data import Subset

from benchmarks.inputs import Data
from benchmarks.workloads import IMAGE_KERNEL, LEARNING_RATE, TEXT_KERNEL, Network

OPTIMIZERS = {
    "adam": {"optimizer": torch.optim.Adam, "optimizer__fused": True},
    "rmsprop": {"optimizer": torch.optim.RMSprop, "optimizer__alpha": 0.9},
}


def estimator(network: Network, data: Data) -> skorch.NeuralNet:
    if data.regression:
        kind, criterion = skorch.NeuralNetRegressor, nn.MSELoss
    elif data.outputs == 1:
        kind, criterion = skorch.NeuralNetBinaryClassifier, BinaryLoss
    else:
        kind, criterion = skorch.NeuralNetClassifier, nn.CrossEntropyLoss
    held_out = network.validation_split
    return kind(
        Net,
        module__network=network,
        module__outputs=data.outputs,
        module__embedding=data.embedding,
        module__sparse_width=data.X.shape[1] if sparse.issparse(data.X) else 0,
        criterion=criterion,
        lr=LEARNING_RATE,
        optimizer__eps=1e-7,
        max_epochs=network.epochs,
        batch_size=network.batch_size,
        iterator_train=Batches,
        iterator_train__shuffle=True,
        iterator_valid=Batches,
        iterator_valid__batch_size=network.predict_batch_size,
        train_split=ValidSplit(held_out, stratified=True, random_state=0) if held_out else None,
        callbacks="disable",
        verbose=0,
        torch_load_kwargs={"weights_only": False},  # or its pickles do not open
        device="cuda" if torch.cuda.is_available() else "cpu",
        **OPTIMIZERS[network.optimizer],
    )


class Batches:
    """Slices whole batches. The stock DataLoader fetches and joins them row by row, slowly."""

    def __init__(self, dataset: Any, batch_size: int, shuffle: bool = False) -> None:
        subset = isinstance(dataset, Subset)
        self.source = dataset.dataset if subset else dataset
        self.rows = np.asarray(dataset.indices) if subset else np.arange(len(dataset))
        self.batch_size, self.shuffle = batch_size, shuffle

    def __iter__(self) -> Iterator[tuple[Any, Tensor | None]]:
        order = np.random.permutation(self.rows) if self.shuffle else self.rows
        for start in range(0, len(order), self.batch_size):
            rows = order[start : start + self.batch_size]
            X, y = self.source.X[rows], self.source.y
            if sparse.issparse(X):
                X = torch.sparse_csr_tensor(X.indptr, X.indices, X.data, X.shape)
            yield X, None if y is None else torch.from_numpy(y[rows])


class BinaryLoss(nn.BCEWithLogitsLoss):
    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().forward(logits, labels.float())


class SparseLinear(nn.Module):
    """A linear layer over a CSR matrix."""

    def __init__(self, fan_in: int, width: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(fan_in, width, mode="sum")
        nn.init.xavier_uniform_(self.bag.weight)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, X: Tensor) -> Tensor:
        return self.bag(X.col_indices(), X.crow_indices()[:-1], X.values()) + self.bias


class Net(nn.Module):
    def __init__(
        self, network: Network, outputs: int, embedding: np.ndarray | None, sparse_width: int
    ) -> None:
        super().__init__()
        self.family, self.stack = network.family, nn.Sequential()
        self.output = nn.LazyLinear(outputs)
        self.embedding = None
        if network.reads_text:
            self.embedding = nn.Embedding.from_pretrained(torch.tensor(embedding), freeze=False)
        if self.family.endswith("lstm"):
            channels = embedding.shape[1] if network.reads_text else 1
            self.lstm = nn.LSTM(channels, network.units, batch_first=True)
            return
        for number, width in enumerate(network.widths):
            if self.family == "text-cnn":
                self.stack.append(nn.LazyConv1d(width, TEXT_KERNEL, padding="same"))
            elif self.family == "image-cnn":
                self.stack.append(nn.LazyConv2d(width, IMAGE_KERNEL, padding="same"))
                self.stack.append(nn.MaxPool2d(2))  # the same result as after the ReLU, and faster
            elif sparse_width and number == 0:
                self.stack.append(SparseLinear(sparse_width, width))
            else:
                self.stack.append(nn.LazyLinear(width))
            self.stack.append(nn.ReLU())

    def forward(self, X: Any) -> Tensor:
        if self.embedding is not None:
            lengths = X.count_nonzero(1)
            X = self.embedding(X[:, : lengths.max()])
        if self.family == "text-cnn":
            hidden = self.stack(X.transpose(1, 2)).max(2).values
        elif self.family == "text-lstm":
            hidden = self.lstm(X)[0][torch.arange(len(X)), lengths - 1]
        elif self.family == "series-lstm":
            hidden = self.lstm(X)[0][:, -1]
        elif self.family == "image-cnn":
            hidden = self.stack(X.permute(0, 3, 1, 2)).flatten(1)
        else:
            hidden = self.stack(X)
        return self.output(hidden).squeeze(1)
