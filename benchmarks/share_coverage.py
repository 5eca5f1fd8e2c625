"""How often `estimate`'s interval covers the share that people accept, over seeded draws of labels.

Scores are `correct` by words. A width is against Wilson's interval on the labels alone.
"""

import itertools
from concurrent.futures import ProcessPoolExecutor

import graded_sets
import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from bertscore_udf.labels.inference import Labelled, Population
from bertscore_udf.stats.slices import WHOLE_RUN, Slice

ZIPF_ROWS = 20_000


def as_rows(graded):
    rows = graded[["language"]].assign(
        question=graded["segment_id"].astype(str), score=graded["correct"], weight=1.0
    )
    return rows.assign(label=graded["human_label"].astype(float)).reset_index(drop=True)


def with_counts(rows):
    counts = rows.groupby("question")["score"].transform("size")
    return rows.assign(id=rows.index, question_rows=counts, slices=[[WHOLE_RUN]] * len(rows))


def zipf(rows, draw):
    questions = list(rows.groupby("question").groups.values())
    weights = 1 / np.arange(1, len(questions) + 1)
    asked = draw.choice(len(questions), ZIPF_ROWS, p=weights / weights.sum())
    return rows.loc[[draw.choice(questions[n]) for n in asked]].reset_index(drop=True)


def population(rows):
    return Population(len(rows), rows["score"].mean(), rows["score"].var())


def coverage(rows, labels, draws, by_question=False):
    draw, rows = np.random.default_rng(0), with_counts(rows)
    truth, whole, covered, widths = rows["label"].mean(), {WHOLE_RUN: population(rows)}, 0, []
    questions = list(rows.groupby("question").indices.values())
    for _ in range(draws):
        places = draw.choice(len(rows), labels, replace=False)
        if by_question:
            chosen = draw.choice(
                len(questions), labels * len(questions) // len(rows), replace=False
            )
            places = np.concatenate([questions[n] for n in chosen])
        drawn = rows.take(places).assign(chance=len(places) / len(rows))
        low, high = Labelled(drawn, whole).mean().interval
        plain = proportion_confint(drawn["label"].sum(), len(drawn), method="wilson")
        covered += low <= truth <= high
        widths.append((high - low, plain[1] - plain[0]))
    ours, theirs = np.mean(widths, axis=0)
    return f"{covered / draws:.1%} ({ours / theirs:.2f})"


def languages_in_order(rows, draws):
    draw, rows = np.random.default_rng(0), with_counts(rows)
    slices = {Slice("language", (k,)): part for k, part in rows.groupby("language")}
    sizes = {WHOLE_RUN: population(rows)} | {k: population(part) for k, part in slices.items()}
    truth = {k: part["label"].mean() for k, part in slices.items()}
    apart = [(a, b) for a, b in itertools.permutations(slices, 2) if truth[a] - truth[b] >= 0.1]
    right = []
    for _ in range(draws):
        parts = [
            part.sample(200, random_state=draw).assign(slices=[[WHOLE_RUN, k]] * 200)
            for k, part in slices.items()
        ]
        labelled = Labelled(pd.concat(parts).assign(chance=200 * len(parts) / len(rows)), sizes)
        shares = {k: labelled.mean(k).value for k in slices}
        right.append([shares[a] > shares[b] for a, b in apart])
    print(", ".join(f"{k.value} {share:.0%}" for k, share in truth.items()))
    print(
        f"Of {len(apart)} pairs of languages 10 points apart, {np.mean(right):.1%} come out in "
        f"order; all of them in {np.all(right, axis=1).mean():.1%} of the draws."
    )


if __name__ == "__main__":
    parser = graded_sets.parser(__doc__)
    parser.add_argument("--draws", type=int, default=5_000)
    parser.set_defaults(grader="words", whole=["evouna_nq", "bio_mqm"])
    args = parser.parse_args()
    grading = graded_sets.GradedSets(args)
    short, translated = (
        as_rows(grading.grade(grading.read(name), grading.weights(without=name)))
        for name in ("evouna_nq", "bio_mqm")
    )
    random = np.random.default_rng(0)
    busy = zipf(short, random)
    cases = {
        "evouna_nq": (short, False),
        "evouna_nq, whole questions": (short, True),
        "evouna_nq, a useless score": (short.assign(score=random.random(len(short))), False),
        "Zipf": (busy, False),
        "Zipf, a useless score": (busy.assign(score=random.random(len(busy))), False),
        **{
            f"bio_mqm {k}": (part.reset_index(), False)
            for k, part in translated.groupby("language")
        },
    }
    with ProcessPoolExecutor(2) as pool:
        cells = {
            f"{labels} labels": {
                name: pool.submit(coverage, rows, labels, args.draws, by_question)
                for name, (rows, by_question) in cases.items()
            }
            for labels in (100, 300)
        }
    print("Intervals that cover the true share (and their width):")
    print(pd.DataFrame(cells).map(lambda cell: cell.result()).to_string(), flush=True)
    languages_in_order(translated, args.draws // 5)
