"""The vectors of many windows: from the cache where it has them, else encoded in batches."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
from joblib import cpu_count

from skdl.environment import core_share
from skdl.text.contextual.encoder import Encoder
from skdl.text.contextual.store import Store

BATCH_TOKENS = 256  # larger batches are no faster on a processor
PROGRESS_DELAY = 1.0
_SHARES = 16
_LONG_WINDOW = 64  # one such window is as fast alone as in a batch
_WAIT_PER_TOKEN = 1e-3
_MEAN = b"mean"

# Takes the numbers of the windows that have the same ids, and their result.
Receiver = Callable[[list[int], np.ndarray], None]


class Encoding:
    """One pass over `windows`. A result is float16 vectors or, if `pooled`, their float32 mean."""

    def __init__(
        self, encoder: Encoder, store: Store, windows: list[np.ndarray], pooled: bool
    ) -> None:
        self.network, self.store, self.pooled = encoder.network, store, pooled
        self.ids: dict[bytes, np.ndarray] = {}
        self.places: dict[bytes, list[int]] = defaultdict(list)
        for place, ids in enumerate(windows):
            key = hashlib.sha256(encoder.cache_key + ids.tobytes()).digest()
            self.ids[key] = ids
            self.places[key].append(place)
        # A search may want both forms, but unused token vectors must not flush the means.
        token_bytes = 2 * self.network.dim * self._count_tokens(list(self.ids))
        self.keeps_tokens = not pooled or token_bytes <= store.max_bytes / 4

    def run(self, receive: Receiver, verbose: bool) -> None:
        missing = self._recall(list(self.ids), receive)
        if not missing:
            return
        with ExitStack() as stack:
            pool = ThreadPoolExecutor(core_share() or cpu_count())
            stack.callback(pool.shutdown, cancel_futures=True)
            if verbose:
                from tqdm.auto import tqdm

                total = self._count_tokens(missing)
                bar = tqdm(desc="Encoding", total=total, unit="token", delay=PROGRESS_DELAY)
                stack.enter_context(bar)
            for done in self._share_out(missing, receive, pool):
                if verbose:
                    bar.update(done)

    def _share_out(
        self, keys: list[bytes], receive: Receiver, pool: ThreadPoolExecutor
    ) -> Iterator[int]:
        """Does the work, and yields the numbers of tokens done.

        The workers of a search arrive together with much the same texts. Each takes the shares
        that no other is working on, and then finds the rest in the cache.
        """
        shares = defaultdict(list)
        for key in keys:
            length = len(self.ids[key])
            shares[(length if length < _LONG_WINDOW else key[0]) % _SHARES].append(key)
        for last_round in (False, True):
            for share, wanted in list(shares.items()):
                tokens = self._count_tokens(wanted)
                # Waiting must not take much longer than the work would.
                with self.store.turn(share, last_round * tokens * _WAIT_PER_TOKEN) as free:
                    if free or last_round:
                        missing = self._recall(shares.pop(share), receive)
                        yield tokens - self._count_tokens(missing)
                        yield from self._encode(missing, receive, pool)

    def _recall(self, keys: list[bytes], receive: Receiver) -> list[bytes]:
        """Hands over what the cache has, and returns the keys that it lacks."""
        missing = []
        for key in keys:
            if self.pooled and (content := self.store.get(key + _MEAN)):
                receive(self.places[key], np.frombuffer(content, np.float32))
            elif content := self.store.get(key):
                vectors = np.frombuffer(content, np.float16).reshape(-1, self.network.dim)
                receive(self.places[key], _mean(vectors) if self.pooled else vectors)
            else:
                missing.append(key)
        return missing

    def _encode(
        self, keys: list[bytes], receive: Receiver, pool: ThreadPoolExecutor
    ) -> Iterator[int]:
        batches = self._batches(keys)
        stacked = (np.stack([self.ids[key] for key in batch]) for batch in batches)
        for batch, rows in zip(batches, pool.map(self.network, stacked), strict=True):
            entries = {}
            for key, vectors in zip(batch, rows, strict=True):
                result = _mean(vectors) if self.pooled else vectors
                receive(self.places[key], result)
                if self.keeps_tokens:
                    entries[key] = vectors.tobytes()
                if self.pooled:
                    entries[key + _MEAN] = result.tobytes()
            self.store.put(entries)
            yield self._count_tokens(batch)

    def _batches(self, keys: list[bytes]) -> list[list[bytes]]:
        """Windows of exactly one length go together: padding would cost time, and may leak."""
        by_length = defaultdict(list)
        for key in keys:
            by_length[len(self.ids[key])].append(key)
        batches = []
        for length, group in sorted(by_length.items(), reverse=True):
            together = len(group) > 1 and self.network.keeps_rows_apart
            rows = max(BATCH_TOKENS // length, 1) if together else 1
            batches += [group[start : start + rows] for start in range(0, len(group), rows)]
        return batches

    def _count_tokens(self, keys: list[bytes]) -> int:
        return sum(len(self.ids[key]) for key in keys)


def _mean(vectors: np.ndarray) -> np.ndarray:
    return vectors.mean(axis=0, dtype=np.float32)
