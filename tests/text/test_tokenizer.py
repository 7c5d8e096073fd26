import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdl.text.tokenizer import Tokenizer, split_chunks

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)
tricky = st.text("abnst1é.,'’-/ !", max_size=20)


def tokenize(text, known=""):
    tokenizer = Tokenizer({word: rank for rank, word in enumerate(known.split())}.get)
    return [token for chunk in split_chunks(text) for token in tokenizer(chunk)]


@pytest.mark.parametrize(
    ("text", "known", "expected"),
    [
        ("don't don’t can't do n't", "", "do n't do n't ca n't do n't"),
        ("don't, don’t", "don't", "don't , don't"),
        ("shouldn't've John's DON'T", "", "should n't 've John 's DO N'T"),
        ("(u.s.), u.s.-based", "", "( u.s. ) , u.s. - based"),
        ("well-made", "", "well - made"),
        ("well-made/o'clock!", "well-made o'clock", "well-made / o'clock !"),
        ("mr. no. end.", "no mr. mr no.", "mr. no . end ."),
        ("cafe\u0301, café", "café", "café , café"),
        ("café", "cafe\u0301", "cafe\u0301"),
        ("naïve", "naive", "naive"),
        ("3.5/10 1,000 $5", "", "3.5 / 10 1,000 $ 5"),
        ("“so”… good—really?!", "", '" so " ... good -- really ? !'),
        ("end.<br /><br />next", "", "end . next"),
        ("c++ :) 'quoted'", "c++ :)", "c++ :) ' quoted '"),
        ("हिन्दी, \ufeffsoft\u00adly", "", "हिन्दी , softly"),
    ],
)
def test_tokens(text, known, expected):
    assert tokenize(text, known) == expected.split()


@pytest.mark.parametrize("unit", ["a's", "'s", "a.", "a-", "1,", "n't"])
def test_a_huge_chunk_loses_nothing(unit):
    assert "".join(tokenize(unit * 5000)) == unit * 5000


@quick
@given(st.text(st.characters(codec="ascii", exclude_characters="<")) | st.text("ast1.,'-/ "))
def test_only_white_space_is_lost(text):
    assert "".join(tokenize(text)) == "".join(text.split())


@quick
@given(st.text() | tricky)
def test_tokens_are_never_blank_and_ignore_composition(text):
    tokens = tokenize(text)
    assert all(token.split() == [token] for token in tokens)
    assert tokens == tokenize(unicodedata.normalize("NFD", text))
