"""An explanation that is worked out when it is first read, since most results of a study never are."""

from dataclasses import dataclass
from typing import Any

from ..model.assignments import Choices
from ..results.result import Explanation
from ..scenario.tables import Scenario
from ..solving.driver import numerics
from ..util.arrays import Floats


@dataclass(eq=False)
class Deferred:
    """It holds no compiled code and nothing of the other members of its batch."""

    scenario: Scenario | None
    """As the user gave it. None on the way back from a worker, and once the explanation is known."""
    choices: Choices
    optimum: tuple[Floats, Floats] | None
    """The point and the multipliers. None if the scenario is infeasible."""
    known: Explanation | None = None

    def __call__(self) -> Explanation:
        if scenario := self.scenario:
            self.known = self._work_out(scenario)
            self.scenario = self.optimum = None
        assert self.known
        return self.known

    def _work_out(self, scenario: Scenario) -> Explanation:
        with numerics():
            if self.optimum:
                from ..analysis.explain.sensitivity import explain_optimum

                return explain_optimum(scenario, self.choices, *self.optimum)
            from ..analysis.explain.remedies import explain_conflict

            return explain_conflict(scenario, self.choices)

    def __getstate__(self) -> dict[str, Any]:
        if self.scenario and self.scenario.model:
            self()  # Whoever reads the pickle may not have the user's class.
        return vars(self)
