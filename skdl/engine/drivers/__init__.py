"""The little that differs between back ends: compiling, storing, loops and gradients."""

from importlib import import_module
from typing import Any

from skdl.backend import keras

COMPILES = keras.config.backend() in ("tensorflow", "jax")

driver: Any = import_module(f"{__name__}.{keras.config.backend()}") if COMPILES else None
