"""Many random, dilated filters under a linear layer, after ROCKET (Dempster et al. 2020).

From a few dozen series, gradient descent cannot learn what thousands of such filters find.
"""

from dataclasses import dataclass

import numpy as np

from skdl.aliases import Config
from skdl.backend import keras
from skdl.networks.series import add_changes
from skdl.networks.stack import CHANNELS_LAST, Body, Head, Source, Stack

_TAPS = 9
_MOST_DILATIONS = 12
_MOST_MIXED_CHANNELS = 4


@dataclass(frozen=True)
class Bank:
    """Three views of the same frozen layers."""

    filters: list[keras.layers.Conv1D]
    responses: keras.Model  # of each filter at each position, before the threshold
    features: keras.Model  # the share of positions at which each response passes it
    logits: keras.Model


def filter_bank(
    source: Source,
    body: Body,
    head: Head,
    shape: tuple[int, ...],
    change_factors: np.ndarray,
    count: int,
) -> Bank:
    """`shape` is that of a typical series. Thresholds and the last layer are left at zero."""
    stack, random = Stack(source, body), np.random.default_rng(body.seed)
    stack.reshape(shape)
    stack.scale_input()
    add_changes(stack, change_factors)
    stack.blank_padding()
    widest = max((shape[0] - 1) / (_TAPS - 1), 1)
    spaced = np.geomspace(1, widest, min(_MOST_DILATIONS, count)).astype(int)
    inputs, filters, responses, features = stack.top, [], [], []
    for dilation, repeats in zip(*np.unique(spaced, return_counts=True), strict=True):
        stack.top, units = inputs, int(repeats * count // len(spaced))
        options: Config = {"kernel_size": _TAPS, "dilation_rate": int(dilation), **CHANNELS_LAST}
        layer = stack.add_kernel(keras.layers.Conv1D, units, _TAPS, padding="same", **options)
        layer.kernel.assign(_random_kernels(random, shape[1], units))
        filters.append(layer)
        responses.append(stack.top)
        stack.add(keras.layers.Activation("hard_tanh"))
        stack.pool("mean")
        features.append(stack.top)
    stack.top = joined = keras.layers.Concatenate()(features) if features[1:] else features[0]
    stack.project(Head(head.units, "linear"), "output")
    logits = keras.Model(stack.input, stack.top, name="fixed_filters")
    logits.trainable = False
    return Bank(
        filters, keras.Model(stack.input, responses), keras.Model(stack.input, joined), logits
    )


def _random_kernels(random: np.random.Generator, channels: int, count: int) -> np.ndarray:
    """Each sums to zero, and reads a few channels: either their values or their changes."""
    taps = random.permuted(np.tile([2.0, 2, 2, *[-1] * 6], (count, 1)), axis=1).T
    mixed = np.exp(random.uniform(0, np.log(min(channels, _MOST_MIXED_CHANNELS) + 1), count))
    reads = random.random((channels, count)).argsort(axis=0) < mixed.astype(int)
    of_changes = random.random(count) < 0.5
    return taps[:, None] * np.vstack([reads & ~of_changes, reads & of_changes])
