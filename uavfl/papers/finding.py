"""What any kind of check reports."""

from pathlib import Path
from typing import Literal, NamedTuple

OPTIMA, OTHER_AUTHORS, STORED_CLAIMS = "Stored optima", "Other authors' optima", "Stored values of claims"
Outcome = Literal["ok", "same", "FAILED", "skipped"]
"""A claim is never "ok". It is the "same" as stored, which says nothing of whether the paper is right."""


class Finding(NamedTuple):
    outcome: Outcome
    subject: str
    backend: str
    detail: str
    kind: str = OPTIMA
    verdict: tuple[Path, str] | None = None
    """Of a claim, with its file."""
