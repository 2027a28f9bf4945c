"""For members without a valid plan, decide whether the solver failed or the constraints conflict."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backend import RESIDUAL_TOLERANCE
from ..util.arrays import Floats
from .exploration import Exploration
from .feasibility import LeastViolation, least_violations
from .paths import may_have_other_optima
from .screening import Screening


class Diagnosis(NamedTuple):
    member: int
    least: LeastViolation
    starts: int
    conclusive: bool
    """Whether the runs show that no start leads to a lower violation."""


def diagnose(screening: Screening, members: list[int]) -> Iterator[Diagnosis]:
    if not members:
        return
    data, batch = screening.part(members)
    first = dict(zip(members, least_violations(batch, screening.own_starts[:, members]), strict=True))
    multimodal = may_have_other_optima(data, batch, np.stack([one.point for one in first.values()], axis=1))
    explorations = {
        i: Exploration(screening.data.scenarios[i], RESIDUAL_TOLERANCE, with_tours=bool(with_tours))
        for i, with_tours in zip(members, multimodal, strict=True)
        if not first[i].feasible
    }
    others = screening.in_waves(explorations, least_violations, _shortfall)
    for i in members:
        found = [first[i], *others.get(i, [])]
        least = min(found, key=lambda item: (not item.feasible, not item.conflicts, item.violation))
        # A few runs may break down, as long as none of them got nearer to a plan.
        stalled = [item.violation for item in found if not item.conflicts]
        conclusive = 4 * len(stalled) <= len(found) and not any(violation < least.violation for violation in stalled)
        yield Diagnosis(i, least, len(found), conclusive)


def _shortfall(least: LeastViolation) -> tuple[float, Floats]:
    """The score and point of a feasibility run. A feasible point scores minus infinity, which ends the search."""
    return -math.inf if least.feasible else least.violation if least.conflicts else math.inf, least.point
