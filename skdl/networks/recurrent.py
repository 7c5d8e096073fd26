"""Recurrent networks for texts and series."""

from skdl.backend import keras
from skdl.networks.stack import Body, Head, Source, Stack

CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}
_GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def recurrent_network(
    source: Source,
    body: Body,
    head: Head,
    *,
    shape: tuple[int, ...] | None,
    cell: str,
    bidirectional: bool,
    pooling: str,
) -> keras.Model:
    """`shape` is (time, channels), and None for tokens."""
    stack = Stack(source, body)
    if shape is not None:
        stack.reshape(shape)

    def direction(units: int, sequences: bool, **options: object) -> keras.Layer:
        weights = _GATES[cell] * units * (stack.shape[-1] + units)
        layer = CELLS[cell](
            units,
            activation=body.activation,
            kernel_initializer=stack.initializer(weights),
            recurrent_initializer=keras.initializers.Orthogonal(seed=stack.seed()),
            return_sequences=sequences,
            **options,
        )
        layer.supports_masking = True  # it does, but Keras would warn that it does not
        return layer

    for number, units in enumerate(body.units, 1):
        inner, name = number < len(body.units), stack.hidden_name()
        sequences = inner or pooling != "last"
        if bidirectional:
            backward = direction(units, sequences, go_backwards=True)
            layer = keras.layers.Bidirectional(
                direction(units, sequences), backward_layer=backward, name=name
            )
            layer.supports_masking = layer.forward_layer.supports_masking = True
        else:
            layer = direction(units, sequences, name=name)
        stack.add(layer, masked=True)
        if body.batch_norm:
            stack.normalize()
        if inner:
            stack.drop(0.5)
    if pooling != "last":
        stack.pool(pooling)
    stack.drop()
    return stack.finish(head)
