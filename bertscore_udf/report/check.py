"""A check's result, and its files: a summary for a pull request, JUnit XML and a page."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import pandas as pd

from bertscore_udf.causes.answers import answer_changes
from bertscore_udf.causes.result import AnswerChange, Example
from bertscore_udf.gate.verdict import FAIL, Verdict
from bertscore_udf.metric.statuses import OK, UNMATCHED, UNSCORED
from bertscore_udf.report.content import TEXT_CHARACTERS
from bertscore_udf.report.templating import render
from bertscore_udf.report.text import one_line
from bertscore_udf.stats.slices import WHOLE_RUN, Slice, label
from bertscore_udf.store.files import write_file

_MOST_EXAMPLES = 200
_LEAST_FALL = 0.05
Path = str | os.PathLike[str] | None


@dataclass(frozen=True, repr=False, eq=False)
class Check(Verdict):
    """A verdict that is true unless it is `fail`, with each side's rows."""

    signature: str = ""
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    earlier_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    changes: list[AnswerChange] = field(default_factory=list)  # in the answers that got worse
    examples: list[Example] = field(default_factory=list)  # the rows that fell most
    fallen_rows: int = 0

    def __bool__(self) -> bool:
        return self.verdict != FAIL

    def __repr__(self) -> str:
        return f"{self.verdict.upper()}: {self.reason}"

    @property
    def accounting(self) -> str:
        def counted(rows: pd.DataFrame) -> str:
            others = rows["status"][rows["status"].isin([*UNSCORED, UNMATCHED])].value_counts()
            unscored = ", ".join(f"{count:,} {status}" for status, count in others.items())
            return f"{len(rows):,}" + (f" (without a score: {unscored})" if unscored else "")

        return f"Rows: {counted(self.scores)} new, and {counted(self.earlier_scores)} before."


def with_evidence(check: Check, meanings: Mapping[str, str]) -> Check:
    where = next((each.slice for each in (*check.regressions, *check.suspects)), WHOLE_RUN)
    current, earlier = (_for_causes(each) for each in (check.scores, check.earlier_scores))
    sides = [
        rows[[all(own[k] == value for k, value in where.parts) for own in rows["slices"]]]
        for rows in (current, earlier)
    ]
    answered = (rows[rows["status"] == OK].drop_duplicates("cluster") for rows in sides)
    now, before = (
        list(zip(rows["candidate"], rows["reference"], strict=True)) for rows in answered
    )
    # A row is held against the same row, or else against its question's usual one.
    usual = (
        earlier.sort_values("x").groupby("cluster")["id"].agg(lambda ids: ids.iloc[len(ids) // 2])
    )
    by_id = earlier.set_index("id")
    is_same = current["id"].map(by_id["cluster"]) == current["cluster"]
    rows = current.assign(was=current["id"].where(is_same, current["cluster"].map(usual)))
    rows = rows.assign(fall=rows["was"].map(by_id["x"]) - rows["x"].fillna(0))
    fallen = rows[rows["fall"] >= _LEAST_FALL].assign(
        is_there=lambda r: r.index.isin(sides[0].index)
    )
    first = fallen.sort_values(["is_there", "fall"], ascending=False, kind="stable").head(
        _MOST_EXAMPLES
    )

    def cut(text: object) -> str:
        return text[:TEXT_CHARACTERS] if isinstance(text, str) else ""

    examples = [
        Example(
            row["id"],
            None if pd.isna(row["x"]) else row["x"],
            float(by_id.at[row["was"], "x"]),
            row["status"],
            cut(row["prompt"]) or None,
            cut(row["reference"]),
            cut(row["candidate"]),
            cut(by_id.at[row["was"], "candidate"]),
            reason=cut(row["reason"]) or None,
            outcome=cut(row["outcome"]) or None,
        )
        for row in first.to_dict("records")
    ]
    changes = answer_changes(sides[0], sides[1], meanings, (now, before))
    return replace(check, changes=changes, examples=examples, fallen_rows=len(fallen))


def _for_causes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        x=rows["correct"],
        cluster=rows["question"],
        flags=rows["flags"].str.join(","),
        reference=["\n\n".join(filter(None, own)) for own in rows["references"]],
        length=(rows["candidate_tokens"] / rows["reference_tokens"].clip(lower=1)).where(
            rows["status"] == OK
        ),
        candidate_hash=rows["candidate"],
    )


def write_check(check: Check, summary: Path, junit: Path, report: Path) -> None:
    """Any name will do: GitHub's file for a summary has no ending."""
    for path, template in ((summary, "check.md"), (report, "check.html")):
        if path:
            name = "check.md" if os.fspath(path).lower().endswith(".md") else template
            write_file(os.fspath(path), render(name, check=check).encode(errors="replace"), None)
    if junit:
        write_file(os.fspath(junit), _junit(check), None)


def _junit(check: Check) -> bytes:
    """A test case for each slice. The whole run's carries the verdict."""
    suite = ElementTree.Element("testsuite", name="bertscore check")
    for where in (Slice(each.dimension, each.keys) for each in check.comparison.slices):
        name = one_line(label(where.dimension, where.value), 200)
        case = ElementTree.SubElement(suite, "testcase", classname="bertscore", name=name)
        worse, small, suspect = (
            "; ".join(one_line(each.reason) for each in findings if each.slice == where)
            for findings in (check.regressions, check.inconclusive, check.suspects)
        )
        if where == WHOLE_RUN and not check:
            worse = one_line(check.reason)
        if worse or small:
            tag = "failure" if worse else "skipped"
            ElementTree.SubElement(case, tag, message=worse or small).text = worse or small
        if suspect:
            ElementTree.SubElement(case, "system-out").text = f"Suspect: {suspect}"
    for name, path in (("tests", "*"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(name, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
