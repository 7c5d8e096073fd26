"""What holds for both vectorizers."""

import pickle
import shutil
from dataclasses import fields
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from skdl import GloveVectorizer, SequenceVectorizer, load_vectors

TEXTS = ["The film is good.", "", "Bad plot, well-made?"]


def rows_of(X):
    return [row.tolist() for row in X]


@pytest.fixture(params=[SequenceVectorizer, GloveVectorizer])
def make(request, glove_file):
    return partial(request.param, vectors=glove_file)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_transformers_unfitted",
    ],
)
def test_scikit_learn_checks_that_need_no_numeric_input(make, check):
    getattr(estimator_checks, check)(make.func.__name__, make())


def test_every_parameter_is_documented(make):
    for parameter in fields(make.func):
        assert f"{parameter.name} : " in make.func.__doc__


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        np.array,
        partial(np.array, dtype="T"),
        partial(np.array, dtype="S"),
        lambda texts: np.array(texts, object)[:, None],
        pd.Series,
        partial(pd.Series, dtype="string", index=[7, 3, 5]),
        partial(pd.Series, dtype="category"),
        pd.DataFrame,
    ],
)
def test_containers_give_the_same_result(make, container):
    expected = rows_of(make().fit(TEXTS).transform(TEXTS))
    assert rows_of(make().fit_transform(container(TEXTS))) == expected


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["a", None], "Row 1 of X is None"),
        (pd.Series(["a", "b", np.nan]), "Row 2 of X is nan"),
        (pd.Series([pd.NA], dtype="string"), "Row 0 of X is <NA>"),
        ([b"\xff"], "Row 0 of X is bytes that are not UTF-8"),
        ("a text", "not a single string"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column"),
        ({"a", "b"}, "got set"),
        ([], "no texts"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit(make, X, message):
    vectorizer = make().fit(TEXTS)
    vocabulary = vectorizer.vocabulary_
    with pytest.raises(ValueError, match=message):
        vectorizer.fit(X)
    assert vectorizer.vocabulary_ is vocabulary


@pytest.mark.parametrize("value", [-1, np.nan, True, "maen"])
def test_bad_parameters_are_named(make, value):
    for name in make().get_params():
        if (name, value) != ("lowercase", True):
            with pytest.raises((ValueError, FileNotFoundError), match=name):
                make(**{name: value}).fit(TEXTS)


def test_transform_needs_a_fit_but_no_rows(make):
    with pytest.raises(NotFittedError):
        make().transform(TEXTS)
    assert len(make().fit(TEXTS).transform([])) == 0


def test_coverage_counts_running_words_and_warns(make):
    assert make().fit(["good good bad zzz ? ! ."]).coverage_ == 0.75
    with pytest.warns(UserWarning, match="Only 20.0% of the 5 words"):
        assert make(lowercase=False).fit(["THE FILM, THE PLOT, good!"]).coverage_ == 0.2


def test_pickles_need_neither_file_nor_cache(make, glove_file, cache, tmp_path):
    vectorizer = make().fit(TEXTS)
    expected = rows_of(vectorizer.transform(["superb film"]))
    pickled = pickle.dumps(vectorizer)
    joblib.dump(vectorizer, tmp_path / "model")
    glove_file.unlink()
    shutil.rmtree(cache, ignore_errors=True)
    for loaded in (pickle.loads(pickled), joblib.load(tmp_path / "model")):
        assert rows_of(loaded.transform(["superb film"])) == expected
        np.testing.assert_array_equal(
            loaded.vocabulary_.vectors(), vectorizer.vocabulary_.vectors()
        )


def test_clones_share_keyed_vectors(make, keyed_vectors, glove_file):
    vectors = load_vectors(glove_file)
    copy = clone(make(vectors=vectors, lowercase=False).fit(["good"]))
    assert (copy.vectors is vectors, copy.lowercase) == (True, False)
    assert not hasattr(copy, "vocabulary_")


def test_keyed_vectors_are_read_as_they_are_at_each_fit(make, keyed_vectors):
    vectors = keyed_vectors(2)
    vectors.add_vectors(["good"], [[1, 2]])
    before = make(vectors=vectors).fit(["good"])
    vectors.vectors[0] = 5
    assert before.vocabulary_.vectors()[2].tolist() == [1, 2]
    assert make(vectors=vectors).fit(["good"]).vocabulary_.vectors()[2].tolist() == [5, 5]
    vectors.vectors[0] = np.nan
    with pytest.raises(ValueError, match="vectors holds NaN"):
        make(vectors=vectors).fit(["good"])
