import gzip
import hashlib
import io
import os
import struct
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pooch
import pytest

from examples import datasets

REAL_DATA = os.environ.get("SKDL_DATA")
needs_real_data = pytest.mark.skipif(not REAL_DATA, reason="SKDL_DATA is not set")
SENTENCES = b'A "fine film\t1\nDull\t0\n'
SENTENCES_FILE = "sentiment_labelled/imdb_labelled.txt"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty SKDL_DATA, and no address to download from."""
    monkeypatch.setenv("SKDL_DATA", str(tmp_path))
    monkeypatch.setattr(datasets, "DOWNLOADS", {})
    return tmp_path


@pytest.fixture
def publisher(folder, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: folder / name)
    files, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

    def offer_sentences(path, body, member=None):
        files[path] = body
        url = f"http://127.0.0.1:{server.server_port}{path}"
        checksum = hashlib.sha256(SENTENCES).hexdigest()
        datasets.DOWNLOADS[SENTENCES_FILE] = datasets.Download(url, checksum, member)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(offer_sentences=offer_sentences, files=files, requests=requests)
        server.shutdown()


def packed(path, content):
    """The body that a publisher would serve at ``path``, and the member to take from it."""
    buffer, member = io.BytesIO(), "a folder/data.txt"
    if path.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(member, content)
    elif path.endswith(".tar.gz"):
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    else:
        return content, None
    return buffer.getvalue(), member


@pytest.mark.parametrize("path", ["/data.txt", "/data.zip", "/data.tar.gz"])
def test_download_is_checked_and_then_kept(publisher, path):
    publisher.offer_sentences(path, *packed(path, b"Changed\t1\n"))
    with pytest.raises(ValueError, match="SHA256"):
        datasets.load_sentences()

    publisher.offer_sentences(path, *packed(path, SENTENCES))
    for _ in range(2):
        texts, labels = datasets.load_sentences()
        assert texts == ['A "fine film', "Dull"]
        assert labels.tolist() == [1, 0]
    assert publisher.requests == [path, path]


def test_failed_download_names_the_remedy(publisher):
    publisher.offer_sentences("/data.txt", SENTENCES)
    publisher.files.clear()
    with pytest.raises(OSError, match=f"SKDL_DATA to a folder that holds {SENTENCES_FILE}"):
        datasets.load_sentences()


def test_local_latin_1_lines_split_at_line_ends_only(folder):
    (folder / "mr").mkdir()
    (folder / "mr/rt-polarity.neg").write_bytes(b"clich\xe9\x85 dull\n")
    (folder / "mr/rt-polarity.pos").write_bytes(b"fine\ngood\n")
    texts, labels = datasets.load_mr()
    assert texts == ["cliché\x85 dull", "fine", "good"]
    assert labels.tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", ["imdb", "reuters", "boston", "adult", "etth1"])
def test_file_without_a_download_says_what_to_supply(folder, name):
    with pytest.raises(FileNotFoundError, match=rf"(?i){name}.*\.csv.*SKDL_DATA.*holds"):
        getattr(datasets, f"load_{name}")()


def test_unknown_site_is_refused():
    with pytest.raises(ValueError, match="site must be one of"):
        datasets.load_sentences("amazon")


def test_fashion_mnist_from_idx_files(folder):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    arrays = {
        "train-images-idx3": images,
        "train-labels-idx1": np.uint8([7, 9]),
        "t10k-images-idx3": images[1:],
        "t10k-labels-idx1": np.uint8([3]),
    }
    for name, array in arrays.items():
        header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        (folder / f"{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    for loaded, array in zip(datasets.load_fashion_mnist(), arrays.values(), strict=True):
        np.testing.assert_array_equal(loaded, array, strict=True)


def test_fashion_mnist_falls_back_on_keras(folder, monkeypatch):
    monkeypatch.setattr(datasets, "DEBIAN_FASHION_MNIST", folder / "absent")
    source = SimpleNamespace(load_data=lambda: (("X", "y"), ("X_test", "y_test")))
    monkeypatch.setitem(sys.modules, "keras.datasets", SimpleNamespace(fashion_mnist=source))
    assert datasets.load_fashion_mnist() == ("X", "y", "X_test", "y_test")


def test_glove_is_the_local_file_or_else_a_gensim_name(folder):
    assert datasets.glove_vectors() == "glove-wiki-gigaword-50"
    (folder / "glove.6B.50d.txt").touch()
    assert datasets.glove_vectors() == str(folder / "glove.6B.50d.txt")


def test_importing_needs_neither_pooch_nor_keras():
    code = "import sys, examples.datasets; assert not {'pooch', 'keras'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])


@needs_real_data
@pytest.mark.parametrize("name", datasets.DOWNLOADS)
def test_pinned_checksums_are_those_of_the_real_files(name):
    content = Path(REAL_DATA, name).read_bytes()
    assert hashlib.sha256(content).hexdigest() == datasets.DOWNLOADS[name].sha256


@needs_real_data
@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("sentences", [1000] * 2),
        ("mr", [10662] * 2),
        ("trec", [5452, 5452, 500, 500]),
        ("imdb", [25000] * 4),
        ("reuters", [6532, 6532, 2568, 2568]),
        ("california", [20640] * 2),
        ("boston", [506] * 2),
        ("adult", [32561, 32561, 16281, 16281]),
        ("penguins", [344] * 2),
    ],
)
def test_real_data_has_its_published_size(name, lengths):
    assert [len(part) for part in getattr(datasets, f"load_{name}")()] == lengths


@needs_real_data
def test_real_series():
    assert datasets.load_temperatures().index[[0, -1]].year.tolist() == [1981, 1990]
    assert datasets.load_etth1().shape == (17420, 7)
    assert datasets.load_ucr("BasicMotions")[0].shape == (40, 100, 6)
