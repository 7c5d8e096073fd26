import pickle
import shutil

import pytest

from skdl import ContextualVectorizer

NAME, OLD, NEW = "someone/tiny", "a" * 40, "b" * 40


class FakeHub:
    """Stands in for the one call that reaches the network, and fills a cache as it does."""

    def __init__(self, cache, commits):
        self.repository = cache / "models--someone--tiny"
        self.commits, self.main, self.requests = commits, OLD, []

    def download(self, name, file, revision=None):
        from httpx2 import Request, Response
        from huggingface_hub import errors

        self.requests.append(file)
        missing = {"response": Response(404, request=Request("HEAD", "/"))}
        commit = revision or self.main
        if name != NAME:
            raise errors.RepositoryNotFoundError("", **missing)
        if commit not in self.commits:
            raise errors.RevisionNotFoundError("", **missing)
        if not (source := self.commits[commit] / file).exists():
            raise errors.RemoteEntryNotFoundError("", **missing)
        path = self.repository / "snapshots" / commit / file
        path.parent.mkdir(parents=True, exist_ok=True)
        if revision is None:
            (self.repository / "refs").mkdir(exist_ok=True)
            (self.repository / "refs" / "main").write_text(commit)
        return str(shutil.copy(source, path))


@pytest.fixture
def offline(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def hub(offline, tiny, folder, tmp_path, monkeypatch):
    hub = FakeHub(tmp_path / "hub", {OLD: folder, NEW: tiny(seed=1).save(tmp_path / "new")})
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hub.download)
    return hub


def test_only_data_is_downloaded_and_only_once(hub, folder):
    (folder / "modeling.py").write_text("raise SystemExit")
    for _ in range(2):
        ContextualVectorizer(NAME).fit_transform(["good"])
    expected = ["config.json", "onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"]
    assert sorted(hub.requests) == expected


def test_a_pickle_keeps_its_revision_on_another_machine(hub):
    fitted = ContextualVectorizer(NAME)
    expected = fitted.fit_transform(["good"])[0].tolist()
    shutil.rmtree(hub.repository)
    hub.main = NEW
    assert ContextualVectorizer(NAME).fit(["good"]).revision_ == NEW
    loaded = pickle.loads(pickle.dumps(fitted)).set_params(cache_gb=0)
    assert (loaded.revision_, loaded.transform(["good"])[0].tolist()) == (OLD, expected)
    assert ContextualVectorizer(NAME, revision=OLD).fit(["a"]).fingerprint_ == fitted.fingerprint_


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"model": "someone/tinny"}, "neither a folder nor a Hugging Face model"),
        ({"revision": "v9"}, "has no revision 'v9'"),
        ({"onnx_file": "other.onnx"}, "has no other.onnx"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, setting, message):
    with pytest.raises(ValueError, match=message):
        ContextualVectorizer(NAME).set_params(**setting).fit(["a"])


def test_no_network_gives_the_remedy(offline):
    with pytest.raises(ConnectionError, match=f"hf download {NAME}"):
        ContextualVectorizer(NAME).fit(["a"])


def test_a_model_that_another_tool_downloaded_needs_no_network(offline, tiny, tmp_path):
    tiny().save(tmp_path / "hub" / "models--someone--tiny" / "snapshots" / OLD, "model.onnx")
    assert ContextualVectorizer(NAME, revision=OLD).fit(["a"]).revision_ == OLD


@pytest.mark.parametrize("form", [str, lambda path: path])
@pytest.mark.parametrize("name", ["missing", "model/tokenizer.json"])
def test_a_path_that_is_no_folder(offline, folder, tmp_path, form, name):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        ContextualVectorizer(form(tmp_path / name)).fit(["a"])


@pytest.mark.parametrize("name", ["tokenizer.json", "onnx/model.onnx"])
def test_a_missing_or_damaged_file_is_named(folder, name):
    (folder / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ValueError, match=r"Cannot use .*download it again"):
        ContextualVectorizer(folder).fit(["a"])
    (folder / name).unlink()
    with pytest.raises(ValueError, match=f"has no {name}"):
        ContextualVectorizer(folder).fit(["a"])


def test_a_model_that_predicts_words_is_no_encoder(tiny, tmp_path):
    with pytest.raises(ValueError, match="not a vector for each token"):
        ContextualVectorizer(tiny().save(tmp_path, output="logits")).fit(["a"])


def test_vectors_beyond_float16_are_refused(tiny, tmp_path):
    model = tiny()
    model.table *= 1e6
    with pytest.raises(ValueError, match="too large for float16"):
        ContextualVectorizer(model.save(tmp_path)).fit_transform(["a"])
