"""Convolutional networks for texts, series and images."""

import numpy as np

from skdl.backend import keras
from skdl.networks.stack import CHANNELS_LAST, Body, Head, Source, Stack


def convolutional_network(
    source: Source,
    body: Body,
    head: Head,
    *,
    shape: tuple[int, ...] | None,
    kernel_size: int | tuple[int, ...],
    pooling: str,
) -> keras.Model:
    """`shape` is (time, channels) or (height, width, channels), and None for texts."""
    axes = 1 if shape is None else len(shape) - 1
    stack = Stack(source, body, per_link=int(np.min(kernel_size)) ** axes)
    if shape is not None:
        stack.reshape(shape)
    stack.scale_input()
    kind = getattr(keras.layers, f"Conv{axes}D")
    options = {"padding": "same", **CHANNELS_LAST}
    for units in body.units:
        if isinstance(kernel_size, int):
            stack.blank_padding()
            stack.hidden(kind, units, kernel_size**axes, kernel_size=kernel_size, **options)
        else:
            stack.convolve(units, kernel_size, use_bias=not body.batch_norm)
            stack.activate()
        if shape is not None and stack.mask is not None:
            stack.coarsen(2, "Max")
        elif shape is not None and max(stack.shape[:-1]) > 1:
            # "same" keeps an odd last position, which in a series is the most recent one.
            stack.add(getattr(keras.layers, f"MaxPooling{axes}D")(2, **options))
    stack.pool(pooling)
    stack.drop()
    return stack.finish(head)
