"""From the same weights and batch order, the engine must end where Keras's `fit` ends."""

import numpy as np
import pytest
from scipy import sparse

from skdl import engine
from skdl.backend import keras, private_random_state
from skdl.engine import Plan, Ragged, Rows
from skdl.engine.batches import usual_capacity
from skdl.engine.drivers import COMPILES, driver
from skdl.engine.short_cuts import open_session
from skdl.graph.rows import is_mostly_zeros, take
from skdl.networks import (
    Body,
    Head,
    Series,
    Table,
    Tokens,
    Vectors,
    convolutional_network,
    dense_network,
    recurrent_network,
    series_network,
    table_network,
)
from skdl.tables.ramps import find_ramps
from skdl.tables.scaling import robust_spread

layers, optimizers = keras.layers, keras.optimizers
ROWS, BATCH, EPOCHS = 43, 16, 2  # the last batch has 11 rows
RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(ROWS, 70)).astype("float32")
SPARSE = sparse.random_array((ROWS, 200), density=0.02, format="csr", rng=0, dtype="float32")
SERIES = RNG.normal(size=(ROWS, 9, 2)).astype("float32")
IMAGES = RNG.normal(size=(ROWS, 5, 7, 2)).astype("float32")
Y = np.eye(3, dtype="float32")[RNG.integers(3, size=ROWS)]
WEIGHTS = RNG.uniform(0, 2, ROWS).astype("float32")
HEAD = Head(3, "softmax")
WORDS = Tokens(400, 6, True)


def ragged(lengths):
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return Ragged(RNG.integers(1, 90, offsets[-1]).astype("int32"), offsets, max(lengths))


TEXTS = ragged([0, 1, *RNG.integers(0, 9, ROWS - 2)])


def body(*units, activation="tanh", batch_norm=False):
    return Body(units, activation, 0.0, batch_norm, seed=0)


def stack(shape, *hidden):
    return keras.Sequential([keras.Input(shape), *hidden, layers.Dense(3, "softmax")])


def cnn(source, shape, pooling, kernel_size=3, **options):
    return lambda: convolutional_network(
        source, body(5, 4, **options), HEAD, shape=shape, kernel_size=kernel_size, pooling=pooling
    )


def rnn(source, shape, cell, bidirectional, pooling, *units):
    return lambda: recurrent_network(
        source, body(*units), HEAD, shape=shape, cell=cell, bidirectional=bidirectional,
        pooling=pooling,
    )  # fmt: skip


def two_branches():
    inputs = keras.Input((70,))
    hidden = layers.Dense(4, "tanh", activity_regularizer="l2")(inputs)
    joined = layers.Concatenate()([layers.BatchNormalization()(hidden), inputs])
    return keras.Model(inputs, layers.Dense(3, "softmax")(joined))


def adam():
    # A larger epsilon keeps rounding noise in a vanishing gradient from becoming a whole step.
    return optimizers.Adam(0.01, epsilon=1e-4)


def sum_repeated_words(optimizer):
    """Keras on TensorFlow squares each occurrence's gradient apart, unlike its other back ends."""
    if keras.config.backend() == "tensorflow":
        import tensorflow as tf

        update = optimizer.update_step
        optimizer.update_step = lambda gradient, *rest: update(
            tf.convert_to_tensor(gradient), *rest
        )


def route_of(model, rows, plan):
    session = open_session(model, [rows], plan)
    if session is None:
        return "keras"
    return session.steps.short.name.lower() if session.xla else "native"


