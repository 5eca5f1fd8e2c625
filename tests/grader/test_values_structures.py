"""JSON values and tool calls."""

import json

import pytest

from bertscore_udf.grader.values import compare_values


def compare(reference, answer):
    texts = [text if isinstance(text, str) else json.dumps(text) for text in (answer, reference)]
    return compare_values("", *texts, "en", None)


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        ({"a": 1, "b": [2, 3]}, 'Sure: {"b": [2, 3.0], "a": 1, "c": 0} Anything else?'),
        ({"due": "2024-05-01", "size": "2 kg"}, {"due": "1 May 2024", "size": "2000 g"}),
        ({"open": True, "city": "Oslo"}, "{'open': True, 'city': 'oslo'}"),
        ([call("book", day=1), call("book", day=2)], [call("book", day=2), call("book", day=1)]),
        ([call("book", day=1), call("pay", sum=2)], "pay(sum=2)\nbook(day=1)"),
        ("book(day=1, rooms=[4, 5])", call("book", rooms=[4, 5], day=1)),
        (
            {"id": "x1", "type": "function", "function": call("book", day=1)},
            {"tool_calls": [{"id": "y2", "function": {"name": "book", "arguments": '{"day": 1}'}}]},
        ),
        (["tin", "zinc"], 'They are ["tin", "zinc"] [1].'),
    ],
)
def test_the_same_structure_in_another_form_is_equal(reference, answer):
    assert compare(reference, answer).result == "equal"


@pytest.mark.parametrize(
    ("reference", "answer", "fields"),
    [
        ({"a": {"b": 1}, "c": 2}, {"a": {"b": -1}}, ("a.b", "c")),
        ({"open": True}, {"open": 1}, ("open",)),
        ({"room": "12"}, {"room": "not room 12"}, ("room",)),
        ({"year": "2020"}, {"year": "2020-03-04"}, ("year",)),
        ({"stops": ["Oslo", "Bern"]}, {"stops": ["Bern", "Oslo"]}, ("stops[0]", "stops[1]")),
        (call("book", day=1), call("cancel", day=1), ("name",)),
        (call("book", day=1), [call("pay"), call("book", day=1)], ("[1]",)),
        ({"a": 1}, "I set a to one.", ()),
    ],
)
def test_the_differing_fields_are_named(reference, answer, fields):
    comparison = compare(reference, answer)
    assert (comparison.result, comparison.differing_fields) == ("different", fields)


def test_free_text_is_left_to_the_caller():
    comparison = compare({"n": 1, "why": "It came too late."}, {"n": 1, "why": "It was delayed."})
    assert comparison.result == "equal"
    assert comparison.prose_fields == (("why", "It was delayed.", "It came too late."),)


def test_a_close_figure_in_a_field_is_close():
    assert compare({"sum": 20.0}, {"sum": 20.04}).result == "close"


def test_several_guesses_are_not_equal():
    assert compare({"n": 1}, '{"n": 2} or {"n": 1}') is None
