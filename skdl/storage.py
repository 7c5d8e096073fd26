"""The format version that every pickled skdl estimator carries."""

from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 2
_FORMAT_KEY = "_skdl_format"


class VersionedEstimator(BaseEstimator):
    """Stamps pickles with the format version, and refuses those of a later format."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _FORMAT_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_FORMAT_KEY)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was pickled in skdl's format {version}, but this "
                f"skdl reads formats up to {FORMAT_VERSION}. Upgrade skdl to open it."
            )
        super().__setstate__(state)