def compare(build, x, route, optimizer=adam, weights=WEIGHTS, **compile_options):
    compile_options = {
        "loss": "categorical_crossentropy",
        "metrics": ["accuracy"],
        **compile_options,
    }
    models = []
    for _ in range(2):
        with private_random_state(0):
            models.append(build())
            models[-1].compile(optimizer(), **compile_options)
    ours, theirs = models
    sum_repeated_words(theirs.optimizer)
    rows = Rows(x, Y, weights)
    validation = rows.subset(np.arange(21))
    plan = Plan(epochs=EPOCHS, batch_size=BATCH, seed=1)
    assert route_of(ours, rows, plan) == (route if COMPILES else "keras")
    history = engine.train(ours, rows, plan, validation).history

    def arrays(index):
        return take(x, index), Y[index], None if weights is None else weights[index]

    for epoch in range(EPOCHS):
        inputs, targets, weighting = arrays(rows.order(plan.seed, epoch))
        logs = theirs.fit(
            inputs, targets, sample_weight=weighting, batch_size=BATCH, shuffle=False, verbose=0,
            validation_data=arrays(validation.index),
        ).history  # fmt: skip
        assert logs.keys() == history.keys()
        for name, (value,) in logs.items():
            assert history[name][epoch] == pytest.approx(value, rel=2e-4), name
    expected = [*theirs.weights, *theirs.optimizer.variables]
    for found, wanted in zip([*ours.weights, *ours.optimizer.variables], expected, strict=True):
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), atol=2e-5, rtol=1e-3)
    wanted = keras.ops.convert_to_numpy(ours(take(x, np.arange(ROWS))))
    np.testing.assert_allclose(engine.predict(ours, x, ROWS), wanted, atol=1e-5)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "optimizer",
    [adam, lambda: optimizers.RMSprop(0.01), lambda: optimizers.SGD(0.1, momentum=0.9)],
    ids=["adam", "rmsprop", "sgd"],
)
@pytest.mark.slow
def test_dense_with_batch_norm(optimizer, weights):
    network = body(8, 5, activation="relu", batch_norm=True)
    compare(lambda: dense_network((70,), network, HEAD), TABLE, "filled", optimizer, weights)


@pytest.mark.parametrize(
    "optimizer",
    [adam, lambda: optimizers.AdamW(0.01, weight_decay=0.5), lambda: optimizers.Adafactor(0.01)],
    ids=["adam", "decay-of-unused-rows", "not-elementwise"],
)
def test_sparse(optimizer):
    compare(lambda: dense_network((200,), body(8), HEAD), SPARSE, "filled", optimizer)


@pytest.mark.slow
def test_long_texts_some_of_whose_batches_are_overfull():
    lengths = np.full(ROWS, 500)
    lengths[Rows(Y).order(1)[:6]] = 1500  # all in the first batch
    texts = ragged(lengths)
    assert 8192 < usual_capacity(texts, np.arange(ROWS), BATCH) < 6 * 1500 + 10 * 500
    compare(cnn(WORDS, None, "both"), texts, "filled")


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [False, True])
def test_hashed_word_pairs(gaps):
    def build():
        ids = keras.Input((None,), dtype="int32")
        before = keras.ops.concatenate([ids[:, :1], ids[:, :-1]], axis=1)
        pairs = layers.Embedding(101, 4)((before * 7 + ids) % 101)
        kept = keras.ops.where(keras.ops.expand_dims(keras.ops.not_equal(ids, 0), -1), pairs, 0.0)
        return keras.Model(ids, layers.Dense(3, "softmax")(keras.ops.sum(kept, axis=1)))

    padded = take(TEXTS, np.arange(ROWS))
    padded[:, 2] = 0
    compare(build, padded if gaps else TEXTS, "filled")


def test_a_wide_array_of_mostly_zeros():
    counts = sparse.random_array((ROWS, 600), density=0.01, rng=0).toarray()
    assert is_mostly_zeros(counts) and not is_mostly_zeros(counts + 1)
    compare(lambda: dense_network((600,), body(8), HEAD), counts, "filled")


def test_weighted_metrics_and_regularizers():
    def build():
        return stack((70,), layers.Dense(6, "elu", kernel_regularizer="l2"))

    compare(build, TABLE, "filled", metrics=None, weighted_metrics=["accuracy", "AUC"])


