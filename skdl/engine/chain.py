"""Recognises models that are one run of familiar layers, which the engine may pad and rewrite."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.engine.blueprint import Config
from skdl.engine.data import Ragged

RECURRENT = ("LSTM", "GRU", "SimpleRNN", "Bidirectional")
# Layers that treat each position of a sequence, and each row, on its own.
_POSITION_WISE = {"Dense", "Activation", "ReLU", "LeakyReLU", "ELU", "Dropout", "NanToNum"}
_ROW_WISE = _POSITION_WISE | {
    *("Flatten", "Reshape", "Rescaling", "Softmax", "PReLU", "LayerNormalization", "Embedding"),
    *("SpatialDropout1D", "SpatialDropout2D", "GaussianNoise", "GaussianDropout", "AlphaDropout"),
    *("GlobalMaxPooling1D", "GlobalMaxPooling2D"),
    *("GlobalAveragePooling1D", "GlobalAveragePooling2D"),
}


@dataclass(frozen=True)
class Link:
    """One layer. The kind "Blank" is `ops.where(is_token, x, 0)`."""

    kind: str
    position: int  # in the config's list of layers
    config: Config
    masked: bool = False  # whether it is told which positions are padding

    @property
    def cells(self) -> list[Config]:
        """The configs of a Bidirectional layer's halves, or of any other layer itself."""
        if self.kind != "Bidirectional":
            return [self.config]
        return [self.config[half]["config"] for half in ("layer", "backward_layer")]

    @property
    def is_plain_relu(self) -> bool:
        bent = any(map(self.config.get, ("negative_slope", "threshold")))
        return self.kind == "ReLU" and self.config["max_value"] is None and not bent


@dataclass(frozen=True)
class Chain:
    links: tuple[Link, ...]
    # Whether padding tokens provably change nothing, so that they need not be computed.
    ignores_padding: bool
    row_shape: tuple[int | None, ...]

    @property
    def uses_masks(self) -> bool:
        return any(link.masked or link.kind == "Blank" for link in self.links)

    def takes(self, x: Any) -> bool:
        """Rows of another shape are left to Keras, which adds or drops a last axis, or refuses."""
        if len(x.shape) != len(self.row_shape) + 1:
            return False
        sizes = zip(self.row_shape, x.shape[1:], strict=True)
        return isinstance(x, Ragged) or all(wanted in (None, size) for wanted, size in sizes)

    def skips_padding(self, x: Any) -> bool:
        """Whether these ids give the same result without their padding."""
        # Padding inside an array's row can be dropped, unless a convolution would have spanned it.
        droppable = isinstance(x, np.ndarray) and all(link.kind != "Conv1D" for link in self.links)
        return self.ignores_padding and (isinstance(x, Ragged) or droppable)

    def layers(self, model: keras.Model) -> list[Any]:
        """The model's own layer for each link."""
        return _layers(model, self.links)


def _layers(model: keras.Model, links: Sequence[Link]) -> list[Any]:
    if isinstance(model, keras.Sequential):
        return list(model.layers)
    return [model.operations[link.position] for link in links]


def read_chain(model: keras.Model, config: Config) -> Chain | None:
    """The chain that a model of stock layers forms, if it forms one."""
    sequential = isinstance(model, keras.Sequential)
    links = _sequential_links(config) if sequential else _functional_links(config)
    if not links or len(model.outputs[0].shape) != 2:
        return None
    links = _with_implicit_masks(links, _layers(model, links))
    if not all(map(_is_familiar, links)) or any(link.kind == "Embedding" for link in links[1:]):
        return None
    return Chain(tuple(links), _ignores_padding(links), model.inputs[0].shape[1:])


def _sequential_links(config: Config) -> list[Link] | None:
    source, *entries = config["layers"]
    if source["class_name"] != "InputLayer":
        return None
    return [Link(each["class_name"], at, each["config"]) for at, each in enumerate(entries, 1)]


def _with_implicit_masks(links: list[Link], layers: list[Any]) -> list[Link]:
    """A config does not show the mask that `mask_zero` hands from layer to layer."""
    marked, masked = [], False
    for link, layer in zip(links, layers, strict=True):
        marked.append(replace(link, masked=link.masked or masked))
        hands_on = getattr(layer, "supports_masking", False)  # which operations lack
        masked = link.config.get("mask_zero") or (
            masked and hands_on and len(layer.output.shape) == 3
        )
    return marked


