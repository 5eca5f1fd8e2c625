"""Grades the labelled sets. The NLI model's verdicts are kept on disk for the next time."""

import sqlite3
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import workloads

from bertscore_udf.grader.entailment import VerdictCache, run_together
from bertscore_udf.grader.grading import Row, RowGrader
from bertscore_udf.grader.logistic import fit_weights, shipped_weights
from bertscore_udf.grader.models import WORDS, find_grader_models
from bertscore_udf.markdown import without_markdown

# The sets whose licences allow weights to ship, and which label each answer as accepted or not.
# Each counts for this many rows, whatever its size.
FITTED_ON = {
    "evouna_nq": 600,
    "nq301_answers": 300,
    "truthfulqa": 600,
    "truthfulqa_multi": 300,
}
SHARING_QUESTIONS = [{"evouna_nq", "nq301_answers"}, {"truthfulqa", "truthfulqa_multi"}]
# Of the large sets, one question in this many is graded: all would take hours on two cores.
ONE_QUESTION_IN = {
    "evouna_nq": 6,
    "truthfulqa": 4,
    "truthfulqa_multi": 3,
    "bio_mqm": 10,
}
_BATCH_ROWS = 300


def parser(description):
    arguments = workloads.parser(description)
    arguments.add_argument("--grader", default="entailment")
    arguments.add_argument("--dtype", default="float32")
    arguments.add_argument("--whole", nargs="*", default=[], help="sets to grade every question of")
    arguments.add_argument("--cache", type=Path, default=Path("out/agreement"))
    return arguments


class GradedSets:
    def __init__(self, args):
        self.args, self.has_model = args, args.grader != WORDS
        args.cache.mkdir(parents=True, exist_ok=True)
        self._verdicts = sqlite3.connect(args.cache / "entailment.sqlite", timeout=60)
        self._verdicts.execute(
            "create table if not exists pairs (model, premise, hypothesis, entailment, "
            "contradiction, primary key (model, premise, hypothesis))"
        )
        self._models = find_grader_models(args.grader, None, False)
        self._labelled_evidence = cache(self._labelled_evidence)

    def read(self, name, to_fit=False):
        step = 1 if name in self.args.whole and not to_fit else ONE_QUESTION_IN.get(name, 1)
        rows = workloads.read(self.args.data, name, None)
        return [r for r in rows if zlib.crc32(f"sample {r['segment_id']}".encode()) % step == 0]

    def grade(self, rows, weights, references="best"):
        """The rows as a frame, with `correct`, `outcome`, `is_unsure` and `evidence`."""
        row_grader, grades = RowGrader(weights, self.has_model, references), {}
        for language in {row["language"] for row in rows}:
            model = next((model for model in self._models if model.knows(language)), None)
            places = [at for at, row in enumerate(rows) if row["language"] == language]
            for start in range(0, len(places), _BATCH_ROWS):
                batch = places[start : start + _BATCH_ROWS]
                steps = [row_grader.grade(_row(rows[at])) for at in batch]
                caches = [VerdictCache("", None) for _ in batch]
                graded = run_together(steps, caches, lambda p, m=model: self._classify(m, p))
                grades.update(zip(batch, graded, strict=True))
        ordered = [grades[at] for at in range(len(rows))]
        return pd.DataFrame(rows).assign(
            correct=[grade.probability for grade in ordered],
            **{
                name: [getattr(grade, name) for grade in ordered]
                for name in ("outcome", "is_unsure", "evidence", "reason")
            },
        )

    def weights(self, without=None):
        """Fitted without that set, and without those that share its questions."""
        held_out = next((group for group in SHARING_QUESTIONS if without in group), set())
        rows = pd.concat([self._labelled_evidence(n) for n in FITTED_ON if n not in held_out])
        accepted, weight = rows["human_label"].to_numpy(float), rows["weight"].to_numpy()
        evidence = [row._replace(precision=0) for row in rows["evidence"]]  # see Evidence
        return fit_weights(np.array(evidence), accepted, weight)

    def _labelled_evidence(self, name):
        """Refusals have no evidence, so a set that counts them as true cannot reward them."""
        rows = self.grade(self.read(name, to_fit=True), shipped_weights(self.has_model))
        rows = rows[rows["evidence"].notna()]
        return rows.assign(weight=FITTED_ON[name] / len(rows))

    def _classify(self, model, pairs):
        key = model.checkpoint.source + ("" if self.args.dtype == "float32" else self.args.dtype)

        def stored(pair):
            query = "select entailment, contradiction from pairs "
            query += "where model = ? and premise = ? and hypothesis = ?"
            return self._verdicts.execute(query, (key, *pair)).fetchone()

        if new := [pair for pair in pairs if not stored(pair)]:
            verdicts = zip(new, model.classify(new, self.args.dtype, None), strict=True)
            with self._verdicts:
                self._verdicts.executemany(
                    "insert or replace into pairs values (?, ?, ?, ?, ?)",
                    [(key, *pair, *verdict) for pair, verdict in verdicts],
                )
        return [stored(pair) for pair in pairs]


def _row(row):
    texts = [row["candidate"], *(row.get("references") or [row["reference"]])]
    answer, *references = (without_markdown(text, keeps_addresses=False) for text in texts)
    return Row(row.get("question") or "", answer, references, row["language"])