@pytest.mark.parametrize(
    ("build", "x"),
    [
        pytest.param(lambda: dense_network(WORDS, body(5), HEAD), TEXTS, id="mean-of-words"),
        pytest.param(cnn(WORDS, None, "max", 4, batch_norm=True), TEXTS, id="text-cnn"),
        pytest.param(cnn((9, 2), (9, 2), "mean", 4), SERIES, id="series-cnn"),
        pytest.param(cnn((5, 7, 2), (5, 7, 2), "flatten"), IMAGES, id="image-cnn"),
        pytest.param(cnn((5, 7, 2), (5, 7, 2), "max", batch_norm=True), IMAGES, id="image-bn"),
        pytest.param(rnn(WORDS, None, "lstm", True, "max", 4), TEXTS, id="text-bilstm"),
        pytest.param(rnn(WORDS, None, "gru", False, "last", 4, 3), TEXTS, id="text-stacked-gru"),
        pytest.param(rnn((9, 2), (9, 2), "lstm", False, "last", 4), SERIES, id="series-lstm"),
        pytest.param(rnn((9, 2), (9, 2), "rnn", True, "flatten", 4), SERIES, id="series-birnn"),
    ],
)
@pytest.mark.slow
def test_rewritten_layers(build, x):
    compare(build, x, "filled")


@pytest.mark.parametrize(
    ("build", "x"),
    [(lambda: dense_network((200,), body(8), HEAD), SPARSE), (cnn(WORDS, None, "max"), TEXTS)],
    ids=["sparse", "tokens"],
)
@pytest.mark.slow
def test_rows_that_wait_for_their_updates(build, x, monkeypatch):
    monkeypatch.setattr("skdl.engine.layout._LAZY_COST", 0)
    monkeypatch.setattr("skdl.engine.layout._SMALL_WEIGHT", 0)
    compare(build, x, "filled")


@pytest.mark.slow
def test_one_long_text_overflows_into_its_own_chunk(monkeypatch):
    monkeypatch.setattr("skdl.engine.layout.usual_capacity", lambda *_: 128)
    compare(cnn(WORDS, None, "max"), ragged([3] * 20 + [300] + [4] * 22), "filled")


def test_padded_ids_where_padding_matters():
    def build():
        convolution = layers.Conv1D(4, 3, activation="tanh")
        return stack((8,), layers.Embedding(400, 6), convolution, layers.MaxPooling1D(4),
                     layers.Flatten())  # fmt: skip

    compare(build, TEXTS, "filled")


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="TensorFlow's own kernels")
def test_large_convolutions(monkeypatch):
    monkeypatch.setattr("skdl.engine.routes._LARGE_PATCHES", 0)
    route = "native" if driver.on_cpu() else "filled"
    compare(cnn((5, 7, 2), (5, 7, 2), "flatten", activation="relu"), IMAGES, route)


@pytest.mark.parametrize(
    ("reduction", "route"), [("sum_over_batch_size", "filled"), ("sum", "scored_apart")]
)
@pytest.mark.slow
def test_a_loss_object(reduction, route):
    loss = keras.losses.CategoricalCrossentropy(label_smoothing=0.1, reduction=reduction)
    compare(lambda: stack((70,)), TABLE, route, loss=loss)


@pytest.mark.filterwarnings("ignore:Layer .* with a mask attached")
@pytest.mark.slow
def test_masked_ids_padded_on_the_left():
    def build():
        return stack((8,), layers.Embedding(400, 6, mask_zero=True), layers.LSTM(4))

    compare(build, take(TEXTS, np.arange(ROWS))[:, ::-1].copy(), "filled")


@pytest.mark.filterwarnings("ignore:Layer .* with a mask attached")
@pytest.mark.slow
def test_a_mask_that_is_handed_on_in_a_functional_model():
    def build():
        inputs = keras.Input((8,), dtype="int32")
        words = layers.Embedding(400, 6, mask_zero=True)(inputs)
        states = layers.SimpleRNN(4)(layers.Dense(5)(words))
        return keras.Model(inputs, layers.Dense(3, "softmax")(states))

    compare(build, take(TEXTS, np.arange(ROWS)), "filled")


def test_a_graph_of_stock_layers():
    compare(two_branches, TABLE, "exact")


@pytest.mark.slow
def test_a_layer_that_is_held_in_inference_mode():
    def build():
        inputs = keras.Input((70,))
        hidden = layers.BatchNormalization()(layers.Dense(4)(inputs), training=False)
        return keras.Model(inputs, layers.Dense(3, "softmax")(hidden))

    compare(build, TABLE, "exact")


