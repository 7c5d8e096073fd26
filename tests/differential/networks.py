"""Draws the body of a network: for each input, the steps from its rows to a vector."""

from dataclasses import dataclass

import numpy as np

from skdl.backend import keras, ops
from tests.differential.own_code import Gate
from tests.differential.recipes import Stock, recipe

layers, regularizers, constraints = map(Stock, ("layers", "regularizers", "constraints"))
WIDTH, WORDS = 4, 150
SHAPES = {
    "table": (5,),
    "wide": (70,),
    "sparse": (140,),
    "category": (1,),
    "tokens": (7,),
    "series": (8, 2),
    "padded_series": (8, 2),
    "image": (6, 7, 2),
}


@dataclass(frozen=True)
class Branch:
    source: str
    steps: list


def residual(layer):
    return lambda x: keras.layers.Add()([x, layer(x)])


def twice(layer):
    return lambda x: layer(layer(x))


def attending(layer):
    return lambda x: layer(x, x) if hasattr(layer, "num_heads") else layer([x, x])


def in_training_mode(layer):
    return lambda x: layer(x, training=True)


def operation(name):
    return {
        "gate": lambda x: x * ops.sigmoid(x) + 0.5,
        "slice": lambda x: ops.concatenate([x[:, :2], ops.square(x[:, 1:])], axis=-1),
        "clip": lambda x: ops.clip(x, -0.7, 0.7),
    }[name]


def nested(*steps):
    return keras.Sequential(list(steps))


def adapted(shape):
    layer = keras.layers.Normalization()
    layer.adapt(np.random.default_rng(0).normal(0.5, 2, (16, *shape)))
    return layer


def draw_branch(dice, source, *, per_step=False, stateful=False):
    if stateful:
        steps = [_recurrent(dice, stateful=True)]
    elif per_step:
        masking = [layers.Masking()] if source == "padded_series" else []
        return Branch(source, [*masking, _recurrent(dice, return_sequences=True)])
    else:
        steps = _FIRST_STEPS[source](dice, source)
    for _ in range(dice.pick(0, 0, 1, 1, 2)):
        steps += _vector_steps(dice)
    return Branch(source, steps)


def draw_merge(dice):
    kinds = ("Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract")
    others = [getattr(layers, kind)() for kind in kinds]
    return layers.Concatenate() if dice.chance(0.5) else dice.pick(*others, layers.Dot(-1))


def _activation(dice):
    rare = dice.pick("elu", "selu", "gelu", "silu", "softplus", "sigmoid", "leaky_relu", None)
    return dice.pick("relu", "relu", "tanh", "tanh", rare)


def _rules(dice, weight="kernel"):
    penalty = dice.pick(regularizers.L1(0.01), regularizers.L2(0.05), regularizers.L1L2(0.01, 0.02))
    limit = dice.pick(
        constraints.MaxNorm(0.8),
        constraints.MinMaxNorm(0.5, 0.8),
        constraints.NonNeg(),
        constraints.UnitNorm(),
    )
    return dice.some(0.1, **{f"{weight}_regularizer": penalty, f"{weight}_constraint": limit})


def _dense(dice):
    rare = dice.some(
        0.04,
        use_bias=False,
        trainable=False,
        lora_rank=2,
        activity_regularizer=regularizers.L2(0.01),
        kernel_regularizer=regularizers.OrthogonalRegularizer(0.1),
    )
    return layers.Dense(WIDTH, _activation(dice), **rare | _rules(dice))


def _normalization(dice):
    batch = layers.BatchNormalization(momentum=0.8, **dice.some(0.1, scale=False, trainable=False))
    rare = dice.pick(
        layers.GroupNormalization(1), layers.RMSNormalization(), layers.UnitNormalization()
    )
    return dice.pick(batch, batch, layers.LayerNormalization(), rare)


