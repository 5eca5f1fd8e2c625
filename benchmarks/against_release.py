"""This checkout beside an earlier release: the commands that only read, and the job's time a row.

Unpack the release first: mkdir out/release && git archive 7c58a10 | tar -x -C out/release
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pandas as pd
import workloads

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support import ROOT, own_environment

READING = (
    *("report new --out r.html", "rows new", "slices new", "why new", "compare new", "trend"),
    *("golden new", "review new", "runs list"),
)
# In one warm session: a few rows twice, which gives the fixed cost, and then each large input.
TIME_THE_JOB = """
import json, sys, tempfile, time, warnings
from bertscore_udf import run
warnings.simplefilter("ignore")
settings, seconds = json.loads(sys.argv[1]), []
for source in sys.argv[2:]:
    start = time.perf_counter()
    night = run(input=source, output=tempfile.mkdtemp(dir="."), partitions=2, **settings)
    seconds.append(time.perf_counter() - start)
    stages = {stage: round(took, 1) for stage, took in night.record.timings.items()}
    print(round(seconds[-1], 1), "s:", stages, file=sys.stderr)
print(json.dumps(seconds))
"""


def python(tree, folder, *arguments):
    """Returns the seconds, and what it printed."""
    start, environment = time.perf_counter(), own_environment(PYTHONPATH=str(tree))
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, done.stdout


def reading(release, folder, rows):
    """On two nights that the release wrote. Each command starts cold."""
    table = pd.DataFrame(workloads.invented_rows(rows)).assign(group=lambda t: t.index % 10)
    table[["id", "reference"]].to_csv(folder / "golden.csv", index=False)
    tiny = workloads.tiny_encoder(folder / "model")
    flags = ["--model", tiny["model"], "--layer", tiny["layer"], "--no-rescale", "--slice", "group"]
    flags += ["--reference-table", "golden.csv", "--reference-key", "id", "--output", "out"]
    for night, wrong_group in (("old", None), ("new", 3)):
        answers = table["candidate"].mask(table["group"] == wrong_group, "call us")
        table.assign(candidate=answers).drop(columns="reference").to_csv(folder / "logs.csv")
        arguments = ["run", "--input", "logs.csv", "--run-id", night, *flags]
        python(release, folder, "-m", "bertscore_udf", *arguments)
    for command in READING:
        arguments = ["-m", "bertscore_udf", *command.split(), "--output", "out"]
        before, now = (python(tree, folder, *arguments)[0] for tree in (release, ROOT))
        print(
            f"{command:24} {before:5.1f} s and {now:4.1f} s: {before / now:.1f} times as fast",
            flush=True,
        )


def the_job(release, folder, rows, rounds, data):
    real = [
        {"id": str(number), "group": number % 500}
        | {name: row[name] for name in ("candidate", "reference")}
        for number, row in enumerate(workloads.read(data, "bio_mqm")[: rows // 3])
    ]
    workload = {"invented": list(workloads.invented_rows(rows)), "bio_mqm": real}
    few = workloads.write(folder / "few.jsonl", workloads.invented_rows(500))
    sources = [workloads.write(folder / f"{name}.jsonl", own) for name, own in workload.items()]
    settings = workloads.tiny_encoder(folder / "model") | {"slice": "group", "language": "en"}
    settings_of = {release: {k: v for k, v in settings.items() if k != "grader"}, ROOT: settings}

    def microseconds_a_row(tree):
        arguments = json.dumps(settings_of[tree]), few, few, *sources
        _, fixed, *seconds = json.loads(python(tree, folder, "-c", TIME_THE_JOB, *arguments)[1])
        sizes = [len(own) - 500 for own in workload.values()]
        costs = [(took - fixed) / size * 1e6 for took, size in zip(seconds, sizes, strict=True)]
        print(f"  {tree}: {fixed:.1f} s fixed, and {list(map(round, costs))} µs a row", flush=True)
        return costs

    ratios = {name: [] for name in workload}
    for _ in range(rounds):
        for name, before, now in zip(workload, *map(microseconds_a_row, settings_of), strict=True):
            ratios[name].append(now / before)
    for name, own in ratios.items():
        print(f"{name}, now / the release: {median(own):.2f} ({min(own):.2f} to {max(own):.2f})")


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("what", choices=["reading", "job"])
    parser.add_argument("--release", type=Path, default=ROOT / "out/release")
    parser.add_argument("--rows", type=int, help="Default: 2,000 for reading, 200,000 for the job")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(workloads.cpu())
    with tempfile.TemporaryDirectory() as scratch:
        if args.what == "reading":
            reading(args.release.resolve(), Path(scratch), args.rows or 2_000)
        else:
            the_job(
                args.release.resolve(), Path(scratch), args.rows or 200_000, args.rounds, args.data
            )
