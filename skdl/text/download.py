"""Vector files known by their gensim-data name."""

import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

from filelock import FileLock

from skdl.checks import suggest

_NAME = re.compile(r"\w+(?:-\w+)+", re.ASCII)


def is_data_name(vectors: str) -> bool:
    return bool(_NAME.fullmatch(vectors)) and not Path(vectors).is_file()


def from_gensim(module: str) -> ModuleType:
    try:
        return import_module(f"gensim.{module}")
    except ModuleNotFoundError as error:
        raise ImportError(
            "load_vectors, and vectors given by name, need gensim. skdl installs it only on Python "
            "3.13 and older. Use such a Python, or give a vectorizer the path of a vector file."
        ) from error


def fetch(name: str) -> Path:
    """The file of a gensim-data model, downloaded unless it is on disk."""
    downloader = from_gensim("downloader")

    # gensim's own look-up goes to the network even for a model that it has.
    path = Path(downloader.BASE_DIR, name, f"{name}.gz")
    if path.is_file():
        return path
    try:
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        # The workers of a search all arrive here at once, and each of gensim's calls rewrites
        # one index, whatever the name.
        with FileLock(Path(downloader.BASE_DIR, "download.lock")):
            if path.is_file():
                return path
            if name in (models := downloader.info()["models"]):
                path = Path(downloader.load(name, return_path=True))
    except Exception as error:  # gensim raises bare Exceptions
        raise _unreachable(name, path, error) from error
    if name not in models:
        raise ValueError(
            f"vectors={name!r} is neither a file nor a gensim-data model.{suggest(name, models)} "
            f"The models are: {', '.join(sorted(models))}."
        )
    if not path.is_file():  # gensim takes the folder alone for a finished download
        raise FileNotFoundError(
            f"vectors={name!r} lacks its file '{path}'. Put the file there, or delete the folder "
            f"'{path.parent}' so that gensim downloads it again."
        )
    return path


def _unreachable(name: str, path: Path, error: Exception) -> ConnectionError:
    return ConnectionError(
        f"vectors={name!r} is not on disk, and gensim could not download it ({error}). Check the "
        f"name and the network, put the file at '{path}', or give the path of a vector file."
    )
