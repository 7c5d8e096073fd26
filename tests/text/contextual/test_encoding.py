"""The cache, the batches and the threads save time, and never change a result."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from filelock import FileLock
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skdl import ContextualVectorizer
from skdl.text.contextual import encoding
from skdl.text.contextual.network import Network


def encode(folder, texts, **settings):
    X = ContextualVectorizer(folder, **settings).fit_transform(texts)
    return [row.tobytes() for row in X]


def rows_in(batches):
    return sum(map(len, batches))


def database(cache):
    (path,) = cache.glob("encodings/*.sqlite")
    return path


@pytest.mark.parametrize("pooling", [None, "mean"])
@pytest.mark.parametrize("quantised", [False, True])
def test_a_text_gets_the_same_bits_in_any_company(
    tiny, tmp_path, texts, batches, monkeypatch, quantised, pooling
):
    folder = tiny().save(tmp_path / "model", quantised=quantised)
    alone = [encode(folder, [text], pooling=pooling, cache_gb=0)[0] for text in texts]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert encode(folder, texts[::3]) and encode(folder, texts[::-2], pooling="mean")
    assert encode(folder, texts, pooling=pooling) == alone
    assert encode(folder, texts, pooling=pooling) == alone
    assert (max(map(len, batches)) == 1) == quantised


@pytest.mark.parametrize("threads", [1, 2])
def test_no_more_threads_work_than_were_allowed(folder, texts, monkeypatch, threads):
    names, run = set(), Network.__call__
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    monkeypatch.setattr(encoding, "BATCH_TOKENS", 1)
    monkeypatch.setattr(
        Network, "__call__", lambda *args: names.add(threading.current_thread()) or run(*args)
    )
    encode(folder, texts)
    assert 1 <= len(names) <= threads


def test_a_search_encodes_each_text_once(folder, texts, batches):
    pipe = make_pipeline(ContextualVectorizer(folder, pooling="mean"), LogisticRegression())
    search = GridSearchCV(pipe, {"logisticregression__alpha": [1, 2]}, cv=2, error_score="raise")
    search.fit(texts * 2, ["good" in text for text in texts * 2])
    encode(folder, texts)
    assert rows_in(batches) == len(texts)


def test_workers_that_start_together_share_the_work(folder, texts, batches, monkeypatch):
    monkeypatch.setattr(encoding, "_WAIT_PER_TOKEN", 60)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: encode(folder, texts), range(4)))
    assert rows_in(batches) == len(texts)
    assert results == [encode(folder, texts, cache_gb=0)] * 4


def test_another_process_fills_the_same_cache(folder, batches):
    script = f"import skdl; skdl.ContextualVectorizer({str(folder)!r}).fit_transform(['good film'])"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert encode(folder, ["good film"])
    assert not batches


def test_a_stuck_worker_does_not_hold_up_the_others(folder, cache):
    encode(folder, ["good"])
    (lock,) = cache.glob("encodings/*.lock")
    with FileLock(lock):
        assert encode(folder, ["bad"]) == encode(folder, ["bad"], cache_gb=0)


def test_the_cache_keeps_the_newest_within_its_bound(folder, cache, batches):
    words = ["a", "good", "bad", "film", "plot", "very"]
    texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (600, 8))]
    encode(folder, texts)
    assert database(cache).stat().st_size > 100_000
    encode(folder, ["good film"], cache_gb=50e-6)
    assert database(cache).stat().st_size <= 50_000
    batches.clear()
    encode(folder, ["good film", texts[0]])
    assert [ids.shape for ids in batches] == [(1, 10)]


def test_the_cache_is_private_and_can_be_turned_off(folder, cache):
    encode(folder, ["good film"], cache_gb=0)
    assert not cache.exists()
    encode(folder, ["good film"])
    assert sys.platform == "win32" or database(cache).parent.stat().st_mode & 0o077 == 0


def zero_the_vectors(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE entries SET content = zeroblob(length(content))")


@pytest.mark.parametrize(
    "damage",
    [
        zero_the_vectors,
        lambda path: path.write_bytes(b"?" * 5000),
        lambda path: path.write_bytes(path.read_bytes()[:-5000]),
        lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\7")),
        lambda path: path.unlink(),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_damaged_cache_mends_itself(folder, texts, cache, batches, damage):
    expected = encode(folder, texts)
    damage(database(cache))
    assert encode(folder, texts) == encode(folder, texts) == expected
    batches.clear()
    encode(folder, texts)
    assert not batches


def test_a_cache_that_cannot_be_written_is_a_warning(folder, texts, cache):
    cache.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="SKDL_CACHE"):
        assert encode(folder, texts) == encode(folder, texts, cache_gb=0)
