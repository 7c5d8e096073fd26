"""Vector files known by their gensim-data name. gensim itself lacks a release for Python 3.14."""

import json
import os
import re
from http.client import HTTPException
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
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "download.lock"):  # the workers of a search all arrive at once
            if path.is_file():
                return path
            with urlopen(_INDEX, timeout=30) as response:
                models = json.load(response)["models"]
            if name in models:
                return _download(f"{_RELEASES}/{name}/{path.name}", models[name]["checksum"], path)
    # The last two come of a wrong checksum, or of a proxy's own answer.
    except (OSError, HTTPException, ValueError, LookupError) as error:
        raise ConnectionError(
            f"vectors={name!r} is not on disk, and could not be downloaded ({error!r}). Check the "
            f"network and GENSIM_DATA_DIR, put the file at '{path}', or give a file's path."
        ) from error
    raise ValueError(
        f"vectors={name!r} is neither a file nor a gensim-data model.{suggest(name, models)} "
        f"The models are: {', '.join(sorted(models))}."
    )


def _download(url: str, md5: str, path: Path) -> Path:
    import pooch

    pooch.retrieve(url, f"md5:{md5}", path.name, path.parent, progressbar=True)
    path.chmod(0o644)  # pooch keeps it to its owner, but the data is public and the folder shared
    return path
