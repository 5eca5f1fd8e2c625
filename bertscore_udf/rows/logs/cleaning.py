"""Removes reasoning, special tokens and Markdown from an answer. Other text is unchanged."""

import re
from collections.abc import Collection

from bertscore_udf.markdown import without_markdown

# What each family of models puts around its reasoning, and what raw decoding leaves at the end.
_NAMES = "think|thinking|thought|reasoning|seed:think|mm:think"
_OPENING = (
    rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|(?:START_THINKING|begin_of_thought|think)\|>"
    r"|<\|channel>thought"
)
_CLOSING = (
    rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|(?:END_THINKING|end_of_thought|/think)\|>|<channel\|>"
)
_END_TOKENS = (
    *("</s>", "<eos>", "<pad>", "<end_of_turn>", "<turn|>", "<seed:eos>", "[|endofturn|]"),
    *("<｜end▁of▁sentence｜>", "<|end_of_text|>", "<|endoftext|>", "<|end_of_turn|>"),
    *("<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "<|im_end|>", "<|end|>", "<|return|>"),
    *("<|eos|>", "<|pad|>", "<|finetune_right_pad_id|>", "<|user|>", "<|end_of_solution|>"),
    *("<|END_OF_TURN_TOKEN|>", "<|END_RESPONSE|>", "<EOS_TOKEN>"),
)
_START_TOKEN = re.compile(
    r"^\s*(?:<s>|<bos>|<\|(?:START_RESPONSE|begin_of_solution|begin_of_text)\|>)"
)
# gpt-oss, with its special tokens and with those stripped.
_CHANNELS = re.compile(r"\s*(?:<\|start\|>)?(?:assistant)?(?:<\|channel\|>|analysis(?=[A-Z]))")
_FINAL = re.compile(
    r"<\|channel\|>final[^<]{0,40}(?:<\|constrain\|>\w{0,20})?<\|message\|>|assistantfinal"
)

_TAG = re.compile(rf"({_OPENING})|{_CLOSING}", re.I)
_MAY_HAVE_MARKS = re.compile(r"[<\[◁]|^\s*(?:assistant)?analysis")
_BEFORE_A_BLOCK = re.compile(r"(?:^|[.!?。>\]]|[^:\s]\s*\n)\s*$")
_BEFORE_ITS_END = re.compile(r"(?:^|\n|[.!?。]) *$|[^\s`'\"“‘(*/]$")
_AS_A_WORD = re.compile(
    r"[`'\"”’,)*]|\.(?!\.)| (?:tags?|blocks?|tokens?|is|and|or|are|to)\b|\s?(?:\.\.\.|…)\s?[<\[]"
)
_NAMES_A_TOKEN = re.compile(r"(?:\b(?:is|token|tag|with|as|by|uses?|or|and)|:) $")
_CONTEXT_CHARACTERS = 40


def clean_text(text: str, steps: Collection[str]) -> str:
    if "reasoning" in steps and _MAY_HAVE_MARKS.search(text):
        bare = _without_end_tokens(_without_blocks(_final_channel(text)))
        if bare != text:
            text = _START_TOKEN.sub("", bare).strip()
    return without_markdown(text) if text and "markdown" in steps else text


def _final_channel(text: str) -> str:
    opens = _CHANNELS.match(text)
    if opens or text.startswith("analysis"):
        parts = _FINAL.split(text)
        if len(parts) > 1:
            return parts[-1]
    is_cut = opens and ("<|message|>" in text or re.match(r"\s*analysis[A-Z][a-z]* \w+ ", text))
    return "" if is_cut else text


def _without_blocks(text: str) -> str:
    """Removes reasoning blocks. A tag in code, in quotes or in mid-sentence is kept as text."""
    kept: list[str] = []
    start, block_start, backticks, counted_to = 0, None, 0, 0
    for number, tag in enumerate(_TAG.finditer(text)):
        if block_start is not None:
            if not tag[1] and text[tag.start() - 1] != "`":
                kept.append(text[start:block_start])
                start, block_start, counted_to = tag.end(), None, tag.end()
            continue
        backticks, counted_to = backticks + text.count("`", counted_to, tag.start()), tag.start()
        before = text[max(0, tag.start() - _CONTEXT_CHARACTERS) : tag.start()]
        if backticks % 2 or _AS_A_WORD.match(text, tag.end()):
            continue
        if tag[1]:
            block_start = tag.start() if _BEFORE_A_BLOCK.search(before) else None
        elif number == 0 and _BEFORE_ITS_END.search(before):
            start = tag.end()  # the chat template held the opening tag
    # A block that never closes means that the model was cut off before its answer.
    is_cut = block_start is not None and not text[start:block_start].rpartition("\n")[2].strip()
    return "".join([*kept, text[start : block_start if is_cut else None]])


def _without_end_tokens(text: str) -> str:
    end = original_end = len(text.rstrip())
    is_markup = "<s>" in text.lstrip()[1:]
    while token := next((ending for ending in _END_TOKENS if text.endswith(ending, 0, end)), None):
        if (is_markup and token == "</s>") or _NAMES_A_TOKEN.search(
            text[max(0, end - _CONTEXT_CHARACTERS) : end - len(token)]
        ):
            break
        end -= len(token)
        while end and text[end - 1].isspace():
            end -= 1
    return text if end == original_end else text[:end]
