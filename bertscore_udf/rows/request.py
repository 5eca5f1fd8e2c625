"""What is asked of an input: which columns, which rows, and how its files are written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bertscore_udf.config import OwnSignal
from bertscore_udf.rows.names import fold

# Beside the requested columns, a source's frame has these.
PROBLEM = "problem"  # where a row that could not be read is, and the cause
PROBLEM_FILE = "problem_file"
RAW = "raw"  # that row's text
PROBLEM_COLUMNS = (PROBLEM, PROBLEM_FILE, RAW)


class Wanted(NamedTuple):
    path: str
    option: str  # the flag that names it, for messages
    # One text; a text or a list of them; anything, with objects as JSON; the same, marked as
    # `paths.as_answer` does; or a point in time.
    kind: Literal["text", "texts", "json", "answer", "time"] = "text"
    required: bool = True
    # What a file that lacks it gets, when other files have it.
    if_odd: Literal["refuse", "warn", "ignore"] = "refuse"
    instead_of: str | None = None  # it is read only where that path is not there

    @property
    def type(self) -> str:
        return "array<string>" if self.kind == "texts" else "string"


@dataclass(frozen=True)
class Request:
    columns: Mapping[str, Wanted]  # by the name that each gets in the frame
    where: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    expressions: Mapping[str, OwnSignal] = field(default_factory=dict)  # SQL, read as text

    @property
    def sql(self) -> str:
        """The condition and the SQL signals as one text, to search for column names."""
        sources = [signal.source for signal in self.expressions.values()]
        return "\n".join([self.where or "", *sources])

    @property
    def paths(self) -> list[str]:
        return [wanted.path for wanted in self.columns.values() if wanted.if_odd != "ignore"]

    def hits(self, cells: Iterable[str]) -> int:
        """How many of the wanted columns a row names."""
        names = (name for path in self.paths for name in (path, path.partition(".")[0]))
        return len(set(map(fold, cells)) & set(map(fold, names)))
