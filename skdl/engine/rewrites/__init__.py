"""Faster forms of stock layers. Each gives the stock layer's result from its own variables."""

from skdl.engine.rewrites.forward import run_chain
from skdl.engine.rewrites.lazy_adam import LazyAdam, is_plain_adam, with_lags
from skdl.engine.rewrites.native import prefers_native, run_native

__all__ = ["LazyAdam", "is_plain_adam", "prefers_native", "run_chain", "run_native", "with_lags"]
