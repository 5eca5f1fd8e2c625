"""`--judge`: a model labels random rows of a run."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bertscore_udf.analysis.selection import texts_of
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import JudgeSettings
from bertscore_udf.errors import warn
from bertscore_udf.labels import draw
from bertscore_udf.labels.judge import MOST_CHARACTERS, Judge, Reply, quoted
from bertscore_udf.labels.table import MODEL, judged_before, latest_labels, save_labels
from bertscore_udf.store.schemas import LABELS, PAIRS, SCORES

log = logging.getLogger(__name__)

_AT_ONCE = 4
_STOPPED = Reply(None, "not asked, as the command was stopped")


def judge_run(run: StoredRun, settings: JudgeSettings) -> None:
    judge, record = Judge(settings), run.record
    if not record.text_kept:
        if (record.run_id, MODEL) not in latest_labels(run.tables, [record]):
            warn(f'The texts of "{record.run_id}" were not kept, so the judge labels nothing.')
        return
    scores = draw.with_chances(run.read(SCORES), record.dimensions)
    rows = draw.drawn(scores, settings.judge_rows).select("id", "row_hash", "chance").collect()
    texts = texts_of(run.read(PAIRS), [row["id"] for row in rows], MOST_CHARACTERS)
    shown = {
        row_id: quoted(own["prompt"], own["references"], own["candidate"])
        for (_, row_id), own in texts.items()
    }
    hashes = {row_id: judge.hash_of(text) for row_id, text in shown.items()}
    replies = {
        k: Reply(label) for k, label in judged_before(run.tables, {*hashes.values()}).items()
    }
    to_ask = {hashes[k]: text for k, text in shown.items() if hashes[k] not in replies}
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
                **row.asDict(),
                **replies.get(hashes[row["id"]], _STOPPED)._asdict(),
                "chance": 1.0 if is_everything else min(1.0, row["chance"] * len(rows)),
                "content_hash": hashes[row["id"]],
                "made_by": MODEL,
                "labeller": settings.judge,
                "generation": record.edition,
            }
            for row in rows
        ]
        run.runs.prepare_to_write()
        save_labels(run.tables, record, run.tables.frame(LABELS, labels))
    if problems := Counter(each["problem"] for each in labels if each["problem"]):
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in problems.most_common())
        warn(
            f"The judge gave no label for {problems.total():,} of {len(rows):,} rows: {causes}. "
            "The same command asks again for those alone."
        )
