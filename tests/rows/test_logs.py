import datetime
import json

import pandas as pd
import pytest
from pyspark.sql import functions as F

from bertscore_udf import InputError, ScoreWarning, score_pairs
from tests.rows import responses
from tests.support import SCORES, by_the_paper, make_rows, read_table, texts, write_jsonl

ANSWER = '["It is", "paid"] \u00e9\n'
DAY = {"date": "2031-01-06", "time_column": "at"}
NOON = 1_925_467_200  # of that day, in UTC


def logged(bodies):
    return [
        {"id": f"{number:03}", "candidate": body, "reference": "r"}
        for number, body in enumerate(bodies)
    ]


def test_every_shape_is_unwrapped_with_no_flag_and_the_rest_get_their_statuses(read, tmp_path):
    outcomes, odd = zip(*responses.not_answered(), strict=True)
    bodies = [*(body for _, body in responses.answered(ANSWER)), *odd]
    as_strings = [*map(json.dumps, bodies), "It is paid.", '{"choices": [{"mess', None]
    rows = logged([*bodies, *as_strings])
    preview = read(write_jsonl(tmp_path / "a.jsonl", rows))
    answers = len(bodies) - len(odd)
    expected = [*["ok"] * answers, *outcomes] * 2 + ["malformed", "malformed", "missing_candidate"]
    assert [" ".join([row["status"], *row["flags"]]) for row in preview.first_rows] == expected
    assert {row["candidate"] for row in preview.first_rows[:answers]} == {ANSWER}
    assert sum(preview.malformed.values()) == expected.count("malformed")


@pytest.mark.parametrize("name", ["openai", "anthropic", "bedrock", "mlflow", "otel"])
def test_a_named_format_reads_its_own_shapes(read, tmp_path, name):
    bodies = [body for kind, body in responses.answered(ANSWER) if kind == name]
    other = responses.anthropic("a") if name in ("openai", "otel") else responses.otel("a")
    preview = read(write_jsonl(tmp_path / "a.jsonl", logged([*bodies, other])), log_format=name)
    assert [row["candidate"] for row in preview.first_rows[:-1]] == [ANSWER] * len(bodies)
    assert preview.first_rows[-1]["status"] == ("ok" if name == "mlflow" else "malformed")


@pytest.mark.ci
@pytest.mark.parametrize("name", ["openai", "anthropic", "bedrock", "mlflow", "otel"])
def test_a_named_format_is_read_from_structs(spark_read, spark, tmp_path, name):
    body = next(body for kind, body in responses.answered(ANSWER) if kind == name)
    structs = spark.read.json(write_jsonl(tmp_path / "a.jsonl", logged([body])))
    preview = spark_read(structs, candidate_column="candidate", log_format=name)
    assert preview.first_rows[0]["candidate"] == ANSWER


