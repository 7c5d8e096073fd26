"""The docstring entries that the estimators share, written once."""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

_PARAMETERS = """
layers : int or "auto", default="auto"
    Number of hidden layers, at most 200. "auto" is the length of `units` if that is a sequence,
    and otherwise suits the input.
units : int, sequence of int or "auto", default="auto"
    Width of the hidden layers (filters, in a CNN): one number for all, or one for each.
activation : str or callable, default="auto"
    The hidden layers' Keras activation. "auto" is "silu" on tables, and otherwise "relu".
dropout : float or "auto", default="auto"
    Share of activations dropped in training: after each dense layer, or before the output
    layer of a CNN or recurrent network. Embeddings get the same in a recurrent network, and half
    in others. Stacked recurrent layers get half.
batch_norm : bool or "auto", default="auto"
    Whether to normalize each hidden layer's output.
weight_decay : float or "auto", default="auto"
    The optimizer's decoupled weight decay.
plain : bool, default=False
    True gives the textbook network, trained as Keras would train it: "auto" then adds no dropout,
    batch norm, weight decay, schedule, early stopping, members or second direction, and X reaches
    the first layer as it is. Settings that you name still hold.
epochs : int or "auto", default="auto"
    Most passes over the data. "auto" gives small data more of them.
batch_size : int or "auto", default="auto"
    Rows in each training step.
shuffle : bool, default=True
    Whether to shuffle the rows before each epoch.
optimizer : str or keras.Optimizer, default="adam"
    An instance serves as a pattern: each fit makes a fresh copy.
learning_rate : float or "auto", default="auto"
    "auto" suits the input for Adam, and is the optimizer's own rate for any other or an instance.
schedule : {"auto", "constant", "cosine"}, default="auto"
    "cosine" lowers the learning rate towards zero, epoch by epoch. "auto" is "cosine" when
    `epochs` is "auto", and otherwise "constant", so that a run can be extended.
loss : str, callable or keras.Loss, default="auto"
    "auto" is cross-entropy for classes and the mean squared error otherwise. The output layer
    follows the loss. Regressors also take "quantile".
metrics : str, keras.Metric or a list of them, default=None
    Recorded in `history_` for each epoch, in the target's own units. Takes scikit-learn's scorer
    names, such as "roc_auc", "f1" or "r2", where Keras has the same measure.
callbacks : list of keras.callbacks.Callback, default=None
    One that acts on single batches sends training through Keras's slower `fit`.
early_stopping : bool or "auto", default="auto"
    Stop when `monitor` has not improved for `patience` epochs, and in any case keep
    the best epoch's weights. "auto" does so when you supply `X_val` or a `validation_split`,
    and for a dense network on a table of 50 rows or more if `epochs` is "auto".
monitor : str, default="loss"
    What early stopping and `best_epoch_` follow on the validation rows: the loss, or a metric
    such as "auc", which need not be listed in `metrics`.
patience : int or "auto", default="auto"
    Epochs without improvement before training stops early. "auto" suits the input.
validation_split : float or "auto", default="auto"
    Share of the rows held out: shuffled, and stratified for classes, with copies of a row kept
    together. "auto" is 0 unless early stopping needs them: then 0.1, or on a table what suits
    its size.
memory : str or path, default=None
    A folder in which training state is stored, so that no epoch of the same run is trained
    twice. Needs an integer `random_state`.
warm_start : bool, default=False
    Whether `fit` goes on from the present weights for `epochs` more epochs.
random_state : int, RandomState, Generator or None, default=None
    Seeds the weights, the order of the rows, dropout and the validation split.
verbose : int, default=0
    1 shows a progress bar with the loss.
members : int or "auto", default="auto"
    Number of networks that are trained side by side and averaged. Each holds out other rows.
    "auto" suits the input, and is 1 once you set `epochs` or `callbacks`.
embedding_dim : int or "auto", default="auto"
    Size of a word's embedding. "auto" is that of the pretrained vectors, or 64 without any.
train_embeddings : bool, default=True
    Whether training changes the embeddings.
class_weight : dict or "balanced", default=None
    Weight of each class in the loss, keyed by your labels. Multiplies `sample_weight`.
naive_bayes : float or "auto", default="auto"
    For two classes of `TokenSequences`, the share of the log-odds that comes from naive Bayes on
    words and word pairs. "auto" is 0.5 for up to 1,000 texts and less for more, and 0 once you set
    `epochs`, `loss`, `callbacks` or `warm_start`.
scale_target : bool, default=True
    Train on the standardized target. Predictions and `metrics` stay in your units; the loss is
    in standardized ones. A loss to which zero matters, such as "msle", sees a target that is not
    centred, and the network starts at its level instead.
quantile : float, default=None
    With `loss="quantile"`, the quantile to predict, above 0 and below 1.
input_shape : tuple of int, default=None
    Reshapes each row, such as (28, 28, 1) for flattened images or (28, 28) for a series.
kernel_size : int, sequence of int or "auto", default="auto"
    Length of the filters along each axis. Several lengths share each layer's units.
fixed_filters : int or "auto", default="auto"
    For series, the number of random filters whose linear classifier is averaged with the trained
    network. "auto" is 512 to 8,192 for up to 10,000 series of 16 steps or more, and 0 once you set
    `epochs`, `loss`, `callbacks` or `warm_start`.
pooling : str, default="auto"
    How positions become one vector: "max", "mean", "both", "flatten" (for rows of one length), or
    in a recurrent network "last". "auto" is "max" for texts.
cell : {"lstm", "gru", "rnn"}, default="lstm"
    The kind of recurrent layer.
bidirectional : bool or "auto", default="auto"
    Whether each layer also reads backwards. "auto" does so unless `plain`.
n_components : int, default=2
    Width of the bottleneck, and so of the output of `transform`.
"""

