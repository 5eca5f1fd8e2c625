"""An explanation as a page."""

from heapq import nlargest
from operator import attrgetter
from typing import TYPE_CHECKING

from bertscore_udf.report.templating import render

if TYPE_CHECKING:
    from bertscore_udf.metric.explanation import Explanation, Word

_COSTLIEST = 5


def costliest(words: "list[Word]") -> "list[Word]":
    return nlargest(_COSTLIEST, (word for word in words if word.cost > 1e-5), attrgetter("cost"))


def floor_of(explanation: "Explanation") -> float:
    """The similarity that gets the deepest shade. Encoders differ widely in their range."""
    return min(0.9, *(word.similarity for word in (*explanation.candidate, *explanation.reference)))


def render_explanation(explanation: "Explanation") -> str:
    lowest = min(0.9, *(min(row) for row in explanation.matrix))
    shades = {"floor": floor_of(explanation), "lowest": lowest}
    return render("explanation.html", explanation=explanation, costliest=costliest, **shades)
