"""A network as plain data, and what each of its operations computes. Only `reader` needs Keras."""

from importlib import import_module
from pkgutil import iter_modules

from skdl.graph import operations
from skdl.graph.structure import Graph, Node

for _module in iter_modules(operations.__path__):  # each enters its layers in `READERS`
    import_module(f"{operations.__name__}.{_module.name}")

__all__ = ["Graph", "Node"]
