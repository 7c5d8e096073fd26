"""Stores the state of a run on disk, so that a later run goes on from it."""

import json
import os
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skdl.engine.plan import Progress

SECONDS_BETWEEN_SAVES = 10.0


class Checkpoints:
    """The stored states of one run: a folder of `<epochs>.npz` files, which hold no code."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        self._interim: Path | None = None

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def load(
        self, epochs: int, shapes: Sequence[tuple[int, ...]]
    ) -> tuple[Progress, list[np.ndarray]] | None:
        """The furthest sound state that has run for at most `epochs`."""
        stored = [int(path.stem) for path in self._folder.glob("*.npz") if path.stem.isdecimal()]
        for count in sorted((count for count in stored if count <= epochs), reverse=True):
            try:
                progress, values = _read(self._folder / f"{count}.npz")
            except Exception:  # damage shows up as any of a dozen errors; zip checksums catch it
                continue
            if progress.epochs == count and [value.shape for value in values] == list(shapes):
                return progress, values
        return None

    def save(self, progress: Progress, values: list[np.ndarray], *, final: bool) -> None:
        started, path = time.monotonic(), self._folder / f"{progress.epochs}.npz"
        try:
            _write(path, progress, values)
            if self._interim:
                self._interim.unlink(missing_ok=True)
            self._interim = None if final else path
        except OSError as error:
            warnings.warn(
                f"Training goes on, but its state is not stored in {self._folder.parent}: "
                f"{error.strerror}. Free some space there, or choose another memory folder.",
                stacklevel=1,
            )
        # Saving never takes more than a twentieth of the time.
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_SAVES, 20 * (now - started))


def _write(path: Path, progress: Progress, values: list[np.ndarray]) -> None:
    notes = {**vars(progress), "best_weights": len(progress.best_weights)}
    text = json.dumps(notes, default=np.ndarray.tolist)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        np.savez(draft, np.frombuffer(text.encode(), np.uint8), *progress.best_weights, *values)
        os.replace(draft, path)


def _read(path: Path) -> tuple[Progress, list[np.ndarray]]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        text, *arrays = (archive[f"arr_{number}"] for number in range(len(archive)))
    notes = json.loads(text.tobytes())
    best = notes.pop("best_weights")
    return Progress(**notes, best_weights=arrays[:best]), arrays[best:]
