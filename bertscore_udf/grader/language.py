"""Whether an answer is in another language than its reference."""

from functools import lru_cache

from bertscore_udf.metric.languages import FEWEST_WORDS, detect_language, family
from bertscore_udf.signals.words import words_of

_READ_CHARACTERS = 1_000


def other_language(answer: str, reference: str) -> tuple[str, str] | None:
    """The answer's language and the reference's, only where CLD2 is sure that they differ."""
    answer, reference = answer[:_READ_CHARACTERS], reference[:_READ_CHARACTERS]
    reference_words = set(reference.split())
    new_words = [word for word in answer.split() if word not in reference_words]
    if answer.isascii() and len(new_words) < FEWEST_WORDS:
        return None  # too few words would be left below, and CLD2 is slow
    wanted = _language_of_reference(reference)
    if not wanted or _language(answer, wanted) in (None, wanted):
        return None
    # Names and terms are of no language, so it must hold without the words that the two share.
    shared = {*words_of(answer)} & {*words_of(reference)}
    unshared_texts = (
        " ".join(word for word in text.split() if not shared.issuperset(words_of(word)))
        for text in (answer, reference)
    )
    given, wanted = (_language(text, wanted) for text in unshared_texts)
    return (given, wanted) if given and wanted and given != wanted else None


def _language(text: str, expected: str | None = None) -> str | None:
    return family(detect_language(text, expected))


_language_of_reference = lru_cache(maxsize=1024)(_language)
