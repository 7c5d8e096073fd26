"""The default networks for series, which look at values and their changes on several scales."""

from dataclasses import dataclass

import numpy as np

from skdl.backend import keras
from skdl.networks.stack import CHANNELS_LAST, Body, Head, Source, Stack

_FRONT_KERNEL = 9
# The deviations at which a change levels off, as the one from nothing to the first value must.
_REACH = 4.0


@dataclass(frozen=True)
class Series:
    """`steps` are the factors by which successive layers shorten the series."""

    change_factors: np.ndarray  # one over the deviation of each scaled channel's differences
    steps: tuple[int, ...]
    filters: tuple[int, ...] = ()  # of the convolutions before a recurrent layer


def series_network(
    source: Source,
    body: Body,
    head: Head,
    *,
    shape: tuple[int, ...],
    series: Series,
    kernel_size: int | tuple[int, ...],
    pooling: str,
) -> keras.Model:
    stack = Stack(source, body, per_link=int(np.min(kernel_size)))
    stack.reshape(shape)
    stack.scale_input()
    add_changes(stack, series.change_factors)
    summaries = []
    for number, (units, step) in enumerate(zip(body.units, series.steps, strict=True), 1):
        stack.convolve(units, kernel_size, use_bias=not body.batch_norm)
        stack.coarsen(step, "Max")  # before the activation, which then has less to do
        stack.activate()
        positions = stack.top
        if pooling != "flatten" or number == len(body.units):
            stack.pool(pooling)
            summaries.append(stack.top)
        stack.top = positions
    stack.top = keras.layers.Concatenate()(summaries) if summaries[1:] else summaries[0]
    stack.drop()
    return stack.finish(head)


def shorten(stack: Stack, series: Series) -> None:
    """Few steps with rich features, as a recurrent layer cannot learn across hundreds."""
    add_changes(stack, series.change_factors)
    for filters, step in zip(series.filters, series.steps, strict=True):
        stack.convolve(filters, _FRONT_KERNEL, use_bias=False)
        stack.normalize()
        stack.add(keras.layers.ReLU())
        stack.coarsen(step, "Average")


def add_changes(stack: Stack, factors: np.ndarray) -> None:
    """Beside each channel, its difference from the step before."""
    stack.blank_padding()
    values, channels = stack.top, len(factors)
    options = {"use_bias": False, "trainable": False, "activation": "tanh", **CHANNELS_LAST}
    layer = keras.layers.Conv1D(
        channels, 2, padding="causal", kernel_initializer="zeros", name="changes", **options
    )
    stack.add(layer)
    layer.kernel.assign(np.multiply.outer([-1, 1], np.diag(factors / _REACH)))
    stack.rescale("change_scaling", factor=_REACH)
    stack.top = keras.layers.Concatenate()([values, stack.top])
