"""An opened input, in the one form that files and tables all take."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, listing
from bertscore_udf.rows.names import missing_column
from bertscore_udf.rows.request import Request, Wanted


@dataclass(frozen=True)
class Source:
    name: str
    rows: Dataset  # those that meet --where; a column that was not found is null
    found_roles: Collection[str]  # the roles of the request that the input has
    columns: Sequence[str]  # all that the input has
    sample: Callable[[], str | None]  # a row's outline
    count: Callable[[], int]  # of the rows before --where
    warnings: Sequence[str] = ()
    file_counts: dict[str, int] = field(default_factory=dict)
    rows_near_the_day: Dataset | None = None  # where the engine can skip other days' files

    @property
    def answers_are_whole_rows(self) -> bool:
        """Without a column of answers, each row may be a logged response."""
        return "candidate" not in self.found_roles and "whole_row" in self.found_roles

    def missing(self, wanted: Wanted) -> InputError:
        return missing_column(wanted.path, self.name, self.columns, wanted.option, self.sample())

    def require_columns(self, request: Request) -> None:
        for role, wanted in request.columns.items():
            if wanted.required and role not in self.found_roles and self.columns:
                raise self.missing(wanted)


def check_files_agree(
    roles_by_file: Mapping[str, Collection[str]],
    request: Request,
    with_header: Collection[str] = (),
) -> list[str]:
    """Refuses a file whose header lacks a needed column. Returns warnings for other gaps."""
    warnings = []
    for role, wanted in request.columns.items():
        lacking = [file for file, roles in roles_by_file.items() if role not in roles]
        if wanted.if_odd == "ignore" or len(lacking) in (0, len(roles_by_file)):
            continue
        refused = [file for file in lacking if file in with_header and wanted.if_odd == "refuse"]
        files = listing(refused or lacking, 5)
        message = f'Column "{wanted.path}" is in other files of the input, but not in {files}.'
        if refused:
            raise InputError(f"{message} Give them the same header, or read them in another run.")
        warnings.append(message)
    return warnings
