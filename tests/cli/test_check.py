import json
import sys
import xml.etree.ElementTree as ET
from types import SimpleNamespace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from bertscore_udf import InputError, RunError, check
from bertscore_udf.config import InputSettings
from bertscore_udf.rows.local_input import read_pairs
from tests.report.test_report import HOSTILE
from tests.support import (
    LAYER,
    make_rows,
    python_without,
    read_table,
    run_process,
    texts,
    two_nights,
    write_jsonl,
)


@pytest.fixture
def options(tiny):
    return {"model": tiny, "layer": LAYER}


def assert_same(found, run, verdict, output):
    stored, own = read_table(output, "scores", run.run_id), found.scores.set_index("id")
    own = own.loc[own.index.intersection(stored.index)]
    assert len(found.scores) == len(stored) <= len(own) + 1  # a broken line has no id
    stored = stored.loc[own.index].assign(
        correct=lambda s: [dict(e).get("correct") for e in s["signals"]]
    )
    for name in ("precision", "recall", "f1", "plain_f1", "correct"):
        expected = stored[name].astype(float).tolist()
        assert own[name].astype(float).tolist() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    for name in ("status", "language", "flags"):
        assert own[name].tolist() == stored[name].tolist()
    for name in ("outcome", "reason"):
        assert own[name].fillna("").tolist() == stored[name].fillna("").tolist()
    assert own["slices"].tolist() == stored["slices"].map(dict).tolist()
    assert found.verdict == verdict.verdict == "fail"
    for kind in ("regressions", "suspects", "inconclusive"):
        ours, theirs = getattr(found, kind), getattr(verdict, kind)
        assert [(f.key, f.reason) for f in ours] == [(f.key, f.reason) for f in theirs]
        assert [f.p_value or 1 for f in ours] == pytest.approx(
            [f.p_value or 1 for f in theirs], rel=1e-3
        )


@pytest.mark.ci
def test_it_gives_the_jobs_scores_and_findings_on_untidy_logs(job, options, tmp_path):
    first, second = two_nights(300)

    def key(at):
        return f"What about order {at}?" if at % 2 else str(at)

    def log(name, rows, asked):
        lines = []
        for at, row in enumerate(rows[asked]):
            at += asked.start
            message = {"content": f"<think>Hm.</think>{row['candidate']}"}
            body = {
                "choices": [{"message": message, "finish_reason": "stop" if at % 50 else "length"}]
            }
            typed = f" what about  ORDER {at}" if at % 2 else float(at)
            lines.append(
                {
                    "id": row["id"],
                    "response": {"error": {"message": "overloaded"}} if at % 71 == 5 else body,
                    "asked": typed if at % 97 else "unknown",
                    "tier": row["tier"] and f" {row['tier']} ",
                    "cost": at % 7,
                }
            )
        (tmp_path / name).write_text("\n".join([*map(json.dumps, lines), '{"id": "cut']))
        return str(tmp_path / name)

    golden = pd.DataFrame(first).assign(asked=list(map(key, range(300))))
    golden["language"] = ["de-DE" if at % 12 == 3 else "en" for at in range(300)]
    golden = pd.concat([golden, golden.head(9).assign(reference="we sent your refund")])
    golden[["asked", "reference", "department", "language"]].to_csv(
        tmp_path / "golden.csv", index=False
    )
    settings = {"candidate_column": "response", "reference_table": str(tmp_path / "golden.csv")}
    settings |= {"reference_key": "asked", "slice": ["department", "language,tier", "length"]}
    settings |= {"signal": "cost", "rescale": True}
    old, new = log("old.jsonl", first, slice(0, 290)), log("new.jsonl", second, slice(20, 300))
    job(input=old, run_id="old", **settings)
    run = job(input=new, run_id="new", **settings)
    for rules in ({}, {"metric": "f1", "watch": ["cost", "cut_off"]}):
        found = check(new, old, **options, **settings, **rules)
        assert_same(found, run, run.gate("old", **rules), job.output)


def test_an_assert_on_lists_or_frames_prints_the_reason(options):
    first, second = two_nights()
    (old, references), (new, _) = texts(first), texts(second)
    assert check(old, old, references=references, **options)
    with pytest.raises(
        AssertionError, match="FAIL: For all rows, the answers are less often right"
    ):
        assert check(new, old, references=references, **options)
    found = check(pd.DataFrame(second), first, slice="department", **options)
    assert found.regressions[0].value == "billing"
    assert {int(each.id[1:]) % 6 for each in found.examples} == {0}
    assert "department = billing" in str(found)


