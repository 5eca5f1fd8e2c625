"""Runs the signals on a batch of scored pairs. A signal's failure marks rows and ends no run."""

import logging
from collections.abc import Sequence
from math import isfinite

from bertscore_udf.encoder.texts import has_text
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import OK, SCORED
from bertscore_udf.signals.base import Answer, Batch, Measurement, Signal

log = logging.getLogger(__name__)

SIGNAL_FAILED = "signal_failed"


def measure_rows(
    signals: Sequence[Signal],
    pairs: Sequence[Pair],
    statuses: Sequence[str],
    pooled: bool,
    device: str,
) -> list[Measurement]:
    """All signals' results for each pair, merged."""
    merged = [Measurement() for _ in pairs]
    scored = [at for at, status in enumerate(statuses) if status in SCORED] if signals else []
    answers = {at: _answer(pairs[at], pooled) for at in scored}
    for signal in signals:
        rows = [at for at in scored if signal.measures_empty_answers or statuses[at] == OK]
        batch = Batch([answers[at] for at in rows], device if signal.needs_device else None)
        for at, found in zip(rows, _measure(signal, batch), strict=True):
            merged[at].numbers |= found.numbers
            merged[at].flags |= found.flags
            merged[at].bleu_statistics = merged[at].bleu_statistics or found.bleu_statistics
    return merged


def _answer(pair: Pair, pooled: bool) -> Answer:
    references = [text for text in pair.references if text and has_text(text)]
    return Answer(
        pair.candidate or "", ["\n".join(references)] if pooled else references, pair.language
    )


def _measure(signal: Signal, batch: Batch) -> list[Measurement]:
    """A batch that fails is halved, until only the rows at fault are left."""
    if not (answers := batch.answers):
        return []
    try:
        results = [found for _, found in zip(answers, signal.measure(batch), strict=True)]
        for found in results:
            found.numbers = {name: float(x) for name, x in found.numbers.items() if isfinite(x)}
        return results
    except Exception as error:
        if len(answers) == 1:
            # Only the class: the message may quote the row.
            log.warning("The signal %s raised %s on a row", signal.name, type(error).__name__)
            return [Measurement(flags={SIGNAL_FAILED: None})]
    halves = answers[: len(answers) // 2], answers[len(answers) // 2 :]
    return [found for half in halves for found in _measure(signal, Batch(half, batch.device))]
