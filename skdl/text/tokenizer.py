"""Splits text as GloVe's corpus was split, preferring the spellings that the vectors have."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

# Python's \w leaves out combining marks, without which many scripts fall apart.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x3100)) if unicodedata.category(c)[0] == "M")
_LETTERS = rf"[\w{_MARKS}]++"
_CLITIC = r"(?i:'(?:s|re|ve|ll|d|m))"
_PIECE = re.compile(
    rf"({_LETTERS}(?:[-'./&:,]{_LETTERS})*+(?:\.(?!\.))?)|({_CLITIC}\b|\.\.\.|--|\S)"
)
_ENDS_IN_CLITIC = re.compile(rf"(.*?)((?i:n't)|{_CLITIC})")
_INITIALS = re.compile(r"(?:[^\W\d_]\.){2,}")
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)+")
_SEPARATORS = [re.compile(f"([{marks}])") for marks in ("/&", "-", ".,:", "'")]
_ACCENT = re.compile("[\u0300-\u036f]")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("‘’ʼ´", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("‐‑", "-")
    | dict.fromkeys("–—", "--")
    | {"…": "...", "\u200b": " "}
    | dict.fromkeys("\u00ad\ufeff\ufe0f", "")
)


def split_chunks(text: str) -> list[str]:
    """The runs between spaces. They repeat, so each is worth tokenizing only once."""
    return (_LINE_BREAK_TAG.sub(" ", text) if "<" in text else text).split()


@dataclass
class Tokenizer:
    """Splits chunks into tokens.

    `rank` gives a word's place in the vectors, or None. A word whose rank decides anything is
    always among the tokens returned. So a vocabulary that keeps the training tokens splits the
    training texts just as the whole table did.
    """

    rank: Callable[[str], int | None]

    def __call__(self, chunk: str) -> list[str]:
        if not chunk.isascii():
            chunk = unicodedata.normalize("NFC", chunk.translate(_PLAIN_FORMS))
        elif chunk.isalnum():
            return [chunk]
        if not chunk.endswith(".") and (known := self._spelling(chunk)):
            return [known]
        if chunk.endswith((".", ",")) and chunk.isascii() and chunk[:-1].isalnum():  # a shortcut
            return self._split_word(chunk) if chunk[-1] == "." else [chunk[:-1], ","]
        tokens: list[str] = []
        for word, mark in _PIECE.findall(chunk):
            tokens += self._split_word(word) if word else [mark]
        return tokens

    def _spelling(self, word: str) -> str | None:
        """The form of `word` that the vectors have: as it is, decomposed, or without accents."""
        if self.rank(word) is not None:
            return word or None
        if word.isascii():
            return None
        decomposed = unicodedata.normalize("NFD", word)
        forms = decomposed, _ACCENT.sub("", decomposed)
        return next((form for form in forms if form and self.rank(form) is not None), None)

    def _split_word(self, word: str, level: int = 0) -> list[str]:
        if word.isascii() and word.isalnum():
            return [word]
        if word.endswith("."):
            if self._is_abbreviation(word):
                return [word]
            return [*self._split_word(word[:-1], level), "."]
        if known := self._spelling(word):
            return [known]
        if level == len(_SEPARATORS) or _NUMBER.fullmatch(word):
            return [word]
        if "'" in word and (ending := _ENDS_IN_CLITIC.fullmatch(word)):
            stem, clitic = ending.groups()
            # One level down bounds the recursion, and "shouldn't've" still splits in three.
            return [*self._split_word(stem, level + 1), clitic] if stem else [clitic]
        tokens: list[str] = []
        for place, part in enumerate(_SEPARATORS[level].split(word)):
            if part:
                tokens += [part] if place % 2 else self._split_word(part, level + 1)
        return tokens

    def _is_abbreviation(self, word: str) -> bool:
        """GloVe has both "mr." and "no.", but only the first is more common with its stop."""
        with_stop, without = self.rank(word), self.rank(word[:-1])
        if without is not None:
            return with_stop is not None and with_stop < without
        return with_stop is not None or bool(_INITIALS.fullmatch(word))
