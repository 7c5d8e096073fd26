"""Raw text to a frozen encoder's vectors: one for each token, or one for each text."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdl.aliases import Config
from skdl.checks import check_choice, check_integer, check_number
from skdl.sequences import offsets_of
from skdl.storage import VersionedEstimator
from skdl.text.contextual.encoder import Encoder, list_files, open_encoder
from skdl.text.contextual.encoding import Encoding, Receiver
from skdl.text.contextual.files import ModelFiles, as_folder
from skdl.text.contextual.store import Store
from skdl.text.texts import check_texts, tag_as_text_vectorizer
from skdl.text.token_vectors import TokenVectors

_GB = 10**9
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(repr=False, eq=False)
class ContextualVectorizer(TransformerMixin, VersionedEstimator):
    """Turn texts into the vectors of a frozen pretrained encoder.

    It learns nothing from the data. Each text is encoded once, and kept in a cache on disk that
    clones and worker processes share. It needs the extra ``contextual``.

    Parameters
    ----------
    model : str or path, default="Xenova/all-MiniLM-L6-v2"
        A Hugging Face name, which is downloaded once, or a folder. It must hold ``tokenizer.json``
        and an ONNX file. No code from it is ever run.
    pooling : {"mean"} or None, default=None
        None gives `TokenVectors`, for skdl's networks. ``"mean"`` gives a float32 array with the
        mean of each text's token vectors, for any estimator.
    max_length : int or None, default=None
        Keep only this many tokens from the start of each text, markers such as ``[CLS]`` aside.
        None cuts nothing: a text longer than the encoder's window is encoded in pieces.
    revision : str or None, default=None
        A branch, tag or commit of a Hugging Face model. None takes the main branch, as it was
        when it was downloaded.
    onnx_file : str or None, default=None
        The ONNX file's path within the model, such as ``"onnx/model_quantized.onnx"``. None takes
        ``onnx/model.onnx`` or else ``model.onnx``.
    max_gb : float, default=1.5
        `transform` refuses, before it encodes anything, to make larger `TokenVectors`.
    cache_gb : float, default=4.0
        The size of the cache, beyond which its oldest entries go. The cache holds data derived
        from your texts. With 0 nothing is read from it or written to it.
    verbose : int, default=0
        Above 0, encoding that takes over a second shows a progress bar.

    Attributes
    ----------
    embedding_dim_ : int
        The length of a vector.
    window_ : int
        The most tokens that the encoder reads at once, markers included.
    revision_ : str or None
        The commit that `transform` uses, wherever it runs. None for a folder.
    fingerprint_ : str
        A digest of the weights and the tokenizer. `transform` refuses any others.
    """

    model: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2"
    _: KW_ONLY
    pooling: str | None = None
    max_length: int | None = None
    revision: str | None = None
    onnx_file: str | None = None
    max_gb: float = 1.5
    cache_gb: float = 4.0
    verbose: int = 0

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Load the encoder and pin its version. The texts `X` are only checked; `y` is ignored."""
        self._check_parameters()
        if not check_texts(X):
            raise ValueError("X holds no texts; fit needs at least one.")
        encoder = open_encoder(self.model, self.revision, self.onnx_file)
        self.embedding_dim_, self.window_ = encoder.network.dim, encoder.tokenizer.window
        self.revision_, self.fingerprint_ = encoder.revision, encoder.fingerprint
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> TokenVectors | np.ndarray:
        """Load the encoder and return the vectors of the texts `X`. `y` is ignored."""
        texts = check_texts(X)
        return self.fit(texts)._transform(texts)

    def transform(self, X: Iterable[str]) -> TokenVectors | np.ndarray:
        """Return the vectors of `X`: a list, array, Series or one-column DataFrame of texts."""
        return self._transform(check_texts(X))

    @available_if(lambda self: self.pooling is None)
    def inverse_transform(self, X: TokenVectors) -> list[list[str]]:
        """Return the tokens of each row of `X`, one for each vector. Only without `pooling`."""
        tokenizer = self._encoder().tokenizer
        if not isinstance(X, TokenVectors) or X.fingerprint != self.fingerprint_:
            raise ValueError(f"X must be TokenVectors from this encoder; got {X!r:.80}.")
        return [tokenizer.tokens(X.ids[start:stop]) for start, stop in pairwise(X.offsets)]

    @available_if(lambda self: self.pooling is not None)
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return ``contextualvectorizer0``, ... with `pooling`. `input_features` is ignored."""
        check_is_fitted(self, "fingerprint_")
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.embedding_dim_)], dtype=object)

    def _check_parameters(self) -> None:
        if self.pooling is not None:
            check_choice("pooling", self.pooling, ("mean",))
        if self.max_length is not None:
            check_integer("max_length", self.max_length)
        for name in ("revision", "onnx_file"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ValueError(f"{name} must be a string or None; got {value!r}.")
        check_number("max_gb", self.max_gb, allow_zero=False)
        check_number("cache_gb", self.cache_gb)
        if not isinstance(self.verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be an integer; got {self.verbose!r}.")

    def _encoder(self) -> Encoder:
        check_is_fitted(self, "fingerprint_")
        self._check_parameters()
        encoder = open_encoder(self.model, self.revision_ or self.revision, self.onnx_file)
        if encoder.fingerprint != self.fingerprint_:
            raise ValueError(
                f"model={self.model!r} has other weights or another tokenizer than this "
                "ContextualVectorizer was fitted with, so later steps would misread its vectors. "
                "Set model and onnx_file to the original files, or fit the whole pipeline again."
            )
        return encoder

    def _transform(self, texts: list[str]) -> TokenVectors | np.ndarray:
        encoder = self._encoder()
        windows, rows = [], []
        for row, text in enumerate(texts):
            if not text.isascii() and _SURROGATE.search(text):
                raise ValueError(
                    f"Row {row} of X holds half of a surrogate pair, which is no character. Clean "
                    'it with text.encode(errors="replace").decode().'
                )
            pieces = encoder.tokenizer.windows(text, self.max_length)
            windows += pieces
            rows += [row] * len(pieces)
        sizes = np.array([len(window) for window in windows], np.int64)
        lengths = np.bincount(np.array(rows, np.int64), sizes, len(texts)).astype(np.int64)
        if self.pooling is None:
            return self._token_vectors(encoder, windows, lengths)

        means = np.empty((len(windows), self.embedding_dim_), np.float32)
        self._encode(encoder, windows, means.__setitem__)
        shares = (sizes / lengths[rows]).astype(np.float32)
        return csr_array((shares, (rows, range(len(rows)))), (len(texts), len(rows))) @ means

    def _token_vectors(
        self, encoder: Encoder, windows: list[np.ndarray], lengths: np.ndarray
    ) -> TokenVectors:
        starts = offsets_of([len(window) for window in windows])
        if (needed := 2 * self.embedding_dim_ * starts[-1] / _GB) > self.max_gb:
            raise ValueError(
                f"The vectors of these {len(lengths):,} texts' {starts[-1]:,} tokens would take "
                f"{needed:.3g} GB, over max_gb={self.max_gb}. Set pooling='mean' for one vector a "
                "text, cut the texts with max_length, pass fewer at a time, or raise max_gb if "
                "you have the memory."
            )
        values = np.empty((starts[-1], self.embedding_dim_), np.float16)

        def receive(places: list[int], vectors: np.ndarray) -> None:
            for place in places:
                values[starts[place] : starts[place + 1]] = vectors

        self._encode(encoder, windows, receive)
        ids = np.concatenate([np.empty(0, np.int32), *windows])
        return TokenVectors(values, offsets_of(lengths), ids, self.fingerprint_)

    def _encode(self, encoder: Encoder, windows: list[np.ndarray], receive: Receiver) -> None:
        with closing(Store(int(self.cache_gb * _GB))) as store:
            encoding = Encoding(encoder, store, windows, pooled=self.pooling is not None)
            encoding.run(receive, self.verbose > 0)

    def __sklearn_tags__(self) -> Tags:
        return tag_as_text_vectorizer(super().__sklearn_tags__())

    def __getstate__(self) -> Config:
        state = super().__getstate__()
        # A pipeline's memory knows a step by its pickle, which must change when the files do.
        if "fingerprint_" not in state and (folder := as_folder(self.model)):
            with suppress(OSError, TypeError, ValueError):  # mistakes are for `fit` to report
                state["_file_stamp"] = list_files(ModelFiles(str(folder)), self.onnx_file)[-1]
        return state

    def __setstate__(self, state: Config) -> None:
        super().__setstate__({name: v for name, v in state.items() if name != "_file_stamp"})
