"""A row's flagged sentences, each beside its evidence."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from bertscore_udf.metric.claims import CLAIM_FLAGS


class ClaimFinding(NamedTuple):
    flag: str
    answer: str
    reference: str
    more: int  # on a flag's last finding: how many others were not kept

    @property
    def sentence(self) -> str:
        return self.reference if self.flag == "omitted" else self.answer

    @property
    def nearest(self) -> tuple[str, str]:
        """What it was held against, under a title."""
        if self.flag == "omitted":
            return "Nearest in the answer", self.answer or "(nothing)"
        return "Reference", self.reference

    def __str__(self) -> str:
        more = f"\nAnd {self.more:,} more {self.flag}." if self.more else ""
        return f"{self.flag.capitalize()}: {self.sentence}\n{': '.join(self.nearest)}{more}"


def claim_findings(checks: Mapping[str, str] | None) -> list[ClaimFinding]:
    found = {flag: json.loads(own) for flag, own in (checks or {}).items() if flag in CLAIM_FLAGS}
    return [
        ClaimFinding(flag, answer, reference, own.get("more", 0) * (at == len(own["candidate"])))
        for flag, own in found.items()
        for at, (answer, reference) in enumerate(
            zip(own["candidate"], own["reference"], strict=True), 1
        )
    ]
