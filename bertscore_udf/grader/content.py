"""What an answer says, without the parts that neither help nor harm it."""

import re

from bertscore_udf.grader.terms import terms_of, word_count
from bertscore_udf.memo import text_cache
from bertscore_udf.metric.claims.sentences import split_sentences
from bertscore_udf.signals.facts.asides import plain_figures, without_citations

# A model that does not stop goes on to invent the user's next turn.
_NEXT_TURN = re.compile(
    r"\n[ \t]*(?:#+ ?)?(?:user|human|q|question|customer) ?:|<\|im_start\|>|\[INST\]", re.I
)
_GREETING = (
    r"hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|hallo|guten (?:tag|morgen)"
    r"|bonjour|hola|olá|ciao|здравствуйте|您好|你好|こんにちは"
)
_OPENING_GREETING = re.compile(rf"(?:{_GREETING})(?: \w+){{0,2}} ?[,，、] ?", re.I)
_SMALL_TALK = re.compile(
    rf"^\W*(?:{_GREETING}|sure|certainly|of course|best|sincerely|cheers|take care)\b"
    r"[\w ,]{0,20}\W*$"
    r"|\b(?:thank|(?:great|good|excellent) question|hope (?:this|that|it)\b|let (?:me|us) know"
    r"|feel free|hesitate|anything else|(?:other|more|further) questions|regards\b"
    r"|best wishes|(?:happy|glad|here) to (?:help|assist)|have an? \w+ (?:day|week)"
    r"|dank|grüße|schönen tag|merci|cordialement|bonne journée|gracias|saludos|obrigad|grazie)"
    r"|спасибо|谢谢|感谢|ありがとう",
    re.I,
)
_TAG_LINE = re.compile(
    r"\n\s*(?!(?:final |correct )?answer|correction|update|edit)[\w -]{2,20}: ?[\w%. -]{1,30}", re.I
)
# A letter's closing line, with the name and the title below it.
_SIGNATURE = re.compile(
    r"\n[ \t]*[\w ]{0,20}(?:regards|wishes|sincerely|cheers|best|thanks|grüßen?|cordialement)"
    r",(?:[ \t]*\n[^\n]{1,60}){1,3}\Z",
    re.I,
)
_CONTRAST_OR_DENIAL = re.compile(r"\b(?:but|however|not|no|cannot|unable)\b|n['’]t\b", re.I)
# A short text with no mark that could end a sentence before its last character.
_ONE_SENTENCE = re.compile(r"[^\W_][\w ,'’%$/-]{0,500}[.?!]?")
_MAX_SMALL_TALK_WORDS = 25
_MAX_SIGNATURE_CHARACTERS = 250


def plain_text(text: str) -> str:
    return plain_figures(text).strip()


def answer_content(question: str, answer: str, references: list[str], language: str) -> str:
    """Without an invented next turn, an echo of the question, and small talk at either end."""
    next_turn = _NEXT_TURN.search(answer)
    if next_turn and not any(map(_NEXT_TURN.search, references)):
        answer = answer[: next_turn.start()].strip()
    if word_count(question) > 2 and not any(question in reference for reference in references):
        answer = _without_question(answer, question.rstrip("?"))
    if not answer:
        return answer
    reference_terms = set[str]().union(*[terms_of(text, language) for text in references])

    signature = _SIGNATURE.search(answer[-_MAX_SIGNATURE_CHARACTERS:])
    if signature and not reference_terms <= set(terms_of(signature[0], language)):
        answer = answer.removesuffix(signature[0]).strip()
    sentences = _split(answer, language)
    start, end = 0, len(sentences)
    while end - start > 1 and _is_small_talk(sentences[end - 1], reference_terms, language):
        end -= 1
    while end - start > 1 and _is_small_talk(sentences[start], reference_terms, language):
        start += 1
    answer = "".join(sentences[start:end]).strip()
    greeting = _OPENING_GREETING.match(answer)
    if greeting and reference_terms.isdisjoint(terms_of(greeting[0], language)):
        return answer[greeting.end() :] or answer
    return answer


@text_cache(max_characters=200_000)
def sentences_of(text: str, language: str) -> tuple[str, ...]:
    """Without citation marks, which would read as figures."""
    text = without_citations(text).strip() or text
    return tuple([" ".join(sentence.split()) for sentence in _split(text, language)])


def _split(text: str, language: str) -> list[str]:
    sentence = _ONE_SENTENCE.match(text)  # `fullmatch` would backtrack through a longer text
    return [text] if sentence and sentence[0] == text else _cached_split(text, language)


_cached_split = text_cache(max_characters=50_000)(split_sentences)


def _is_small_talk(sentence: str, reference_terms: set[str], language: str) -> bool:
    if word_count(sentence) > _MAX_SMALL_TALK_WORDS:
        return False
    if not reference_terms.isdisjoint(terms_of(sentence.strip(), language)):
        return False
    courtesy = _SMALL_TALK.search(sentence.strip()) or _TAG_LINE.fullmatch(sentence)
    if not courtesy:
        return False
    return not _CONTRAST_OR_DENIAL.search(sentence.replace("hesitate", "")[: courtesy.start()])


def _without_question(answer: str, question: str) -> str:
    # Compiling a pattern is slow, so it is done only where the answer may hold the question.
    if _caseless(question) not in _caseless(answer):
        return answer
    return re.sub(re.escape(question) + r"(?:\?|$)", " ", answer, flags=re.I).strip()


def _caseless(text: str) -> str:
    """Letters that `re.IGNORECASE` takes for equal become the same."""
    return text.replace("İ", "i").lower().upper()
