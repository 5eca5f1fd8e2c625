"""The caches and the quick tests give what the slow ways give."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertscore_udf.grader.content import answer_content, sentences_of
from bertscore_udf.memo import text_cache
from bertscore_udf.metric.claims.sentences import split_sentences

PIECES = [*"aIZé7 ,'’%$/-_.?!;:你ก", " The ", " we ", "Dr", " 1"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["en", "de", "el", "zh"]))
def test_a_text_has_the_sentences_that_the_splitter_finds(pieces, language):
    text = "".join(pieces).strip()
    expected = [" ".join(sentence.split()) for sentence in split_sentences(text, language)]
    assert list(sentences_of(text, language)) == expected


@pytest.mark.parametrize(
    ("question", "echo"),
    [("where is the desk?", "WHERE IS THE DESK?"), ("izmir hangi ülkede?", "İzmir hangı ülkede?")],
)
def test_an_echo_of_the_question_is_dropped_in_any_case(question, echo):
    assert answer_content(question, f"{echo} Graz", ["Linz"], "en") == "Graz"


def test_a_text_cache_forgets_when_its_texts_fill_it():
    calls = []
    remember = text_cache(max_characters=1_000)(calls.append)
    for text in ("a", "a", "b" * 1_000, "c", "a"):
        remember(text)
    assert calls == ["a", "b" * 1_000, "c", "a"]
