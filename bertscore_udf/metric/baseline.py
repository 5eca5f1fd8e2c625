"""Baselines: what unrelated texts score. Rescaled = (x − b) / (1 − b)."""

import csv
import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean

from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.encoder.texts import has_text
from bertscore_udf.errors import InputError
from bertscore_udf.metric.models import published

PUBLISHED = "published"
MOST_PAIRS = 2_000
MOST_REFERENCES = 2 * MOST_PAIRS
FEWEST_REFERENCES = 20
_PROVISIONAL_UNDER = 1_000  # pairs
_ALIKE_OVER = 0.95  # above this baseline, rescaling stretches every difference twentyfold
# Long documents would make a baseline cost more than the run, so fewer of them are paired.
MOST_CHARACTERS = 2_000_000
ENOUGH_REFERENCES = 64  # these make 2,016 pairs


@dataclass(frozen=True)
class Baseline:
    precision: float
    recall: float
    f1: float
    source: str  # published, file or measured
    pairs: int | None = None

    @property
    def values(self) -> tuple[float, float, float]:
        return self.precision, self.recall, self.f1

    @property
    def provisional(self) -> bool:
        return self.pairs is not None and self.pairs < _PROVISIONAL_UNDER

    @property
    def texts_are_alike(self) -> bool:
        return self.f1 > _ALIKE_OVER

    @property
    def label(self) -> str:
        """This baseline's part of a signature."""
        if self.source == PUBLISHED:
            return PUBLISHED
        kind = "provisional" if self.provisional else self.source
        return f"{kind}-{hashlib.sha256(repr(self.values).encode()).hexdigest()[:8]}"


def published_baseline(model: str, layer: int, language: str) -> Baseline | None:
    for row in (*published("baselines"), *published("small_encoders")):
        if (row["model"], int(row["layer"]), row["language"]) == (model, layer, language):
            return Baseline(
                float(row["precision"]), float(row["recall"]), float(row["f1"]), PUBLISHED
            )
    return None


def read_baseline_file(path: str, checkpoint: Checkpoint, layer: int) -> Baseline:
    """One of bert-score's files: the header LAYER,P,R,F and a line per layer."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").replace("\t", ",").splitlines()
        table = {
            int(row["LAYER"]): Baseline(float(row["P"]), float(row["R"]), float(row["F"]), "file")
            for row in csv.DictReader(lines)
        }
    except OSError as error:
        raise InputError(f"The baseline file {path} cannot be read: {error.strerror}.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a baseline file with the columns LAYER,P,R,F.") from error
    # The file's content does not name its model, but bert-score names the file after it.
    made_for = Path(path).stem
    known = {row["model"].split("/")[-1] for row in published("layers")}
    if made_for in known and not checkpoint.local and made_for != checkpoint.name.split("/")[-1]:
        raise InputError(
            f"The baseline {path} was made for {made_for}, not for {checkpoint.name}. "
            "Pass this model's own, or measure one with `bertscore baseline`."
        )
    if layer not in table or (len(table) > 1 and max(table) != checkpoint.depth):
        raise InputError(
            f"The baseline {path} was made for another model: its last layer is "
            f"{max(table, default=0)}, and {checkpoint.name} has {checkpoint.depth}."
        )
    if not all(-1 <= value < 1 for value in table[layer].values):
        raise InputError(f"The baseline {path} has a value outside -1 to 1 at layer {layer}.")
    return table[layer]


def unrelated_pairs(references: Iterable[str | None]) -> list[tuple[str, str]]:
    """Draws pairs of distinct references. The draw does not depend on the input's order."""
    texts: list[str] = []
    characters = 0
    distinct = {text for text in references if text is not None and has_text(text)}
    for text in sorted(distinct, key=_shuffle_key)[:MOST_REFERENCES]:
        characters += len(text)
        if characters > MOST_CHARACTERS and len(texts) >= ENOUGH_REFERENCES:
            break
        texts.append(text)
    if len(texts) < FEWEST_REFERENCES:
        return []
    if len(texts) <= ENOUGH_REFERENCES:
        all_pairs = list(combinations(texts, 2))
        return random.Random(0).sample(all_pairs, min(len(all_pairs), MOST_PAIRS))
    # The shuffled texts form a ring. A text is paired with the next one, then with the one after
    # that, and so on, so that all texts are used about equally often.
    count = len(texts)
    starts = [*range(0, count, 2), *range(1, count, 2)]
    pairs = []
    for number in range(MOST_PAIRS):
        start, gap = starts[number % count], 1 + number // count
        pairs.append((texts[start], texts[(start + gap) % count]))
    return pairs


def _shuffle_key(text: str) -> str:
    """Spark's sha2 gives the same order, so both draw the same sample."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


Baselines = Mapping[str, Baseline | None]


def languages_that_differ(runs: Sequence[Baselines]) -> list[str]:
    """The languages whose baseline is None in one of the runs, or differs between them."""
    differing = []
    for language in sorted({language for run in runs for language in run}):
        baselines = {run[language] for run in runs if language in run}
        if len(baselines) > 1 or None in baselines:
            differing.append(language)
    return differing


def common_baseline(measure: str, language: str, runs: Sequence[Baselines]) -> float:
    """The language's baseline in the first run that has one, or else the other languages' mean."""
    for run in runs:
        baseline = run.get(language)
        if baseline:
            return float(getattr(baseline, measure))
    others = [getattr(baseline, measure) for run in runs for baseline in run.values() if baseline]
    return fmean(others) if others else 0.0
