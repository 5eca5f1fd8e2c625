"""An opened input, in the one form that files and tables all take."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from bertscore_udf.errors import InputError
from bertscore_udf.rows.names import missing_column
from bertscore_udf.rows.request import Wanted


@dataclass(frozen=True)
class Source:
    name: str
    frame: DataFrame  # the rows that meet --where; a column that was not found is null
    found: Collection[str]
    columns: Sequence[str]  # all that the input has
    sample: Callable[[], str | None]  # a row's outline
    count: Callable[[], int]  # of the rows before --where
    warnings: Sequence[str] = ()
    file_counts: dict[str, int] = field(default_factory=dict)

    def missing(self, wanted: Wanted) -> InputError:
        return missing_column(wanted.path, self.name, self.columns, wanted.option, self.sample())
