"""What lower precision does to raw F1, and to its agreement with people."""

import numpy as np
import torch
import workloads

from bertscore_udf import Scorer
from bertscore_udf.encoder import loading, packed


def int8_linear(weight, bias, kernel, emulate=False, gelu=False):
    """The most exact form, emulated: a scale for each channel, and one for each token."""
    scale = weight.abs().amax(1) / 127
    whole = (weight / scale[:, None]).round().T

    def product(x):
        own = x.abs().amax(1, keepdim=True) / 127
        return torch.addcmul(bias, (x / own).round() @ whole * own, scale)

    return (lambda x: torch.nn.functional.gelu(product(x))) if gelu else product


def main():
    parser = workloads.parser(__doc__)
    parser.add_argument("--model", default="roberta-base")
    parser.add_argument("--rows", type=int, default=400)
    args = parser.parse_args()
    rows = workloads.spread(workloads.read(args.data, "bio_mqm"), args.rows)
    human = [row["human_score"] for row in rows]
    print(f"{workloads.cpu()}, {args.model}, {len(rows)} English rows of bio_mqm")
    exact = None
    for dtype in ("float32", "bfloat16", "float16", "int8"):
        if dtype == "int8":  # no tier of the product
            packed.make_linear, loading._TOLERANCE[torch.float32] = int8_linear, 2
        scorer = Scorer(args.model, dtype=dtype.replace("int8", "float32"))
        f1 = scorer.score(*workloads.texts(rows))["raw_f1"].to_numpy()
        exact = f1 if exact is None else exact
        error = np.abs(f1 - exact)
        pearson = np.corrcoef(f1, human)[0, 1]
        print(
            f"{dtype:9} mean error {error.mean():.5f}  largest {error.max():.5f}  r {pearson:.4f}"
        )


if __name__ == "__main__":
    main()
