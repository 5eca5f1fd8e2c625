"""The report's first screen: where, since when, the likely cause, and what to do."""

from bertscore_udf.causes.result import Cause, Where, name_of
from bertscore_udf.causes.wording import describe
from bertscore_udf.errors import listing
from bertscore_udf.gate.verdict import INCONCLUSIVE, PASS, SUSPECT
from bertscore_udf.report.findings import distinct_findings
from bertscore_udf.report.gathering import Content
from bertscore_udf.report.text import one_line
from bertscore_udf.stats.slices import shown_key

_MOST_PLACES = 3
_ACCEPT = "If the change is meant, accept this run."


def headline_of(content: Content) -> tuple[str, str]:
    """A title and a sentence. With nothing to compare with, a run is not inconclusive."""
    verdict, ranking = content.verdict, content.ranking
    is_first = len(content.trend.nights) <= 1 and not verdict.comparison.against
    if verdict.verdict != INCONCLUSIVE or not is_first:
        return verdict.verdict.capitalize(), verdict.reason
    if ranking is None:
        return "First run", verdict.reason
    best = [one_line(shown_key(place.value), 60) for place in ranking.places if place.rank == 1]
    lead = f"{listing(best, 5)} tie for first place" if best[1:] else f"{best[0]} is ahead"
    return f"Ranked by {ranking.column}", f"{lead}, of {len(ranking.places)} on the same questions."


def fallen_part(content: Content) -> Where:
    """The first cause's rows, named by slice columns where that is possible."""
    names = [where for cause in content.why.causes[:1] for where in (cause.where, *cause.same_rows)]
    return min(names, key=lambda where: not {*where} <= {*content.record.slice_columns}, default={})


def brief_of(content: Content) -> dict[str, str]:
    verdict, why = content.verdict, content.why
    findings = distinct_findings(verdict)
    changes = why.causes[0].changes if why.causes else why.changes
    answers = "; ".join(change.description for change in changes[:3])
    new = [one_line(name_of({value.column: value.value}), 80) for value in why.new_values]
    if why.causes:
        cause = cause_sentence(why.causes[0], content)
    else:
        cause = why.summary if findings and why.against else ""
    since, advice = verdict.failing_since, _advice(content)
    lines = {
        "Where": _where(content),
        "Since": "" if since in (None, content.record.date) else str(since),
        "Likely cause" if findings else "Worth a look": cause,
        "New in this run": "" if why.causes else listing(new, _MOST_PLACES),
        "The answers": answers[:1].upper() + answers[1:],
        "How much": why.meaning or "",
        # A check stores no run that could be accepted.
        "What to do": advice if content.output else advice.removesuffix(_ACCEPT),
    }
    return {title: text for title, text in lines.items() if text}


def cause_sentence(cause: Cause, content: Content) -> str:
    """Leaves out the scores if the verdict gives them, so that a drop has only one figure."""
    return describe(cause, None) if distinct_findings(content.verdict) else cause.description


def _where(content: Content) -> str:
    fell_through_cause, part = content.why.fell_through_cause, fallen_part(content)
    places = [dict(finding.slice.parts) for finding in distinct_findings(content.verdict)]
    places = [place for place in places if place not in fell_through_cause]
    widest = [
        place
        for place in places
        if not any(other and other.items() < place.items() for other in places)
    ]
    if fell_through_cause and widest in ([], [part]) and (len(part) > 1 or not widest):
        return f"Only the rows with {'both ' * (len(part) > 1)}{one_line(name_of(part), 160)}"
    named = (place for place in widest if place or not any(places))
    names = list(dict.fromkeys(one_line(name_of(place), 80) for place in named))
    more = f"; and {len(names) - _MOST_PLACES:,} more" if names[_MOST_PLACES:] else ""
    return "; ".join(names[:_MOST_PLACES]) + more


def _advice(content: Content) -> str:
    headline, why = content.verdict.verdict, content.why
    cause = why.causes[0] if why.causes else None
    has_examples = why.evidence or (cause and cause.examples)
    read = "Read the examples below" if has_examples else "Look at the findings and the rows below"
    if headline == PASS and cause and cause.examples:
        return f"{read}. The gate does not test that group."
    if headline == PASS:
        return "Nothing."
    if headline == INCONCLUSIVE and len(content.trend.nights) == 1 and not why.against:
        return "Read the weakest answers below. Later runs are compared with this one."
    if headline == INCONCLUSIVE:
        return "Do not take this run for a pass. The rows below show its weakest answers."
    if cause and cause.kind == "mix":
        return f"Check whether the new traffic is expected. {_ACCEPT}"
    if headline == SUSPECT:
        return f"{read}, and see whether the next run shows it too. {_ACCEPT}"
    if cause and cause.is_new:
        return f"{read}, and ask who brought in {one_line(name_of(cause.where), 80)}. {_ACCEPT}"
    if cause and cause.moves:
        moved = {cause.moves[0].column: cause.moves[0].after}
        return f"{read}, and ask who brought in {one_line(name_of(moved), 80)}. {_ACCEPT}"
    return f"{read}, and find out what was changed. {_ACCEPT}"
