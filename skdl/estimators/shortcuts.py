"""The graphs that a pickle holds beside a Keras config, with which it predicts in NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import skdl
from skdl.aliases import Config, Source
from skdl.graph import Graph
from skdl.graph.host import MUCH_WORK, products_per_row, run_on_host
from skdl.graph.operations.activations import split_heads
from skdl.graph.rows import fitted_to

if TYPE_CHECKING:
    from skdl.backend import keras


@dataclass(frozen=True)
class Shortcut:
    graph: Graph
    weights: list[np.ndarray]

    def predict(self, x: Source, *, logits: bool) -> np.ndarray | None:
        """None where the model should be built to do it."""
        source = fitted_to(x, self.graph.inputs[0].row_shape)
        if source is None or x.shape[0] * self._image_products >= MUCH_WORK:
            return None
        return run_on_host(self._body if logits else self.graph, self.weights, [source])[0]

    @cached_property
    def _body(self) -> Graph:
        return split_heads(self.graph)[0]

    @cached_property
    def _image_products(self) -> int:
        images = any(len(getattr(n.operation, "positions", ())) == 2 for n in self.graph.nodes)
        return images * products_per_row(self.graph, self.weights)


def shortcut_of(model: keras.Model) -> Shortcut | None:
    """Of the model as it is now."""
    from skdl.engine.inference import portable_reading
    from skdl.engine.variables import view

    if (reading := portable_reading(model)) is None:
        return None
    return Shortcut(reading.graph, [view(weight) for weight in reading.weights])


def members_of(packed: Config) -> list[Config]:
    return [packed, *packed.get("others", ())]


def pack_shortcuts(networks: list[keras.Model], models: Mapping[str, keras.Model]) -> Config:
    """Plain data for `models` over the networks' variables. Empty if NumPy cannot run them all."""
    from skdl.engine.inference import portable_reading

    # The pickle holds the variables already, so a graph gives only their positions.
    variables = [variable for network in networks for variable in network.variables]
    positions = {id(variable): at for at, variable in enumerate(variables)}
    graphs = {}
    for name, model in models.items():
        if (reading := portable_reading(model)) is None:
            return {}
        weights = [w if isinstance(w, np.ndarray) else positions[id(w)] for w in reading.weights]
        graphs[name] = reading.graph.to_plain(), weights
    return {"release": skdl.__version__, "graphs": graphs}


def read_shortcuts(packed: Config) -> dict[str, Shortcut]:
    """Those of a packed model. Another release's operations may mean something else."""
    if packed.get("release") != skdl.__version__:
        return {}
    variables = [value for member in members_of(packed) for value in member["variables"]]
    try:
        return {
            name: Shortcut(
                Graph.from_plain(graph),
                [np.asarray(variables[w] if isinstance(w, int) else w) for w in weights],
            )
            for name, (graph, weights) in packed["graphs"].items()
        }
    except (LookupError, TypeError, ValueError):
        return {}
