"""A check's result, and its files for a pull request: a summary in Markdown, and JUnit XML."""

from dataclasses import dataclass, field
from xml.etree import ElementTree

import pandas as pd

from bertscore_udf.causes.result import AnswerChange, Example
from bertscore_udf.gate.verdict import FAIL, Verdict
from bertscore_udf.metric.statuses import UNMATCHED, UNSCORED
from bertscore_udf.report.templating import render
from bertscore_udf.report.text import one_line
from bertscore_udf.stats.slices import WHOLE_RUN, Slice, label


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


def summary_of(check: Check) -> str:
    return render("check.md", check=check)


def junit_of(check: Check) -> bytes:
    """A test case for each slice, with that slice's own findings."""
    suite = ElementTree.Element("testsuite", name="bertscore check")
    slices = [Slice(change.dimension, change.keys) for change in check.comparison.slices]
    for where in dict.fromkeys([*slices, *(finding.slice for finding in check.regressions)]):
        name = one_line(label(where.dimension, where.value), 200)
        case = ElementTree.SubElement(suite, "testcase", classname="bertscore", name=name)
        worse, small, suspect = (
            "; ".join(one_line(finding.reason) for finding in findings if finding.slice == where)
            for findings in (check.regressions, check.inconclusive, check.suspects)
        )
        if where == WHOLE_RUN and not check and not check.regressions:  # --on-inconclusive fail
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
