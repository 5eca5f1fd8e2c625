"""The words around a value that show whether an answer states it. Each is found in linear time."""

import re


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


_NOT = r"not|never|neither|nor|nicht|kein\w{0,2}|pas|não|non|niet|no es|no son|не"
_MAYBE = r"maybe|perhaps|possibly|alternatively|vielleicht|peut-être|quizás?|talvez|forse|возможно"
_OR = r"or|oder|ou|o|oppure|или|或者?|还是|または|か"
AND = r"and|und|et|y|e|en|и|和|与|及|と|&"

SENTENCE_END = _cue(r"(?=[.!?。！？\n])(?:(?<!\bvs)(?<!approx)[.!](?=\s|$)\n*|[?。！？]|\n+)")
NEXT_QUESTION = _cue(r"\n(?:question|q|problem) ?:")
CONCLUSION = _cue(
    r"(?:^|[.,;] )(?:so(?! please| that)|therefore|thus|hence|overall"
    r"|in (?:total|conclusion|summary)|also(?= ist| sind)|daher|donc|por lo tanto|portanto|quindi"
    r"|итак)\b|所以|因此|したがって"
)
CALCULATION = _cue(r"[=≈] ?[-$€£]{0,2} ?\d")

DENIAL_BEFORE = _cue(
    r"(?=\b\w|[n不而])"  # skips the positions at which no cue can start
    rf"(?:(?:\b(?:{_NOT}|rather than|instead of|rules? out|eliminate|unlike|statt|anstatt)|n['’]t)"
    r"(?: (?:be|been|is|it|it's|think|say|sure|know|if|whether|that|the|answer|option|equal|to"
    r"|exactly|quite|in|on|at|by|am|im|le|en|el)){0,5}|不是|而非|不选"
    r"|\b(?:many|some|people|often|commonly|might|would) (?:say|think|believe|assume|guess)"
    r"(?: (?:that|it|it's|is|was|the|answer)){0,4}) ?[(\[\"'$]{0,2}\Z"
)
DENIAL_AFTER = _cue(
    r"[)\]\"'$]{0,2}(?: (?:is|are|was|would be|ist|est|es) "
    r"(?:wrong|incorrect|falsch|faux|incorrecto"
    r"|a (?:common )?(?:mistake|myth|misconception)|(?:not|nicht) (?:correct|right|it|the|richtig))"
    r"| isn['’]t (?:correct|right|it|the)|都?(?:不正确|不对|不符|是?错|ではな|ではあり))"
)
RETRACTION = _cue(
    r"(?:^|[.,;!?…—-] ?|\bbut |\bno,? )(?:(?:actually|wait|oops|correction)(?:[,:.!]| it| no"
    r"| the answer)|sorry, (?=it is|it's|the answer|\d)"
    r"|i meant?\b|make that|scratch that|on (?:second thought|reflection)"
    r"|i (?:was wrong|take that back|made a mistake)|(?:that|this|which)(?: is| was|['’]s) "
    r"(?:wrong|incorrect|not (?:right|correct|true))|korrektur|en fait|en realidad)"
    r"|\bbut (?:it|the \w{1,20})(?: is| was|['’]s) (?:actually|really)|\bbut in fact"
)

# Between two values, these make them a list of guesses.
OR = _cue(
    rf"[)\]\"'$]?(?:(?: \w{{1,15}})?[,;、]? ?\(?(?:(?<![a-z])(?:{_OR}|{_MAYBE}) ?){{1,2}}|/)"
    r"[(\[\"'$]?"
)
SEPARATOR = _cue(r"[)\]\"'$]?[,;、.\n][\s;]{0,4}[(\[\"'$]?")
# After a separator, only a value that stands alone is a guess: not the 3 of "18, 3 more than Al".
END_OF_ITEM = _cue(rf"[)\]\"'$]?(?:$|[,;、.!。]| (?:{_OR}|{AND}) )")
HEDGE = _cue(
    rf"(?:\b(?:{_MAYBE}|(?:could|might|may)(?: also| well)? (?:be|have been)|can also be"
    r"|or(?= it| the)|(?:other|another) (?:possib|guess|candidate)\w{0,8}(?: \w{1,9}){0,2})"
    r"[,:]?(?: (?:it|is|it's|even|also|in|on|the|answer)){0,3}|(?:^|\. )or)"
    r" [(\[\"'$]?\Z"
)

# A reason, a remark in brackets, or the whole in "7 of the 12".
SIDE_CLAUSE = _cue(
    r"(?:\b(?:because|since|weil|parce que|porque|perché)\b|, (?:which|as|so please|compared"
    r"|up from|down from|while|whereas|based on|given|rounded)\b|因为)"
    r"(?:[^.!?,。\n]|[.,](?=\d)){0,300}"
    r"|(?<=\S )\([^()\n]{1,200}\)(?! ?[-+*/=×])|(?<=\d) (?:out )?of (?:the |all |its )?\d"
)
# A courtesy, or a later line that gives no result, such as "Confidence: 95%".
ASIDE = _cue(
    r"(?<=\n)(?:check|verification|note|confidence|category|sources?|references?|ticket|ref|p\.?s)"
    r"\b[^\n:]{0,12}:.*"
    r"|\b(?:let me know|feel free|(?:call|contact) us|thank(?:s| you) for|if you have any)\b"
    r"[^.!\n,]*"
    r"|\b(?:regards|sincerely),?\n[\s\S]*"
)
