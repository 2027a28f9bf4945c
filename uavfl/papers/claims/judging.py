"""Recompute what a paper claims, and give each claim its verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...util.messages import located
from ...util.text import counted
from ..finding import STORED_CLAIMS, Finding, Outcome
from .experiments import Settings
from .file import BY_CONSTRUCTION, DEPENDS, NOT_REPRODUCIBLE, ONLY_EXTREME, REPRODUCED, VERDICTS, Claim, Paper, Probe
from .learning import LearningExperiment
from .measures import Value, measured
from .values import is_stored_as, written

NOT_CHECKED = "not checked"


class Judged(NamedTuple):
    claim: Claim
    ours: str
    verdict: str
    grounds: list[str]
    """What it depends on, each other value that was computed, and the reason."""
    changes: list[str]
    """How it differs from what the file stores."""


def without_training(paper: Paper) -> Paper:
    return paper._replace(claims=[claim for claim in paper.claims if not claim.needs_training])


def ready_trainings(paper: Paper) -> list[tuple[LearningExperiment, Settings]]:
    """Each training that the claims need, with a reading's changes. It refuses any that could not run."""
    found: list[tuple[LearningExperiment, Settings]] = []
    for probe in (probe for claim in paper.claims for probe in claim.probes):
        changes = probe.reading.changes if probe.reading else {}
        if isinstance(probe.experiment, LearningExperiment) and (probe.experiment, changes) not in found:
            probe.experiment.check_ready(changes)
            found.append((probe.experiment, changes))
    return found


def judge(paper: Paper, claim: Claim) -> Judged:
    if not claim.probes:
        return Judged(claim, "-", NOT_CHECKED, [claim.reason], [])
    with located(f"{paper.path}: claims.{claim.name}"):
        values = [_value(probe) for probe in claim.probes]
        texts = [_text(value, probe) for value, probe in zip(values, claim.probes, strict=True)]
        verdict, unprinted = _verdict(claim, values)
        changes = [
            f"{probe.label}: stored {stored}, now {text}"
            for probe, value, text, stored in zip(claim.probes, values, texts, claim.stored, strict=False)
            if not is_stored_as(value, stored)
        ]
    if claim.verdict not in (None, verdict):
        changes.append(f"verdict: stored {claim.verdict}, now {verdict}")
    grounds = [f"not printed: {'; '.join(unprinted)}"] * bool(unprinted)
    grounds += [f"{probe.label}: {text}" for probe, text in zip(claim.probes[1:], texts[1:], strict=True)]
    grounds += filter(None, [claim.by_construction, claim.reason])
    return Judged(claim, texts[0], verdict, grounds, changes)


def _value(probe: Probe) -> Value:
    named = [side.get("scheme") for side in (probe.measure.of, probe.measure.against) if side]
    changes = probe.reading.changes if probe.reading else None
    return measured(probe.experiment.table(changes, named if all(named) else ()), probe.measure)


def _text(value: Value, probe: Probe) -> str:
    without = f" ({value.left_out} of {value.points} points have no plan)"
    return written(value, probe.symbol) + without * (0 < value.left_out < value.points)


def _verdict(claim: Claim, values: list[Value]) -> tuple[str, list[str]]:
    """With the unprinted values that it depends on. Neither a fitted reading nor evidence has a say."""
    ours = claim.published.side_of(values[0])
    turning: dict[str, list[str]] = {DEPENDS: [], ONLY_EXTREME: []}
    for probe, value in zip(claim.probes, values, strict=True):
        if probe.reading and probe.reading.unprinted is not None:
            side = claim.published.side_of(value)
            if (side == 0) != (ours == 0) or {side, ours} == {-1, 1}:
                turning[ONLY_EXTREME if probe.reading.extreme else DEPENDS].append(probe.reading.unprinted)
    if turning[DEPENDS]:
        verdict = DEPENDS
    elif ours == 0:
        verdict = BY_CONSTRUCTION if claim.by_construction else REPRODUCED
    else:
        verdict = ONLY_EXTREME if turning[ONLY_EXTREME] else NOT_REPRODUCIBLE
    return verdict, list(dict.fromkeys(turning.get(verdict, [])))


def tally(verdicts: Sequence[str]) -> str:
    counts = Counter(verdicts)
    parts = [f"{verdict}: {counts[verdict]}" for verdict in (*VERDICTS, NOT_CHECKED) if counts[verdict]]
    return f"{counted(len(verdicts), 'claim')} ({', '.join(parts)})"


def check_claims(paper: Paper) -> Iterator[Finding]:
    for claim in paper.claims:
        judged = judge(paper, claim)
        lines = [
            f"{claim.place}: {claim.says}",
            f"published {claim.published.text}; ours {judged.ours}: {judged.verdict}",
        ]
        lines += [f"  {ground}" for ground in judged.grounds]
        lines += [f"CHANGED {change}" for change in judged.changes]
        outcome: Outcome = "FAILED" if judged.changes else "same" if claim.stored or claim.verdict else "skipped"
        if judged.verdict in (NOT_REPRODUCIBLE, ONLY_EXTREME) and not claim.verdict:
            outcome = "FAILED"
            lines.append(f'to accept this, store verdict = "{judged.verdict}" in the file')
        elif claim.probes and outcome == "skipped":
            advice = "store ours and verdict in the file, and a change will fail the check"
            lines.append("it depends on the machine's speed, so nothing is stored" if claim.is_timed else advice)
        detail = "\n".join(["", *lines])
        yield Finding(
            outcome, f"{paper.path.stem}/{claim.name}", "", detail, STORED_CLAIMS, (paper.path, judged.verdict)
        )
