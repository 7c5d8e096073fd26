"""Names for the types that Keras, its back ends and scikit-learn leave untyped."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

# An array of NumPy or of the back end, or the stand-in for one while a program is traced.
type Tensor = Any
# A traced or compiled function of tensors.
type Function = Callable[..., list[Tensor]]
# One input or target: an array, a canonical CSR matrix or `Ragged` ids.
type Source = Any
# One of the above, or a list or dict of them.
type Nested = Any
# A Keras layer or operation, in modules that must not import Keras.
type Layer = Any
type Optimizer = Any
type Variable = Any
# What Keras takes for a loss, metric, optimizer or activation: a name, config, function or object.
type Identifier = Any
# Any scikit-learn estimator or Pipeline.
type Estimator = Any
# X or y as a user gives it. DataFrames and rows of unequal length count as array-like.
type Matrix = ArrayLike | sparray | spmatrix
# A pandas or polars DataFrame.
type Frame = Any
# X once it is checked: a numeric array, a canonical CSR matrix or `Sequences`.
type Features = Any
# An array, Series or DataFrame with a row for each point in time.
type TimeSeries = Any
type Config = dict[str, Any]
type Shape = tuple[int, ...]
