import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skdl import GloveVectorizer

TRAINING = ["good film", "bad film", "film zzz"]


@pytest.mark.parametrize(("pooling", "pool"), [("mean", np.mean), ("max", np.max)])
def test_known_tokens_are_pooled(glove_file, glove, pooling, pool):
    vectorizer = GloveVectorizer(vectors=glove_file, pooling=pooling).fit(TRAINING)
    pooled = vectorizer.transform(["good zzz superb qqq good"])
    expected = pool([glove["good"], glove["superb"], glove["good"]], axis=0)
    np.testing.assert_allclose(pooled, [expected], atol=1e-6)


def test_tfidf_weights_come_from_the_training_texts(glove_file, glove):
    words, text = ["good", "film", "superb"], "good good film superb"
    weights = TfidfVectorizer(vocabulary=words, norm="l1").fit(TRAINING).transform([text])
    vectorizer = GloveVectorizer(vectors=glove_file, pooling="tfidf").fit(TRAINING)
    expected = weights @ np.array([glove[word] for word in words])
    np.testing.assert_allclose(vectorizer.transform([text, "superb"])[:1], expected, atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "max", "tfidf"])
def test_texts_without_a_known_word_give_zeros(glove_file, pooling):
    vectorizer = GloveVectorizer(vectors=glove_file, pooling=pooling).fit(TRAINING)
    pooled = vectorizer.transform(["", "zzz qqq"])
    assert pooled.dtype == np.float32
    assert pooled.tolist() == [[0] * 4] * 2


def test_a_word_unseen_in_training_moves_the_prediction(write_vectors):
    path = write_vectors({"good": [1.0], "bad": [-1.0], "superb": [2.0], "awful": [-2.0]})
    model = make_pipeline(GloveVectorizer(vectors=path), LogisticRegression())
    assert model.fit(["good", "bad"], [1, 0]).predict(["awful", "superb"]).tolist() == [0, 1]


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_pandas_output_in_a_column_transformer(glove_file, glove, column):
    frame = pd.DataFrame({"text": ["good", "bad"], "stars": [5, 1]}, index=[10, 20])
    steps = [("text", GloveVectorizer(vectors=glove_file), column)]
    transformer = ColumnTransformer(steps, remainder="passthrough").set_output(transform="pandas")
    result = transformer.fit_transform(frame)
    assert list(result) == [*(f"text__glovevectorizer{i}" for i in range(4)), "remainder__stars"]
    np.testing.assert_allclose(result.loc[20], [*glove["bad"], 1])
    pd.testing.assert_frame_equal(result, transformer.transform(frame))


def test_vectors_are_required_and_tfidf_needs_its_fit(glove_file):
    with pytest.raises(ValueError, match="vectors must be"):
        GloveVectorizer(vectors=None).fit(TRAINING)
    with pytest.raises(ValueError, match="Fit again"):
        GloveVectorizer(vectors=glove_file).fit(TRAINING).set_params(pooling="tfidf").transform(
            [""]
        )
