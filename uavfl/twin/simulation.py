"""Fly one simulated mission four ways."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..scenario.tables import Scenario
from ..util import records
from ..util.errors import BadInput
from ..util.messages import check_known, check_whole, shown
from ..util.text import counted, table
from ..util.units import format_quantity
from .controllers import Controller, PerfectController, TwinController
from .faults import checked_faults
from .flying import Flight, fly
from .mission import Mission
from .sensors import DEVICE_PERIOD, Line
from .world import World

if TYPE_CHECKING:
    import pandas as pd

DEVIATION = 0.1
MARGIN = 0.22
"""The least margin with which `farm` is late in at most 2% of the seeds 0 to 199, at the default deviation."""
MAX_REPORTS = 1_000_000
MOST_WARNINGS = 12
WAYS = {"twin": "twin", "open_loop": "no feedback", "margin": "safety margin", "perfect": "perfect knowledge"}
"""By their keys in JSON."""
_ENDINGS = {
    "return": "came home early",
    "land": "landed where it was",
    "flat": "ran flat in the air",
    "lost": "was lost",
}


@dataclass(frozen=True, eq=False)
class Flights:
    """Print it for a summary."""

    scenario: str
    seed: int
    deviation: float
    safety_margin: float
    planned_energy_j: float
    round_deadline_s: float | None
    total_deadline_s: float | None
    checks: tuple[str, ...]
    faults: tuple[str, ...]
    rounds: int
    twin: Flight
    open_loop: Flight | None = field(default=None, metadata=records.OPTIONAL)
    margin: Flight | None = field(default=None, metadata=records.OPTIONAL)
    perfect: Flight | None = field(default=None, metadata=records.OPTIONAL)

    @property
    def ways(self) -> dict[str, Flight]:
        return {label: getattr(self, key) for key, label in WAYS.items() if getattr(self, key)}

    def to_dict(self) -> dict[str, Any]:
        encoded: dict[str, Any] = records.encode(self)
        return encoded

    def table(self) -> pd.DataFrame:
        """A row for each way and round, which repeats the flight's totals."""
        import pandas as pd

        shared = {name: getattr(self, name) for name in ("scenario", "seed", "deviation")}
        limits = {name: getattr(self, name) or np.nan for name in ("round_deadline_s", "total_deadline_s")}
        tables = []
        for label, flight in self.ways.items():
            columns: dict[str, Any] = {"way": label, "round": range(1, len(flight.round_s) + 1)}
            columns |= {name: getattr(flight, name) for name in ("round_s", "leg_s", "round_energy_j")}
            columns |= {name: getattr(flight, name) or np.nan for name in ("replan_s", "replan_cpu_s")}
            columns |= {
                name: getattr(flight, name) for name in ("energy_j", "missed_deadlines", "updates", "completed")
            }
            tables.append(pd.DataFrame(shared | columns | limits))
        return pd.concat(tables, ignore_index=True)

    def __str__(self) -> str:
        title = (
            f"{self.scenario}, seed {self.seed}: {counted(self.rounds, 'round')}, "
            f"deviations of up to {100 * self.deviation:.3g}%, a safety margin of {100 * self.safety_margin:.3g}%"
            + f"\nFaults: {', '.join(self.faults)}"
            * bool(self.faults)
        )
        perfect = self.perfect
        rows = [("Way", "Energy", "Over perfect", "Missed deadlines", "Updates", "Flat batteries", "Slowest re-plan")]
        rows += [
            (
                label,
                f"{flight.energy_j:#.5g} J",
                f"{flight.energy_j / perfect.energy_j - 1:+.2%}"
                if perfect and perfect.completed and flight.completed
                else "-",
                str(flight.missed_deadlines),
                f"{flight.updates:,}",
                str(len(flight.ran_out)),
                format_quantity(max(flight.replan_s), "time") if flight.replan_s else "-",
            )
            for label, flight in self.ways.items()
        ]
        warnings = [
            f"{label}, round {alert.round}: {alert.message}"
            for label, flight in self.ways.items()
            for alert in flight.warnings
        ]
        endings = [
            f"{label}: {name} {_ENDINGS[ending]}"
            for label, flight in self.ways.items()
            for name, ending in flight.endings.items()
            if ending != "completed"
        ]
        if len(warnings) > MOST_WARNINGS:
            warnings[MOST_WARNINGS:] = [f"and {len(warnings) - MOST_WARNINGS:,} more, which --json lists"]
        return "\n\n".join(filter(None, [title, table(rows), "\n".join(endings), "\n".join(warnings)]))


def simulate(
    scenario: Scenario | Mission,
    seed: int = 0,
    *,
    backend: str | None = None,
    deviation: float = DEVIATION,
    margin: float = MARGIN,
    record: Callable[[Line], object] | None = None,
    faults: str | Iterable[str] = (),
    ways: Iterable[str] = tuple(WAYS),
) -> Flights:
    """Fly one seeded world with the twin, without feedback, with a safety margin, and with perfect knowledge.

    Parameters
    ----------
    scenario
        For many seeds, pass `Mission.of(scenario, backend)`, which is planned once.
    deviation
        The largest hidden deviation, as a fraction.
    margin
        The safety margin: the fraction by which that way's rounds may overrun their plan.
    record
        Is given each line of telemetry as the twin receives it.
    faults
        Those that strike the mission, by their names in docs/how-to/twin.md, or "all".
    ways
        The controllers to fly beside the twin, by their keys in JSON.
    """
    check_settings(seed, deviation, margin)
    faults, flown = checked_faults(faults), {"twin", *(check_known("way", way, WAYS) for way in ways)}
    if isinstance(scenario, Mission) and backend not in (None, scenario.backend):
        raise BadInput("backend: a mission has its own; name it in Mission.of")
    mission = scenario if isinstance(scenario, Mission) else Mission.of(scenario, backend)
    name, deadline = mission.scenario.name, mission.scenario.deadline
    reports = (mission.scenario.devices.count + 4 * len(mission.crafts)) * mission.duration / DEVICE_PERIOD
    if reports > MAX_REPORTS:
        raise BadInput(
            f"{name} would send about {reports:,.0f} lines of telemetry, and the simulator takes {MAX_REPORTS:,}; "
            "use fewer devices or a shorter deadline"
        )
    world = World(mission, seed, deviation, faults)
    controllers: dict[str, Callable[[], Controller]] = {
        "twin": lambda: TwinController(mission, world, seed, record),
        "open_loop": lambda: Controller(mission),
        "margin": lambda: Controller(mission, margin),
        "perfect": lambda: PerfectController(mission),
    }
    flights = {way: fly(mission, world, controller()) for way, controller in controllers.items() if way in flown}
    planned = mission.energy, deadline.round, deadline.total, mission.checks, faults, mission.rounds
    others = flights.get("open_loop"), flights.get("margin"), flights.get("perfect")
    return Flights(name, int(seed), deviation, margin, *planned, flights["twin"], *others)


def check_settings(
    seed: object = 0, deviation: object = DEVIATION, margin: object = MARGIN, faults: str = "all"
) -> None:
    checked_faults(faults)
    check_whole("seed", seed, 0)
    for name, value, most in (("deviation", deviation, 0.5), ("margin", margin, 2)):
        if not (isinstance(value, Real) and 0 <= float(value) <= most):
            raise BadInput(f"{name}: expected a fraction from 0 to {most}, such as 0.1 for 10%, got {shown(value)}")