_ATTRIBUTES = """
model_ : keras.Model
    The trained network, made of stock layers, with its scaling and all its members.
history_ : dict of lists
    The loss and the metrics of each epoch, under Keras's names. Like `n_iter_` and `best_epoch_`,
    it is the first member's.
n_iter_ : int
    Epochs trained.
best_epoch_ : int or None
    The epoch, counted from 1, whose weights early stopping or a callback kept.
settings_ : dict
    What each "auto" became. `set_params(**settings_)` repeats the fit.
n_features_in_ : int
    Size of the second axis of X. Not set for texts and series of unequal length.
feature_names_in_ : ndarray of str
    Column names, if X had any.
"""

_FIT_ARGUMENTS = """\
X : array-like, DataFrame, sparse matrix, TokenSequences or list of arrays
    The training rows.
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
    Their targets.
sample_weight : array-like of shape (n_samples,), default=None
    Each row's weight in the loss. As in Keras, `metrics` are not weighted.
X_val, y_val, sample_weight_val : default=None
    Validation rows, used in place of `validation_split`. A Pipeline takes `X_val` through its
    earlier steps."""

_CLASSES = "classes_ : ndarray\n    The labels, in the order of the columns of `predict_proba`.\n"
_ENCODER = """\
encoder_ : transformer
    After a fit on a frame with columns that are not numbers: from such a frame to what `model_`
    takes.
"""
_ENTRIES = {entry.split()[0]: entry for entry in re.split(r"\n(?=\w)", _PARAMETERS.strip())}


def with_fit_arguments[Method: Callable[..., Any]](method: Method) -> Method:
    """Put the entries of a supervised `fit` where its docstring says `{arguments}`."""
    method.__doc__ = inspect.cleandoc(method.__doc__ or "").format(arguments=_FIT_ARGUMENTS)
    return method


def documented[Estimator: type[Any]](cls: Estimator) -> Estimator:
    """Complete a class's docstring with its parameters and fitted attributes."""
    entries = [_ENTRIES[field.name] for field in fields(cls)]
    parameters = "\n".join(entries).replace(
        'callable, default="auto"', f'callable, default="{cls.activation}"'
    )
    attributes = _ATTRIBUTES.lstrip() + _CLASSES * hasattr(cls, "predict_proba")
    attributes += _ENCODER * hasattr(cls, "_learn_columns")
    sections = f"Parameters\n----------\n{parameters}\n\nAttributes\n----------\n{attributes}"
    cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{sections}"
    return cls
