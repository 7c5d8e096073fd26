"""Names for the types that Keras, its back ends and scikit-learn leave untyped."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

# An array of NumPy or of the back end, or the stand-in for one while a program is traced.
Tensor: TypeAlias = Any
# A traced or compiled function of tensors.
Function: TypeAlias = Callable[..., list[Tensor]]
# One input or target: an array, a canonical CSR matrix or `Ragged` ids.
Source: TypeAlias = Any
# One of the above, or a list or dict of them.
Nested: TypeAlias = Any
# A Keras layer or operation, in modules that must not import Keras.
Layer: TypeAlias = Any
Optimizer: TypeAlias = Any
Variable: TypeAlias = Any
# What Keras takes for a loss, metric, optimizer or activation: a name, config, function or object.
Identifier: TypeAlias = Any
# Any scikit-learn estimator or Pipeline.
Estimator: TypeAlias = Any
# X or y as a user gives it. DataFrames and rows of unequal length count as array-like.
Matrix: TypeAlias = ArrayLike | sparray | spmatrix
# A pandas or polars DataFrame.
Frame: TypeAlias = Any
# X once it is checked: a numeric array, a canonical CSR matrix or `Sequences`.
Features: TypeAlias = Any
# An array, Series or DataFrame with a row for each point in time.
TimeSeries: TypeAlias = Any
Config: TypeAlias = dict[str, Any]
Shape: TypeAlias = tuple[int, ...]
