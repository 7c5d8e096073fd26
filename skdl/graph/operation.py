"""What the engine needs to know of an operation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from numbers import Real
from typing import Any, ClassVar, Literal

from skdl.aliases import Shape, Tensor

Width = Literal["same", "new", "picked", "fixed"]

# Each takes the reader, the Keras layer and its call's arguments, and returns the output's number.
READERS: dict[str, Callable[..., int]] = {}
OPERATIONS: dict[str, type["Operation"]] = {}


class Unfamiliar(Exception):
    """A short cut does not apply, so Keras's own code takes over."""


def require(*conditions: object) -> None:
    if not all(conditions):
        raise Unfamiliar


def number(setting: object) -> float:
    """A setting may also be a variable, which a callback changes."""
    if not isinstance(setting, Real):
        raise Unfamiliar
    return float(setting)


def reads[LayerReader: Callable[..., int]](*names: str) -> Callable[[LayerReader], LayerReader]:
    """Enter a reader for these stock layers. A name such as "ops.Add" is one of `keras.ops`."""

    def enter(reader: LayerReader) -> LayerReader:
        READERS.update(dict.fromkeys(names, reader))
        return reader

    return enter


class Packed(Enum):
    """What a value is, when its rows lie end to end without padding or zeros."""

    SPARSE = auto()  # the entries of a sparse matrix
    JOINED = auto()  # those, with dense columns beside them
    IDS = auto()
    CODES = auto()  # a whole number for each id. Keras would have arbitrary ones for the padding
    VECTORS = auto()  # an input for which Keras would have NaN as padding
    MASK = auto()  # the positions that are not padding
    WORDS = auto()  # a vector for each id. Keras would have arbitrary ones for the padding
    BLANKED = auto()  # the same, where Keras would have zeros
    PEAKS = auto()  # their maximum, which equals Keras's only where it is positive


@dataclass(frozen=True)
class Value:
    """A tensor among the arguments of a layer."""

    number: int
    shape: tuple[int | None, ...]
    dtype: str
    mask: int | None


@dataclass
class Call:
    """One use of an operation: all that it needs beside its inputs."""

    xp: Any  # the array namespace: `arrays.Arrays` or the engine's `Kernels`
    weights: list[Tensor]  # an operation that changes a weight replaces it here
    mask: Tensor = None  # the positions that are not padding
    packing: Any = None  # the engine's `Packing`, if the input is packed
    real: Tensor = None  # the rows that are not filler
    training: bool = False
    # Takes the position of a rate and a shape. Gives zeros at that rate, and else 1 / (1 - rate).
    keep: Callable[[int, Shape], Tensor] = field(default=lambda which, shape: 1.0)


@dataclass(frozen=True)
class Operation:
    """Fields are part of a program's key, so they hold neither widths nor rates.

    The defaults are the safe ones: no input is packed, and no axis is resized.
    """

    # For each weight, its last axes: as wide as the `i`nput or the `o`utput, or a `t`able of ids.
    weight_axes: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        OPERATIONS[cls.__name__] = cls

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        """Filler rows must not reach the real ones, unless `call.real` is heeded."""
        raise NotImplementedError

    @property
    def width(self) -> Width:
        """Whether the last axis may get spare units, which are zeros and must stay zeros.

        "same" hands the input's on to the output, and "new" makes its own from the weights.
        "picked" keeps its own size, and reads none of the input's spare units.
        """
        return "fixed"

    @property
    def coarsens(self) -> int:
        """How many positions of a packed row become one."""
        return 1

    @property
    def changed_weights(self) -> Sequence[int]:
        """The positions of the weights that `run` replaces."""
        return ()

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed | None:
        """The output's form for packed inputs. Raises `Unfamiliar` if padding would matter."""
        raise Unfamiliar


def position_wise(inputs: list[Packed | None]) -> Packed:
    """The `packed` rule of an operation that treats each position of a text on its own."""
    require(*(form in (Packed.WORDS, Packed.BLANKED, Packed.VECTORS) for form in inputs))
    return Packed.WORDS
