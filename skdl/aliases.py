"""Names for the types that Keras and its back ends leave untyped."""

from typing import Any, TypeAlias

# An array of NumPy or of the back end, or the stand-in for one while a program is traced.
Tensor: TypeAlias = Any
# One input or target: an array, a canonical CSR matrix or `Ragged` ids.
Source: TypeAlias = Any
# One of the above, or a list or dict of them.
Nested: TypeAlias = Any
# A Keras layer or operation, in modules that must not import Keras.
Layer: TypeAlias = Any
Config: TypeAlias = dict[str, Any]
Shape: TypeAlias = tuple[int, ...]
