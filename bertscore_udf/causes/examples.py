"""A group's typical rows: those nearest to its usual drop, and no near-copies."""

from collections.abc import Sequence

import pandas as pd

from bertscore_udf.causes.result import Example

SHOWN = 5
_SHORTLIST = 40
_NEAR_COPY = 0.7  # the share of words that two examples have in common


def typical_rows(group: pd.DataFrame) -> pd.DataFrame:
    """Takes tonight's rows with their `change`. The most typical comes first, one a reference."""
    drops = -group["change"]
    if not (drops > 1e-4).any():
        return group.iloc[:0]
    worse = group[drops > 1e-4].assign(drop=drops).sort_values("drop", kind="stable")
    # Half of the group's loss is from rows that fell further than this one.
    usual = worse["drop"][worse["drop"].cumsum() >= worse["drop"].sum() / 2].iloc[0]
    nearest = worse.loc[(worse["drop"] - usual).abs().sort_values(kind="stable").index]
    nearest = nearest[nearest["drop"] >= usual / 3]
    is_repeat = nearest["cluster"].duplicated()
    return pd.concat([nearest[~is_repeat], nearest[is_repeat]]).head(_SHORTLIST)


def counterparts(chosen: pd.DataFrame, earlier: pd.DataFrame) -> dict[str, pd.Series]:
    """For each id, the same row on the latest night that has it, or else its reference's median."""
    by_id = {}
    by_cluster = earlier[earlier["cluster"].isin(chosen["cluster"])].groupby("cluster")
    for row_id, cluster in zip(chosen["id"], chosen["cluster"], strict=True):
        if cluster in by_cluster.groups:
            of_reference = by_cluster.get_group(cluster).sort_values("x", kind="stable")
            same = of_reference[of_reference["id"] == row_id].sort_values("night")
            median = (of_reference["x"].count() - 1) // 2
            by_id[row_id] = same.iloc[-1] if len(same) else of_reference.iloc[median]
    return by_id


def without_near_copies(examples: Sequence[Example]) -> list[Example]:
    chosen: list[tuple[Example, set[str]]] = []
    for example in examples:
        words = set(f"{example.answer or ''} {example.reference or ''}".lower().split())
        if not any(len(words & other) > _NEAR_COPY * len(words | other) for _, other in chosen):
            chosen.append((example, words))
    return [example for example, _ in chosen[:SHOWN]]
