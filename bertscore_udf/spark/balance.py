"""Shares rows out so that each bin costs the encoder the same, and a reference stays in one."""

import heapq
import json
from math import ceil

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.encoder.texts import MAX_CHARACTERS
from bertscore_udf.spark.texts import characters

_BUCKETS_PER_BIN = 32
_MOST_BUCKETS = 8_192
_PIECES_PER_BIN = 8  # no piece outweighs this share of a bin, so the bins even out
_ROW_COST = 20  # in characters, which stand in for tokens


class Balancer:
    def __init__(self, frame: DataFrame, candidate: Column, references: Column) -> None:
        self._frame, self._candidate, self._references = frame, candidate, references

    def parts(self, count: int) -> Column:
        """Each row's part, from 0."""
        return F.lit(0) if count == 1 else self._labels(list(range(count)), salt="part")

    def tasks(self, count: int) -> DataFrame:
        """The rows in that many partitions, those of one reference side by side."""
        if count == 1:
            spread = self._frame.repartition(1)
        else:
            spread = self._frame.repartition(count, self._labels(self._keys(count), salt="task"))
        return spread.sortWithinPartitions(
            F.xxhash64(self._references), F.xxhash64(self._candidate)
        )

    def _labels(self, labels: list[int], salt: str) -> Column:
        buckets = min(_MOST_BUCKETS, _BUCKETS_PER_BIN * len(labels))
        bucket = F.pmod(F.xxhash64(F.lit(salt), self._references), buckets).cast("int")
        routes = assign_bins(self._costs(bucket), buckets, len(labels))
        table = json.dumps([[labels[at] for at in route] for route in routes])
        route = F.from_json(F.lit(table), "array<array<int>>")[bucket]
        # A heavy bucket, such as a hot reference's, has several bins. The candidate picks one.
        return route[F.pmod(F.xxhash64(F.lit(salt), self._candidate), F.size(route)).cast("int")]

    def _costs(self, bucket: Column) -> dict[int, float]:
        def encoded(length: Column) -> Column:
            return F.when(length <= MAX_CHARACTERS, length).otherwise(0)

        references = self._frame.groupBy(bucket.alias("bucket"), F.xxhash64(self._references)).agg(
            (
                F.sum(encoded(F.length(self._candidate)) + _ROW_COST)
                + F.max(encoded(characters(self._references)))
            ).alias("cost")
        )
        return {row[0]: row[1] for row in references.groupBy("bucket").sum("cost").collect()}

    def _keys(self, count: int) -> list[int]:
        """For each partition, a number that Spark's hash partitioning sends there."""
        numbers = self._frame.sparkSession.range(0, 50 * count, 1, 1).select(
            F.col("id").cast("int")
        )
        keys = numbers.groupBy(F.pmod(F.hash("id"), count)).agg(F.min("id")).collect()
        return [row[1] for row in sorted(keys)]


def assign_bins(costs: dict[int, float], buckets: int, bins: int) -> list[list[int]]:
    """Each bucket's bins: the heaviest piece goes to the lightest bin, again and again."""
    heaviest = max(sum(costs.values()), 1) / (bins * _PIECES_PER_BIN)
    pieces = []
    for bucket, cost in costs.items():
        count = max(1, ceil(cost / heaviest))
        pieces += [(cost / count, bucket)] * count
    loads = [(0.0, at) for at in range(bins)]
    routes: list[list[int]] = [[] for _ in range(buckets)]
    for cost, bucket in sorted(pieces, reverse=True):
        load, at = loads[0]
        heapq.heapreplace(loads, (load + cost, at))
        routes[bucket].append(at)
    return [route or [0] for route in routes]
