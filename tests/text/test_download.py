import gzip
import hashlib
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from gensim import downloader

from skdl import load_vectors

NAME = "glove-tiny-2"
CONTENT = gzip.compress(b"1 2\nword 0.5 1.5\n")
LISTING = {
    "corpora": {"some-corpus": {"file_name": "some-corpus.gz"}},
    "models": {
        NAME: {"file_name": f"{NAME}.gz", "parts": 1, "checksum": hashlib.md5(CONTENT).hexdigest()}
    },
}


class FakeNetwork:
    """Stands in for the two calls through which gensim reaches the network."""

    def __init__(self):
        self.requests, self.online, self.content = 0, True, CONTENT

    def urlopen(self, url):
        self.requests += 1
        if not self.online:
            raise OSError("no network")
        return io.BytesIO(json.dumps(LISTING).encode())

    def urlretrieve(self, url, path, reporthook=None):
        self.urlopen(url)
        Path(path).write_bytes(self.content)
        if reporthook:
            reporthook(1, len(self.content), len(self.content))


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    network = FakeNetwork()
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "gensim-data"))
    monkeypatch.setattr(downloader, "urlopen", network.urlopen)
    monkeypatch.setattr(downloader, "urllib", network)
    return network


def test_a_name_is_downloaded_with_progress_and_then_needs_no_network(network, capsys):
    assert load_vectors(NAME)["word"].tolist() == [0.5, 1.5]
    assert "100.0%" in capsys.readouterr().out
    network.requests = 0
    assert "word" in load_vectors(NAME)
    assert network.requests == 0


def test_workers_wait_while_one_of_them_uses_gensims_index(network, monkeypatch):
    unguarded, downloads = [], []

    def urlopen(url):
        with suppress(Timeout), FileLock(Path(downloader.BASE_DIR, "download.lock"), timeout=0):
            unguarded.append(url)
        return network.urlopen(url)

    def urlretrieve(url, path, reporthook=None):
        downloads.append(url)
        Path(path).write_bytes(CONTENT)

    monkeypatch.setattr(downloader, "urlopen", urlopen)
    monkeypatch.setattr(network, "urlretrieve", urlretrieve)
    with ThreadPoolExecutor(4) as pool:
        assert all("word" in vectors for vectors in pool.map(load_vectors, [NAME] * 4))
    assert not unguarded
    assert len(downloads) == len(set(downloads))


def test_unknown_names_and_corpora_are_refused():
    with pytest.raises(ValueError, match=f"Did you mean '{NAME}'"):
        load_vectors("glove-tiny-3")
    with pytest.raises(ValueError, match="neither a file nor a gensim-data model"):
        load_vectors("some-corpus")


def test_no_network_says_where_to_put_the_file(network):
    network.online = False
    with pytest.raises(ConnectionError, match=rf"put the file at .*{NAME}\.gz"):
        load_vectors(NAME)


def test_a_bad_download_does_not_spoil_the_next(network):
    network.content = CONTENT[:-4]
    with pytest.raises(ConnectionError, match="Checksum"):
        load_vectors(NAME)
    network.content = CONTENT
    assert "word" in load_vectors(NAME)


def test_a_folder_that_lost_its_file_is_named():
    Path(downloader.BASE_DIR, NAME).mkdir(parents=True)
    with pytest.raises(FileNotFoundError, match=f"delete the folder .*{NAME}'"):
        load_vectors(NAME)


def test_a_local_file_wins_over_a_name(network, write_vectors, tmp_path, monkeypatch):
    write_vectors({"local": [1.0]}, NAME)
    monkeypatch.chdir(tmp_path)
    assert "local" in load_vectors(NAME)
    assert network.requests == 0


def test_a_missing_gensim_names_the_remedy(monkeypatch, tmp_path):
    (tmp_path / "vectors.txt").write_text("word 0.5 1.5\n")
    for module in ("gensim.downloader", "gensim.models"):
        monkeypatch.setitem(sys.modules, module, None)
    for vectors in (NAME, tmp_path / "vectors.txt"):
        with pytest.raises(ImportError, match=r"need gensim.* path of a vector file"):
            load_vectors(vectors)
