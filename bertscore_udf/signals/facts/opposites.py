"""A common English word in one text, and its opposite in the other."""

import re

# Each line: the forms of some words, a bar, and the forms of their opposites.
_PAIRS = """
increase increases increased increasing rise rises rose risen rising | decrease decreases decreased decreasing fell fallen falling
more higher greater larger bigger | less fewer lower smaller
highest largest biggest maximum most | lowest smallest minimum least fewest
high | low
large big huge | small tiny
long longer longest | short shorter shortest
before earlier | after later
early | late
above | below
inside indoor indoors internal | outside outdoor outdoors external
include includes included including | exclude excludes excluded excluding
accept accepts accepted approve approves approved | reject rejects rejected refuse refuses refused
allow allows allowed permit permits permitted | forbid forbids forbidden prohibit prohibits prohibited banned
open opens opened | closes closed
start starts started begin begins began | ends ended finished stopped
buy buys bought buying buyer | sell sells sold selling seller
win wins won winner victory | lose loses lost loser defeat
profit profits gain gains | loss losses
success successful succeeded | failure failed
arrive arrives arrived arrival | depart departs departed departure
import imports imported | export exports exported
add adds added | remove removes removed
enable enables enabled | disable disables disabled
required mandatory compulsory | optional voluntary
permanent permanently | temporary temporarily
public publicly | private privately
positive | negative
true | false
good better best | bad worse worst
easy easier easily | difficult harder
cheap cheaper | expensive
fast faster quick quickly | slow slower slowly
strong stronger | weak weaker
safe | dangerous
hot warm | cold
wet | dry
full | empty
new newer young younger | old older
first | last
same similar | different
often frequently | rarely seldom
many | few
major majority | minor minority
north northern | south southern
east eastern | west western
morning | evening
summer | winter
male man men | female woman women
alive | dead
"""
_SIDES = [
    [frozenset(side.split()) for side in line.split("|")] for line in _PAIRS.strip().splitlines()
]
_BOTH_WAYS = [pair for one, other in _SIDES for pair in ((one, other), (other, one))]
_BY_WORD = {word: pair for pair in _BOTH_WAYS for word in pair[0]}
_WORD = re.compile("[a-z]+")


def opposites(
    ours: str, theirs: str, our_words: frozenset[str], their_words: frozenset[str]
) -> tuple[list[str], list[str]]:
    """Only where neither text has the other's word, and the two stand beside the same word."""
    for word in sorted((our_words - their_words) & _BY_WORD.keys()):
        alike, opposed = _BY_WORD[word]
        if alike.isdisjoint(their_words) and opposed.isdisjoint(our_words):
            for other in sorted(opposed & their_words):
                if _neighbours(ours, word) & _neighbours(theirs, other):
                    return [word], [other]
    return [], []


def _neighbours(text: str, word: str) -> set[tuple[int, str]]:
    words = ["", *_WORD.findall(text.lower()), ""]
    return {
        (step, words[index + step])
        for index, text_word in enumerate(words)
        if text_word == word
        for step in (-1, 1)
    }