def _functional_links(config: Config) -> list[Link] | None:
    source, *entries = config["layers"]
    previous = source["name"]
    flat_masks: set[str] = set()
    wide_masks: set[str] = set()
    links: list[Link] = []
    for position, entry in enumerate(entries, 1):
        if len(entry["inbound_nodes"]) != 1:
            return None
        node, kind, settings = entry["inbound_nodes"][0], entry["class_name"], entry.get("config")
        arguments = [_source(argument) for argument in node["args"]]
        options = {name: _source(value) for name, value in node["kwargs"].items()}
        mask = options.pop("mask", None)
        if options or mask not in (None, *flat_masks):
            return None
        if kind == "NotEqual" and arguments == [source["name"], 0]:
            flat_masks.add(entry["name"])
        elif kind == "ExpandDims" and arguments[0] in flat_masks and settings["axis"] == -1:
            wide_masks.add(entry["name"])
        else:
            if kind == "Where" and arguments[0] in wide_masks and arguments[1:] == [previous, 0]:
                kind = "Blank"
            elif arguments != [previous]:
                return None
            links.append(Link(kind, position, settings or {}, mask is not None))
            previous = entry["name"]
    outputs = keras.tree.flatten(config["output_layers"])
    plain = not any(isinstance(config[end], dict) for end in ("input_layers", "output_layers"))
    return links if plain and outputs == [previous, 0, 0] else None


def _source(argument: Any) -> Any:
    """The name of the layer that made a tensor. Other arguments stand for themselves."""
    if isinstance(argument, dict) and argument.get("class_name") == "__keras_tensor__":
        return argument["config"]["keras_history"][0]
    return argument if not isinstance(argument, dict | list) else repr(argument)


def _is_familiar(link: Link) -> bool:
    config = link.config
    dtype = config.get("dtype") or "float32"
    if (dtype if isinstance(dtype, str) else dtype["config"].get("name")) != "float32":
        return False
    special = ("activity_regularizer", "lora_rank", "noise_shape", "quantization_config")
    if any(map(config.get, special)) or config.get("data_format") == "channels_first":
        return False
    match link.kind:
        case "Conv1D" | "Conv2D":
            return {*config["strides"], *config["dilation_rate"], config["groups"]} == {1}
        case "MaxPooling1D" | "MaxPooling2D":
            return tuple(config["pool_size"]) == tuple(config["strides"])
        case "BatchNormalization":
            return config["axis"] == -1 and not config.get("renorm")
        case "Bidirectional":
            halves = config["layer"], config["backward_layer"]
            return config["merge_mode"] == "concat" and all(
                _is_plain_recurrence(half["class_name"], half["config"], backwards)
                for half, backwards in zip(halves, (False, True), strict=True)
            )
        case "LSTM" | "GRU" | "SimpleRNN":
            return _is_plain_recurrence(link.kind, config, backwards=False)
        case "Softmax" | "LayerNormalization":
            return config["axis"] in (-1, [-1]) and not link.masked
    return link.kind in _ROW_WISE or link.kind == "Blank"


def _is_plain_recurrence(kind: str, config: Config, backwards: bool) -> bool:
    special = ("stateful", "return_state", "dropout", "recurrent_dropout", "activity_regularizer")
    return (
        kind in RECURRENT
        and config["go_backwards"] == backwards
        and config["use_bias"]
        and config.get("reset_after", True)
        and not any(map(config.get, special))
    )


def _ignores_padding(links: list[Link]) -> bool:
    if links[0].kind != "Embedding":
        return False
    for before, link, after in zip(links, links[1:], links[2:], strict=False):
        if link.kind == "GlobalMaxPooling1D":
            # The blanks' zeros take part in the maximum, which a plain ReLU then hides.
            return before.kind == "Blank" and after.is_plain_relu and not link.config["keepdims"]
        if link.kind == "GlobalAveragePooling1D":
            return link.masked and not link.config["keepdims"]
        if link.kind == "Conv1D":
            safe = before.kind == "Blank" and link.config["padding"] == "same"
        elif link.kind in (*RECURRENT, "BatchNormalization"):
            safe = link.masked
        else:
            safe = link.kind in _POSITION_WISE or link.kind == "Blank"
        if not safe:
            return False
        if link.kind in RECURRENT and not link.cells[0]["return_sequences"]:
            return True
    return False
