"""A tokenizer and its network, loaded once a process and known by a digest of their files."""

import hashlib
import json
import platform
import re
import threading
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np

from skdl.text.contextual.files import ONNX_FILES, SETTINGS, TOKENIZER, ModelFiles
from skdl.text.contextual.network import Network
from skdl.text.contextual.windows import WindowTokenizer
from skdl.text.vector_file import VectorFile

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_OPEN_ENCODERS = 2
# How an ONNX file names another file that holds weights: the key, then the value's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")

_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Encoder:
    tokenizer: WindowTokenizer
    network: Network
    revision: str | None
    fingerprint: str
    # The fingerprint with whatever else could change the last bit of a vector.
    cache_key: bytes


def open_encoder(model: object, revision: str | None, onnx_file: str | None) -> Encoder:
    _import_libraries()
    files = ModelFiles.locate(model, revision)
    with _loading:  # the threads of a search share one copy
        return _load(files, *list_files(files, onnx_file))


def list_files(
    files: ModelFiles, onnx_file: str | None
) -> tuple[tuple[Path, ...], tuple[Path, ...], tuple[str, ...]]:
    """The tokenizer and the weights; the settings; and stamps that change when any of them does."""
    tokenizer = files.require(TOKENIZER)
    onnx = files.require(*([onnx_file] if onnx_file else ONNX_FILES))
    folder = onnx.parent.relative_to(tokenizer.parent)
    more = _weight_files(onnx, VectorFile(onnx).stamp())
    content = (tokenizer, onnx, *(files.require((folder / name).as_posix()) for name in more))
    settings = tuple(filter(None, map(files.find, SETTINGS)))
    return content, settings, tuple(VectorFile(path).stamp() for path in content + settings)


def _import_libraries() -> None:
    try:
        for name in _LIBRARIES:
            import_module(name)
    except ImportError as error:
        raise ImportError(
            f"ContextualVectorizer needs {name} ({error}). Install skdl's extra `contextual`: "
            'in the clone of skdl, run pip install ".[contextual]".'
        ) from error


@lru_cache(16)
def _weight_files(onnx: Path, stamp: str) -> list[str]:
    content = onnx.read_bytes()
    names = {content[at.end() : at.end() + ord(at[1])] for at in _LOCATION.finditer(content)}
    return sorted(name.decode() for name in names)


@lru_cache(_OPEN_ENCODERS)
def _load(
    files: ModelFiles, content: tuple[Path, ...], settings: tuple[Path, ...], stamps: object
) -> Encoder:
    import onnxruntime

    try:
        reading = "the tokenizer"
        tokenizer = WindowTokenizer(content[0], list(settings))
        reading = content[1].name
        network = Network(content[1], tokenizer.size)
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ValueError(
            f"Cannot use {reading} of model={files.model!r}: {error}. It must be a text encoder, "
            f"exported for feature extraction. If a file in '{content[0].parent}' is damaged, or "
            "is only a Git LFS pointer, download it again."
        ) from error
    fingerprint = _digest([tokenizer.window, *map(_file_digest, content)])
    processor = platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions")
    key = _digest([fingerprint, onnxruntime.__version__, processor])
    return Encoder(tokenizer, network, files.revision, fingerprint, key.encode())


def _file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
