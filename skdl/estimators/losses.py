"""What a loss needs of the output layer and of the target."""

import numpy as np

from skdl.estimators.parameters import name_of

# All names are as `name_of` gives them.
BERNOULLI = ("binarycrossentropy", "bce", "binaryfocalcrossentropy")
PERCENTAGE = ("mape", "meanabsolutepercentageerror")
LOGARITHMIC = ("msle", "meansquaredlogarithmicerror")
_OF_DIFFERENCES = (
    *("auto", "mse", "meansquarederror", "mae", "meanabsoluteerror"),
    *("huber", "logcosh", "quantile"),
)
_OF_DISTRIBUTIONS = ("kld", "kldivergence", "cosinesimilarity")
# On one column these lean towards the first class.
_LOPSIDED = (*PERCENTAGE, *LOGARITHMIC, "squaredhinge")
_PROBED_ROWS = 64


def compares_classes(loss: object) -> bool:
    """Whether this is one of Keras's losses that read a row as a choice among its columns."""
    name = name_of(loss)
    return name.removeprefix("sparse").startswith("categorical") or name in _OF_DISTRIBUTIONS


def needs_both_classes(loss: object) -> bool:
    """Whether two classes need a column each. Any loss that is not known by name is tried."""
    if name_of(loss) in (*BERNOULLI, *_OF_DIFFERENCES):
        return False
    if "categorical" in name_of(loss) or name_of(loss) in (*_OF_DISTRIBUTIONS, *_LOPSIDED):
        return True
    labels = np.array([[0.0], [1.0]])
    right, both_yes, both_no = (
        _try(loss, labels, np.array(guess)[:, None]) for guess in ([0.2, 0.8], [0.8] * 2, [0.2] * 2)
    )
    return not (right < both_yes and right < both_no)


def ignores_shifts(loss: object, y: np.ndarray) -> bool:
    """Whether the loss stays the same when targets like `y` and their predictions move alike."""
    if name_of(loss) in _OF_DIFFERENCES:
        return True
    if name_of(loss) in (*PERCENTAGE, *LOGARITHMIC, *BERNOULLI, "poisson"):
        return False
    ranks = np.linspace(0, len(y) - 1, _PROBED_ROWS).astype(int)
    targets = np.sort(y, axis=0)[ranks].astype(np.float32)
    # Constant targets, too, need predictions that miss them.
    spread = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1)
    guesses = np.roll(targets, _PROBED_ROWS // 3, axis=0) + spread
    here = _try(loss, targets, guesses)
    shifts = targets.mean(axis=0) + spread, targets.mean(axis=0) - 5 * spread
    return all(
        np.isclose(_try(loss, targets - shift, guesses - shift), here, rtol=1e-3, atol=0)
        for shift in shifts
    )


def _try(loss: object, targets: np.ndarray, guesses: np.ndarray) -> float:
    """The mean loss, or NaN if it cannot be worked out for these arrays."""
    from skdl.backend import keras, ops

    tensors = [ops.convert_to_tensor(each, "float32") for each in (targets, guesses)]
    try:
        return float(np.mean(ops.convert_to_numpy(keras.losses.get(loss)(*tensors))))
    except Exception:  # a loss that is broken outright raises again in training
        return np.nan
