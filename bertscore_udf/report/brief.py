"""The report's first screen: where, since when, the likely cause, and what to do."""

from bertscore_udf.causes.result import name_of
from bertscore_udf.config import OVERALL
from bertscore_udf.errors import listing
from bertscore_udf.gate.verdict import INCONCLUSIVE, PASS, SUSPECT
from bertscore_udf.report.content import Content
from bertscore_udf.report.text import one_line
from bertscore_udf.stats.slices import label

_MOST_PLACES = 3
_ACCEPT = "If the change is meant, run “bertscore accept” on this run."


def brief_of(content: Content) -> dict[str, str]:
    verdict, why = content.verdict, content.why
    findings = [*verdict.regressions, *verdict.still_open, *verdict.suspects]
    places = [each for each in findings if each.dimension != OVERALL] or findings
    places = [each for each in places if "," not in each.dimension] or places
    names = dict.fromkeys(one_line(label(each.dimension, each.value), 80) for each in places)
    changes = why.causes[0].changes if why.causes else why.changes
    since = str(verdict.failing_since or "")
    new = [one_line(name_of({each.column: each.value}), 80) for each in why.new_values]
    lines = {
        "Where": listing(names, _MOST_PLACES),
        "Since": f"{since}, this run" if verdict.failing_since == content.record.date else since,
        "Likely cause" if findings else "Worth a look": why.summary
        if why.causes or (findings and why.against)
        else "",
        "New in this run": ""
        if why.causes and why.causes[0].is_new
        else listing(new, _MOST_PLACES),
        "The answers": "; ".join(each.description for each in changes[:3]),
        "How much": why.meaning or "",
        "What to do": _advice(content),
    }
    return {
        title: text[0].upper() + text[1:] if title == "The answers" else text
        for title, text in lines.items()
        if text
    }


def _advice(content: Content) -> str:
    headline, why = content.verdict.verdict, content.why
    cause = why.causes[0] if why.causes else None
    has_examples = why.evidence or (cause and cause.examples)
    read = "Read the examples below" if has_examples else "Look at the findings and the rows below"
    if headline == PASS:
        return (
            f"{read}. The gate does not test that group."
            if cause and cause.examples
            else "Nothing."
        )
    if headline == INCONCLUSIVE:
        return "Do not take this run for a pass. The rows below show its weakest answers."
    if cause and cause.kind == "mix":
        return f"Check whether the new traffic is expected. {_ACCEPT}"
    if headline == SUSPECT:
        return f"{read}, and see whether the next run shows it too. {_ACCEPT}"
    if cause and cause.is_new:
        return f"{read}, and ask who brought in {one_line(name_of(cause.where), 80)}. {_ACCEPT}"
    return f"{read}, and find out what was changed. {_ACCEPT}"
