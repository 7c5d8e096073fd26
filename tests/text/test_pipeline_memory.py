import pickle
import shutil
from unittest import mock

import joblib
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from skdl import GloveVectorizer, SequenceVectorizer
from skdl.text.base import BaseVectorizer

TEXTS, LABELS = ["w1 w2", "w3 zzz", "w2", "w1 w4"], [0, 1, 0, 1]
TABLE = np.random.default_rng(0).normal(size=(3000, 16)).astype(np.float32)


def rows_of(X):
    return [row.tolist() for row in X]


@pytest.fixture
def keyed(keyed_vectors):
    vectors = keyed_vectors(16)
    vectors.add_vectors([f"w{i}" for i in range(len(TABLE))], TABLE.copy())
    return vectors


@pytest.fixture
def path(write_vectors):
    return write_vectors({f"w{i}": row for i, row in enumerate(TABLE)})


@pytest.fixture
def fits():
    learn = BaseVectorizer._learn
    with mock.patch.object(BaseVectorizer, "_learn", autospec=True, side_effect=learn) as spy:
        yield spy


@pytest.fixture
def pipeline(tmp_path):
    return lambda step: make_pipeline(step, DummyClassifier(), memory=str(tmp_path / "memory"))


@pytest.mark.parametrize("source", ["path", "keyed"])
@pytest.mark.parametrize("cls", [SequenceVectorizer, GloveVectorizer])
def test_a_remembered_step_carries_its_vectors(cls, source, request, pipeline, fits, tmp_path):
    vectors = request.getfixturevalue(source)
    fresh = pipeline(cls(vectors=vectors)).fit(TEXTS, LABELS)
    remembered = pipeline(cls(vectors=vectors)).fit(TEXTS, LABELS)
    assert fits.call_count == 1
    if source == "path":
        assert remembered[0].vectors == vectors
    else:
        np.testing.assert_array_equal(remembered[0].vectors.vectors, TABLE)
    copies = sum(f.stat().st_size for f in tmp_path.glob("memory/**/*.pkl")) / TABLE.nbytes
    assert int(copies) == {"path": 1, "keyed": 2}[source]  # the cost that the manual states

    expected = rows_of(fresh[0].transform(["w2999 w1 zzz"]))
    stored = tmp_path / "model"
    joblib.dump(remembered, stored)
    pickled = pickle.dumps(remembered)
    assert min(len(pickled), stored.stat().st_size) > TABLE.nbytes
    (tmp_path / "vectors.txt").unlink(missing_ok=True)
    for folder in ("cache", "memory"):
        shutil.rmtree(tmp_path / folder, ignore_errors=True)
    for loaded in (pickle.loads(pickled), joblib.load(stored)):
        assert rows_of(loaded[0].transform(["w2999 w1 zzz"])) == expected
        np.testing.assert_array_equal(loaded[0].vocabulary_.vectors()[2:-1], TABLE)


def test_a_changed_file_is_not_remembered(write_vectors, pipeline):
    for value in (1.0, 2.0):
        model = pipeline(GloveVectorizer(vectors=write_vectors({"w1": [value]})))
        assert model.fit(["w1"], [0])[0].transform(["w1"]) == value


def test_one_changed_row_of_keyed_vectors_is_noticed(keyed, pipeline):
    pipeline(GloveVectorizer(vectors=keyed)).fit(TEXTS, LABELS)
    keyed.vectors[1] = 7
    model = pipeline(GloveVectorizer(vectors=keyed)).fit(TEXTS, LABELS)
    assert (model[0].transform(["w1"]) == 7).all()


def test_a_frozen_vectorizer_needs_no_file(path, pipeline):
    frozen = FrozenEstimator(GloveVectorizer(vectors=path).fit(TEXTS))
    path.unlink()
    for _ in range(2):
        assert (pipeline(frozen).fit(TEXTS, LABELS)[0].transform(["w5"]) == TABLE[5]).all()


def test_other_uses_of_joblib_memory_keep_the_vectors(path, pipeline, tmp_path):
    fitted = pipeline(GloveVectorizer(vectors=path)).fit(TEXTS, LABELS)
    joblib.Memory(tmp_path / "own", verbose=0).cache(lambda: fitted)()
    (stored,) = tmp_path.glob("own/**/output.pkl")
    assert stored.stat().st_size > TABLE.nbytes


@pytest.mark.slow
@pytest.mark.parametrize("source", ["path", "keyed"])
def test_workers_fill_a_memory_that_the_parent_reads(source, request, pipeline, fits):
    model = pipeline(SequenceVectorizer(vectors=request.getfixturevalue(source)))
    options = {"cv": 2, "return_estimator": True, "error_score": "raise"}
    results = [cross_validate(model, TEXTS, LABELS, n_jobs=n, **options) for n in (2, 1)]
    assert fits.call_count == 0
    far, near = ([fold[0].vocabulary_.fingerprint for fold in r["estimator"]] for r in results)
    assert far == near
