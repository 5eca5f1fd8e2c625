"""The English words that the fact checks know."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _counted(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


_MONTHS = "january february march april may june july august september october november december"
MONTHS = tuple(_MONTHS.split())
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

CARDINALS = _counted(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    0,
) | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
ORDINALS = _counted(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth",
    1,
) | _counted("twentieth thirtieth fortieth fiftieth", 20, 10)
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "lakh": 10**5,
    "crore": 10**7,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
# Words that can stand for a number, but often do not.
HINTS = {
    **dict.fromkeys(["no", "none", "nil"], 0.0),
    **dict.fromkeys(["a", "an", "once", "single", "firstly", "i"], 1.0),
    **dict.fromkeys(["both", "twice", "double", "pair", "couple", "secondly", "ii"], 2.0),
    **dict.fromkeys(["thrice", "triple", "thirdly", "iii"], 3.0),
    **_counted("twenties thirties forties fifties sixties seventies eighties nineties", 20, 10),
    **{"iv": 4.0, "decade": 10.0, "century": 100.0, "half": 0.5, "quarter": 0.25},
}

NEGATORS = _set("not no never none nothing nobody nowhere neither nor without")
# Words with which a text can say "not" without a negator.
NEGATIVE_STEMS = (
    *("lack", "absen", "fail", "refus", "reject", "deny", "denie", "declin", "avoid", "prevent"),
    *("exclud", "except", "prohibit", "forbid", "bann", "rare", "hardly", "scarcely", "barely"),
    *("seldom", "free", "miss", "instead", "rather", "negative", "regardless", "irrespective"),
    *("ignor", "neglect", "stop", "ceas", "difficult", "wrong", "false", "zero", "little", "few"),
    *("poor", "badly", "unless"),
)
NEGATIVE_PREFIXES = ("un", "non", "in", "im", "ir", "il", "dis", "ab", "a")
# Most words that start so are no opposites: across, ahead, abroad.
OPPOSITES_WITH_A = _set(
    "typical symmetric symmetrical symptomatic political moral septic synchronous normal"
)
FUNCTION_WORDS = _set(
    "a an the this that these those it its i you your we our he his she her they their them us me "
    "is are was were be been being am do does did have has had will would shall should can could "
    "may might must to of in on at by for from with as and or but if so than then there any all "
    "yet also very too always ever even just really actually longer more much such s t re ve ll d m"
)
