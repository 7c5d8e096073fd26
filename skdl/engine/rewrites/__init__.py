"""Faster forms of stock layers. Each gives the stock layer's result from its own variables."""

from skdl.engine.rewrites.forward import run_chain

__all__ = ["run_chain"]
