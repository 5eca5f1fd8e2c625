"""What the executors report of each text file, and what the driver makes of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bertscore_udf.errors import InputError, listing
from bertscore_udf.rows.column_types import Type, merged
from bertscore_udf.rows.odd_files import check_files_agree
from bertscore_udf.rows.request import Request

MOST_COLUMNS = 200


@dataclass
class FileSummary:
    file: str
    rows: int = 0
    other_spans: int = 0  # of a trace file: those that are no model calls
    refusal: str | None = None
    guessed_encoding: str | None = None  # one that is not Unicode, and that the user did not name
    has_header: bool = False
    columns: list[str] = field(default_factory=list)
    sample: str | None = None
    found: list[str] = field(default_factory=list)
    as_text: list[str] = field(default_factory=list)  # those found that hold a text in some row
    nested: dict[str, str] = field(default_factory=dict)  # those that hold more, and a key in it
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
            list({*self.found, *other.found}),
            list({*self.as_text, *other.as_text}),
            other.nested | self.nested,
            {n: merged(self.types.get(n), other.types.get(n)) for n in self.types | other.types},
        )


def merge_summaries(splits: Iterable[FileSummary]) -> list[FileSummary]:
    """One for each file."""
    files: dict[str, FileSummary] = {}
    for split in splits:
        files[split.file] = files[split.file].merged(split) if split.file in files else split
    return [files[name] for name in sorted(files)]


def check_summaries(files: Sequence[FileSummary], request: Request) -> list[str]:
    """Raises a refusal, or returns the warnings."""
    for each in files:
        if each.refusal:
            raise InputError(each.refusal)
    as_text = {role for each in files for role in each.as_text}
    for each in files:
        for role in each.nested.keys() - as_text:
            wanted = request.columns[role]
            raise InputError(
                f'Column "{wanted.path}" of {each.file} holds objects or lists, not text. Name '
                f"what is inside, such as {wanted.path}.{each.nested[role]}."
            )
    found = {
        each.file: each.found
        for each in files
        if each.columns and (each.rows or not {*each.found} - {"whole_row"})
    }
    warnings = check_files_agree(found, request, {each.file for each in files if each.has_header})
    return warnings + _encoding_warnings(files)


def _encoding_warnings(files: Sequence[FileSummary]) -> list[str]:
    """One warning for each encoding that was guessed."""
    files_by_encoding = defaultdict(list)
    for summary in files:
        if summary.guessed_encoding:
            files_by_encoding[summary.guessed_encoding].append(summary.file)
    return [
        f"Not Unicode, and read as {encoding}: {listing(names, 5)}. If that is wrong, pass "
        "--encoding, such as cp1250 for Polish or cp1254 for Turkish."
        for encoding, names in files_by_encoding.items()
    ]
