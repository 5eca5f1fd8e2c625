"""Fits the weights that ship with the grader, and writes them into the package."""

import json
from importlib.resources import files

import graded_sets

from bertscore_udf.grader.logistic import Evidence

if __name__ == "__main__":
    args, fitted = graded_sets.parser(__doc__).parse_args(), {}
    for args.grader in ("entailment", "words"):
        weights = graded_sets.GradedSets(args).weights()
        fitted[args.grader] = dict(zip(["intercept", *Evidence._fields], weights, strict=True))
    text = json.dumps(fitted, indent=2)
    files("bertscore_udf.grader").joinpath("weights.json").write_text(text + "\n")
    print(text)
