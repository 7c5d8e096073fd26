"""The documentation that `KerasClassifier` and `KerasRegressor` share."""

PARAMETERS = """\
    model : callable, keras.Model or None, default=None
        A function that returns a model, compiled or not. Its arguments are parameters of the
        wrapper, bare or as ``model__name``. It may also ask for `meta`, `compile_kwargs` and
        `params`. A model is copied for each fit. None uses a subclass's ``_keras_build_fn``.
    build_fn : callable, keras.Model or None, default=None
        The former name of `model`.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights. `history_` starts again.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the build function, the validation split and the order of the rows.
    optimizer : str, keras.Optimizer or class, default="rmsprop"
        For a model that comes uncompiled. Takes settings as ``optimizer__learning_rate``.
    loss : str, callable, keras.Loss, class, list, dict or None, default=None
        For a model that comes uncompiled. Takes settings as ``loss__delta``.
    metrics : list, dict or None, default=None
        For a model that comes uncompiled. Takes settings as ``metrics__0__name``.
    batch_size : int or None, default=None
        Rows in a step. None is 32 or the size that the model fixes, and -1 all rows.
    validation_batch_size : int or None, default=None
        Rows in a validation step, where a fit goes through Keras's own loop.
    verbose : int, default=1
        Anything but 0 shows a progress bar during `fit`.
    callbacks : Callback, class, list, dict or None, default=None
        Keras callbacks. Take settings as ``callbacks__patience`` or ``callbacks__0__patience``.
    validation_split : float, default=0.0
        The share of rows held out: shuffled, and stratified for classes.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    run_eagerly : bool, default=False
        Trains step by step in Python, for debugging.
    epochs : int, default=1
        Passes over the training rows.
    memory : path or None, default=None
        A folder in which training is stored, so that it is not done again. Needs an integer
        `random_state`, a model of stock layers and no callbacks.
{own}
    **kwargs
        Arguments of the build function, and parameters routed by ``model__``, ``fit__``,
        ``predict__``, ``compile__``, ``optimizer__``, ``loss__``, ``metrics__``, ``callbacks__``
        or ``score__``.

    Attributes
    ----------
    model_ : keras.Model
        The trained model.
    history_ : dict of lists
        The loss and metrics of each epoch, by Keras's names.
    feature_encoder_, target_encoder_ : transformer
        The fitted `feature_encoder` and `target_encoder`.
    n_features_in_ : int
        The size of X's second axis.
    feature_names_in_ : ndarray of str
        The columns of X, if it was a DataFrame.
    X_shape_, X_dtype_, y_shape_, y_dtype_, y_ndim_, target_type_, n_outputs_
        What the training data was like. The build function finds the same in `meta`.
"""

CLASSIFIER = (
    """Your own Keras model as a classifier, with SciKeras's interface.

    Parameters
    ----------
"""
    + PARAMETERS.format(
        own="""\
    class_weight : dict, "balanced" or None, default=None
        Weights keyed by label, which multiply `sample_weight`. "balanced" gives every class the
        same total weight."""
    )
    + """\
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        Their number.
    """
)

REGRESSOR = """Your own Keras model as a regressor, with SciKeras's interface.

    Parameters
    ----------
""" + PARAMETERS.format(
    own="""\
    scale_target : bool or "auto", default="auto"
        Trains on a standardised target. `model_`, `history_` and predictions stay in the target's
        own units. "auto" does so when the target is far from unit size, the loss is mean squared
        or absolute error, and the model ends in an untrained linear Dense layer, has no
        regularizer, `add_loss` or weight decay, and is not watched by a callback within epochs."""
)