def _vector_steps(dice):
    dense = layers.Dense(WIDTH, "tanh")
    match dice.weighted(dense=8, normalize=4, activate=3, drop=2, graph=4, own=1):
        case "dense":
            return [_dense(dice)]
        case "normalize":
            return [dense, _normalization(dice)]
        case "activate":
            capped = layers.ReLU(max_value=0.8, negative_slope=0.1)
            plain = layers.LeakyReLU(), layers.PReLU(), layers.ELU(), layers.Softmax()
            return [dice.pick(capped, layers.ReLU(), layers.Activation("tanh"), *plain)]
        case "drop":
            return [layers.Dropout(0.0)]
        case "own":
            return [dice.pick(recipe(Gate), layers.Lambda(keras.activations.softsign))]
    step = dice.pick(
        recipe(residual, dense),
        recipe(twice, dense),
        recipe(nested, _dense(dice), layers.BatchNormalization()),
        recipe(in_training_mode, layers.BatchNormalization(momentum=0.8)),
        recipe(operation, dice.pick("gate", "slice", "clip")),
        layers.EinsumDense("ab,bcd->acd", (2, 3), bias_axes="d"),
    )
    return [dense, step, *([layers.Flatten()] if "Einsum" in step.name else [])]


def _table(dice, source):
    first = dice.pick(recipe(adapted, SHAPES[source]), layers.Rescaling(0.5, 0.1))
    return [*([first] if dice.chance(0.2) else []), _dense(dice)]


def _category(dice, source):
    return [layers.Embedding(WORDS, 3, **_rules(dice, "embeddings")), layers.Flatten()]


def _recurrent(dice, **options):
    kind = dice.pick(layers.LSTM, layers.GRU, layers.SimpleRNN)
    options |= _rules(dice, "recurrent") | dice.some(0.08, use_bias=False, go_backwards=True)
    layer = kind(3, **options)
    if options.keys() & {"stateful", "go_backwards"} or dice.chance(0.7):
        return layer
    return layers.Bidirectional(layer, merge_mode=dice.pick("concat", "concat", "sum"))


def _convolution(dice, rank):
    kind = dice.weighted(Conv=8, SeparableConv=1, DepthwiseConv=1, Transpose=1)
    name = f"Conv{rank}DTranspose" if kind == "Transpose" else f"{kind}{rank}D"
    causal = ["causal"] if name == "Conv1D" else []
    options = {"padding": dice.pick("same", "valid", *causal), "activation": _activation(dice)}
    options |= dice.pick({}, {}, {}, {"strides": 2}, {} if kind != "Conv" else {"dilation_rate": 2})
    if kind == "DepthwiseConv":
        return getattr(layers, name)(2, **options)
    options |= _rules(dice) if kind == "Conv" else {}
    return getattr(layers, name)(WIDTH, dice.pick(2, 3), **options)


def _convolutional(dice, rank):
    steps = [_convolution(dice, rank)]
    steps += [_normalization(dice)] if dice.chance(0.3) else []
    if dice.chance(0.5):
        pooling = getattr(layers, f"{dice.pick('Max', 'Max', 'Average')}Pooling{rank}D")
        steps.append(pooling(2, **dice.some(0.25, strides=1, padding="same")))
    ends = [getattr(layers, f"Global{kind}Pooling{rank}D")() for kind in ("Max", "Average")]
    return [*steps, dice.pick(layers.Flatten(), *ends)]


def _sequence(dice, *, masked):
    mean = layers.GlobalAveragePooling1D()
    match dice.weighted(recurrent=5, stacked=2, convolve=1 if masked else 5, attend=2, pool=2):
        case "recurrent":
            return [_recurrent(dice)]
        case "stacked":
            between = dice.pick([], [], [layers.BatchNormalization()], [_dense(dice)])
            last = dice.pick(_recurrent(dice), mean, layers.GlobalMaxPooling1D())
            return [_recurrent(dice, return_sequences=True), *between, last]
        case "convolve":
            return _convolutional(dice, 1)
        case "attend":
            heads = layers.MultiHeadAttention(2, 2)
            kind = dice.pick(heads, heads, layers.Attention(), layers.AdditiveAttention())
            return [recipe(attending, kind), layers.LayerNormalization(), mean]
    return [dice.pick(_dense(dice), layers.TimeDistributed(layers.Dense(WIDTH))), mean]


def _tokens(dice, source):
    masked = dice.chance(0.6)
    options = _rules(dice, "embeddings") | dice.some(0.1, trainable=False)
    return [
        layers.Embedding(WORDS, 3, mask_zero=masked, **options),
        *_sequence(dice, masked=masked),
    ]


_FIRST_STEPS = {
    "table": _table,
    "wide": _table,
    "sparse": lambda dice, _: [_dense(dice)],
    "category": _category,
    "tokens": _tokens,
    "series": lambda dice, _: _sequence(dice, masked=False),
    "padded_series": lambda dice, _: [layers.Masking(), *_sequence(dice, masked=True)],
    "image": lambda dice, _: _convolutional(dice, 2),
}
