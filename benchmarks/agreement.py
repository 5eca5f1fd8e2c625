"""Whether the gate agrees with people: every ordered pair of real systems, and row by row.

A swap is a regression where people's scores fall clearly (paired t, p < 0.01), and harmless where
they do not fall. The rules of `correct` were chosen on half of the questions of the larger sets;
--held-out reports the other half alone.
"""

import itertools
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import workloads
from scipy import stats
from simulated_nights import gate
from sklearn.metrics import roc_auc_score

from bertscore_udf.config import GateRules
from bertscore_udf.scorer import reference_hash
from bertscore_udf.signals.correct import Correct

SWAPPED = ("evouna_nq", "llmdrift_primes", "mts_dialog", "squality", "ted_mqm", "bio_mqm")
SETS = (*SWAPPED, "nq301_answers", "ragchecker_pairs")
RULES = {"F1": GateRules(metric="f1"), "correct": GateRules()}


def scored(args, name):
    tier = f"-{args.dtype}" * (args.dtype != "float32") + "-claims" * args.claims
    tier += f"-{args.language}" if args.language else ""
    cache = args.cache / f"{name}-{args.model.replace('/', '-')}{tier}.pickle"
    if not cache.exists():
        parts = []
        rows = sorted(workloads.read(args.data, name, args.language), key=language_pair)
        for _, group in itertools.groupby(rows, language_pair):
            own = sorted(group, key=lambda row: str(row["segment_id"]))
            pairs = workloads.pairs_of(own)
            found = workloads.scored_by(
                workloads.task_for(args.model, pairs, claims=args.claims, dtype=args.dtype), pairs
            )
            found["question"] = [reference_hash(pair.references) for pair in pairs]
            kept = ["status", "f1", "correct", "question", "candidate_tokens"]
            parts.append(pd.DataFrame(own).assign(**found[kept], pair=language_pair(own[0])))
        args.cache.mkdir(parents=True, exist_ok=True)
        pd.concat(parts, ignore_index=True).to_pickle(cache)
    rows = pd.read_pickle(cache)
    if name == "llmdrift_primes":  # its references are two labels, so each row is a question
        rows["question"] = rows["id"]
    return rows[rows.apply(workloads.is_held_out, axis=1)] if args.held_out else rows


def language_pair(row):
    return f"{row.get('source_language') or ''}-{row['language']}"


def human(rows):
    has_scores = "human_score" in rows and rows["human_score"].notna().all()
    return rows["human_score" if has_scores else "human_label"].astype(float)


def swaps(rows):
    """For each: the two systems, the change in people's score, its p-value, and the verdicts."""
    systems = {k: own.set_index("segment_id", drop=False) for k, own in rows.groupby("system")}
    for old, new in itertools.permutations(systems, 2):
        shared = systems[old].index.intersection(systems[new].index)
        before, after = (systems[each].loc[shared] for each in (old, new))
        fails = {k: gate(after, [before], own).verdict == "fail" for k, own in RULES.items()}
        change = p_value = float("nan")
        if "human_label" in rows and (steps := human(after) - human(before)).any():
            change, p_value = steps.mean(), stats.ttest_1samp(steps, 0).pvalue
        yield old, new, change, p_value, fails


def count_swaps(found):
    counts = Counter()
    for _, _, change, p_value, fails in found:
        kind = "harmless" if change >= 0 else "regressions" if p_value < 0.01 else None
        if kind:
            counts[kind] += 1
            for name, has_failed in fails.items():
                counts[f"{name} {'fails' if kind == 'harmless' else 'catches'}"] += has_failed
    order = [
        "regressions",
        "F1 catches",
        "correct catches",
        "harmless",
        "F1 fails",
        "correct fails",
    ]
    return {name: counts[name] for name in order}


def row_agreement(name, rows, score):
    if name == "ragchecker_pairs":
        pairs = rows.sort_values("id").groupby("segment_id")
        steps = pairs[score].first() - pairs[score].last()
        return "Pearson of differences", stats.pearsonr(steps, pairs["human_score"].first())[0]
    if name in ("evouna_nq", "nq301_answers"):
        return "AUC", roc_auc_score(human(rows), rows[score])
    return "Spearman", stats.spearmanr(rows[score], human(rows))[0]


def report(sets):
    swapped, by_row = {}, {}
    for name, everything in sets.items():
        for pair, rows in everything.groupby("pair") if name in SWAPPED else ():
            found = list(swaps(rows))
            for old, new, change, _, fails in found if name in SWAPPED[:2] else ():
                failing = [k for k, has_failed in fails.items() if has_failed]
                print(f"{old} to {new}: people {change:+.3f}; fails by {failing}")
            swapped[f"{name} {pair}" if "mqm" in name else name] = count_swaps(found)
        for language, rows in everything.groupby("language") if name != SWAPPED[1] else ():
            values = {score: row_agreement(name, rows, score) for score in ("f1", "correct")}
            by_row[f"{name} {language}, {values['f1'][0]}"] = {k: v[1] for k, v in values.items()}
    if swapped:
        table = pd.DataFrame(swapped).T
        table.loc["all but bio_mqm's Chinese"] = table[~table.index.str.match("bio.*zh")].sum()
        print(table.to_string())
    print(pd.DataFrame(by_row).T.round(3).to_string())


def cost(args):
    """The UDF's body with and without `correct`, in turns. The job's own work is left out."""
    for name in ("evouna_nq", "ted_mqm", "mts_dialog", "ragchecker_pairs"):
        pairs = workloads.pairs_of(workloads.spread(workloads.read(args.data, name), 250))
        task, seconds = workloads.task_for(args.model, pairs), Counter()
        every = task.signals
        for turn, signals in itertools.product(
            range(4), (every, [s for s in every if not isinstance(s, Correct)])
        ):
            task.signals, start = signals, time.perf_counter()
            list(task.run([pairs]))
            seconds[signals is every] += (time.perf_counter() - start) * bool(turn)
        print(f"{name}: {seconds[True] / seconds[False]:.3f} times as long with `correct`")


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--model", default="distilbert-base-uncased")
    parser.add_argument("--language", help="default: all")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--claims", action="store_true")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path("out/agreement"), help="of the scores")
    args = parser.parse_args()
    cost(args) if args.cost else report({name: scored(args, name) for name in args.sets})
