"""Vector files known by their gensim-data name. gensim itself lacks a release for Python 3.14."""

import json
import os
import re
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from skdl.checks import suggest

_NAME = re.compile(r"\w+(?:-\w+)+", re.ASCII)
_INDEX = "https://raw.githubusercontent.com/RaRe-Technologies/gensim-data/master/list.json"
_RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases/download"


def is_data_name(vectors: str) -> bool:
    return bool(_NAME.fullmatch(vectors)) and not Path(vectors).is_file()


def fetch(name: str) -> Path:
    """The file of a gensim-data model, downloaded unless skdl or gensim has done so."""
    folder = Path(os.environ.get("GENSIM_DATA_DIR") or "~/gensim-data").expanduser()
    # Not in gensim's folder for the name, where gensim would expect its own loader too.
    path = folder / f"{name}.gz"
    for found in (path, folder / name / path.name):
        if found.is_file():
            return found
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{name}.lock"):  # the workers of a search all arrive here at once
        if not path.is_file():
            _download(name, path)
    return path


def _download(name: str, path: Path) -> None:
    import pooch

    try:
        with urlopen(_INDEX, timeout=30) as response:
            models = json.load(response)["models"]
        if name in models:
            url, checksum = f"{_RELEASES}/{name}/{path.name}", f"md5:{models[name]['checksum']}"
            pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True)
            return
    except (OSError, ValueError) as error:  # the latter for a wrong checksum, or a proxy's page
        raise ConnectionError(
            f"vectors={name!r} is not on disk, and could not be downloaded ({error}). Check the "
            f"name and the network, put the file at '{path}', or give the path of a vector file."
        ) from error
    raise ValueError(
        f"vectors={name!r} is neither a file nor a gensim-data model.{suggest(name, models)} "
        f"The models are: {', '.join(sorted(models))}."
    )
