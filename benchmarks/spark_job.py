"""The whole job beside the bare Scorer, and beside bert-score inside a pandas UDF.

Run it with .venv-peers/bin/python, which has bert-score. With --start it times a 20-row command
against starting Spark and writing one small Delta table. With --second-night it times a series'
second night. Those two need no bert-score.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from statistics import median

import pandas as pd
import workloads
from pyspark.sql import functions as F

from bertscore_udf import Scorer, run
from bertscore_udf.spark.session import get_session

MODEL = "distilbert-base-uncased"
BEST_BATCH = 8  # bert-score's, as peers.py finds it on these rows


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def summary(ratios):
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def do_it_yourself(spark, source, output):
    def f1(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
        import bert_score

        if not hasattr(bert_score, "loaded"):  # once a worker, as a careful author would
            bert_score.loaded = bert_score.BERTScorer(f"distilbert/{MODEL}", num_layers=5)
        for candidates, references in batches:
            scores = bert_score.loaded.score(
                list(candidates), list(references), batch_size=BEST_BATCH
            )
            yield pd.Series(scores[2].numpy())

    rows = spark.read.json(source).repartition(spark.sparkContext.defaultParallelism)
    scored = rows.select("id", F.pandas_udf(f1, "double")("candidate", "reference").alias("f1"))
    scored.write.format("delta").save(output)


def past_the_start(rows, folder, rounds):
    spark, scorer = get_session(), Scorer(MODEL, idf=True)
    small, large = (workloads.write(f"{folder}/{n}.jsonl", rows[:n]) for n in (20, len(rows)))
    fresh = partial(tempfile.mkdtemp, dir=folder)
    ways = {
        "the job": lambda source: run(
            input=source, output=fresh(), model=MODEL, grader="words", partitions=2
        ),
        "bert-score in a UDF": lambda source: do_it_yourself(spark, source, fresh()),
    }
    ratios = {name: [] for name in ways}
    for way in [*ways.values()] * 2:
        way(small)
    for _ in range(rounds):
        for name, way in ways.items():
            fixed, whole = seconds(partial(way, small)), seconds(partial(way, large))
            bare = seconds(partial(scorer.score, *workloads.texts(rows[20:])))
            ratios[name].append((whole - fixed) / bare)
            print(
                f"  {name}: {whole:.1f} s, of which {fixed:.1f} fixed; Scorer {bare:.1f} s",
                flush=True,
            )
    for name, own in ratios.items():
        print(f"{name} / Scorer: {summary(own)}")


def second_night(rows, folder, rounds):
    """The night before has other pairs, but for one in twenty, so little can be reused."""
    rows = [row | {"id": str(number)} for number, row in enumerate(rows)]
    tonight, scorer, ratios = rows[::2], Scorer(MODEL, idf=True), []
    before = [*rows[1::2], *tonight[::20]]

    def two_nights(name, count):
        output = tempfile.mkdtemp(dir=folder)
        for day, night in enumerate((before[-count:], tonight[:count]), start=1):
            source = workloads.write(f"{folder}/{name}-{day}.jsonl", night)
            start = time.perf_counter()
            result = run(
                input=source,
                output=output,
                model=MODEL,
                grader="words",
                partitions=2,
                date=f"2031-01-0{day}",
            )
        return time.perf_counter() - start, result.record

    two_nights("warm", 20)
    for _ in range(rounds):
        (fixed, _), (whole, record) = two_nights("small", 20), two_nights("large", len(tonight))
        bare = seconds(partial(scorer.score, *workloads.texts(tonight[20:])))
        ratios.append((whole - fixed) / bare)
        stages = {stage: round(took, 1) for stage, took in record.timings.items()}
        print(
            f"  {whole:.1f} s, of which {fixed:.1f} fixed; Scorer {bare:.1f} s; {stages}",
            flush=True,
        )
    print(f"a second night / Scorer: {summary(ratios)}")


def the_start(rows, folder, rounds):
    source, ratios = workloads.write(f"{folder}/20.jsonl", rows[:20]), []
    table = "from bertscore_udf.spark.session import get_session as s; import sys;"
    table += "s().range(20).write.format('delta').save(sys.argv[1])"
    job = [
        "-m",
        "bertscore_udf",
        "run",
        "--input",
        source,
        "--model",
        MODEL,
        "--grader",
        "words",
        "--output",
    ]
    for _ in range(rounds):
        commands = (
            [sys.executable, *own, tempfile.mkdtemp(dir=folder)] for own in (job, ["-c", table])
        )
        ours, floor = (
            seconds(partial(subprocess.run, c, check=True, capture_output=True)) for c in commands
        )
        ratios.append(ours / floor)
        print(f"  job {ours:.1f} s, one table {floor:.1f} s", flush=True)
    print(f"a 20-row job / one small table: {summary(ratios)}")


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--start", action="store_true")
    parser.add_argument("--second-night", action="store_true")
    parser.add_argument("--rows", type=int, default=1_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(workloads.cpu())
    sample = workloads.spread(
        workloads.read(args.data, "bio_mqm"), args.rows * (1 + args.second_night)
    )
    with tempfile.TemporaryDirectory() as scratch:
        measure = second_night if args.second_night else past_the_start
        (the_start if args.start else measure)(sample, scratch, args.rounds)
