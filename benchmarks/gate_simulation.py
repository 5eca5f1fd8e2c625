"""How often the gate fails on healthy and on faulty nights, which are drawn from real scores."""

import itertools
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import workloads
from simulated_nights import ROWS, WEEK, Series, Traffic, gate

CELLS = list(itertools.product((0.01, 0.5, 0.95), (False, True)))
FAULTS = list(itertools.product(("corrupted", "emptied", "no reference"), ("shared", "new")))


class Scores(NamedTuple):
    values: np.ndarray  # [references, systems], padded
    counts: np.ndarray
    unrelated: np.ndarray  # of answers to other questions


def real_scores(args):
    """By distilbert, on the English rows of ted_mqm and bio_mqm. `correct` adds short answers."""
    if not (cache := args.cache / f"simulation-{args.metric}.npz").exists():
        rows = workloads.read(args.data, "ted_mqm")
        rows += workloads.whole_segments(workloads.read(args.data, "bio_mqm"), 300)
        if args.metric == "correct":
            rows += [
                r for r in workloads.read(args.data, "evouna_nq") if int(r["segment_id"]) < 400
            ]
        pairs = workloads.pairs_of(rows)
        some = workloads.spread(pairs, 300)
        pairs += [p._replace(references=some[n - 20].references) for n, p in enumerate(some)]
        values = workloads.scored_by(
            workloads.task_for("distilbert-base-uncased", pairs, idf=False), pairs
        )[args.metric]
        groups = values[:-300].groupby([str(p.references) for p in pairs[:-300]]).agg(list)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, pd.DataFrame(groups.tolist()), groups.map(len), values[-300:])
    return Scores(*np.load(cache).values())


def spoil(draw, scores, night, fault, chosen):
    night = night.copy()
    if fault == "corrupted":
        night.loc[chosen, ["status", "f1"]] = "ok", 0.0
        night.loc[chosen, "f1"] = draw.choice(scores.unrelated, len(chosen))
    elif fault == "emptied":
        night.loc[chosen, ["status", "f1"]] = "empty_candidate", 0.0
    else:
        night.loc[chosen, ["status", "f1", "question"]] = "missing_reference", np.nan, None
    return night


def one_cell(scores, shared, zipf, nights, faulty, seed):
    draw, verdicts, spoilt = np.random.default_rng(seed), {}, Counter()

    def count_verdict(name, night, earlier):
        verdicts.setdefault(name, Counter())[gate(night, earlier).verdict] += 1

    for _ in range(nights):
        for name, volumes, cached in (
            ("healthy", [1, 1], False),
            ("healthy, weekday volumes", draw.choice(WEEK, 2), False),
            ("healthy, against five nights", draw.choice(WEEK, 6), False),
            ("healthy, cached answers", [1, 1], True),
        ):
            traffic = Traffic(draw, scores, shared, zipf, cached)
            *earlier, night = map(traffic.night, volumes)
            count_verdict(name, night, earlier)
    for _ in range(faulty):
        traffic = Traffic(draw, scores, shared, zipf)
        earlier, night = [traffic.night()], traffic.night()
        for fault, where in FAULTS:
            eligible = night.index[night["is_new"] == (where == "new")]
            chosen = draw.permutation(eligible)[: ROWS // 10]
            spoilt[where] += len(chosen) / faulty / 3
            count_verdict(
                f"{fault}, {where} rows", spoil(draw, scores, night, fault, chosen), earlier
            )
        most_asked = night.index[night["question"] == night["question"].mode()[0]]
        spoilt["most asked"] += len(most_asked) / faulty
        for fault in ("corrupted", "emptied"):
            count_verdict(
                f"most asked question {fault}",
                spoil(draw, scores, night, fault, most_asked),
                earlier,
            )
        count_verdict("a department gone", night[night["department"] != "0"], earlier)
    shares = {
        name: f"{counts['fail'] / counts.total():.1%} ({counts['suspect'] / counts.total():.1%})"
        for name, counts in verdicts.items()
    }
    return shares | {f"rows spoilt, {where}": f"{rows:.0f}" for where, rows in spoilt.items()}


def series_verdicts(traffic, change, accepted_on=None):
    """Thirty nights, each gated against the accepted ones."""
    series, verdicts = Series(), []
    for day in range(30):
        series.write(day, change(day, traffic.night(WEEK[day % 7])))
        verdicts.append(series.gate(day).verdict)
        if day == accepted_on:
            series.accept(day)
    return np.array(verdicts)


def one_cell_of_series(scores, shared, zipf, count, seed):
    draw = np.random.default_rng(seed)

    def regression(last):
        def change(number, night):
            chosen = draw.permutation(night.index)[: len(night) // 5]
            return spoil(draw, scores, night, "corrupted", chosen) if 10 <= number < last else night

        return change

    def slide(number, night):
        return night.assign(f1=night["f1"] - 0.005 * max(0, number - 9) * (night["status"] == "ok"))

    def many(*arguments):
        return np.array(
            [series_verdicts(Traffic(draw, scores, shared, zipf), *arguments) for _ in range(count)]
        )

    mended, accepted, slid = many(regression(20)), many(regression(30), 19), many(slide)
    healthy = np.hstack([verdicts[:, 1:10] for verdicts in (mended, accepted, slid)])
    broken = np.hstack([mended[:, 10:20], accepted[:, 10:20]])
    shares = {
        "healthy nights that fail": healthy == "fail",
        "healthy nights that are suspect": healthy == "suspect",
        "nights of a regression that fail": broken == "fail",
        "nights of a regression that pass": broken == "pass",
        "nights that fail after it is mended": mended[:, 20:] == "fail",
        "nights that fail after it is accepted": accepted[:, 20:] == "fail",
        "slides caught within ten nights": (slid[:, 10:20] == "fail").any(axis=1),
    }
    return {name: f"{hits.mean():.1%}" for name, hits in shares.items()}


def table(work, scores, *counts):
    with ProcessPoolExecutor(2) as pool:
        cells = {
            f"{shared:.0%} {'Zipf' if zipf else 'even'}": pool.submit(
                work, scores, shared, zipf, *counts
            )
            for shared, zipf in CELLS
        }
    return pd.DataFrame({name: cell.result() for name, cell in cells.items()}).to_string()


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--nights", type=int, default=2_000, help="healthy ones, for each figure")
    parser.add_argument("--faulty", type=int, default=300, help="nights for each fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--series", type=int, default=10, help="of each kind, for the second")
    parser.add_argument("--cache", type=Path, default=Path("out"), help="folder of the scores")
    parser.add_argument("--metric", choices=["correct", "f1"], default="correct")
    args = parser.parse_args()
    scores = real_scores(args)
    print(f"{len(scores.counts):,} questions, mean {np.nanmean(scores.values):.2f}")
    if args.nights or args.faulty:
        print("Nights that fail (and that are suspect), by questions shared and traffic:")
        print(table(one_cell, scores, args.nights, args.faulty, args.seed), flush=True)
    if args.series:
        print(table(one_cell_of_series, scores, args.series, args.seed))
