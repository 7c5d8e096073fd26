"""Multilayer perceptrons and autoencoders."""

import math

from skdl.backend import keras
from skdl.networks.stack import Body, Head, Source, Stack


def dense_network(source: Source, body: Body, head: Head) -> keras.Model:
    stack = Stack(source, body)
    stack.scale_input()
    stack.pool("flatten" if stack.mask is None else "mean")
    add_layers(stack, body.units)
    return stack.finish(head)


def bag_network(source: Source, body: Body, head: Head) -> keras.Model:
    """A `dense_network` for word counts, whose other rows do not decide what an empty one gets."""
    stack = Stack(source, body)
    if body.units:
        stack.hidden_of_bag(body.units[0])
        stack.drop()
    add_layers(stack, body.units[1:])
    return stack.finish(head)


def autoencoder_network(shape: tuple[int, ...], body: Body, head: Head, code: int) -> keras.Model:
    """Hidden layers, a linear bottleneck named "code", then the same layers in reverse."""
    stack = Stack((math.prod(shape),), body, per_link=2)
    add_layers(stack, body.units)
    stack.project(Head(code, "linear"), "code")
    add_layers(stack, body.units[::-1])
    return stack.finish(head)


def add_layers(stack: Stack, widths: tuple[int, ...]) -> None:
    for units in widths:
        stack.hidden(keras.layers.Dense, units)
        stack.drop()
