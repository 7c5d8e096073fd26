"""Branched models of a user's, beside straight ones with as much arithmetic."""

from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale

from benchmarks import inputs
from benchmarks.contenders import CONTENDERS
from benchmarks.harness import Figures
from benchmarks.meters import measured
from benchmarks.training import score
from benchmarks.workloads import LEARNING_RATE

UNITS = 64
KERNEL_WIDTHS = (3, 4, 5)


def pseudo_huber(truth: Any, predicted: Any) -> Any:
    return ops.mean(ops.sqrt(1 + ops.square(truth - predicted)) - 1, axis=-1)


def residual_network(meta: dict[str, Any], branched: bool) -> keras.Model:
    source = keras.Input(meta["X_shape_"][1:])
    hidden = layers.Dense(UNITS, activation="relu")(source)
    for _ in range(2):
        block = layers.Dense(UNITS, activation="relu")(hidden)
        hidden = layers.Add()([hidden, block]) if branched else block
    return keras.Model(source, layers.Dense(1)(hidden))


def text_network(meta: dict[str, Any], branched: bool, embedding: np.ndarray) -> keras.Model:
    source = keras.Input(meta["X_shape_"][1:], dtype="int32")
    words = layers.Embedding(*embedding.shape, weights=embedding)(source)
    sizes = [(UNITS, width) for width in KERNEL_WIDTHS] if branched else [(3 * UNITS, 4)]
    peaks = [
        layers.GlobalMaxPooling1D()(layers.Conv1D(*size, padding="same", activation="relu")(words))
        for size in sizes
    ]
    joined = layers.Concatenate()(peaks) if branched else peaks[0]
    return keras.Model(source, layers.Dense(meta["n_classes_"], activation="softmax")(joined))


def time_own_model(subject: str, contender: str, smoke: bool) -> Figures:
    """Five folds of California for 20 epochs, or of TREC for 5."""
    on_skdl, branched = contender.startswith("skdl"), contender != "skdl-straight"
    CONTENDERS["skdl-wrapper" if on_skdl else contender].start()
    if subject == "table":
        data, role, epochs = inputs.housing(smoke), "Regressor", 20
        X = scale(data.X)
        settings = {"model": residual_network, "loss": pseudo_huber if branched else "huber"}
    else:
        data, role, epochs = inputs.trec(smoke).as_word_ids(), "Classifier", 5
        X = data.X
        settings = {"model": text_network, "loss": "sparse_categorical_crossentropy"}
        settings["model__embedding"] = data.embedding
    estimator = resolve_name(f"{'skdl' if on_skdl else 'scikeras.wrappers'}:Keras{role}")(
        model__branched=branched,
        optimizer="adam",
        optimizer__learning_rate=LEARNING_RATE,
        epochs=1 if smoke else epochs,
        batch_size=32,
        predict__batch_size=512,
        random_state=0 if on_skdl else None,
        verbose=0,
        **settings,
    )
    with measured() as figures:
        scores = cross_val_score(
            estimator,
            X,
            data.y,
            cv=KFold(5, shuffle=True, random_state=0),
            scoring=lambda fitted, X, y: score(data, y, fitted.predict(X)),
            error_score="raise",
        )
    return {**figures, "score": scores.mean()}
