"""What reading costs: one day out of a hundred, and a large log joined to a golden table."""

import datetime
import json
import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import pandas as pd
import workloads

from bertscore_udf.config import InputSettings
from bertscore_udf.job.reading import read_input
from bertscore_udf.spark.session import get_session

FIRST_DAY, FIRST_MIDNIGHT = datetime.date(2031, 1, 1), 1_924_992_000
GOLDEN_ROWS = 10_000
LOG = {"candidate_column": "response", "log_format": "auto", "time_column": "timestamp_ms"}
LOG |= {"duplicates": "last", "reference_key": "request.metadata.question_id", "clean": "markdown"}


def log_rows(count, day=0):
    for number, row in enumerate(workloads.invented_rows(count)):
        choice = {"message": {"content": row["candidate"]}, "finish_reason": "stop"}
        yield {
            "id": f"{day}-{number}",
            "timestamp_ms": (FIRST_MIDNIGHT + 86_400 * day + number % 86_400) * 1000,
            "request": json.dumps({"metadata": {"question_id": number % (2 * GOLDEN_ROWS)}}),
            "response": json.dumps({"choices": [choice]}),
        }


def seconds(rows, **settings):
    """To read, unwrap, join, clean and check the rows of the first day."""
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    with read_input(get_session(), InputSettings.checked(LOG | settings), FIRST_DAY) as checked:
        assert checked.profile.rows == rows
    return time.perf_counter() - start


def one_day_of_many(folder, golden, rows):
    for day in range(100):
        frame = pd.DataFrame(log_rows(rows, day))
        for kind in ("jsonl", "parquet"):
            day_folder = folder / kind / f"day={FIRST_DAY + datetime.timedelta(day)}"
            day_folder.mkdir(parents=True)
        frame.to_parquet(day_folder / "rows.parquet")
        frame.to_json(
            folder / "jsonl" / day_folder.name / "rows.jsonl", orient="records", lines=True
        )
    every = get_session().read.parquet(str(folder / "parquet"))
    every.write.format("delta").partitionBy("day").save(str(folder / "delta"))
    every.where(every["day"] == FIRST_DAY).write.format("delta").save(str(folder / "delta-day"))
    where = {"where": "day = '{date}'"}
    for title, kind, alone, options in (
        ("JSON Lines, --where", "jsonl", f"jsonl/day={FIRST_DAY}", where),
        ("Parquet, --where", "parquet", f"parquet/day={FIRST_DAY}", where),
        ("Delta, --where", "delta", "delta-day", where),
        ("Delta, --time-column alone", "delta", "delta-day", {}),
    ):
        ratios = [
            seconds(rows, input=folder / kind, reference_table=golden, **options)
            / seconds(rows, input=folder / alone, reference_table=golden)
            for _ in range(4)
        ][1:]
        print(f"{title}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def joined(folder, golden, rows):
    small, large = (
        workloads.write(folder / f"{count}.jsonl", log_rows(count)) for count in (1_000, rows)
    )
    seconds(1_000, input=small, reference_table=golden)
    return seconds(rows, input=large, reference_table=golden), workloads.megabytes("VmHWM")


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--day-rows", type=int, default=10_000)
    parser.add_argument("--rows", type=int, default=100_000, help="the smaller of the two joins")
    args = parser.parse_args()
    print(workloads.cpu())
    with tempfile.TemporaryDirectory() as scratch:
        answers = enumerate(workloads.invented_rows(GOLDEN_ROWS))
        table = workloads.write(
            f"{scratch}/golden.jsonl",
            ({"question_id": number, "reference": row["reference"]} for number, row in answers),
        )
        runs = []
        for size in (args.rows, 10 * args.rows):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                runs.append(process.submit(joined, Path(scratch), table, size).result())
            print(
                f"{size:,} rows: {runs[-1][0]:.1f} s, Python driver {runs[-1][1]:.0f} MB",
                flush=True,
            )
        print(f"ratio: {runs[1][0] / runs[0][0]:.1f}, in memory {runs[1][1] / runs[0][1]:.2f}")
        print("One day out of 100, over that day alone:")
        one_day_of_many(Path(scratch), table, args.day_rows)
