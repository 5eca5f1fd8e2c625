"""The executors summarise each text file. The driver turns that into errors and warnings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, listing
from bertscore_udf.rows.conditions import Type, merged_fields
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source, check_files_agree

MOST_COLUMNS = 200


@dataclass
class FileSummary:
    file: str
    rows: int = 0
    other_spans: int = 0  # spans of a trace file that are not model calls
    refusal: str | None = None
    guessed_encoding: str | None = None  # set unless it is Unicode or the user named it
    has_header: bool = False
    columns: list[str] = field(default_factory=list)
    sample: str | None = None
    found_roles: list[str] = field(default_factory=list)  # the roles whose columns the file has
    as_text: list[str] = field(default_factory=list)  # the roles that hold text in some row
    # The roles that hold an object or a list in some row, each with an example key.
    nested: dict[str, str] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)  # of the columns that --where names

    def merged(self, other: "FileSummary") -> "FileSummary":
        return FileSummary(
            self.file,
            self.rows + other.rows,
            self.other_spans + other.other_spans,
            self.refusal or other.refusal,
            self.guessed_encoding or other.guessed_encoding,
            self.has_header or other.has_header,
            list(dict.fromkeys(self.columns + other.columns))[:MOST_COLUMNS],
            self.sample or other.sample,
            list({*self.found_roles, *other.found_roles}),
            list({*self.as_text, *other.as_text}),
            other.nested | self.nested,
            merged_fields(self.types, other.types),
        )

    def as_source(self, name: str, rows: Dataset, warnings: Sequence[str]) -> Source:
        return Source(
            name,
            rows,
            self.found_roles,
            self.columns,
            lambda: self.sample,
            lambda: self.rows,
            warnings,
            {"other_spans": self.other_spans} if self.other_spans else {},
        )


def merge_summaries(splits: Iterable[FileSummary]) -> list[FileSummary]:
    """Merges the summaries of splits into one summary for each file."""
    files: dict[str, FileSummary] = {}
    for split in splits:
        files[split.file] = files[split.file].merged(split) if split.file in files else split
    return [files[name] for name in sorted(files)]


def check_summaries(files: Sequence[FileSummary], request: Request) -> list[str]:
    """Raises InputError if a file cannot be used. Otherwise returns the warnings."""
    for summary in files:
        if summary.refusal:
            raise InputError(summary.refusal)
    text_roles = {role for summary in files for role in summary.as_text}
    for summary in files:
        for role in summary.nested.keys() - text_roles:
            wanted = request.columns[role]
            raise InputError(
                f'Column "{wanted.path}" of {summary.file} holds objects or lists, not text. Name '
                f"what is inside, such as {wanted.path}.{summary.nested[role]}."
            )
    roles_by_file = {
        summary.file: summary.found_roles
        for summary in files
        if summary.columns and (summary.rows or not {*summary.found_roles} - {"whole_row"})
    }
    with_header = {summary.file for summary in files if summary.has_header}
    warnings = check_files_agree(roles_by_file, request, with_header)
    files_by_encoding = defaultdict(list)
    for summary in files:
        if summary.guessed_encoding:
            files_by_encoding[summary.guessed_encoding].append(summary.file)
    return warnings + [
        f"Not Unicode, and read as {encoding}: {listing(names, 5)}. If that is wrong, pass "
        "--encoding, such as cp1250 for Polish or cp1254 for Turkish."
        for encoding, names in files_by_encoding.items()
    ]
