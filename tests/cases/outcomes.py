"""What a user sees of a case: the verdict, its findings, and the rows' values."""

import hashlib
import json

import pandas as pd

from bertscore_udf import run
from tests.support import LAYER, read_table

# Stored runs, labels and sheets are matched by these, so they must never change.
IDENTITY = ("id", "row_hash", "question", "reference_hash", "candidate_hash", "slices", "kept")
FINDINGS = ("regressions", "suspects", "inconclusive")


def settings_of(case, model):
    return {"model": model, "layer": LAYER, "rescale": False, "grader": "words", **case.settings}


def run_nights(case, model, output):
    """Returns the second night's run."""
    for night in ("old", "new"):
        settings = settings_of(case, model)
        if table := settings.get("reference_table"):
            settings["reference_table"] = table.replace("{night}", night)
        last = run(input=getattr(case, night), output=output, run_id=night, **settings)
    return last


def stored_scores(output):
    scores = read_table(output, "scores", "new").reset_index()
    maps = {name: scores[name].map(dict, "ignore") for name in ("slices", "kept", "signals")}
    return scores.assign(**maps)


def outcome_of(verdict, scores):
    rows = scores.sort_values("id").to_dict("records")
    identities = [[row[name] or None for name in IDENTITY] for row in rows]
    correct = pd.Series([row["signals"].get("correct") for row in rows], dtype=float)
    return {
        "verdict": verdict.verdict,
        **{
            kind: [
                f"{found.test}: {found.dimension}={found.value}" for found in getattr(verdict, kind)
            ]
            for kind in FINDINGS
        },
        "statuses": scores["status"].value_counts().to_dict(),
        "outcomes": scores["outcome"].value_counts().to_dict(),
        "flags": scores["flags"].explode().value_counts().to_dict(),
        "identities": hashlib.sha256(json.dumps(identities, sort_keys=True).encode()).hexdigest()[
            :16
        ],
        "means": {
            "f1": round(scores["f1"].astype(float).mean(), 5),
            "correct": round(correct.mean(), 5),
            "change": round(verdict.comparison.slices[0].difference, 5),
        },
    }
