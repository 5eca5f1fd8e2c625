"""`--judge`: a model labels random rows of a run."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bertscore_udf.analysis.details import texts_of
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import JudgeSettings
from bertscore_udf.engine.batches import rows_of
from bertscore_udf.errors import warn
from bertscore_udf.labels import draw
from bertscore_udf.labels.judge import MOST_CHARACTERS, Judge, Reply, quoted
from bertscore_udf.labels.table import MODEL, judged_before, latest_labels, save_labels

log = logging.getLogger(__name__)

_AT_ONCE = 4
_STOPPED = Reply(None, "not asked, as the command was stopped")


def judge_run(run: StoredRun, settings: JudgeSettings) -> None:
    judge, record = Judge(settings), run.record
    if not record.text_kept:
        if MODEL not in latest_labels(run.tables, record):
            warn(f'The texts of "{record.run_id}" were not kept, so the judge labels nothing.')
        return
    scores = draw.with_chances(run.scores("row_hash"), record.dimensions)
    rows = rows_of(draw.drawn(scores, settings.judge_rows)[["id", "row_hash", "chance"]])
    texts = texts_of(run.runs, record, [row["id"] for row in rows], MOST_CHARACTERS)
    shown = {
        row_id: quoted(row["prompt"], row["references"], row["candidate"])
        for row_id, row in texts.items()
    }
    hashes = {row_id: judge.hash_of(text) for row_id, text in shown.items()}
    known = judged_before(run.tables, {*hashes.values()})
    replies = {content_hash: Reply(label) for content_hash, label in known.items()}
    to_ask = {hashes[row_id]: text for row_id, text in shown.items() if hashes[row_id] not in known}
    log.info("judge: %s calls for %s rows", f"{len(to_ask):,}", f"{len(rows):,}")
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for content, reply in zip(to_ask, pool.map(judge.ask, to_ask.values()), strict=True):
            replies[content] = reply
    finally:  # what has been paid for is stored, also after an interrupt
        pool.shutdown(cancel_futures=True)
        is_everything = len(rows) < settings.judge_rows
        labels = [
            {
                **row,
                **replies.get(hashes[row["id"]], _STOPPED)._asdict(),
                "chance": 1.0 if is_everything else min(1.0, row["chance"] * len(rows)),
                "content_hash": hashes[row["id"]],
                "made_by": MODEL,
                "labeller": settings.judge,
                "generation": record.version,
            }
            for row in rows
        ]
        save_labels(run.tables, record, labels)
    if problems := Counter(label["problem"] for label in labels if label["problem"]):
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in problems.most_common())
        warn(
            f"The judge gave no label for {problems.total():,} of {len(rows):,} rows: {causes}. "
            "The same command asks again for those alone."
        )