def test_sides_that_share_no_question_are_compared_unpaired(options):
    found = check(make_rows(60, seed=5), make_rows(60), **options)
    assert "share no question" in found.reason
    assert (found.verdict, found.comparison.slices[0].paired) == ("pass", False)


def test_lost_answers_fail_and_a_side_that_is_mostly_lost_is_an_error(options):
    rows = make_rows(90)
    lost = [row | {"candidate": None} if at % 3 else row for at, row in enumerate(rows)]
    assert not check([*lost[:45], *rows[45:]], rows, **options)
    with pytest.raises(RunError, match="60 missing_candidate"):
        check(lost, lost, **options)


@pytest.mark.parametrize(
    "flags",
    [
        ["--where", "tier = 'gold'"],
        ["--signal", "long=length(candidate) > 9"],
        ["--reference-table", "main.eval.golden", "--reference-key", "id"],
    ],
)
def test_what_needs_spark_is_refused_with_the_command_that_does_it(cli, tmp_path, flags):
    path = write_jsonl(tmp_path / "a.jsonl", make_rows(3))
    done = cli("check", path, "--against", path, "--model", "no/such-model", *flags)
    assert done.code == 2
    assert f"bertscore run --input {path} --run-id new --against old" in done.err
    assert flags[0] in done.err.splitlines()[-1]


def test_too_many_rows_or_twice_an_id_are_refused_before_the_encoder_loads(tmp_path):
    rows = make_rows(1) * 20_001
    with pytest.raises(InputError, match="over 20,000 rows, which needs Spark"):
        check(write_jsonl(tmp_path / "a.jsonl", rows), rows[:1], model="no/such-model")
    with pytest.raises(InputError, match="duplicate ids, such as r0"):
        check(rows[:2], rows[:1], model="no/such-model")


def test_users_text_stays_text_and_the_summary_stays_small(options, tmp_path):
    old = [
        row | {"id": f"{HOSTILE[at % 4]}{at}", "team": HOSTILE[at % 4], "b": "|" * 500 + str(at)}
        for at, row in enumerate(make_rows(160))
    ]
    new = [row | {"candidate": row["team"] * 3} for row in old]
    files = {
        "summary": tmp_path / "step",
        "junit": tmp_path / "a.xml",
        "report": tmp_path / "a.html",
    }
    assert not check(new, old, slice=["team", "b"], **files, **options)
    blocks = MarkdownIt("commonmark").enable("table").parse(files["summary"].read_text())
    inline = [token.type for block in blocks for token in block.children or ()]
    assert (set(inline), inline.count("strong_open")) == (
        {"text", "strong_open", "strong_close"},
        1,
    )
    assert [block.type for block in blocks].count("td_open") == 30 * 7 + 10 * 6
    assert files["summary"].stat().st_size < 50_000
    suite = ET.parse(files["junit"]).find("testsuite")
    assert [suite.get(each) for each in ("tests", "failures", "skipped")] == ["165", "5", "160"]
    assert files["report"].read_text().count("<script") == 1


@pytest.mark.ci
def test_it_needs_neither_java_nor_spark(tiny, tmp_path):
    python = python_without(tmp_path, ["pyspark", "py4j", "delta", "pyarrow"])
    path = write_jsonl(tmp_path / "a.jsonl", make_rows(40))
    command = ["check", path, "--against", path, "--model", tiny, "--layer", LAYER]
    command += ["--grader", "words"]
    said = run_process(
        python, "-m", "bertscore_udf", *command, "--report", tmp_path / "a.html", env={"PATH": ""}
    )
    assert said.startswith("PASS")


def test_a_notebook_sees_progress(options, capsys, monkeypatch):
    check(make_rows(20), make_rows(20), **options)
    assert "of 40 rows" not in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    check(make_rows(20), make_rows(20), **options)
    assert "40 of 40 rows" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["```json\n{}\n```\n", "// exported today\n{}"])
def test_a_json_file_may_stand_in_a_fence_or_under_a_comment(tmp_path, form):
    rows = make_rows(3)
    (path := tmp_path / "a.json").write_text(form.format(json.dumps(rows, indent=2)))
    assert read_pairs(path, "", InputSettings(), None).rows["candidate"].tolist() == texts(rows)[0]
