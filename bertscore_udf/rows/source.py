"""An opened input, in the one form that files and tables all take."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError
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

    def missing(self, wanted: Wanted) -> InputError:
        return missing_column(wanted.path, self.name, self.columns, wanted.option, self.sample())

    def require_columns(self, request: Request) -> None:
        for role, wanted in request.columns.items():
            if wanted.required and role not in self.found_roles and self.columns:
                raise self.missing(wanted)
