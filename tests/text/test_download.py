import gzip
import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skdl import GloveVectorizer
from skdl.text import download

NAME = "glove-tiny-2"
CONTENT = gzip.compress(b"1 2\nword 0.5 1.5\n")
LISTING = {
    "corpora": {"some-corpus": {"file_name": "some-corpus.gz"}},
    "models": {NAME: {"file_name": f"{NAME}.gz", "checksum": hashlib.md5(CONTENT).hexdigest()}},
}


def vector(name=NAME):
    return GloveVectorizer(vectors=name).fit_transform(["word"])[0].tolist()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "gensim-data"))
    return tmp_path / "gensim-data"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site" / NAME).mkdir(parents=True)
    (tmp_path / "site" / NAME / f"{NAME}.gz").write_bytes(CONTENT)
    (tmp_path / "site/list.json").write_text(json.dumps(LISTING))
    return tmp_path / "site"


@pytest.fixture(autouse=True)
def served(site, folder, monkeypatch):
    """The paths asked of a local server, which stands in for gensim-data."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "_INDEX", f"{address}/list.json")
        monkeypatch.setattr(download, "_RELEASES", address)
        yield paths
        server.shutdown()


def test_a_name_is_downloaded_with_progress_and_then_needs_no_network(served, capsys):
    assert vector() == [0.5, 1.5]
    assert "100%" in capsys.readouterr().err
    served.clear()
    assert vector() == [0.5, 1.5]
    assert not served


def test_one_worker_downloads_while_the_others_wait(served):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(vector, [NAME] * 4)) == [[0.5, 1.5]] * 4
    assert served == ["/list.json", f"/{NAME}/{NAME}.gz"]


def test_a_download_of_gensims_is_used(folder, served):
    (folder / NAME).mkdir(parents=True)
    (folder / NAME / f"{NAME}.gz").write_bytes(gzip.compress(b"word 7 8\n"))
    assert vector() == [7, 8]
    assert not served


def test_gensim_is_left_no_folder_that_it_would_take_for_its_own_download(folder):
    vector()
    assert not (folder / NAME).exists()


def test_whoever_shares_the_folder_can_read_the_download(folder):
    vector()
    assert (folder / f"{NAME}.gz").stat().st_mode & 0o044 == 0o044


def test_an_unusable_folder_is_named(folder):
    folder.write_text("a file is in the way")
    with pytest.raises(OSError, match="GENSIM_DATA_DIR"):
        vector()


def test_unknown_names_and_corpora_are_refused():
    with pytest.raises(ValueError, match=f"Did you mean '{NAME}'"):
        vector("glove-tiny-3")
    with pytest.raises(ValueError, match="neither a file nor a gensim-data model"):
        vector("some-corpus")


@pytest.mark.parametrize("path", ["list.json", f"{NAME}/{NAME}.gz"])
@pytest.mark.parametrize("instead", [None, b"<html>Sign in</html>", b'{"error": 407}'])
def test_a_failed_download_says_where_to_put_the_file_and_spoils_nothing(site, path, instead):
    right = (site / path).read_bytes()
    (site / path).unlink()
    if instead:
        (site / path).write_bytes(instead)
    with pytest.raises(ConnectionError, match=rf"put the file at .*{NAME}\.gz"):
        vector()
    (site / path).write_bytes(right)
    assert vector() == [0.5, 1.5]


def test_a_local_file_wins_over_a_name(served, write_vectors, tmp_path, monkeypatch):
    write_vectors({"word": [1.0]}, NAME)
    monkeypatch.chdir(tmp_path)
    assert vector() == [1]
    assert not served
