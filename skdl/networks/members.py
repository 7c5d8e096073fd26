"""Several networks as one Keras model."""

from collections.abc import Sequence

from skdl.backend import keras, ops, private_random_state

# The layers that may follow a member's logits, in their order.
_ENDS = ("level", "head", "spread")


def averaged(
    members: Sequence[keras.Model], fixed: keras.Model | None, share: float
) -> keras.Model:
    """It shares their layers. Logits are averaged, so that log-odds never saturate.

    A `fixed` model, which gives logits, has that `share` in them.
    """
    first = members[0]
    if len(members) == 1 and fixed is None:
        return first
    names = [layer.name for layer in first.layers]
    last = "logits" if "logits" in names else "output"
    with private_random_state():
        rows = keras.Input(first.input.shape[1:], dtype=first.input.dtype, name=first.input.name)
        logits = [
            keras.Model(each.input, each.get_layer(last).output, name=f"member_{number}")(rows)
            for number, each in enumerate(members)
        ]
        top = keras.layers.Average(dtype=keras.config.floatx())(logits) if logits[1:] else logits[0]
        if fixed is not None:
            top = ops.add(ops.multiply(top, 1 - share), ops.multiply(fixed(rows), share))
        for name in filter(names.__contains__, _ENDS):
            top = first.get_layer(name)(top)
        return keras.Model(rows, top, name="network")
