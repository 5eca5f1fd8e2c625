"""Random rows with known chances, spread over the slices."""

from collections import Counter

import numpy as np

from bertscore_udf.analysis.slicing import keys_by_dimension, sum_by_slice
from bertscore_udf.engine.batches import NUMBER, Batch, add_totals
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.engine.hashing import uniform
from bertscore_udf.metric.statuses import SCORED
from bertscore_udf.stats.slices import Dimensions, Slice


def with_chances(scores: Dataset, dimensions: Dimensions) -> Dataset:
    """The scored rows, each with its `chance` in one draw.

    The whole run and each dimension get an equal part of the draws, which a dimension's slices
    share equally. So a small slice gets labels too.
    """
    rows = scores.where(status=SCORED)
    totals = rows.summarise(
        lambda batch: sum_by_slice(batch, batch[["weight"]], dimensions), add_totals
    )
    sizes = totals["weight"].to_dict()
    slices_of = Counter(Slice.parse(key).dimension for key in sizes)
    parts = {key: 1 / size / slices_of[Slice.parse(key).dimension] for key, size in sizes.items()}

    def chances(batch: Batch) -> dict[str, object]:
        dimensions_keys = keys_by_dimension(batch, dimensions)
        by_dimension = [[parts[key] for key in keys] for keys in dimensions_keys]
        return {"chance": np.mean(by_dimension, axis=0) * batch["weight"]}

    return rows.with_columns(chances, chance=NUMBER)


def drawn(rows: Dataset, count: int) -> Batch:
    """Sequential Poisson sampling (Ohlsson, 1998). A larger draw holds every smaller one."""

    def ranks(batch: Batch) -> dict[str, object]:
        lots = np.array([uniform("label", row_id) for row_id in batch["id"]])
        return {"rank": lots / batch["chance"]}

    return rows.with_columns(ranks, rank=NUMBER).first(count, ["rank", "id"])
