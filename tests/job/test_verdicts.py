import datetime
import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from bertscore_udf import RunError, open_run
from bertscore_udf.runs import alerts
from bertscore_udf.runs.series import Series
from bertscore_udf.tables.locks import Locks
from tests.support import LAYER, loopback_server, make_rows, read_table, write_jsonl

SECRET = "s3cr3t-t0ken"


@pytest.fixture
def server():
    received = []

    def answer(request):
        received.append(request.json)
        return 500 if "broken" in request.path else 200, {}

    with loopback_server(answer) as port:
        yield f"json://127.0.0.1:{port}/{SECRET}", received


@pytest.fixture
def pagers(monkeypatch):
    """Their URLs, what each was sent, and the incidents that are open. One can be made to fail."""
    from apprise.plugins import opsgenie, pagerduty

    seen = SimpleNamespace(events=[], open=set(), broken=None)

    def answer(request):
        _, service, *path = request.path.split("/")
        body = request.json
        if service == seen.broken:
            return 503, {}
        if service == "pagerduty":
            key, opens = body["dedup_key"], body["event_action"] == "trigger"
            assert not opens or len(body["payload"]["summary"]) <= 1_024
        else:
            key, opens = path[0] if path else body["alias"], not path
            assert path[1:] == ["close?identifierType=alias"] * (not opens)
            assert request.headers["Authorization"] == f"GenieKey {SECRET}"
        (seen.open.add if opens else seen.open.remove)((service, key))
        seen.events.append(f"{service} {'opens' if opens else 'closes'}")
        seen.last = body
        return 202, {}

    with loopback_server(answer) as port:
        monkeypatch.setitem(
            pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://127.0.0.1:{port}/pagerduty"
        )
        monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, "us", f"http://127.0.0.1:{port}/opsgenie")
        seen.urls = f"pagerduty://{SECRET}@{SECRET}", f"opsgenie://{SECRET}"
        yield seen


@pytest.fixture
def series(nights, tmp_path):
    """A copy of the two nights, and a way to add another."""
    output = shutil.copytree(nights.output, tmp_path / "series")

    def add(cli, day, rows, *flags):
        (tmp_path / "a.yaml").write_text(json.dumps(nights.config | {"output": str(output)}))
        source = write_jsonl(tmp_path / "a.jsonl", rows)
        return cli(
            "run",
            tmp_path / "a.yaml",
            "--input",
            source,
            "--run-id",
            f"night-{day}",
            "--date",
            f"2031-01-0{day}",
            *flags,
        )

    add.output = output
    return add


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