def test_dropout_allows_filler_rows():
    model = dense_network((70,), Body((4,), "relu", 0.5, True, seed=0), HEAD)
    model.compile(adam(), "categorical_crossentropy")
    route = route_of(model, Rows(TABLE, Y), Plan(epochs=1, batch_size=BATCH, seed=0))
    assert route == ("filled" if COMPILES else "keras")


@pytest.mark.parametrize(
    ("build", "x"),
    [
        (lambda: stack((70, 1), layers.MaxPooling1D(7), layers.Flatten()), TABLE),
        (lambda: stack((70,)), TABLE[..., None]),
    ],
    ids=["missing", "extra"],
)
def test_a_last_axis_of_one_is_adjusted(build, x):
    compare(build, x, "filled")


def test_too_few_columns_are_refused():
    model = stack((80,))
    model.compile(adam(), "categorical_crossentropy")
    with pytest.raises(ValueError, match="80"):
        engine.train(model, Rows(TABLE, Y), Plan(epochs=1, batch_size=BATCH, seed=0))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.slow
def test_one_layer_in_two_places(nested):
    def build():
        shared = layers.Dense(4, "tanh")
        places = [keras.Sequential([shared]) if nested else shared for _ in range(2)]
        return stack((70,), layers.Dense(4), *places)

    compare(build, TABLE, "filled")


def test_custom_code():
    def build():
        return stack((70,), layers.Dense(4), layers.Lambda(lambda x: x - keras.ops.mean(x * x, 0)))

    compare(build, TABLE, "exact")


def test_keras_fit_gets_the_same_batches():
    compare(two_branches, TABLE, "keras", run_eagerly=True)


def graph(shape, connect, dtype="float32"):
    def build():
        source = keras.Input(shape, dtype=dtype)
        return keras.Model(source, layers.Dense(3, "softmax")(connect(source)))

    return build


def residual(x):
    hidden = layers.Dense(5, "tanh")(x)
    shared = layers.Dense(5, "gelu")
    hidden = layers.Add()([hidden, shared(layers.BatchNormalization()(hidden))])
    return layers.Average()([hidden * shared(hidden), layers.Dense(5, use_bias=False)(x)])


def arithmetic(x):
    scaled = layers.Normalization(mean=TABLE.mean(0), variance=TABLE.var(0))(x)
    rows = layers.Reshape((7, 10))(
        keras.ops.sin(scaled) * np.linspace(0, 1, 70, dtype="f") + 1 - x / 2
    )
    mixed = layers.EinsumDense("abc,cde->abde", (7, 2, 3), "tanh", bias_axes="e")(rows)
    normal = layers.LayerNormalization()(keras.ops.mean(mixed, axis=2))
    return keras.ops.concatenate([normal[:, 0], keras.ops.max(normal, axis=1), x[..., :2]], -1)


def windows(x):
    x = layers.Conv2D(3, (2, 3), strides=(1, 2), padding="same", activation="relu")(x)
    x = layers.MaxPooling2D(3, strides=1, padding="same")(x)
    x = layers.SeparableConv2D(4, 2, dilation_rate=2, depth_multiplier=2, padding="same")(x)
    x = layers.DepthwiseConv2D(2, strides=2, activation="tanh", padding="same")(x)
    return layers.Flatten()(layers.AveragePooling2D(2, padding="same")(x))


def masked_series(x):
    x = layers.Masking()(x)
    both = layers.Bidirectional(layers.GRU(3, return_sequences=True, use_bias=False), "ave")(x)
    forwards = layers.LSTM(4, return_sequences=True)(x)
    last = layers.SimpleRNN(2, go_backwards=True)(x)
    return layers.Concatenate()([layers.Flatten()(both), layers.Flatten()(forwards), last])


def three_widths(ids):
    mask = keras.ops.not_equal(ids, 0)
    words = layers.Embedding(400, 6)(ids)

    def blank(x):
        return keras.ops.where(keras.ops.expand_dims(mask, -1), x, 0.0)

    shapes = [(2, "same", 1), (3, "causal", 1), (2, "same", 3)]
    branches = [layers.Conv1D(4, k, padding=p, dilation_rate=d) for k, p, d in shapes]
    peaks = [layers.GlobalMaxPooling1D()(blank(each(blank(words)))) for each in branches]
    mean = layers.GlobalAveragePooling1D()(layers.Embedding(400, 3)(ids), mask=mask)
    return layers.Concatenate()([layers.ReLU()(layers.Concatenate()(peaks)), mean])


