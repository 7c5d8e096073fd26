"""Finds an encoder's files in a folder or on the Hugging Face Hub. Only data is ever fetched."""

import os
from dataclasses import dataclass
from pathlib import Path

TOKENIZER = "tokenizer.json"
SETTINGS = ("config.json", "tokenizer_config.json")
ONNX_FILES = ("onnx/model.onnx", "model.onnx")


@dataclass(frozen=True)
class ModelFiles:
    """A folder or, with a `revision`, one commit of a repository on the Hub."""

    model: str
    revision: str | None = None

    @classmethod
    def locate(cls, model: object, revision: str | None) -> "ModelFiles":
        if not isinstance(model, str | os.PathLike) or model == "":
            raise ValueError(f"model must be a Hugging Face name or a folder; got {model!r:.60}.")
        if folder := as_folder(model):
            return cls(str(folder))
        if not isinstance(model, str) or Path(model).exists():
            raise _no_folder(model)
        tokenizer = _download(model, TOKENIZER, revision)
        if tokenizer is None:
            raise lacks(model, TOKENIZER)
        return cls(model, tokenizer.parent.name)  # the Hub's cache names a folder by its commit

    def find(self, name: str) -> Path | None:
        """The file on disk, or None if the model has no such file."""
        if self.revision is not None:
            return _download(self.model, name, self.revision)
        path = Path(self.model, name)
        return path if path.is_file() else None

    def require(self, *names: str) -> Path:
        """The first of the files that the model has."""
        failure: Exception = lacks(self.model, " or ".join(names))
        for name in names:
            try:
                if path := self.find(name):
                    return path
            except ConnectionError as error:  # a later one may be on disk
                failure = error
        raise failure


def as_folder(model: object) -> Path | None:
    if isinstance(model, str | os.PathLike) and (path := Path(model).expanduser()).is_dir():
        return path.resolve()
    return None


def lacks(model: str, name: str) -> ValueError:
    return ValueError(
        f"model={model!r} has no {name}. ContextualVectorizer needs an encoder that was exported "
        f"to ONNX, with its {TOKENIZER}, such as 'Xenova/all-MiniLM-L6-v2'. If the ONNX file has "
        "another name, give that as onnx_file."
    )


def _no_folder(model: str | os.PathLike[str]) -> FileNotFoundError:
    return FileNotFoundError(
        f"model: there is no folder '{Path(model).absolute()}'. Give the folder that holds "
        f"{TOKENIZER}, or a Hugging Face name such as 'Xenova/all-MiniLM-L6-v2'."
    )


def _download(model: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        # What is on disk comes first, so that no fold of a search waits for the network.
        known = try_to_load_from_cache(model, name, revision=revision)
        if known is not None:
            return Path(known) if isinstance(known, str) else None
        return Path(hf_hub_download(model, name, revision=revision))
    except errors.HFValidationError as error:
        raise _no_folder(model) from error
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RevisionNotFoundError as error:
        raise ValueError(
            f"model={model!r} has no revision {revision!r}. Give a branch, a tag or a commit."
        ) from error
    except (OSError, errors.HTTPError) as error:
        # huggingface_hub reports some refusals as a file that is missing from its cache.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) in (401, 403, 404):
            raise ValueError(
                f"model={model!r} is neither a folder nor a Hugging Face model whose {name} you "
                "may read. Check the name and the revision and, for a private or gated model, run "
                "`hf auth login`."
            ) from error
        raise ConnectionError(
            f"{name} of model={model!r} is not on disk, and could not be downloaded. Check the "
            "network, HF_HUB_OFFLINE and the room on the disk, or download the model elsewhere "
            f"with `hf download {model} --local-dir FOLDER` and give that folder as model."
        ) from error
