"""Texts as token ids, in pieces that fit an encoder's window."""

import json
from pathlib import Path

import numpy as np

# Attention costs the square of the length, so a wider window would be slow and hungry.
MAX_WINDOW = 512
_WINDOW_SETTINGS = ("max_position_embeddings", "model_max_length")


class WindowTokenizer:
    def __init__(self, tokenizer: Path, settings: list[Path]) -> None:
        from tokenizers import Tokenizer

        editable = Tokenizer.from_file(tokenizer)
        editable.padding = editable.truncation = None  # many files ask to cut at 128 tokens
        self._tokenizer = editable.compile()
        self.size: int = self._tokenizer.get_vocab_size()
        self.window = _window(settings)
        self._opening, self._closing = self._markers()
        self._room = self.window - len(self._opening) - len(self._closing)
        if self._room < 1:
            raise ValueError(f"its window of {self.window} tokens has no room for a text")

    def windows(self, text: str, max_length: int | None = None) -> list[np.ndarray]:
        """The ids of `text` in as few even pieces as fit, each between the encoder's markers."""
        ids = np.array(self._ids(text)[:max_length], np.int32)
        pieces = (
            [ids] if len(ids) <= self._room else np.array_split(ids, -(-len(ids) // self._room))
        )
        marked = [np.concatenate([self._opening, piece, self._closing]) for piece in pieces]
        return [window for window in marked if len(window)]

    def tokens(self, ids: np.ndarray) -> list[str]:
        return self._tokenizer.decode_tokens(ids.tolist())

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _markers(self) -> tuple[np.ndarray, np.ndarray]:
        """What the tokenizer puts before and after a text, such as [CLS] and [SEP]."""
        bare, marked = self._ids("a"), self._tokenizer.encode("a").ids
        start = marked.index(bare[0])
        return np.array(marked[:start], np.int32), np.array(marked[start + len(bare) :], np.int32)


def _window(settings: list[Path]) -> int:
    configs = [json.loads(path.read_bytes()) for path in settings]
    limits = [config.get(name) for config in configs for name in _WINDOW_SETTINGS]
    return min([MAX_WINDOW, *(limit for limit in limits if isinstance(limit, int) and limit > 0)])