@pytest.mark.release
def test_alerts_come_once_for_a_failure_a_recovery_and_an_error(
    series, nights, cli, server, tmp_path, caplog, monkeypatch
):
    (url, received), said = server, []
    caplog.set_level(logging.DEBUG)
    gate = ["gate", "night-2", "--against", "accepted", "--output", series.output, "--notify"]
    said.append(cli(*gate, f"{url}/broken"))
    assert (said[0].code, "could not be sent" in said[0].err) == (3, True)
    said += [cli(*gate, url), cli(*gate, url)]
    monkeypatch.setenv("HOOK", url)
    flags = [
        "--notify",
        "env:HOOK",
        "--notify",
        f"nothing://{SECRET}",
        "--report",
        tmp_path / "r.html",
    ]
    said.append(series(cli, 3, nights.rows, *flags[:2], *flags[4:]))
    assert "Failing since 2031-01-02" in (tmp_path / "r.html").read_text()
    said.append(series(cli, 4, make_rows(240), *flags))
    said.append(series(cli, 5, make_rows(2) * 2, "--notify", url))
    assert [each.code for each in said[1:]] == [3, 3, 0, 0, 2]
    assert [each["title"] for each in received[1:]] == [
        "BERTScore: fail for night-2",
        "BERTScore: recovered for night-4",
        "BERTScore: no verdict for night-5",
    ]
    assert all(
        part in received[1]["message"] for part in ("department = billing", "since 2031-01-02")
    )
    assert f"Report: {tmp_path / 'r.html'}" in received[2]["message"]
    assert not any(row["candidate"] in json.dumps(received) for row in nights.rows)
    tables = [read_table(series.output, name).to_csv() for name in ("runs", "verdicts")]
    files = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(
        SECRET in text
        for text in (*tables, *files, caplog.text, *(each.out + each.err for each in said))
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
    from bertscore_udf.stages.run_identity import RunIdentity
    from bertscore_udf.stages.scorer_choice import choose_scorer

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


def test_a_secret_is_in_no_message_about_a_bad_config(cli, tmp_path):
    for text in (f"notify: [json://{SECRET}", f"notify: {{a: {SECRET}}}"):
        (tmp_path / "a.yaml").write_text(text)
        done = cli("run", tmp_path / "a.yaml")
        assert (done.code, SECRET in done.err) == (2, False)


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


@pytest.mark.ci
def test_an_alert_keeps_an_acceptance_and_a_backfill_is_no_recovery(series, nights, cli, server):
    url, received = server
    assert series(cli, 4, nights.rows, "--notify", url).code == 0
    assert series(cli, 3, make_rows(240), "--notify", url).code == 0
    night = open_run(series.output, "night-4")
    night.gate(), night.accept(), night.notify(url)
    assert [each["title"] for each in received] == ["BERTScore: fail for night-4"]
    assert night.gate().reason == "A person accepted this run."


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


def test_a_slices_name_starts_no_mention_or_link_in_an_alert():
    for name in ("<!channel>", "&lt;!here&gt;", "@everyone", "[a](b)", "<@U1>"):
        text = alerts.as_text(name)
        assert (name in text, text.replace("\u200b", "")) == (False, name)


def test_a_long_alert_fits_a_pager_and_keeps_its_report(pagers):
    alert = alerts.Alert("fail", ["Verdict", *["x" * 300] * 10, "Report: here"], True, "a")
    assert alerts.send(pagers.urls[:1], lambda url: alert)
    assert pagers.last["payload"]["summary"].endswith("and 7 more\nReport: here")


@pytest.mark.ci
@pytest.mark.parametrize("end", ["recovery", "acceptance"])
def test_each_pager_sees_one_incident_opened_and_closed(series, cli, pagers, server, end):
    night, (chat, received) = open_run(series.output, "night-2"), server
    for pagers.broken in ("opsgenie", None, None):
        night.notify(*pagers.urls, chat)
    assert (pagers.events, len(pagers.open)) == (["pagerduty opens", "opsgenie opens"], 2)
    if end == "acceptance":
        night.accept()
    else:
        assert series(cli, 3, make_rows(240)).code == 0
        night = open_run(series.output, "night-3")
    for pagers.broken in ("pagerduty", None, None):
        night.notify(*pagers.urls, chat)
    assert (pagers.events[2:], pagers.open) == (["opsgenie closes", "pagerduty closes"], set())
    assert len(received) == 1 + (end == "recovery")


@pytest.mark.ci
def test_the_next_verdict_closes_the_incident_of_an_error(series, nights, cli, pagers, server):
    night, (chat, received) = open_run(series.output, "night-2"), server
    night.notify(*pagers.urls, chat)
    of_the_failure = set(pagers.open)
    notify = [part for url in (*pagers.urls, chat) for part in ("--notify", url)]
    assert [series(cli, day, [], *notify).code for day in (3, 4)] == [2, 2]
    assert len(pagers.open - of_the_failure) == 2
    for pagers.broken in ("opsgenie", None, None):
        night.notify(*pagers.urls, chat)
    assert pagers.events[6:] == ["pagerduty closes", "opsgenie closes"]
    assert (pagers.open, len(received)) == (of_the_failure, 3)
