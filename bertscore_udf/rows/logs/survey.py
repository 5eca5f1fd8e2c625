"""Decides for a whole column, from a sample of it, how its records become pairs."""

from collections.abc import Sequence
from typing import Any

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.metric.statuses import ERROR
from bertscore_udf.rows.logs import wrappers
from bertscore_udf.rows.logs.pair import PairRules
from bertscore_udf.rows.logs.shapes import TROUBLE
from bertscore_udf.rows.logs.unwrapping import unwrap
from bertscore_udf.rows.logs.wrappers import is_list
from bertscore_udf.rows.paths import NESTED, as_json, as_text, decoded, is_nested, outline
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.wanted import log_request

_MIN_RESPONSE_SHARE = 0.1  # below this, answers that look like responses are scored as written


def pair_rules(
    answers: Sequence[str], references: Sequence[str], settings: InputSettings
) -> PairRules:
    """Takes texts that are not blank."""
    log_format, is_mixed = settings.log_format, False
    if log_format is None:
        responses, errors = _count_responses(answers)
        like_them = sum(_count_responses(references)) / max(1, len(references))
        share = (responses + errors) / max(1, len(answers))
        is_logged = share >= 0.5 or (share > _MIN_RESPONSE_SHARE and responses + errors > 1)
        # If the references look like responses too, both are structured answers and stay wrapped.
        log_format = "auto" if is_logged and like_them < share / 2 else "none"
        is_mixed = responses < len(answers) - responses - errors or not responses
    texts: Sequence[str | None] = answers
    if log_format != "none":
        texts = [unwrap(answer.removeprefix(NESTED)).text for answer in answers]
    has_wrapped_answers = has_wrapped_references = False
    if settings.log_format != "none":
        readable = [text for text in texts if text]
        has_wrapped_answers, has_wrapped_references = wrappers.wrapped_columns(readable, references)
        if not has_wrapped_references:
            wrappers.require_comparable(readable, references, settings.reference_column)
    listed = sum(map(is_list, references)) / max(1, len(references))
    return PairRules(
        None if log_format == "none" else log_format,
        is_mixed,
        () if "none" in settings.clean else ("reasoning", *settings.clean),
        not listed or sum(map(is_list, texts)) / max(1, len(texts)) < listed / 2,
        settings.reference_separator,
        settings.reference_table is not None,
        has_wrapped_answers,
        has_wrapped_references,
    )


def require_answers(
    answers: Sequence[str], rules: PairRules, settings: InputSettings, source: Source
) -> None:
    objects = [decoded(answer[1:]) for answer in answers if answer.startswith(NESTED)]
    if source.answers_are_whole_rows and objects and not settings.log_format:
        if not rules.log_format or rules.keeps_plain_text or not any(map(_is_a_response, objects)):
            raise source.missing(log_request(settings, True).columns["candidate"])
    elif objects and len(objects) == len(answers) and not rules.log_format:
        path, first = settings.candidate_column, objects[0]
        field = next(iter(first), "FIELD") if isinstance(first, dict) else 0
        raise InputError(
            f'Column "{path}" of {source.name} holds objects or lists, of no known shape. Name '
            f"what is inside, such as {path}.{field}. "
            f"One of them: {outline(first)[:400]}"
        )


def _is_a_response(row: dict[str, Any]) -> bool:
    """Ignores `messages` and a plain-text `output`, which could also hold the reference."""
    fields = {
        name: value
        for name, value in row.items()
        if name != "messages" and (name != "output" or is_nested(decoded(as_text(value) or "")))
    }
    response = unwrap(as_json(fields))
    return response.text is not None or bool(response.signs & {ERROR, TROUBLE})


def _count_responses(texts: Sequence[str]) -> tuple[int, int]:
    """Counts responses and error bodies. JSON strings count only if no text is plain."""
    responses = [unwrap(text.removeprefix(NESTED)) for text in texts]
    known = sum(response.text is not None and bool(response.shape) for response in responses)
    quoted = sum(response.text is not None for response in responses) - known
    errors = sum(
        response.text is None and bool(response.signs & {ERROR, TROUBLE}) for response in responses
    )
    is_all = known + quoted + errors == len(texts) > 2
    return known + quoted * is_all, errors
