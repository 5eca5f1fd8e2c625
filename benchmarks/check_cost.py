"""`bertscore check` over a script that only calls `Scorer`, each started cold and with no Java."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import workloads

SCRIPT = """
import json, sys
from bertscore_udf import Scorer

scorer = Scorer(sys.argv[1], idf=True)
for path in sys.argv[2:]:
    rows = [json.loads(line) for line in open(path)]
    scorer.score([row["candidate"] for row in rows], [row["references"] for row in rows])
"""


def seconds(*arguments):
    start, environment = time.perf_counter(), os.environ | {"PATH": "", "JAVA_HOME": ""}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert done.returncode in (0, 3), done.stderr
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--model", default="distilbert-base-uncased")
    args = parser.parse_args()
    rows = workloads.read(args.data, "evouna_nq")
    with tempfile.TemporaryDirectory() as folder:
        old, new = (
            workloads.write(
                f"{folder}/{name}.jsonl", [row for row in rows if row["system"] == name][:300]
            )
            for name in ("gpt4", "gpt35")
        )
        check = ("-m", "bertscore_udf", "check", new, "--against", old, "--model", args.model)
        check += ("--grader", "words")
        times = [(seconds(*check), seconds("-c", SCRIPT, args.model, old, new)) for _ in range(3)]
    ratios = [ours / bare for ours, bare in times]
    print(f"{times[-1][0]:.1f} s; {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
