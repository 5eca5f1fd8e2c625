import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertscore_udf.rows.conditions import conjuncts
from bertscore_udf.rows.logs.cleaning import clean_text
from bertscore_udf.rows.logs.wrappers import parse_list

BOTH = ("markdown", "reasoning")


@pytest.mark.parametrize(
    "text",
    [
        "2 * 3 * 4",
        "2*3*4 is 24",
        "Call snake_case_name, or other_name.",
        "  Two  spaces\n\n\n    and an indent.\n",
        "1984.",
        "1984. That was the year.",
        "- 5 degrees",
        "> 5 mg",
        "A List<String> & a <b>, &amp; C:\\_old [1] #7",
        "[1]: a footnote",
        "Use the <think> tag.",
        "<think> is the tag that opens it, and </think> closes it.",
        "Wrap it in <think> and </think> tags.",
        "It ends with </think>. The end token is </s>",
        "The price was <s>$5</s>",
        "analysis shows that it is paid.",
        '{"tag": "<think>a</think>"}',
        "Define __init__ and _private, then call f(*args, **kwargs).",
        "SELECT a.*, b.* FROM a, b",
        '{"include": "*.py", "exclude": "test_*"}',
        "Match *.py or src/**/*.js",
        "12.\n15.",
        "12. It opened.\n15. It closed.",
        "So $a*b*c$ and \\(x_1 * y_1\\) hold, and items[0](x) is 2**3**4.",
        "a | b",
    ],
)
def test_plain_text_passes_unchanged(text):
    assert clean_text(text, BOTH) == text


@pytest.mark.parametrize(
    ("logged", "answer"),
    [
        ("<think>Hm.\n**so**</think>\n\nIt is paid.", "It is paid."),
        ("Hm, let me see.</think>It is paid.", "It is paid."),
        ("<thinking>a</thinking>It is paid.<THINK>b</THINK>", "It is paid."),
        ("<think>Hm, and then", ""),
        ("[THINK]Hm.[/THINK]It is paid.</s>", "It is paid."),
        ("◁think▷Hm.◁/think▷It is paid. <|im_end|>\n<|endoftext|>", "It is paid."),
        ("analysisHm, so.assistantfinalIt is paid.", "It is paid."),
        ("<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Yes<|return|>", "Yes"),
        ("<|channel|>analysis<|message|>Hm, and then", ""),
        ("<s> It is paid.</s><pad><pad>", "It is paid."),
        ("See.\n```\n<think>a</think>\n```", "See.\n<think>a</think>"),
        ("<think>Hm.</think>`a` is paid.", "a is paid."),
        ("<think>\n\n</think>\n\n<think> is a tag.", "<think> is a tag."),
        (
            "It is **paid** in `full`, _today_: [see](http://a.b/c).",
            "It is paid in full, today: see (http://a.b/c).",
        ),
        (
            "## Refund\n\n- It is *paid*.\n- 2*3*4\n\n> Thanks",
            "Refund\n\nIt is paid.\n2*3*4\n\nThanks",
        ),
        ("1. Open it.\n2. Pay.", "Open it.\nPay."),
        ("- It is paid.", "It is paid."),
        ("".join(f"{'  ' * depth}- w\n" for depth in range(12)), "\n".join("w" * 12)),
        ("| a | b |\n|---|---|\n| `x | y` | 2 |", "a b\nx | y 2"),
        ("***All*** of __it is__ ~~not~~ **$5**, **a *b* c**:", "All of it is not $5, a b c:"),
        ("Use `__init__` or `*a*`.", "Use __init__ or *a*."),
        ("退款是**五元**。", "退款是五元。"),
        ("```sh\npay --now\n```", "pay --now"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "a b\n1 2"),
    ],
)
def test_reasoning_and_markdown_come_off(logged, answer):
    assert clean_text(logged, BOTH) == answer


def test_each_step_works_alone():
    assert [clean_text("<think>a</think>**b**", [step]) for step in BOTH] == [
        "<think>a</think>b",
        "**b**",
    ]


@given(st.text("*_`[]()<>#-+|~\\! \n1.a/think", max_size=60))
def test_any_text_can_be_cleaned_and_gains_no_letters(text):
    assert clean_text(text, BOTH).count("a") <= text.count("a")


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("""['Paid.', "We've paid.\\n"]""", ["Paid.", "We've paid.\n"]),
        ('["a \\/ \\ud83d\\ude00", null]', ["a / \U0001f600", None]),
        ("['one' 'two'\n 'three']", ["one", "two", "three"]),
        ("[]", []),
        ("['a'] is the answer, or ['b']", None),
        ("[1, 2]", None),
    ],
)
def test_a_list_in_a_cell_as_python_json_or_numpy_writes_it(cell, items):
    assert parse_list(cell) == items


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("a = 1 AND b BETWEEN 1 AND 2 and c = 'x AND y'", 3),
        ("a = 1 AND b = 2 OR c = 3", 1),
        ("(a = 1 OR b = 2) AND CASE WHEN c AND d THEN true END", 2),
    ],
)
def test_a_condition_is_cut_only_at_an_outermost_and(where, count):
    assert len(conjuncts(where)) == count


@given(st.text("*_`[]()#-|~$ \n1.a", max_size=60))
def test_no_word_is_lost_outside_a_fences_own_line(text):
    if "```" not in text and "~~~" not in text:
        assert clean_text(text, ["markdown"]).count("a") == text.count("a") or "](" in text
