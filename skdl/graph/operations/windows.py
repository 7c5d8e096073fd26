"""The sliding window that convolutions and poolings share."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from skdl.aliases import Tensor
from skdl.graph.operation import Operation


@dataclass(frozen=True)
class Windowed(Operation):
    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: str

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True)]

    def margins(self, lengths: Any) -> list[tuple[int, int]]:
        """The padding before and after each axis of positions."""
        margins = []
        for length, span, stride in zip(lengths, self.spans, self.strides, strict=True):
            total = max(span - (length % stride or stride), 0)
            same = total // 2, total - total // 2
            margins.append({"valid": (0, 0), "causal": (span - 1, 0), "same": same}[self.padding])
        return margins

    def pad(self, xp: Any, x: Tensor, fill: float = 0.0) -> Tensor:
        margins = self.margins(x.shape[1:-1])
        if not any(map(any, margins)):
            return x
        return xp.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)

    def shifts(self, padded: Tensor) -> list[Tensor]:
        """For each place in the window, its value at every position of the output."""
        axes = zip(padded.shape[1:-1], self.spans, self.strides, self.dilation, strict=True)
        slices = [
            [slice(at, length - span + at + 1, stride) for at in range(0, span, gap)]
            for length, span, stride, gap in axes
        ]
        return [padded[(slice(None), *corner)] for corner in product(*slices)]