@pytest.mark.ci
def test_chat_logs_with_a_golden_table_score_as_the_bare_answers_do(job, spark, tiny, tmp_path):
    bare = make_rows(18)
    logs = []
    for number, row in enumerate(bare):
        first, rest = row["candidate"].split(" ", 1)
        body = responses.answered(f"<think>we pay</think>\n**{first}** {rest}")[number][1]
        request = {
            "messages": [{"content": f"question {number}"}],
            "metadata": {"question_id": number},
        }
        logs.append(
            {
                "id": row["id"],
                "at": (NOON + number) * 1000,
                "request": json.dumps(request),
                "response": json.dumps(body),
                "model": "m1",
                "status_code": 200,
            }
        )
    logs += [
        logs[0] | {"at": (NOON - 5) * 1000, "response": None, "status_code": 429},
        logs[1] | {"at": (NOON + 86_400) * 1000},
        logs[2] | {"id": "filtered", "model": "test"},
        logs[3] | {"id": "failed", "response": None, "status_code": 500},
        *(logs[4] | {"id": f"live-{number}", "request": "{}"} for number in range(30)),
    ]
    golden = [
        {"question_id": number, "gold": row["reference"], "team": row["department"]}
        for number, row in enumerate(bare)
    ]
    pd.DataFrame([*golden, {"question_id": 99, "gold": "never asked"}]).to_csv(tmp_path / "g.csv")
    night = job(
        input=spark.createDataFrame(pd.DataFrame(logs)),
        **DAY,
        where="model <> 'test'",
        candidate_column="response",
        clean=["reasoning", "markdown"],
        duplicates="last",
        reference_table=tmp_path / "g.csv",
        reference_key="request.metadata.question_id",
        reference_column="gold",
        prompt_column="request.messages.-1.content",
        keep_column="model",
        slice="team",
        max_unscored=0.1,
    )
    scores, pairs = (read_table(job.output, name) for name in ("scores", "pairs"))
    plain = scores.loc[[row["id"] for row in bare], [f"plain_{name}" for name in SCORES]]
    assert plain.to_numpy().tolist() == [
        pytest.approx(expected, abs=1e-5) for expected in by_the_paper(tiny, *texts(bare))
    ]
    assert scores["status"].value_counts().to_dict() == {"unmatched": 30, "ok": 18, "error": 1}
    assert scores[scores["status"] != "ok"]["backend"].isna().all()
    assert night.record.counts | {"reused": 0} == {
        "reused": 0,
        "read": 52,
        "pairs": 49,
        "filtered": 1,
        "other_day": 1,
        "duplicate": 1,
        "golden_keys": 19,
        "golden_keys_asked": 18,
        "unmatched": 30,
    }
    assert "|clean:markdown+reasoning|" in night.record.signature
    assert pairs["logged_candidate"]["r5"].startswith("<think>")
    assert (pairs["prompt"]["r5"], dict(scores["kept"]["r5"]), dict(scores["slices"]["r5"])) == (
        "question 5",
        {"model": "m1"},
        {"team": "returns"},
    )
    assert "18 of 19 golden questions" in night.report(tmp_path / "r.html").read_text()

    again = night.pairs.where("id = 'r5'").select(
        F.col("logged_candidate").alias("candidate"), "references"
    )
    assert score_pairs(again, reference_column="references", like=night).first()[
        "f1"
    ] == pytest.approx(scores["f1"]["r5"], abs=1e-5)


def test_times_in_any_form_pick_the_day_in_its_zone(read, tmp_path):
    start = NOON - 13 * 3600  # midnight in Berlin
    inside = [
        start,
        start * 1000,
        start * 10**6,
        start * 10**9,
        start + 86_399.5,
        "2031-01-06",
        "2031/01/06 23:59",
    ]
    inside += ["2031-01-05T23:00:00Z", "2031-01-05T18:00:00.123-05:00", "2031-01-06 00:00:00 +0100"]
    outside = [start - 1, (start + 86_400) * 1000, "2031-01-06T23:00:00Z", "2031-01-05 23:59:59"]
    unreadable = ["06/01/2031", "2031-13-45", "", None, 20310106]
    rows = [
        row | {"at": time}
        for row, time in zip(logged(["a"] * 19), [*inside, *outside, *unreadable], strict=True)
    ]
    preview = read(write_jsonl(tmp_path / "a.jsonl", rows), **DAY, timezone="Europe/Berlin")
    assert [row["id"] for row in preview.first_rows if row["status"] == "ok"] == [
        row["id"] for row in rows[:10]
    ]
    assert (preview.statuses["malformed"], preview.counts["other_day"], preview.counts["read"]) == (
        5,
        4,
        19,
    )


def test_a_column_of_timestamps_picks_the_day_in_its_zone(spark_read, spark):
    start = NOON - 13 * 3600  # midnight in Berlin
    typed = spark.range(start - 2, start + 3).selectExpr(
        "'a' candidate", "'r' reference", "id", "timestamp_seconds(id) at"
    )
    assert spark_read(typed, **DAY, timezone="Europe/Berlin").rows == 3
    with pytest.raises(InputError, match=r"no rows of 2031-01-06.*from 2031-01-05 to 2031-01-05"):
        spark_read(typed, **DAY)


@pytest.mark.parametrize(("rule", "kept"), [("first", "early"), ("last", "late")])
def test_retries_are_settled_by_time_and_a_row_without_a_time_stays(read, rule, kept):
    times = {
        "middle": "2031-01-06 10:00",
        "late": "2031-01-06 11:00",
        "early": "2031-01-06 09:00",
        "lost": "soon",
    }
    frame = pd.DataFrame(
        {"id": "a", "candidate": list(times), "reference": "r", "at": list(times.values())}
    )
    preview = read(frame, **DAY, duplicates=rule)
    assert [(row["candidate"], row["status"]) for row in preview.first_rows] == [
        (kept, "ok"),
        ("lost", "malformed"),
    ]
    assert preview.counts["duplicate"] == 2


