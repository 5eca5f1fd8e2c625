"""How many planted errors the rules and --claims flag, and what --claims costs.

Each data set is halved by a hash of its source text. `fit` searches thresholds on one half, and
`report` measures the shipped ones on the other.
"""

import itertools
import time
import zlib

import numpy as np
import workloads

from bertscore_udf import Scorer
from bertscore_udf.metric.alignment import ALIGNMENT
from bertscore_udf.metric.claims.checker import THRESHOLDS, Thresholds, flag_of
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.signals.facts import FactChecks

WANTED = {"name": 0.75, "antonym": 0.70, "addition": 0.45}
MOST_FALSE_FLAGS = 0.07
GRID = {
    "contradicted": [0.6, 0.7, 0.8, 0.85, 0.9, 0.95],
    "lacking": [0.005, 0.01, 0.02, 0.03],
    "added": [0.05, 0.1, 0.15, 0.2, 0.3],
}


def half(rows, key, for_fitting):
    return [r for r in rows if (zlib.crc32(str(r[key]).encode()) % 2 == 0) == for_fitting]


def by_rules(rows, column="reference", pooled=False):
    checks = FactChecks(pooled=pooled)
    found = (checks.check(r["candidate"], r.get("references") or [r[column]], "en") for r in rows)
    return np.array([bool(flags) for flags in found])


def checked(scorer, rows, column="reference"):
    pairs = [Pair(row["candidate"], (row[column],), row["language"]) for row in rows]
    scores = PairScorer(scorer._model, scorer._fit(pairs), align=True).score_grouped(pairs)
    return scorer._checker.check(list(scores[ALIGNMENT]), "cpu")


def flagged(results, thresholds):
    return np.array([any(flag_of(claim, thresholds) for claim in row.claims) for row in results])


def rates(rows, flags):
    kinds = np.array([row["error"] for row in rows])
    return {str(kind): round(float(flags[kinds == kind].mean()), 3) for kind in np.unique(kinds)}


def best_thresholds(rows, results, rules):
    def worst_miss(thresholds):
        found = rates(rows, rules | flagged(results, thresholds))
        misses = [found[kind] - wanted for kind, wanted in WANTED.items()]
        return found["none"] <= MOST_FALSE_FLAGS, min(misses), -found["none"]

    return max(itertools.starmap(Thresholds, itertools.product(*GRID.values())), key=worst_miss)


def demetr(args, scorer, for_fitting):
    rows = half(workloads.read(args.data, "demetr_facts"), "segment_id", for_fitting)
    results, rules = checked(scorer, rows), by_rules(rows)
    thresholds = THRESHOLDS
    if for_fitting:
        thresholds = best_thresholds(rows, results, rules)
    print(f"DEMETR, {len(rows)} rows, {thresholds}")
    print("  rules alone:", rates(rows, rules))
    print("  with claims:", rates(rows, rules | flagged(results, thresholds)))
    print("  contradicted:", rates(rows, np.array(["contradicted" in r.flags for r in results])))


def summedits(args, scorer):
    rows = half(workloads.read(args.data, "summedits_sales_call"), "context", for_fitting=False)
    is_wrong = np.array([not row["human_label"] for row in rows])
    claims = np.array([bool(row.flags) for row in checked(scorer, rows, "context")])
    for name, flags in ("claims", claims), ("both", claims | by_rules(rows, "context", True)):
        caught, false = flags[is_wrong].mean(), flags[~is_wrong].mean()
        print(
            f"SummEdits, {len(rows)} rows, {name}: "
            f"balanced accuracy {(caught + 1 - false) / 2:.3f} "
            f"({caught:.2f} of wrong and {false:.2f} of right summaries are flagged)"
        )


def rules_alone(args):
    accepted = [row for row in workloads.read(args.data, "nq301_answers") if row["human_label"]]
    print(f"nq301: the rules flag {by_rules(accepted).mean():.3f} of {len(accepted)} accepted")


def other_languages(args, options):
    """No planted errors exist outside English, so this counts flags on translations."""
    scorer = Scorer(language=None, claims=True, **options)
    rows = [r for r in workloads.read(args.data, "bio_mqm", None) if r["language"] != "en"]
    own = half(rows, "segment_id", for_fitting=False)
    good = workloads.spread([row for row in own if row["human_score"] == 0], 120)
    bad = workloads.spread([row for row in own if not row["human_label"]], 80)
    flags = np.array([bool(row.flags) for row in checked(scorer, good + bad)])
    print(f"Flagged: {flags[:120].mean():.3f} of faultless rows")
    print(f"and {flags[120:].mean():.3f} of those with a major error")


def cost(args, options):
    options |= {"language": args.language}
    plain, claims = Scorer(**options), Scorer(claims=True, **options)
    claims._model = plain._model
    rows = workloads.read(args.data, "bio_mqm", args.language)
    distinct = list({row["reference"]: row for row in rows}.values())

    def joined(count):
        return [[" ".join(side)] for side in workloads.texts(distinct[:count])]

    def seconds(scorer, texts):
        start = time.perf_counter()
        scorer.score(*texts)
        return time.perf_counter() - start

    seconds(claims, joined(2))
    found = {}
    for name, texts in {
        "sentences": workloads.texts(workloads.spread(distinct, 50)),
        "shared references": workloads.texts(workloads.whole_segments(rows, 4)),
        "5 sentences in a row": joined(5),
        "50 sentences in a row": joined(50),
    }.items():
        without, found[name] = np.median(
            [[seconds(s, texts) for s in (plain, claims)] for _ in range(args.rounds)], axis=0
        )
        print(f"{name}: {found[name] / without:.2f} times the cost without claims")
    sizes = [len("".join(side[0] for side in joined(count))) for count in (5, 50)]
    times = found["50 sentences in a row"] / found["5 sentences in a row"]
    print(f"{sizes[1] / sizes[0]:.1f} times the text costs {times:.1f} times as much")


def main():
    parser = workloads.parser(__doc__)
    parser.add_argument("task", choices=["fit", "report", "languages", "cost"])
    parser.add_argument("--model", help="the encoder that picks the evidence, except for SummEdits")
    parser.add_argument("--language", default="en", help="of the rows that `cost` times")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    options = {"model": args.model, "rescale": False}
    print(workloads.cpu())
    if args.task in ("cost", "languages"):
        return (cost if args.task == "cost" else other_languages)(args, options)
    demetr(args, Scorer(claims=True, **options), for_fitting=args.task == "fit")
    if args.task == "report":
        summedits(args, Scorer(claims=True, references="pooled", rescale=False))
        rules_alone(args)


if __name__ == "__main__":
    main()
