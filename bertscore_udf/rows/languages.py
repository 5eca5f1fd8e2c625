"""The rows' language, where no flag names it: by a column of codes, or by the references."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.metric.languages import (
    KNOWN_CODES,
    PER_ROW,
    UNKNOWN_LANGUAGE,
    detect_language,
    family,
    language_code,
)

_MAX_STRAY_SHARE = 0.1  # of the rows, in another language than the rest
_MIN_DETECTED_SHARE = 0.3  # of the references, for their language to apply to all rows
_DETECTED_CHARACTERS = 1_000  # of each reference


class RowLanguage(NamedTuple):
    language: str  # of all rows, or of those for which the column has none
    is_in_column: bool = False
    warning: str | None = None


def language_of_rows(
    settings: InputSettings, tags: Sequence[str], references: Sequence[str], usual: str | None
) -> RowLanguage:
    if settings.language_column:
        return RowLanguage(UNKNOWN_LANGUAGE, True)
    if settings.names_language:
        return RowLanguage(language_code(settings.language))
    return row_language(tags, references, usual)


def row_language(tags: Sequence[str], references: Sequence[str], usual: str | None) -> RowLanguage:
    """Takes samples of the language column and the references, and the series' language."""
    codes = Counter(code for code in map(language_code, tags) if code in KNOWN_CODES)
    has_codes = codes and codes.total() >= (1 - _MAX_STRAY_SHARE) * len(tags)
    votes, distinct = _votes(references), len(set(references))
    is_as_usual = votes[usual or ""] > (1 - _MAX_STRAY_SHARE) * distinct
    if has_codes and (_is_nearly_all(usual, codes) or not is_as_usual):
        return RowLanguage(next(iter(codes)) if len(codes) == 1 else UNKNOWN_LANGUAGE, True)
    language = "en" if usual in (None, PER_ROW) else str(usual)
    if votes.total() >= _MIN_DETECTED_SHARE * distinct > 0 and not _is_nearly_all(language, votes):
        first = votes.most_common(1)[0][0]
        if not _is_nearly_all(first, votes):
            shares = (f"{name} {count / votes.total():.0%}" for name, count in votes.most_common(5))
            raise InputError(
                f"The references are in several languages ({', '.join(shares)}), and no column "
                "`language` holds their codes. Pass --language-column, or --language to score "
                "all rows as one."
            )
        language = first
    others = sorted(name for name in votes if family(name) != family(language))
    warning = (
        f"A few references seem to be in {', '.join(others)}, but are scored as {language}. To "
        "score each row in its own language, pass --language-column."
    )
    return RowLanguage(language, warning=warning if others else None)


def encoder_language(rows: Mapping[str, int], usual: str | None) -> str:
    """Takes row counts by language. A series keeps its encoder while nearly all rows fit it."""
    if usual and (usual == PER_ROW or _is_nearly_all(usual, Counter(rows))):
        return usual
    return next(iter(rows)) if len(rows) == 1 else PER_ROW


def _votes(references: Sequence[str]) -> Counter[str]:
    """Texts that are too short to tell are read together."""
    detected = {
        text: detect_language(text[:_DETECTED_CHARACTERS], "en") for text in sorted(set(references))
    }
    votes = Counter(filter(None, detected.values()))
    short = [text[:100].lower() for text, language in detected.items() if not language]
    if together := detect_language(". ".join(short), "en"):
        votes[together] += len(short)
    return votes


def _is_nearly_all(language: str | None, counts: Counter[str]) -> bool:
    in_language = sum(count for name, count in counts.items() if family(name) == family(language))
    others = counts.total() - in_language
    return in_language > others and others <= max(1, _MAX_STRAY_SHARE * counts.total())
