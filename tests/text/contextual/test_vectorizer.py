import os
import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skdl import ContextualVectorizer, TokenVectors
from skdl.text.contextual import encoding


def test_each_token_gets_the_encoders_vector(tiny, folder):
    vectorizer = ContextualVectorizer(folder)
    X = vectorizer.fit_transform(iter(["A superb film!", "", "zzz", ""]))
    tokens = vectorizer.inverse_transform(X)
    assert [" ".join(row) for row in tokens] == [
        "[CLS] a super ##b film ! [SEP]",
        "[CLS] [SEP]",
        "[CLS] [UNK] [SEP]",
        "[CLS] [SEP]",
    ]
    assert isinstance(X, TokenVectors)
    assert (X.shape, X.dtype, X.fingerprint) == ((4, 7, 8), np.float16, vectorizer.fingerprint_)
    for row, words in zip(X, tokens, strict=True):
        np.testing.assert_allclose(row, tiny().vectors(words), atol=4e-3)


def test_a_long_text_is_encoded_whole_unless_it_is_cut_on_request(tiny, folder):
    vectorizer, text = ContextualVectorizer(folder), "good " * 6 + "bad " * 5
    X = vectorizer.fit_transform([text])
    pieces = [["[CLS]", *["good"] * 6, "[SEP]"], ["[CLS]", *["bad"] * 5, "[SEP]"]]
    assert vectorizer.inverse_transform(X) == [pieces[0] + pieces[1]]
    np.testing.assert_allclose(X[0], np.concatenate([*map(tiny().vectors, pieces)]), atol=4e-3)
    assert vectorizer.transform(["a " * 10]).lengths.tolist() == [vectorizer.window_] == [12]
    cut = vectorizer.set_params(max_length=6).transform([text])
    assert vectorizer.inverse_transform(cut) == pieces[:1]


def test_pooling_is_the_mean_of_the_token_vectors(folder, texts):
    texts = [*texts, "", "good " * 6 + "bad " * 5, texts[0]]
    pooled = ContextualVectorizer(folder, pooling="mean").fit_transform(texts)
    expected = [row.mean(0, float) for row in ContextualVectorizer(folder).fit_transform(texts)]
    assert pooled.dtype == np.float32
    np.testing.assert_allclose(pooled, expected, atol=1e-5)


@pytest.mark.parametrize(("pooling", "shape"), [(None, (0, 0, 8)), ("mean", (0, 8))])
def test_no_texts_give_no_rows(folder, pooling, shape):
    assert ContextualVectorizer(folder, pooling=pooling).fit(["a"]).transform([]).shape == shape


def test_pooled_vectors_join_other_columns(folder):
    table = pd.DataFrame({"text": ["good film", "bad film"], "year": [1999, 2004]})
    vectorizer = ContextualVectorizer(folder, pooling="mean")
    columns = make_column_transformer((vectorizer, "text"), remainder="passthrough")
    frame = columns.set_output(transform="pandas").fit_transform(table)
    assert frame.shape == (2, 9)
    assert frame.columns[0].endswith("contextualvectorizer0")


def test_token_vectors_are_not_taken_for_columns(folder):
    pipe = make_pipeline(ContextualVectorizer(folder), LogisticRegression())
    with pytest.raises(TypeError, match="pooling='mean'"):
        pipe.fit(["good", "bad"], [1, 0])


def test_too_large_a_result_is_refused_before_any_encoding(folder, texts, batches):
    vectorizer = ContextualVectorizer(folder, max_gb=1e-6)
    with pytest.raises(ValueError, match=r"over max_gb.*pooling='mean'.*max_length"):
        vectorizer.fit_transform(texts)
    assert not batches
    assert len(vectorizer.set_params(pooling="mean").fit_transform(texts)) == len(texts)


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_is_shown_on_request(folder, texts, verbose, capfd, monkeypatch):
    monkeypatch.setattr(encoding, "PROGRESS_DELAY", 0)
    ContextualVectorizer(folder, verbose=verbose).fit_transform(texts)
    shown = "".join(capfd.readouterr())
    assert "100%" in shown if verbose else not shown


def test_a_pickle_follows_its_weights_and_refuses_others(tiny, folder, tmp_path):
    fitted = ContextualVectorizer(folder)
    X = fitted.fit_transform(["good film"])
    loaded = pickle.loads(pickle.dumps(fitted))
    shutil.copytree(folder, tmp_path / "moved")
    tiny(seed=1).save(folder)
    with pytest.raises(ValueError, match="other weights"):
        loaded.transform(["good film"])
    assert (
        loaded.set_params(model=tmp_path / "moved").transform(["good film"])[0].tolist()
        == X[0].tolist()
    )
    assert fitted.fit_transform(["good film"])[0].tolist() != X[0].tolist()
    with pytest.raises(ValueError, match="from this encoder"):
        fitted.inverse_transform(X)


def test_weights_in_a_second_file_are_pinned_too(tiny, tmp_path):
    apart = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    first, second = (
        tiny(seed).save(tmp_path / str(seed), "model.onnx", **apart) for seed in (0, 1)
    )
    assert (first / "model.onnx").read_bytes() == (second / "model.onnx").read_bytes()
    with pytest.raises(ValueError, match="other weights"):
        ContextualVectorizer(first).fit(["a"]).set_params(model=second).transform(["a"])


def test_a_pipelines_memory_notices_new_weights(tiny, folder, tmp_path):
    def fingerprint():
        steps = ContextualVectorizer(folder, pooling="mean"), LogisticRegression()
        pipe = make_pipeline(*steps, memory=str(tmp_path / "memory"))
        return pipe.fit(["good", "bad"], [1, 0])[0].fingerprint_

    before = fingerprint()
    tiny(seed=1).save(folder)
    assert fingerprint() != before


@pytest.mark.parametrize(
    "setting",
    [
        {"model": None},
        {"pooling": "max"},
        {"max_length": 0},
        {"revision": 1},
        {"onnx_file": 1},
        {"max_gb": 0},
        {"cache_gb": -1},
        {"verbose": "yes"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(folder, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must"):
        ContextualVectorizer(folder).set_params(**setting).fit(["a"])


@pytest.mark.parametrize("text", [None, "half \ud83d"], ids=["missing", "surrogate"])
def test_a_bad_text_is_named(folder, text):
    with pytest.raises(ValueError, match="Row 1 of X"):
        ContextualVectorizer(folder).fit_transform(["a", text])


def test_it_must_be_fitted(folder):
    with pytest.raises(NotFittedError):
        ContextualVectorizer(folder).transform(["a"])


@pytest.mark.parametrize("library", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_a_missing_library_names_the_extra(folder, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf"needs {library}.*\[contextual\]"):
        ContextualVectorizer(folder).fit(["a"])


@pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs SKDL_DATA, and downloads a model")
@pytest.mark.slow
@pytest.mark.usefixtures("tiny")
def test_the_default_model_on_real_sentences():
    from examples.datasets import load_sentences

    texts, labels = load_sentences()
    vectorizer = ContextualVectorizer(pooling="mean")
    X = vectorizer.fit_transform(texts)
    assert cross_val_score(LogisticRegression(max_iter=500), X, labels).mean() > 0.85
    alone = [vectorizer.set_params(cache_gb=0).transform([text])[0] for text in texts[:20]]
    np.testing.assert_array_equal(alone, X[:20])
