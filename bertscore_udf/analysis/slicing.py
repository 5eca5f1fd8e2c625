"""Which slices a row is in."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from bertscore_udf.engine.batches import NUMBER, TEXT, Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, listing
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Only, Slice, shown_key

_LISTED_VALUES = 30


def group_column(name: str) -> str:
    """For a slice column or a kept one. In hexadecimal, so that any name is safe in Spark."""
    return f"group_{name.encode().hex()}"


def slice_keys(batch: Batch, names: Sequence[str]) -> np.ndarray:
    """Each row's `Slice.key` in the dimension of these columns, or in the whole run if none."""
    if not names:
        return np.full(len(batch), WHOLE_RUN.key, dtype=object)

    @cache
    def key_of(*values: str | None) -> str:
        return Slice(",".join(names), values).key

    return np.array(list(map(key_of, *(batch[group_column(name)] for name in names))), dtype=object)


def keys_by_dimension(batch: Batch, dimensions: Dimensions) -> Iterator[np.ndarray]:
    """The whole run comes first."""
    return (slice_keys(batch, names) for names in ((), *dimensions))


def by_slice(rows: Dataset, dimensions: Dimensions, *columns: str) -> Dataset:
    """Those columns of each row, once for each slice that it is in, with the column `slice`."""

    def repeated(batch: Batch) -> dict[str, np.ndarray]:
        keys = list(keys_by_dimension(batch, dimensions))
        copies = {name: np.tile(batch[name].to_numpy(), len(keys)) for name in columns}
        return copies | {"slice": np.concatenate(keys)}

    return rows.map(repeated, {name: rows.types[name] for name in columns} | {"slice": TEXT})


def sum_by_slice(batch: Batch, terms: pd.DataFrame, dimensions: Dimensions) -> pd.DataFrame:
    """`terms` has a row for each row of the batch. The result has one for each slice's key."""
    return pd.concat([terms.groupby(keys).sum() for keys in keys_by_dimension(batch, dimensions)])


def is_of_team(batch: Batch, team: Only) -> pd.Series:
    return batch[group_column(team.column)].isin([team.value])


def of_team(rows: Dataset, team: Only) -> Dataset:
    return rows.filter(lambda batch: is_of_team(batch, team))


def without_team(rows: Dataset, team: Only) -> Dataset:
    return rows.filter(lambda batch: ~is_of_team(batch, team))


def require_team(scores: Dataset, team: Only) -> None:
    column = group_column(team.column)
    if of_team(scores, team).count():
        return
    sizes = scores.select(column).with_constant("rank", -1, NUMBER).sum_by(column)
    commonest = sizes.first(_LISTED_VALUES + 1, ["rank", column])[column]
    values = [shown_key(value)[:60] for value in commonest]
    more = " and more" if len(values) > _LISTED_VALUES else ""
    raise InputError(
        f"No row has {team}. The values are: {listing(values[:_LISTED_VALUES])}{more}."
    )
