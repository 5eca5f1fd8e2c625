"""Scorer at its limits: memory over many pairs and one long one, refusals, and the fact checks."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import workloads

from bertscore_udf import Scorer
from bertscore_udf.signals.facts import FactChecks

AWKWARD = ["1,", "1 ", "9", "not un", "one hundred ", "3 May 20", "a"]
AWKWARD += ["- ", "$.", "\n1. ", "é́", "1:1/"]


def with_peak(work):
    """The result, the process's peak memory while it was made, and the memory before."""
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = workloads.megabytes("VmRSS")
    return work(), workloads.megabytes("VmHWM"), before


def many_pairs(encoder, count):
    scorer, start = Scorer(**encoder), workloads.megabytes("VmRSS")
    texts = workloads.texts(list(workloads.invented_rows(count)))
    scores, peak, before = with_peak(lambda: scorer.score(*texts))
    output = (
        scores.drop(columns=["signature", "status", "language"]).memory_usage(deep=True).sum()
        / 2**20
    )
    return peak - (before - start) - output, peak - before - output


def one_long_pair(text):
    scorer = Scorer("roberta-base")
    scores, peak, before = with_peak(lambda: scorer.score([text[:1_000]], [text]))
    start = time.perf_counter()
    status = scorer.score(["A summary."], [text * 10])["status"][0]
    return scores["reference_tokens"][0], peak - before, status, time.perf_counter() - start


def alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def check_seconds(candidates, references):
    start, checks = time.perf_counter(), FactChecks()
    for candidate, reference in zip(candidates, references, strict=True):
        checks.check(candidate, [reference], "en")
    return time.perf_counter() - start


def awkward_seconds(text):
    return min(check_seconds([text], [text + "7"]) for _ in range(3))


def main():
    data = workloads.parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        tiny = workloads.tiny_encoder(folder)
        del tiny["grader"]  # a Scorer does not grade
        small, large = (alone(many_pairs, tiny, count) for count in (10_000, 100_000))
    print(f"10,000 and 100,000 pairs, less input and output: {small[0]:.0f} and {large[0]:.0f} MB")
    print(f"  above the loaded scorer: {small[1]:.0f} and {large[1]:.0f} MB")

    notes = workloads.read(data, "aci_bench_long")
    text = " ".join(dict.fromkeys(row["reference"] for row in notes))[:145_000]
    tokens, extra, status, took = alone(one_long_pair, text)
    print(f"{tokens:,} tokens: {extra:.0f} MB beyond the model")
    print(f"Ten times that: {status} in {took:.3f} s")

    scorer = Scorer("distilbert-base-uncased")
    long, references = workloads.texts(
        workloads.spread([r for r in notes if len(r["candidate"].split()) > 450], 20)
    )
    whole, cut = (
        scorer.score(c, references)["recall"] for c in (long, [t[: len(t) * 2 // 3] for t in long])
    )
    print(f"Without its last third, recall falls in {(cut < whole).sum()} of {len(long)} rows")

    texts, scorer = (
        workloads.texts(workloads.spread(workloads.read(data, "bio_mqm"), 150)),
        Scorer("roberta-base"),
    )
    checks, start = check_seconds(*texts), time.perf_counter()
    scorer.score(*texts)
    print(f"Fact checks add {checks / (time.perf_counter() - start):.2%} to roberta-base")
    short, long = (
        [awkward_seconds(unit * times) for unit in AWKWARD] for times in (20_000, 80_000)
    )
    growth = max(after / before for before, after in zip(short, long, strict=True))
    print(f"Four times an awkward text takes at most {growth:.1f} times as long")


if __name__ == "__main__":
    main()
