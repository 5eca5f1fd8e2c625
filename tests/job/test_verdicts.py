import datetime
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from bertscore_udf import RunError, open_run
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.store.locks import Locks
from tests.support import LAYER, make_rows, read_table, write_jsonl


def test_a_failure_stays_open_until_a_person_accepts_it(series, nights, cli):
    done, where = series(cli, 3, nights.rows, "--gate"), ["--output", series.output]
    assert (done.code, "FAIL: For department = billing" in done.out) == (3, True)
    assert cli("gate", "night-3", "--against", "previous", *where).out.startswith(
        "FAIL: Still open"
    )
    assert cli("gate", "night-3", "--against", "night-2", *where).code == 0
    found = cli("gate", "night-3", "--json", *where)
    assert (found.code, found.json["failing_since"], found.json["comparison"]["against"]) == (
        3,
        "2031-01-02",
        "night-1",
    )
    verdicts = read_table(series.output, "verdicts").query("series == 'support'")
    verdicts = verdicts.set_index("run_id").sort_index()
    assert verdicts["is_yardstick"].tolist() == [True, False, False]
    assert verdicts["failing_since"]["night-3"] == datetime.date(2031, 1, 2)

    assert cli("accept", "night-9", *where).code == 2
    assert cli("accept", "night-2", *where).code == 0
    found = open_run(series.output, "night-3").gate("accepted")
    assert (found.verdict, found.failing_since, found.comparison.against) == (
        "pass",
        None,
        "night-2",
    )


@pytest.mark.ci
def test_small_and_junk_languages_neither_stop_a_comparison_nor_hide_in_it(job):
    def rows(seed):
        swedish = [row | {"id": f"sv-{row['id']}", "lang": "sv"} for row in make_rows(25, seed)]
        return [row | {"lang": "en"} for row in make_rows(200)] + swedish

    options = {"language_column": "lang", "slice": "lang", "rescale": True}
    job(rows(1), date="2031-01-01", **options)
    second = job(rows(2), run_id="two", date="2031-01-02", **options).gate()
    assert (second.verdict, second.comparison.slices[1].difference) == ("pass", 0)
    assert "No one baseline holds for sv" in second.comparison.f1.note
    junk = [
        row | {"lang": f"x{at % 9}", "candidate": "internal server error"} if at < 50 else row
        for at, row in enumerate(rows(2))
    ]
    assert job(junk, run_id="three", date="2031-01-03", **options).gate().verdict == "fail"


@pytest.mark.ci
def test_more_live_traffic_passes_and_lost_golden_answers_fail(job, tmp_path):
    def verdict(day, golden, live):
        logs = [*make_rows(300), *({"id": f"live-{at}", "candidate": "a"} for at in range(live))]
        table = write_jsonl(tmp_path / "golden.jsonl", make_rows(300)[:golden])
        return job(
            logs,
            reference_table=table,
            reference_key="id",
            idf=False,
            run_id=str(day),
            date=f"2031-01-0{day}",
        ).gate()

    verdict(1, 300, 0)
    assert (
        verdict(2, 270, 0).regressions[0].reason
        == "rows without a golden answer rose from 0.0% to 10.0%"
    )
    assert verdict(3, 300, 900).verdict == "pass"


@pytest.mark.release
def test_a_hub_commit_that_changes_no_model_file_keeps_the_series(job, tiny, tmp_path, monkeypatch):
    from huggingface_hub import constants

    from bertscore_udf.config import ScorerOptions
    from bertscore_udf.job.run_identity import RunIdentity
    from bertscore_udf.job.scorer_choice import choose_scorer

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    night, home = job(make_rows(3), idf=False), tmp_path / "models--team--tiny"
    tables, options = night._stored.tables, ScorerOptions(model="team/tiny", layer=LAYER)

    def after_commit(digit, name, text):
        folder = shutil.copytree(tiny, home / "snapshots" / (digit * 40))
        (folder / name).write_text(text)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs/main").write_text(digit * 40)
        return choose_scorer(tables, options, RunIdentity("new", "s", None, None, None))

    first = after_commit("1", "README.md", "First.")
    night._stored.runs.save(night.record.changed(recipe=json.dumps(first.settings.to_dict())))
    second = after_commit("2", "README.md", "Second.")
    assert (second.signature, second.settings.checkpoint.folder().name) == (
        first.signature,
        "2" * 40,
    )
    assert after_commit("3", "vocab.txt", "other").signature != first.signature


