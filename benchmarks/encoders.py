"""Each encoder's agreement with people, and its speed, beside chrF and ROUGE-L."""

import time

import numpy as np
import workloads
from sklearn.metrics import roc_auc_score

from bertscore_udf import Scorer
from bertscore_udf.signals.lexical import lexical_scores

MODELS = ["distilbert-base-uncased", "roberta-base", "bert-base-multilingual-cased"]
MODELS += ["xlm-roberta-base", "roberta-large"]


def main():
    parser = workloads.parser(__doc__)
    parser.add_argument("--rows", type=int, default=400)
    args = parser.parse_args()
    bio, answers = (
        workloads.spread(workloads.read(args.data, n), args.rows)
        for n in ("bio_mqm", "nq301_answers")
    )
    rows = bio + answers
    candidates = [row["candidate"] for row in rows]
    references = [row.get("references") or [row["reference"]] for row in rows]

    def line(name, scores, speed):
        pearson = np.corrcoef(scores[: len(bio)], [row["human_score"] for row in bio])[0, 1]
        area = roc_auc_score([row["human_label"] for row in answers], scores[len(bio) :])
        print(f"{name:30}{pearson:12.2f}{area:12.2f}{speed:>8}", flush=True)

    print(f"{workloads.cpu()}\n{'':30}{'bio_mqm r':>12}{'nq301 AUC':>12}{'time':>8}")
    times = []
    for model in MODELS:
        scorer, start = Scorer(model), time.perf_counter()
        f1 = scorer.score(candidates, references)["raw_f1"].to_numpy()
        times.append(time.perf_counter() - start)
        line(model, f1, f"{times[-1] / times[0]:.1f}")
    lexical = [lexical_scores(*pair, "en")[0] for pair in zip(candidates, references, strict=True)]
    for name in ("chrf", "rougeL"):
        line(name, [scores[name] for scores in lexical], "")


if __name__ == "__main__":
    main()
