"""The pieces that every network family is stacked from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skdl.aliases import Config, Identifier, Tensor
from skdl.backend import keras, ops

MAX_WEIGHTS = 500_000_000
# Keras's 0.99 leaves the statistics far behind when an epoch has only a few batches.
_BATCH_NORM_MOMENTUM = 0.9
# Named in each layer, which would otherwise follow Keras's global setting.
CHANNELS_LAST = {"data_format": "channels_last"}


@dataclass(frozen=True)
class Tokens:
    """An input of word ids, with 0 for padding."""

    vocabulary_size: int
    dim: int
    trainable: bool
    vectors: np.ndarray | None = None
    unknown: int = 0  # the id of unknown words, if there is one


@dataclass(frozen=True)
class Vectors:
    """An input of any number of vectors, with NaN for padding."""

    channels: int
    are_words: bool = False


@dataclass(frozen=True)
class Body:
    units: tuple[int, ...]
    activation: Identifier
    dropout: float
    batch_norm: bool
    seed: int
    word_share: float = 0.0  # of the dropout rate, at which whole words are dropped
    # The centre and the factor of each of the input's channels, where they are scaled.
    scaling: tuple[np.ndarray, np.ndarray] | None = None
    averaged: bool = False  # whether it is one of several members, whose logits are averaged


@dataclass(frozen=True)
class Head:
    """The output is `activation(z + shift) * scale`, where z is learned and starts near zero."""

    units: int
    activation: str
    shift: np.ndarray | None = None
    scale: np.ndarray | None = None
    usual: np.ndarray | None = None  # z for a row of which nothing is known


Source = Tokens | Vectors | tuple[int, ...]


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"The network would have at least {weights:,} weights; the limit is "
            f"{MAX_WEIGHTS:,}. Use fewer units or layers, or fewer input features."
        )


class Stack:
    """Grows a model layer by layer. Hidden layer `i` ends in a layer named `hidden_<i>`."""

    def __init__(
        self, source: Source, body: Body, per_link: int = 1, embedding_share: float = 0.5
    ) -> None:
        """`per_link` is the least number of weights between two units of successive layers.

        `embedding_share` is the share of the body's dropout rate that embeddings get.
        """
        # Before any memory is taken, which a deep network would fill one layer at a time.
        _check_size(per_link * sum(a * b for a, b in pairwise(body.units)))
        self._body, self._embedding_share = body, embedding_share
        self._seeds = np.random.default_rng(body.seed)
        self._weights = self._hidden_layers = 0
        self.mask: Tensor = None
        self._wide_mask: Tensor = None
        self._has_words: Tensor = None
        if isinstance(source, Tokens):
            self.input = self.top = keras.Input((None,), dtype="int32", name="ids")
            self._embed(source)
        elif isinstance(source, Vectors):
            self.input = self.top = keras.Input((None, source.channels), name="features")
            self.mask = ops.logical_not(ops.isnan(self.input[:, :, 0]))
            # tf2onnx turns `where` into a product, which keeps NaN, unless it follows `isnan`.
            self.top = ops.where(ops.isnan(self.input[:, :, :1]), 0.0, self.input)
            if source.are_words:
                self.drop_from_words()
        else:
            self.input = self.top = keras.Input(source, name="features")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.top.shape[1:])

    def add(self, layer: keras.Layer, *, masked: bool = False) -> None:
        takes_mask = masked and self.mask is not None
        self.top = layer(self.top, mask=self.mask) if takes_mask else layer(self.top)

    def seed(self) -> int:
        return int(self._seeds.integers(1, 2**30))

    def initializer(self, weights: int) -> keras.Initializer:
        """A seeded initializer for that many more weights, if the limit allows them."""
        self._weights += weights
        _check_size(self._weights)
        return keras.initializers.GlorotUniform(self.seed())

    def hidden_name(self) -> str:
        self._hidden_layers += 1
        return f"hidden_{self._hidden_layers - 1}"

    def hidden(self, kind: type, units: int, window: int = 1, **options: Any) -> None:
        """A dense or convolutional layer, with its batch norm and activation."""
        if self._body.batch_norm:
            self.add_kernel(kind, units, window, use_bias=False, **options)
            self.activate()
        else:
            options |= {"activation": self._body.activation, "name": self.hidden_name()}
            self.add_kernel(kind, units, window, **options)

    def hidden_of_bag(self, units: int) -> None:
        """A first dense layer that notes which rows are empty, without making them dense."""
        self.add_kernel(keras.layers.Dense, units, use_bias=False)
        sums, self._has_words = self.top, ops.not_equal(self.top, 0)
        # The bias comes apart, so that the sums of an empty row are zero.
        self.top = ops.cast(ops.any(self._has_words, axis=1, keepdims=True), keras.config.floatx())
        self.add_kernel(keras.layers.Dense, units, gain=0, use_bias=False)
        self.top = keras.layers.Add()([sums, self.top])
        self.activate()

    def convolve(self, units: int, sizes: int | tuple[int, ...], *, use_bias: bool) -> None:
        """The sums of a convolution that keeps the length. Several sizes share the units."""
        self.blank_padding()
        source, axes, made = self.top, len(self.shape) - 1, []
        kind, listed = getattr(keras.layers, f"Conv{axes}D"), np.ravel(sizes).tolist()
        options: Config = {"padding": "same", "use_bias": use_bias, **CHANNELS_LAST}
        for size, share in zip(listed, np.array_split(range(units), len(listed)), strict=True):
            if len(share):
                self.top = source
                self.add_kernel(kind, len(share), size**axes, kernel_size=size, **options)
                made.append(self.top)
        self.top = keras.layers.Concatenate()(made) if made[1:] else made[0]

    def activate(self) -> None:
        """End a hidden layer whose sums are on top."""
        if self._body.batch_norm:
            self.normalize()
        self.add(keras.layers.Activation(self._body.activation, name=self.hidden_name()))

    def normalize(self) -> None:
        layer = keras.layers.BatchNormalization(momentum=_BATCH_NORM_MOMENTUM)
        self.add(layer, masked=len(self.shape) == 2)

    def drop(self, share: float = 1.0) -> None:
        if self._body.dropout:
            self.add(keras.layers.Dropout(self._body.dropout * share, seed=self.seed()))

    def blank_padding(self) -> None:
        if self.mask is not None:
            if self._wide_mask is None:
                self._wide_mask = ops.expand_dims(self.mask, -1)
            self.top = ops.where(self._wide_mask, self.top, 0.0)

    def coarsen(self, step: int, kind: str) -> None:
        """Make one position of every `step`, by "Max" or "Average" pooling."""
        pool = getattr(keras.layers, f"{kind}Pooling1D")
        if step > 1:
            # A last, short group gets zeros, whether or not padding follows it.
            self.blank_padding()
            self.add(keras.layers.ZeroPadding1D((0, step - 1), **CHANNELS_LAST))
            self.add(pool(step, **CHANNELS_LAST))
            if self.mask is not None:
                self.mask, self._wide_mask = self.mask[:, ::step], None

    def scale_input(self) -> None:
        if self._body.scaling is not None:
            self.rescale("scaling", *self._body.scaling)

    def reshape(self, shape: tuple[int, ...]) -> None:
        if shape != self.shape and self.mask is None:
            flat = len(shape) == 1
            self.add(keras.layers.Flatten(**CHANNELS_LAST) if flat else keras.layers.Reshape(shape))

    def pool(self, pooling: str) -> None:
        """Reduce the positions of a sequence or an image to one vector."""
        axes = len(self.shape) - 1
        if pooling == "both":
            positions = self.top
            self.pool("mean")
            means, self.top = self.top, positions
            self.pool("max")
            self.top = keras.layers.Concatenate()([means, self.top])
        elif pooling == "flatten":
            self.reshape((math.prod(self.shape),))
        elif pooling == "mean":
            kind = getattr(keras.layers, f"GlobalAveragePooling{axes}D")
            self.add(kind(**CHANNELS_LAST), masked=True)
            if self.mask is not None:
                self.top = ops.nan_to_num(self.top)  # the mean of an empty text
        else:
            self.blank_padding()
            self.add(getattr(keras.layers, f"GlobalMaxPooling{axes}D")(**CHANNELS_LAST))
            if self.mask is not None:
                # With zero as the floor, it no longer matters whether a text is padded.
                self.add(keras.layers.ReLU())

    def project(self, head: Head, name: str, gain: float = 1.0) -> None:
        """A layer whose values leave the network, and so are never in half precision."""
        options = {"activation": head.activation, "name": name, "dtype": keras.config.floatx()}
        layer = self.add_kernel(keras.layers.Dense, head.units, 1, gain, **options)
        if head.usual is not None:
            layer.bias.assign(head.usual)

    def finish(self, head: Head, gain: float = 1.0) -> keras.Model:
        """z is the output of the layer named "logits", or else of that named "output"."""
        full = keras.config.floatx()
        gated = self._has_words is not None and head.usual is not None
        if head.shift is None and not gated and not self._body.averaged:
            self.project(head, "output", gain)
        else:
            self.project(replace(head, activation="linear"), "output", gain)
            if gated:
                self._allow_for_blank_texts(head)
            if head.shift is not None:
                self.rescale("level", shift=head.shift)
            self.add(keras.layers.Activation(head.activation, dtype=full, name="head"))
        if head.scale is not None:
            self.rescale("spread", factor=head.scale)
        return keras.Model(self.input, self.top, name="network")

    def _allow_for_blank_texts(self, head: Head) -> None:
        """A text without a known word gets a z of its own, which only such texts can change."""
        full = keras.config.floatx()
        has_words = ops.cast(ops.any(self._has_words, axis=1, keepdims=True), full)
        of_words, self.top = ops.multiply(self.top, has_words), ops.subtract(1.0, has_words)
        layer = self.add_kernel(keras.layers.Dense, head.units, use_bias=False, dtype=full)
        layer.kernel.assign(np.asarray(head.usual)[None])
        self.top = keras.layers.Add(name="logits", dtype=full)([of_words, self.top])

    def rescale(
        self, name: str, centre: ArrayLike = 0, factor: ArrayLike = 1, shift: ArrayLike = 0
    ) -> None:
        """`(x - centre) * factor + shift`, along the last axis."""
        # Unlike Rescaling, a frozen layer keeps them in variables, so folds share a program.
        layer = keras.layers.BatchNormalization(
            epsilon=1.0, trainable=False, name=name, dtype=keras.config.floatx()
        )
        self.add(layer)
        values = factor, shift, centre, 0
        layer.set_weights([np.broadcast_to(each, self.shape[-1:]) for each in values])

    def add_kernel(
        self, kind: type, units: int, window: int = 1, gain: float = 1.0, **options: Any
    ) -> keras.Layer:
        """A layer whose kernel starts as Glorot's uniform one, times `gain`."""
        stock = self.initializer(self.shape[-1] * window * units)
        limit = gain * math.sqrt(6 / (window * (self.shape[-1] + units)))
        layer = kind(units, kernel_initializer=self.uniform(limit), **options)
        self.add(layer)
        layer.kernel_initializer = stock
        return layer

    def uniform(self, limit: float) -> Callable[..., np.ndarray]:
        """An initializer in NumPy, as JAX would compile a generator for each fold's shape."""

        def draw(shape: tuple[int, ...], dtype: Any = None) -> np.ndarray:
            return (2 * self._seeds.random(shape, np.float32) - 1) * np.float32(limit)

        return draw

    def _embed(self, tokens: Tokens) -> None:
        self.initializer(tokens.vocabulary_size * tokens.dim)
        learned, vectors = keras.initializers.RandomUniform(seed=self.seed()), tokens.vectors
        layer = keras.layers.Embedding(
            tokens.vocabulary_size,
            tokens.dim,
            embeddings_initializer=learned if vectors is None else lambda *_, **__: vectors,
            trainable=tokens.trainable,
            name="embedding",
        )
        self.mask = ops.not_equal(self.input, 0)
        self._has_words = ops.greater(self.input, tokens.unknown)
        self.add(layer)
        if vectors is not None:
            layer.embeddings_initializer = keras.initializers.Zeros()  # so that its config is plain
        self.drop_from_words()

    def drop_from_words(self) -> None:
        """A whole word that is dropped looks like an unknown one, and so trains for those."""
        self.drop(self._embedding_share)
        if rate := self._body.dropout * self._body.word_share:
            self.add(keras.layers.Dropout(rate, noise_shape=(None, None, 1), seed=self.seed()))
