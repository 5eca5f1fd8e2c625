import json
import logging
from types import SimpleNamespace

import pytest

from bertscore_udf import open_run
from bertscore_udf.report.alerts import sending as alerts
from tests.support import loopback_server, make_rows, read_table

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


def test_a_secret_is_in_no_message_about_a_bad_config(cli, tmp_path):
    for text in (f"notify: [json://{SECRET}", f"notify: {{a: {SECRET}}}"):
        (tmp_path / "a.yaml").write_text(text)
        done = cli("run", tmp_path / "a.yaml")
        assert (done.code, SECRET in done.err) == (2, False)


@pytest.mark.ci
def test_an_alert_keeps_an_acceptance_and_a_backfill_is_no_recovery(series, nights, cli, server):
    url, received = server
    assert series(cli, 4, nights.rows, "--notify", url).code == 0
    assert series(cli, 3, make_rows(240), "--notify", url).code == 0
    night = open_run(series.output, "night-4")
    night.gate(), night.accept(), night.notify(url)
    assert [each["title"] for each in received] == ["BERTScore: fail for night-4"]
    assert night.gate().reason == "A person accepted this run."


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
