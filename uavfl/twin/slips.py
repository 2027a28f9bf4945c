"""Telemetry in the wrong unit: positions in kilometres or degrees, and a battery in percent."""

import math
from collections.abc import Sequence

from ..scenario.tables import Scenario
from ..util.errors import BadInput

FAR = 30.0
"""In metres. Nearer than this to where its source should be, a position raises no doubt."""
_STEADY_DEGREES, _STEADY_PERCENT = 0.05, 5.0
"""Two readings that differ by less than these may be the same slip again."""


class Slips:
    """It remembers what it refused, since a slip repeats itself, while a true reading goes on to differ."""

    def __init__(self, scenario: Scenario) -> None:
        self._side, self._devices = scenario.area.side, scenario.devices.count
        self._placed: set[int] = set()
        """The sources of which a position has been believed."""
        self._degrees: dict[int, tuple[float, float]] = {}
        self._percent: dict[int, float] = {}

    def check_position(
        self, source: int, given: Sequence[float], expected: Sequence[float], others: Sequence[Sequence[float]] = ()
    ) -> None:
        """`others` are where else the source may be, if the twin has started in mid-mission."""
        if math.dist(given[:2], expected[:2]) >= FAR:
            self._check_far(source, given[0], given[1], expected[:2], others)
        self._placed.add(source)

    def _check_far(
        self, source: int, x: float, y: float, there: Sequence[float], others: Sequence[Sequence[float]]
    ) -> None:
        miss, scaled = math.dist((x, y), there), (1e3 * x, 1e3 * y)
        place = f"({there[0]:.0f}, {there[1]:.0f}) m"
        # A UAV may well be back at the origin, but no device goes there in one step.
        if math.dist(scaled, there) < (2 * self._side if source < self._devices else 0.8 * miss) or any(
            math.dist(scaled, other) < min(self._side / 10, 0.8 * math.dist((x, y), other)) for other in others
        ):
            raise BadInput(f"position_m: ({x:g}, {y:g}) looks like kilometres; expected metres, near {place}")
        could_be = max(abs(x), abs(y)) <= 180 and min(abs(x), abs(y)) <= 90 and (round(x, 1), round(y, 1)) != (x, y)
        if could_be and (miss > self._side / 10 or source not in self._placed):
            before, self._degrees[source] = self._degrees.get(source, (x, y)), (x, y)
            if not _STEADY_DEGREES < math.dist(before, (x, y)) < FAR:
                raise BadInput(
                    f"position_m: ({x:g}, {y:g}) looks like degrees of latitude and longitude; expected metres, near "
                    f"{place}, as the scenario gives its site in metres"
                )

    def check_battery(self, source: int, given: float, stated: float, before: float | None) -> None:
        """`before` is the last reading that was accepted."""
        if not 0 < given <= 100:
            return
        known = stated if before is None else before
        is_tiny = math.inf > known >= (1000 if before is None else 400)
        repeats = abs(given - self._percent.get(source, math.inf)) < _STEADY_PERCENT and abs(given - known) > known / 10
        if is_tiny or given > 1.2 * max(stated, before or 0) or repeats:
            self._percent[source] = given
            raise BadInput(f"battery_j: {given:g} looks like a percentage; expected joules, up to about {known:.6g}")
        self._percent.pop(source, None)
