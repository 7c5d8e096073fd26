"""A linear model of a text's words, and of its pairs of neighbours."""

import numpy as np

from skdl.aliases import Tensor
from skdl.backend import keras, ops

# Their product leaves room for any id within int32.
_PRIME, _FACTOR = 32749, 40503


def pair_slots(before: Tensor, ids: Tensor, count: int) -> Tensor:
    """A hash of each pair, for arrays and for Keras's tensors."""
    return (before % _PRIME * _FACTOR + ids) % count


def sum_of_words(words: np.ndarray, pairs: np.ndarray, bias: np.ndarray) -> keras.Model:
    """It is frozen, with a weight for each id and for each slot. A first word pairs with itself."""
    ids, terms = keras.Input((None,), dtype="int32", name="ids"), []
    before = ops.concatenate([ids[:, :1], ids[:, :-1]], axis=1)
    for weights, places in ((words, ids), (pairs, pair_slots(before, ids, len(pairs)))):
        table = keras.layers.Embedding(len(weights), 1, "zeros", dtype=keras.config.floatx())
        terms.append(table(places))
        table.set_weights([weights[:, None]])
    blanked = ops.where(ops.expand_dims(ops.not_equal(ids, 0), -1), ops.add(*terms), 0.0)
    logits = ops.add(ops.sum(blanked, axis=1), bias.astype(np.float32))
    model = keras.Model(ids, logits, name="naive_bayes")
    model.trainable = False
    return model
