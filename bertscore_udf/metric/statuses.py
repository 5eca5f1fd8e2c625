"""What became of a row. Every row has exactly one status."""

OK = "ok"
EMPTY_CANDIDATE = "empty_candidate"
MISSING_CANDIDATE = "missing_candidate"
MISSING_REFERENCE = "missing_reference"
TOO_LONG = "too_long"
MALFORMED = "malformed"
ERROR = "error"
REFUSED = "refused"
TOOL_CALL = "tool_call"
UNMATCHED = "unmatched"  # no golden answer, which is normal for live traffic

SCORED = (OK, EMPTY_CANDIDATE)
UNSCORED = (MISSING_CANDIDATE, MISSING_REFERENCE, TOO_LONG, MALFORMED, ERROR, REFUSED, TOOL_CALL)
STATUSES = (*SCORED, *UNSCORED, UNMATCHED)