def test_several_golden_rows_lists_and_a_separator_are_several_references(read, tmp_path):
    (tmp_path / "g.csv").write_text(
        "q,reference\n1.0,b\n1.0,a\n2.0,\"['c', 'd']\"\n3.0,e <OR> f\n,g\n"
    )
    logs = write_jsonl(
        tmp_path / "a.jsonl", [{"id": number, "candidate": "x"} for number in (1, 2, 3, 4)]
    )
    options = {"reference_table": tmp_path / "g.csv", "reference_separator": "<OR>"}
    with pytest.warns(ScoreWarning, match="1 rows of the reference table have no key"):
        preview = read(logs, reference_key="id=q", **options)
    assert [row["references"] for row in preview.first_rows] == [
        ["a", "b"],
        ["c", "d"],
        ["e", "f"],
        [],
    ]
    with pytest.raises(InputError, match=r'No row has a golden answer.*holds "x".*"q" holds "\d"'):
        read(logs, reference_key="candidate=q", **options)


def test_lists_in_cells_are_references_unless_the_answers_are_lists_too(read, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "candidate": ["a", "b"], "references": [["a", "it's"], []]})
    frame.to_csv(tmp_path / "a.csv")
    preview = read(tmp_path / "a.csv").first_rows
    assert [(row["references"], row["status"]) for row in preview] == [
        (["a", "it's"], "ok"),
        ([], "missing_reference"),
    ]
    frame.assign(candidate=[["a"], "sorry"]).to_csv(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv").first_rows[1]["references"] == ["[]"]


def test_a_day_and_month_are_read_where_the_file_shows_which_is_which(read):
    def of(*times, **options):
        rows = [row | {"at": time} for row, time in zip(logged(times), times, strict=True)]
        return [row["candidate"] for row in read(pd.DataFrame(rows), **DAY, **options).first_rows]

    late, other = "1/6/2031, 11:59:10.500 PM", "1/7/2031, 12:01:00.000 AM"
    assert of(late, other, "1/13/2031, 9:00:00 AM") == [late]
    assert of("06.01.2031 09:00", "07.01.2031") == ["06.01.2031 09:00"]
    assert len(of("Jan 6, 2031 9:04 AM", "Tue, 07 Jan 2031 00:30:00 +0100", "7 Jan 2031")) == 2
    with pytest.raises(InputError, match=r"1/6/2031.*could be either.*--time-format"):
        of(late, other)
    for form in ("mdy", "%m/%d/%Y, %I:%M:%S.%f %p", "M/d/yyyy, h:mm:ss.SSS a"):
        assert of(late, other, time_format=form) == [late]


@pytest.mark.parametrize(
    "how", ["input", *(pytest.param(how, marks=pytest.mark.ci) for how in ("where", "query"))]
)
def test_a_day_in_another_zone_opens_both_of_its_utc_folders(spark_read, tmp_path, how):
    for day, hours in (("06", ("03", "15")), ("07", ("02", "06"))):
        (folder := tmp_path / f"day=2031-01-{day}").mkdir()
        times = [f"2031-01-{day}T{hour}:00Z" for hour in hours]
        write_jsonl(
            folder / "a.jsonl",
            [{"id": time, "at": time, "candidate": "a", "reference": "r"} for time in times],
        )
    options = {
        "input": {"source": tmp_path / "day={date}"},
        "where": {"source": tmp_path, "where": "candidate = 'a' AND day = '{date}'"},
        "query": {"query": f"SELECT * FROM json.`{tmp_path}` WHERE day >= '{{date}}'"},
    }
    preview = spark_read(**options[how], **DAY, timezone="America/New_York")
    assert [row["id"] for row in preview.first_rows] == ["2031-01-06T15:00Z", "2031-01-07T02:00Z"]


@pytest.mark.release
def test_a_row_without_a_time_is_counted_on_one_night(job, tmp_path):
    rows = [row | {"at": NOON + 86_400 * (number % 2)} for number, row in enumerate(make_rows(12))]
    path = write_jsonl(tmp_path / "a.jsonl", [*rows, rows[0] | {"id": "odd", "at": "soon"}])
    counts = []
    for day in (6, 7, 6):
        with open(path, "a") as file:
            file.write("upstream timeout\n" * (len(counts) < 2))
        night = job(
            input=path, time_column="at", date=f"2031-01-0{day}", run_id=f"d{day}", overwrite=True
        )
        counts.append(night.scores.where("status = 'malformed'").count())
    assert counts == [2, 1, 2]


def test_no_secret_of_a_log_reaches_a_row_or_a_message(read, tmp_path):
    headers = {"Authorization": "Bearer t0psecretvalue", "x-api-key": "t0psecretvalue"}
    request = {"headers": headers, "prompt": "When?", "other": "t0psecretvalue"[:3]}
    failed = {
        "error": {"message": "Incorrect API key provided: t0psecretvalue"},
        "headers": headers,
    }
    bodies = [responses.chat("a"), responses.chat("b"), failed, json.dumps(failed)[:-9]]
    path = write_jsonl(tmp_path / "a.jsonl", [{"request": request} | row for row in logged(bodies)])
    with open(path, "a") as file:
        file.write(json.dumps({"request": json.dumps(request)})[:-20])
    preview = read(path, prompt_column="request", keep_column="request.headers.authorization")
    assert preview.statuses == {"ok": 2, "error": 1, "malformed": 2}
    assert "t0psecret" not in str(preview)
    with pytest.raises(InputError, match='"prompt": …') as refusal:
        read(path, prompt_column="request.promt")
    assert "t0p" not in str(refusal.value)


def test_a_row_that_is_a_response_needs_no_column_but_a_plain_text_does(read, spark_read):
    row = {"recordId": "r", "reference": "r", "modelOutput": responses.anthropic("a")}
    preview = spark_read(pd.DataFrame([row | {"modelOutput": json.dumps(row["modelOutput"])}]))
    assert preview.first_rows[0]["candidate"] == "a"
    assert preview.suggested_flags == ["--candidate-column modelOutput", "--id-column recordId"]
    for unclear in ({"output": "a"}, {"messages": '[{"role": "assistant", "content": "r"}]'}):
        with pytest.raises(InputError, match='"candidate" is not in'):
            read(pd.DataFrame([unclear | {"reference": "r"}]))


def test_a_query_is_an_input_and_cannot_change_a_table(spark_read, spark):
    row = "named_struct('m', array(map('a.b', '{\"t\": [1, 2]}'))) AS log, '{date}' AS reference"
    preview = spark_read(
        query=f"SELECT {row};", candidate_column="log.m.-1.a.b.t.-1", date=datetime.date(2031, 1, 6)
    )
    assert (preview.first_rows[0]["candidate"], preview.first_rows[0]["references"]) == (
        "2",
        ["2031-01-06"],
    )
    with pytest.raises(InputError, match=r'"log.m.0.c" is not in .* A row of it: \{"log"'):
        spark_read(query=f"SELECT {row}", candidate_column="log.m.0.c")
    with pytest.raises(InputError, match="--query is not a SELECT"):
        spark_read(query="DROP TABLE IF EXISTS logs")


def test_preview_names_the_flags_for_a_log_that_it_knows(spark_read, tmp_path):
    request = json.dumps({"messages": [{"content": "?"}], "metadata": {"question_id": 1}})
    row = {
        "databricks_request_id": "a",
        "timestamp_ms": NOON,
        "request": request,
        "response": json.dumps(responses.chat("a")),
    }
    with pytest.raises(InputError) as refusal:
        spark_read(write_jsonl(tmp_path / "a.jsonl", [row] * 2))
    assert str(refusal.value).endswith(
        "--candidate-column response --id-column databricks_request_id --time-column timestamp_ms "
        "--prompt-column request.messages.-1.content --duplicates last "
        "--reference-table GOLDEN --reference-key request.metadata.question_id"
    )
    with pytest.warns(ScoreWarning, match="1 of 3 answers hold Markdown"):
        preview = spark_read(pd.DataFrame(logged(["**a**", "b</think>c", "d"])))
    assert preview.suggested_flags == ["--clean markdown"]
    assert preview.done == ["Reasoning or end tokens came off 1 answers."]