def test_one_team_accepts_and_an_update_is_judged_again(series, nights, cli):
    others, where = make_rows(240, seed=1), ["--output", series.output]
    rows = [
        row | {"candidate": other["reference"]} if row["department"] == "returns" else row
        for row, other in zip(nights.rows, others, strict=True)
    ]
    assert series(cli, 3, rows, "--gate").code == 3
    before = read_table(series.output, "verdicts").sort_values("run_id").to_csv(index=False)
    for only in ("department=shipping", "team=billing"):
        refused = cli("accept", "night-3", "--only", only, *where)
        assert (refused.code, "department=returns, department=billing" in refused.err) == (2, True)
    assert read_table(series.output, "verdicts").sort_values("run_id").to_csv(index=False) == before

    assert cli("accept", "night-3", "--only", "department=billing", *where).code == 0
    found = cli("gate", "night-3", "--json", *where).json
    failing = {each["keys"][0] for each in (*found["regressions"], *found["still_open"])}
    assert failing == {"returns", "all"}
    assert cli("accept", "night-3", "--only", "department=returns", *where).code == 0
    assert cli("gate", "night-3", *where).code == 0


@pytest.mark.ci
def test_a_person_accepts_only_the_rows_that_they_saw(series, nights, cli):
    seen = open_run(series.output, "night-2")
    seen.accept()
    late = [row | {"id": f"late-{row['id']}"} for row in make_rows(60, seed=2)]
    assert series(cli, 2, late[:5], "--update", "--gate").code == 0
    done = series(cli, 2, [row | {"candidate": ""} for row in late[5:]], "--update", "--gate")
    assert (done.code, "empty answers rose from 0.0%" in done.out) == (3, True)
    with pytest.raises(RunError, match="has changed since it was read"):
        seen.accept()


@pytest.mark.ci
def test_a_changed_scorer_has_no_verdict_until_it_is_accepted(series, nights, cli):
    for day in (3, 4):
        done = series(cli, day, nights.rows, "--clean", "markdown", "--gate")
        assert (done.code, "clean (markdown against default)" in done.err) == (2, True)
    assert "Still open since 2031-01-02" in done.err
    open_run(series.output, "night-3").accept()
    assert open_run(series.output, "night-4").gate().verdict == "pass"


@pytest.mark.ci
def test_deleting_runs_closes_no_failure(series, nights, cli):
    assert open_run(series.output, "night-2").gate().verdict == "fail"
    assert series(cli, 3, nights.rows).code == 0
    for run_id in ("night-1", "night-2"):
        assert cli("runs", "delete", run_id, "--output", series.output).code == 0
    done = cli("gate", "night-3", "--output", series.output)
    assert (done.code, "no accepted run is left" in done.out) == (3, True)


@pytest.mark.parametrize("has_locks", [True, pytest.param(False, marks=pytest.mark.ci)])
def test_of_two_writers_one_wins_and_the_other_is_told(series, monkeypatch, has_locks):
    if not has_locks:  # as on an object store
        monkeypatch.setattr(Locks, "prepare", lambda self: None)
    first, second = (open_run(series.output, "night-2")._stored for _ in "ab")
    both = [Series(each.tables, "support") for each in (first, second)]
    for own, run in zip(both, (first, second), strict=True):
        own.accept(run, None)
    both[0].save()
    first.runs.save(first.record.changed(error="first"))
    for write in (both[1].save, lambda: second.runs.save(second.record.changed(error="second"))):
        with pytest.raises(RunError, match="Another process changed"):
            write()
    assert second.runs.get("night-2").error == "first"


@pytest.mark.release
def test_writers_that_start_at_once_without_locks_have_one_winner(job):
    stored = job(make_rows(3), idf=False, output="spark_catalog.raced")._stored

    def write(name):
        with suppress(RunError):
            return bool(stored.runs.save(record.changed(error=name)))
        return False

    for _ in range(3):
        record = stored.runs.get("one")
        with ThreadPoolExecutor(2) as pool:
            won = list(pool.map(write, "ab"))
        assert (sum(won), stored.runs.get("one").error) == (1, "ab"[won.index(True)])


@pytest.mark.ci
def test_rows_without_a_rescaled_score_are_judged_by_their_raw_one(job):
    rows, options = make_rows(15), {"language": "ru", "rescale": True}
    job([row | {"candidate": row["reference"]} for row in rows], date="2031-01-01", **options)
    worse = job(
        [row | {"candidate": "x y z"} for row in rows],
        run_id="two",
        **options | {"date": "2031-01-02"},
    )
    assert (worse.scores.where("f1 is not null").count(), worse.gate().verdict) == (0, "fail")
