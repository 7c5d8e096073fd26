import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skdl import SequenceVectorizer
from skdl.text.vectors import open_table


def words_of(vectorizer, text):
    words = ["<pad>", "<unknown>", *vectorizer.vocabulary_]
    return [words[id_] for id_ in vectorizer.transform([text])[0]]


def test_ids_follow_frequency_and_only_training_rows():
    vectorizer = SequenceVectorizer().fit(["plot good", "good film"])
    X = vectorizer.transform(["Good new film", "", "plot"])
    assert X.padded().tolist() == [[2, 1, 3], [0, 0, 0], [4, 0, 0]]
    assert dict(vectorizer.vocabulary_) == {"good": 2, "film": 3, "plot": 4}
    assert (X.vocabulary_size, X.embedding_matrix(), vectorizer.coverage_) == (5, None, None)


def test_which_words_get_which_vectors(glove_file, glove):
    vectorizer = SequenceVectorizer(vectors=glove_file, pretrained_words=6).fit(["superb zzz"])
    X = vectorizer.transform(["bad superb zzz awful"])
    matrix = X.embedding_matrix()
    assert (matrix.shape, matrix.dtype, X.embedding_dim) == ((10, 4), np.float32, 4)
    assert X.ids.tolist() == [7, 8, 9, 1]
    np.testing.assert_array_equal(matrix[[7, 8]], [glove["bad"], glove["superb"]])
    assert not matrix[[0, 1, 9]].any()
    np.testing.assert_array_equal(X.embedding_matrix(X.ids), matrix[X.ids])


def test_tokens_are_those_of_the_vectors(glove_file):
    vectorizer = SequenceVectorizer(vectors=glove_file).fit(["film"])
    text = "Don’t, Mr. Naïve! It's well-made U.S. cafe\u0301? No."
    expected = "do n't , mr. naive ! it 's well-made u.s. café ? no ."
    assert " ".join(words_of(vectorizer, text)) == expected


def test_max_length_cuts_and_sets_the_width():
    texts = ["a b c", "a"]
    cut, wide = (SequenceVectorizer(max_length=np.int64(n)).fit_transform(texts) for n in (2, 5))
    assert cut.padded().tolist() == [[2, 3], [2, 0]]
    assert (wide.shape, wide[[1]].shape) == ((2, 5), (1, 5))
    assert cut.fingerprint == wide.fingerprint


@pytest.mark.parametrize(
    ("limits", "words"),
    [({"min_df": 2}, "b"), ({"min_df": 0.6}, "b"), ({"min_df": 1.0}, ""), ({"max_words": 2}, "ab")],
)
def test_rare_words_are_left_out(limits, words):
    assert "".join(SequenceVectorizer(**limits).fit(["a a a b", "b", "c"]).vocabulary_) == words


def test_the_vectors_fill_the_room_that_max_words_leaves(glove_file):
    vectorizer = SequenceVectorizer(vectors=glove_file, max_words=4).fit(["awful the zzz"])
    assert list(vectorizer.vocabulary_) == ["the", ",", "awful", "zzz"]


def test_a_tokenizer_of_ones_own_is_taken_at_its_word():
    vectorizer = SequenceVectorizer(tokenizer=lambda text: text.split("|"), lowercase=False)
    assert words_of(vectorizer.fit(["New York|don't"]), "don't|New York") == ["don't", "New York"]
    with pytest.raises(ValueError, match="tokenizer must return a list of strings"):
        SequenceVectorizer(tokenizer=str.strip).fit(["a"])


def test_the_fingerprint_follows_words_and_vectors_alone(glove_file, glove, write_vectors):
    def fingerprint(text="the ,", **params):
        return (
            SequenceVectorizer(**{"vectors": glove_file, **params})
            .fit_transform([text])
            .fingerprint
        )

    X = SequenceVectorizer(vectors=glove_file).fit_transform(["good"])
    assert fingerprint() == pickle.loads(pickle.dumps(X[:1])).fingerprint
    assert fingerprint() == fingerprint(vectors=write_vectors(glove, "copy.txt"))
    assert fingerprint(pretrained_words=0) == fingerprint(pretrained_words=2)
    others = [
        fingerprint(),
        fingerprint("good zzz"),
        fingerprint("good yyy"),
        fingerprint(vectors=None),
        fingerprint(vectors=write_vectors(glove | {"awful": np.ones(4)}, "changed.txt")),
    ]
    assert len(set(others)) == len(others)


def test_folds_share_one_mapped_table(glove_file):
    first, second = (SequenceVectorizer(vectors=glove_file).fit([t]) for t in ("good", "bad"))
    mapped = open_table(glove_file).vectors
    assert first.vocabulary_._head is second.vocabulary_._head
    assert np.shares_memory(first.vocabulary_._head.vectors, mapped)


def test_one_long_text_takes_no_room_from_the_others():
    texts = ["word " * 20_000] + ["word"] * 2000
    tracemalloc.start()
    X = SequenceVectorizer().fit_transform(texts)[::-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.shape == (2001, 20_000)
    assert peak < 10**7  # padded, the ids alone would take 160 MB


piece = st.text("abé.-'s", min_size=1, max_size=4)


@pytest.mark.filterwarnings("ignore:Only")
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data(), st.integers(0, 5), st.integers(1, 2), st.none() | st.integers(1, 6))
def test_fit_transform_is_fit_then_transform_row_by_row(
    write_vectors, data, pretrained_words, min_df, max_words
):
    words = data.draw(st.lists(piece, min_size=1, max_size=8, unique=True))
    text = st.lists(st.sampled_from([*words, " ", ".", "-"]), max_size=6).map("".join)
    texts = data.draw(st.lists(text, min_size=1, max_size=4))
    vectors = write_vectors({word: [0.5, 1.5] for word in words}, f"{hash(tuple(words))}.txt")
    vectorizer = SequenceVectorizer(
        vectors=vectors, pretrained_words=pretrained_words, min_df=min_df, max_words=max_words
    )
    X = vectorizer.fit_transform(texts)
    assert [row.tolist() for row in X] == [vectorizer.transform([t]).ids.tolist() for t in texts]
    assert ((X.ids > 0) & (X.ids < X.vocabulary_size)).all()
    assert max_words is None or len(vectorizer.vocabulary_) <= max_words


def test_ids_turn_back_into_tokens(glove_file):
    words = SequenceVectorizer(vectors=glove_file, pretrained_words=5).fit(["good film, okay"])
    X = words.transform(["The film, okay zzz", ""])
    expected = [["the", "film", ",", "okay", "<unk>"], []]
    assert words.inverse_transform(X) == words.inverse_transform(X.padded()) == expected


def test_ids_of_another_vocabulary_are_not_turned_into_tokens():
    words = SequenceVectorizer().fit(["good film"])
    for X in (SequenceVectorizer().fit_transform(["bad plot"]), [[4]]):
        with pytest.raises(ValueError, match="another vocabulary"):
            words.inverse_transform(X)
