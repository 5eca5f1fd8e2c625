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
        """A title, and the text that the sentence was checked against."""
        if self.flag == "omitted":
            return "Nearest in the answer", self.answer or "(nothing)"
        return "Reference", self.reference

    def __str__(self) -> str:
        more = f"\nAnd {self.more:,} more {self.flag}." if self.more else ""
        return f"{self.flag.capitalize()}: {self.sentence}\n{': '.join(self.nearest)}{more}"


def claim_findings(checks: Mapping[str, str] | None) -> list[ClaimFinding]:
    findings = []
    for flag, stored in (checks or {}).items():
        if flag not in CLAIM_FLAGS:
            continue
        evidence = json.loads(stored)
        pairs = list(zip(evidence["candidate"], evidence["reference"], strict=True))
        for number, (answer, reference) in enumerate(pairs, start=1):
            more = evidence.get("more", 0) if number == len(pairs) else 0
            findings.append(ClaimFinding(flag, answer, reference, more))
    return findings
