"""Reads the rows of older formats as the present one has them. `Writer.prepare` adds columns."""

from dataclasses import replace
from typing import Any

from bertscore_udf.config import SignalSettings
from bertscore_udf.metric.statuses import OK, STATUSES
from bertscore_udf.signals.facts import FactChecks
from bertscore_udf.signals.lexical import Lexical
from bertscore_udf.store.record import RunRecord

UNREVISED = 1  # the revision of a row from before format 3


def upgraded_record(record: RunRecord) -> RunRecord:
    """Format 1 did not list a run's signals. They follow from its settings."""
    record = record.changed(revision=record.revision or UNREVISED)
    if record.format_version > 1:
        return record
    settings = record.config.section(SignalSettings)
    scorer = record.scorer_settings
    signals = (*FactChecks.configured(settings, scorer), *Lexical.configured(settings, scorer))
    measures = [
        replace(measure, signature=signal.signature.replace(f"|v:{signal.version}", "|v:1"))
        for signal in signals
        for measure in signal.measures
    ]
    return record.changed(signals=measures)


def upgraded_slice(row: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew fewer statuses, and had no `signals`."""
    row = row | {status: row[status] or 0 for status in STATUSES}
    if row["signals"] is None:
        # Its BLEU is that of the corpus, and no mean of rows.
        means = {name: mean for name, mean in (row["lexical"] or {}).items() if name != "bleu"}
        counts = row["flag_counts"] if row[OK] else {}
        row["signals"] = means | {flag: count / row[OK] for flag, count in counts.items()}
    return row