def attention(ids):
    words = layers.Embedding(400, 6, mask_zero=True)(ids)
    return layers.GlobalAveragePooling1D()(layers.MultiHeadAttention(2, 3)(words, words))


FULL_TEXTS = ragged(RNG.integers(1, 9, ROWS))
GAPPED_SERIES = SERIES * (RNG.random((ROWS, 9, 1)) > 0.3)


@pytest.mark.filterwarnings("ignore:Layer .* with a mask attached")
@pytest.mark.parametrize(
    ("build", "x"),
    [
        pytest.param(graph((70,), residual), TABLE, id="residual"),
        pytest.param(graph((200,), residual), SPARSE, id="sparse-branches"),
        pytest.param(graph((70,), arithmetic), TABLE, id="arithmetic"),
        pytest.param(graph((5, 7, 2), windows), IMAGES, id="windows"),
        pytest.param(graph((9, 2), masked_series), GAPPED_SERIES, id="masked-series"),
        pytest.param(graph((None,), three_widths, "int32"), FULL_TEXTS, id="three-widths"),
        pytest.param(graph((None,), attention, "int32"), FULL_TEXTS, id="attention"),
    ],
)
@pytest.mark.slow
def test_branched_graphs(build, x):
    compare(build, x, "filled")


@pytest.mark.slow
def test_several_tables_that_wait_for_their_updates(monkeypatch):
    monkeypatch.setattr("skdl.engine.layout._LAZY_COST", 0)
    monkeypatch.setattr("skdl.engine.layout._SMALL_WEIGHT", 0)
    compare(graph((None,), three_widths, "int32"), FULL_TEXTS, "filled")


def across_rows(y, predicted):
    return keras.ops.sum(keras.ops.square(y - predicted + keras.ops.std(predicted, axis=0)), -1)


@pytest.mark.parametrize(
    ("build", "x"),
    [(graph((70,), residual), TABLE), (cnn(WORDS, None, "max"), TEXTS)],
    ids=["table", "texts"],
)
@pytest.mark.slow
def test_a_loss_that_looks_across_rows(build, x):
    compare(build, x, "scored_apart", loss=across_rows, metrics=["accuracy", across_rows])


@pytest.mark.parametrize(
    ("kind", "x"), [(layers.LSTM, TEXTS), (layers.GRU, SERIES)], ids=["text-lstm", "series-gru"]
)
@pytest.mark.filterwarnings("ignore:Layer .* with a mask attached")
@pytest.mark.slow
def test_recurrent_dropout(kind, x, monkeypatch):
    """Both sides get the same factors in place of random ones, which differ from gate to gate."""

    def pattern(gate, rate, channels):
        return np.float32((np.arange(channels) + gate) % 3 > 0) / np.float32(1 - rate)

    def ours(seed, step, rate, shape):
        # Of a GRU's four gates here, the last two are both its candidate.
        gates = [min(gate, 3 if kind is layers.LSTM else 2) for gate in range(shape[1])]
        kept = np.stack([pattern(gate, 0, shape[2]) for gate in gates])
        return keras.ops.broadcast_to(kept, shape) / (1 - rate)

    def build():
        layer = kind(5, dropout=0.2, recurrent_dropout=0.4)
        for name, rate in (("get_dropout_mask", 0.2), ("get_recurrent_dropout_mask", 0.4)):
            setattr(
                layer.cell,
                name,
                lambda x, rate=rate: [pattern(g, rate, x.shape[-1]) for g in range(4)],
            )
        if x is SERIES:
            return stack((9, 2), layer)
        return stack((None,), layers.Embedding(400, 6, mask_zero=True), layer)

    monkeypatch.setattr("skdl.engine.forward.dropout_factors", ours)
    compare(build, x, "filled")


def unequal(lengths):
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return Ragged(None, offsets, max(lengths), RNG.normal(size=(offsets[-1], 2)), np.nan)


UNEQUAL = unequal([1, 20, *RNG.integers(1, 14, ROWS - 2)])
FRONT = Series(np.array([0.5, 2.0]), (3, 2), (4, 3))


