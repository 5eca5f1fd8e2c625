"""Two drivers start a new output at the same moment, again and again. Nothing may be lost."""

import argparse
import multiprocessing
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor

import workloads
from deltalake import DeltaTable

from bertscore_udf import run

ROWS = 50


def write(settings):
    warnings.simplefilter("ignore")
    return run(settings).run_id


def rows_per_run(output, table):
    files = DeltaTable(f"{output}/{table}").get_add_actions(flatten=True)
    return sorted(
        zip(files["partition.run_id"].to_pylist(), files["num_records"].to_pylist(), strict=True)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds, context = parser.parse_args().rounds, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(2, context) as drivers:
        both = workloads.tiny_encoder(f"{folder}/model")
        both["input"] = workloads.write(f"{folder}/input.jsonl", workloads.invented_rows(ROWS))
        for turn in range(rounds):
            output = f"{folder}/{turn}"
            list(drivers.map(write, [both | {"output": output, "run_id": name} for name in "ab"]))
            for table, rows in {"pairs": ROWS, "scores": ROWS, "slices": 1, "runs": 1}.items():
                assert rows_per_run(output, table) == [("a", rows), ("b", rows)], (turn, table)
    print(f"{rounds} rounds: every row of both writers is there, once")
