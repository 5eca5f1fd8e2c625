"""A row's question on its way to the workers, and the grade on its way back."""

import datetime
import json
from unittest import mock

import pandas as pd
import pytest

from bertscore_udf import open_run
from bertscore_udf.job import scoring
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.spark.udf import ScoringUdf
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer.upkeep import prune
from tests.support import read_table

OPEN, PAID, LATE = "Is the shop open?", "Was the invoice paid?", "Is the parcel late?"


def answers_to(*questions):
    return [{"candidate": "Yes", "reference": "Yes.", "question": text} for text in questions]


@pytest.fixture
def graded(monkeypatch, tmp_path):
    """Gives the questions that workers got since the last call, each with what it was lent.

    Each row's `matches` ends in its question, as a stand-in for the grader's results.
    """
    log = tmp_path / "graded.jsonl"

    class Spy(ScoringUdf):
        def _score_batches(self, batches, names):
            run = ScoringTask.run

            def spying_run(task, batches):
                pairs = [pair for batch in batches for pair in batch]
                with open(log, "a") as lines:
                    for pair in pairs:
                        lent = (
                            pair.cached_matches and pair.cached_matches.rpartition(b"|")[2].decode()
                        )
                        lines.write(json.dumps([pair.question, lent]) + "\n")
                scores = pd.concat(run(task, [pairs]), ignore_index=True)
                kept = scores["matches"].dropna().iloc[0]
                yield scores.assign(matches=[kept + b"|" + p.question.encode() for p in pairs])

            with mock.patch.object(ScoringTask, "run", spying_run):
                yield from ScoringUdf._score_batches(self, batches, names)

    def since_last_call():
        lines = log.read_text().splitlines()
        log.unlink()
        return dict(map(json.loads, lines))

    monkeypatch.setattr(scoring, "ScoringUdf", Spy)
    return since_last_call


@pytest.mark.ci
def test_equal_texts_get_their_own_questions_and_their_own_matches_back(job, graded):
    def night(day, *questions, **settings):
        given = {"run_id": str(day), "date": f"2031-01-0{day}", "idf": False}
        return job(answers_to(*questions), **given, **settings)

    night(1, OPEN, PAID, None)
    assert graded() == {OPEN: None, PAID: None, "": None}
    for table in ("pairs", "scores"):
        stored = read_table(job.output, table).drop(columns="matches")
        assert "invoice" not in str(stored.to_dict())
        assert (stored["grading_question_hash"].nunique(), stored["question"].nunique()) == (2, 3)
    second = night(2, PAID, OPEN, LATE, None)
    assert graded() == {OPEN: OPEN, PAID: PAID, LATE: "", "": ""}
    assert second.record.counts["reused"] == 4

    # These rows have no ids, and a late one may take a stored row's number.
    late = [f"Is order {number} lost?" for number in range(3)]
    night(2, PAID, OPEN, LATE, None, *late, update=True)
    assert set(late) <= set(graded())
    hashes = read_table(job.output, "scores", "2")["grading_question_hash"]
    assert (len(hashes), hashes.nunique()) == (7, 6)


@pytest.mark.release
def test_a_resumed_run_reads_its_questions_again_and_warns_of_an_edited_one(job, graded):
    def rows(*questions):
        return [row | {"id": at} for at, row in enumerate(answers_to(*questions))]

    killed = mock.patch("bertscore_udf.job.run.score_parts", side_effect=KeyboardInterrupt)
    with killed, pytest.raises(KeyboardInterrupt):
        job(rows(OPEN, PAID), idf=False)
    resumed = job(rows(OPEN, LATE), idf=False)
    assert set(graded()) == {OPEN, ""}
    assert any("Graded without a question" in warning for warning in resumed.record.warnings)


@pytest.mark.ci
def test_outcomes_outlive_the_texts_and_reasons_do_not(job, spark):
    def response(text, finish_reason="stop"):
        return {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}

    answers = [response("42"), response("17"), response(""), response("", "content_filter"), None]
    rows = [{"id": at, "candidate": answer, "reference": "42"} for at, answer in enumerate(answers)]
    outcomes = ["right", "wrong", "declined", "declined", None]
    shown = job(rows, idf=False, max_unscored=0.5).rows().sort_values("id")
    assert shown["outcome"].tolist() == outcomes
    assert shown["reason"].notna().tolist() == [True, True, True, False, False]
    assert prune(Tables(spark, job.output), datetime.date.max) == ["one"]
    stored = read_table(job.output, "scores")
    assert (stored["outcome"].tolist(), stored["reason"].count()) == (outcomes, 0)
    assert "reason" not in open_run(job.output, "one").rows()
