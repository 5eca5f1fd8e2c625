"""Language tags, reduced to the part that chooses an IDF table and a baseline."""

import re

UNKNOWN_LANGUAGE = "und"
# Reads the same in Python and in Spark SQL.
PRIMARY_TAG = r"^\s*([^-_\s]*)"


def language_code(tag: object) -> str:
    """`EN`, `en-US` and `en_GB` are `en`; a missing tag is `und`."""
    match = re.match(PRIMARY_TAG, tag) if isinstance(tag, str) else None
    return (match and match[1].lower()) or UNKNOWN_LANGUAGE
