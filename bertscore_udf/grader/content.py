"""What an answer says, without the parts that neither help nor harm it."""

import re

from bertscore_udf.grader.terms import terms_of, word_count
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
    r"|\bthank|\b(?:great|good|excellent) question|\bhope (?:this|that|it)\b|\blet (?:me|us) know"
    r"|\bfeel free|\bhesitate|\banything else|\b(?:other|more|further) questions|\bregards\b"
    r"|\bbest wishes|\b(?:happy|glad|here) to (?:help|assist)|\bhave an? \w+ (?:day|week)"
    r"|\bdank|\bgrüße|\bschönen tag|\bmerci|\bcordialement|\bbonne journée|\bgracias|\bsaludos"
    r"|\bobrigad|\bgrazie|спасибо|谢谢|感谢|ありがとう",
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
_TURNS_ASIDE = re.compile(r"\b(?:but|however|not|no|cannot|unable)\b|n['’]t\b", re.I)
_LONGEST_SMALL_TALK = 25  # words
_MAX_SIGNATURE_CHARACTERS = 250


def plain_text(text: str) -> str:
    return plain_figures(text).strip()


def answer_content(question: str, answer: str, references: list[str], language: str) -> str:
    """Without an invented next turn, an echo of the question, and small talk at either end."""
    next_turn = _NEXT_TURN.search(answer)
    if next_turn and not any(map(_NEXT_TURN.search, references)):
        answer = answer[: next_turn.start()].strip()
    if word_count(question) > 2 and not any(question in reference for reference in references):
        answer = re.sub(
            re.escape(question.rstrip("?")) + r"(?:\?|$)", " ", answer, flags=re.I
        ).strip()
    if not answer:
        return answer
    reference_terms = {term for text in references for term in terms_of(text, language)}

    def is_small_talk(sentence: str) -> bool:
        if word_count(sentence) > _LONGEST_SMALL_TALK:
            return False
        courtesy = _SMALL_TALK.search(sentence.strip()) or _TAG_LINE.fullmatch(sentence)
        if not courtesy or _TURNS_ASIDE.search(
            sentence.replace("hesitate", "")[: courtesy.start()]
        ):
            return False
        return reference_terms.isdisjoint(terms_of(sentence, language))

    signature = _SIGNATURE.search(answer[-_MAX_SIGNATURE_CHARACTERS:])
    if signature and not reference_terms <= set(terms_of(signature[0], language)):
        answer = answer.removesuffix(signature[0]).strip()
    sentences = split_sentences(answer, language)
    start, end = 0, len(sentences)
    while end - start > 1 and is_small_talk(sentences[end - 1]):
        end -= 1
    while end - start > 1 and is_small_talk(sentences[start]):
        start += 1
    answer = "".join(sentences[start:end]).strip()
    greeting = _OPENING_GREETING.match(answer)
    if greeting and reference_terms.isdisjoint(terms_of(greeting[0], language)):
        return answer[greeting.end() :] or answer
    return answer


def sentences_of(text: str, language: str) -> list[str]:
    """Without citation marks, which would read as figures."""
    text = without_citations(text).strip() or text
    return [" ".join(sentence.split()) for sentence in split_sentences(text, language)]
