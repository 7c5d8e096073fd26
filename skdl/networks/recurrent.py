"""Recurrent networks for texts and series."""

from skdl.backend import keras
from skdl.networks.series import Series, shorten
from skdl.networks.stack import Body, Head, Source, Stack

CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}
_GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def declare_masking(layer: keras.Layer) -> None:
    """Recurrent layers do use their mask, but Keras would warn that they do not."""
    if isinstance(layer, keras.layers.Bidirectional):
        layer.forward_layer.supports_masking = layer.backward_layer.supports_masking = True
    if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional):
        layer.supports_masking = True


def recurrent_network(
    source: Source,
    body: Body,
    head: Head,
    *,
    shape: tuple[int, ...] | None,
    cell: str,
    bidirectional: bool,
    pooling: str,
    front: Series | None = None,
) -> keras.Model:
    """`shape` is (time, channels), and None for tokens."""
    per_link = _GATES[cell] * (4 if bidirectional else 1)
    stack = Stack(source, body, per_link=per_link, embedding_share=1.0)
    if shape is not None:
        stack.reshape(shape)
    stack.scale_input()
    if front is not None:
        shorten(stack, front)

    def direction(units: int, sequences: bool, **options: object) -> keras.Layer:
        weights = _GATES[cell] * units * (stack.shape[-1] + units)
        return CELLS[cell](
            units,
            activation=body.activation,
            kernel_initializer=stack.initializer(weights),
            recurrent_initializer=keras.initializers.Orthogonal(seed=stack.seed()),
            return_sequences=sequences,
            seed=stack.seed(),
            **options,
        )

    for number, units in enumerate(body.units, 1):
        inner, name = number < len(body.units), stack.hidden_name()
        sequences = inner or pooling != "last"
        if bidirectional:
            backward = direction(units, sequences, go_backwards=True)
            layer = keras.layers.Bidirectional(
                direction(units, sequences), backward_layer=backward, name=name
            )
        else:
            layer = direction(units, sequences, name=name)
        declare_masking(layer)
        stack.add(layer, masked=True)
        if body.batch_norm:
            stack.normalize()
        if inner:
            stack.drop(0.5)
    if pooling != "last":
        stack.pool(pooling)
    stack.drop()
    return stack.finish(head)