def series_cnn():
    network, layout = body(5, 4, batch_norm=True), {"kernel_size": (2, 3), "pooling": "both"}
    return series_network(Vectors(2), network, HEAD, shape=(9, 2), series=FRONT, **layout)


def series_lstm():
    layout = {"cell": "lstm", "bidirectional": True, "pooling": "last", "front": FRONT}
    return recurrent_network(Vectors(2), body(4), HEAD, shape=(9, 2), **layout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "x"), [(series_cnn, UNEQUAL), (series_cnn, SERIES), (series_lstm, UNEQUAL)]
)
def test_series_of_any_length(build, x):
    model = build()
    model.compile(adam(), "categorical_crossentropy")
    if session := open_session(model, [Rows(x, Y)], Plan(epochs=1, batch_size=BATCH, seed=0)):
        assert bool(session.steps.layout.packed) == (x is UNEQUAL)
    compare(build, x, "filled")


@pytest.mark.slow
def test_raw_columns_with_gaps():
    x = np.where(RNG.random((ROWS, 19)) < 0.1, np.nan, 50 * TABLE[:, :19]).astype("float32")
    (ramps,) = find_ramps(x.astype(float), Y, [0], a_column=16, groups=4)
    table = Table(robust_spread(x, x.astype(float)), True, ramps, dim=2)
    compare(lambda: table_network(table, body(5, 4, activation="silu"), HEAD), x, "filled")


@pytest.mark.slow
def test_texts_without_a_known_word():
    words, head = Tokens(400, 6, True, unknown=1), Head(3, "softmax", usual=np.array([1, 0, -1.0]))
    texts = Ragged(TEXTS.ids // 30 + 1, TEXTS.offsets, TEXTS.width)
    compare(lambda: dense_network(words, body(5), head), texts, "filled")


class CentredOnTheBatch(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(3, "softmax")
        self.dense.build((None, 70))
        self.built = True

    def call(self, x):
        return self.dense(
            x - keras.ops.sum(x, axis=0) / keras.ops.cast(keras.ops.shape(x)[0], "float32")
        )


@pytest.mark.slow
def test_a_subclassed_model_that_reads_the_size_of_its_batch():
    compare(CentredOnTheBatch, TABLE, "exact")


@pytest.mark.slow
def test_an_activity_regularizer_on_the_model_itself():
    def build():
        model = stack((70,))
        model.activity_regularizer = keras.regularizers.L2(0.1)
        return model

    compare(build, TABLE, "keras")


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["last", "max"])
def test_one_long_text_has_a_recurrent_layer_to_itself(pooling, monkeypatch):
    monkeypatch.setattr("skdl.engine.layout.usual_capacity", lambda *_: 80)
    monkeypatch.setattr("skdl.engine.batches._LONG_ROW", 50)
    texts = ragged([3] * 19 + [0, 90] + [2] * 22)
    compare(rnn(WORDS, None, "lstm", True, pooling, 4), texts, "filled")


def stays_packed(model, x):
    model.compile(adam(), "categorical_crossentropy")
    session = open_session(model, [Rows(x, Y)], Plan(epochs=1, batch_size=BATCH, seed=0))
    return session is None or bool(session.steps.layout.packed)


def test_a_wide_and_deep_model_keeps_its_input_sparse():
    def build():
        wide = keras.Input((200,))
        parts = [layers.Dense(4, "tanh")(wide), wide, layers.Dense(2)(wide)]
        return keras.Model(wide, layers.Dense(3, "softmax")(layers.Concatenate()(parts)))

    assert stays_packed(build(), SPARSE)
    compare(build, SPARSE, "filled")


def test_dropout_keeps_its_input_sparse():
    model = stack((200,), layers.Dropout(0.5, seed=0))
    assert stays_packed(model, SPARSE)
    before = model.get_weights()[0]
    engine.train(model, Rows(SPARSE, Y), Plan(epochs=1, batch_size=64, seed=0))
    moved = (model.get_weights()[0] != before).any(axis=1)
    entries = np.bincount(SPARSE.indices, minlength=200)
    assert not moved[entries == 0].any() and 0.3 < moved[entries == 1].mean() < 0.7
