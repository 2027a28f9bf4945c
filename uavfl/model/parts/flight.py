"""How long rounds and legs take, and what it costs to stay aloft.

The UAV passes each waypoint in the middle of its slot. So a leg has half of the slot at each of its ends.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...algebra.expression import Expression, Unknown, constant
from ...algebra.problem import Limit
from .base import DEVICE, part
from .path import Legs
from .radio import Radio


class Flight(Radio):
    @part
    def busy_time(self) -> Expression:
        """What a round needs. With FDMA each device runs on its own; otherwise each phase waits for the slowest."""
        download = [self.download_time] if self.structure.download else []
        if self.structure.access == "fdma":
            time = sum(download, self.training_time + self.upload_time).max(DEVICE)
        else:
            uploads = self.upload_time.sum(DEVICE) if self.structure.access == "tdma" else self.upload_time.max(DEVICE)
            time = sum((phase.max(DEVICE) for phase in download), self.training_time.max(DEVICE) + uploads)
        return time + self.given("learning.overhead_time") if self.structure.overhead_time else time

    @part
    def round_time(self) -> Expression:
        """T_s. Where legs take time, a round may last longer than it needs, to wait for the UAV."""
        return Unknown("round_time", self.per_slot) if self.structure.timed_legs else self.busy_time

    @part
    def elapsed(self) -> Expression:
        return self.over_rounds(self.round_time)

    def _leg_time(self, kind: str) -> Expression:
        if kind == "between":
            rounds = self._at(self.round_time, "leg_start") + self._at(self.round_time, "leg_end")
        else:
            rounds = self._at(self.round_time, "first" if kind == "first" else "last")
        return self.rounds_per_slot * rounds / 2

    def _squared_speed(self, legs: Legs, coordinates: int) -> Expression:
        return legs.squared_length(coordinates) / self._leg_time(legs.kind) ** 2

    def _craft(self, *names: str) -> list[Expression]:
        return [self.given(f"propulsion.{name}") for name in names]

    @part
    def blade_power(self) -> Expression:
        """P₀, in hover."""
        drag, density, solidity, area, tip = self._craft(
            "profile_drag", "air_density", "solidity", "disc_area", "tip_speed"
        )
        return drag / 8 * density * solidity * area * tip**3

    @part
    def induced_power(self) -> Expression:
        """Pᵢ, in hover."""
        correction, weight, density, area = self._craft("induced_correction", "weight", "air_density", "disc_area")
        return (1 + correction) * weight**1.5 / (2 * density * area) ** 0.5

    def propulsion_power(self, squared_speed: Expression) -> Expression:
        """Zeng, Xu & Zhang, for level flight. Their √(1 + x²) − x is written as 1 / (√(1 + x²) + x)."""
        tip, induced = self._craft("tip_speed", "induced_velocity")
        drag, density, solidity, area = self._craft("fuselage_drag", "air_density", "solidity", "disc_area")
        x = squared_speed / (2 * induced**2)
        return (
            self.blade_power * (1 + 3 * squared_speed / tip**2)
            + self.induced_power / ((1 + x**2) ** 0.5 + x) ** 0.5
            + drag * density * solidity * area / 2 * squared_speed**1.5
        )

    @part
    def propulsion_energy(self) -> Expression:
        """Each leg at a steady speed. Without a start or an end, the half slot there is spent hovering."""
        hover = self.blade_power + self.induced_power
        if not self.legs:
            return hover * self.elapsed
        flown = [self._leg_time(legs.kind) * self.propulsion_power(self._squared_speed(legs, 2)) for legs in self.legs]
        ends = (("first", self.structure.start), ("last", self.structure.end))
        energies = [energy.sum(energy.axes) for energy in flown]
        energies += [hover * self._leg_time(kind) for kind, given in ends if not given]
        return sum(energies[1:], energies[0])

    def limits(self) -> Iterator[Limit]:
        yield from super().limits()
        structure = self.structure
        if structure.total_deadline:
            yield Limit("deadline.total", self.elapsed / self.given("deadline.total"))
        if structure.round_deadline:
            yield Limit("deadline.round", self.round_time / self.given("deadline.round"))
        if structure.timed_legs:
            yield Limit("plan.round_s", self.busy_time / self.round_time, defines=True)
        for legs in self.legs if structure.speed_limit else ():
            # As with steps: the logarithm of the speed itself would have a deep well at 0.
            squared = self._squared_speed(legs, 3) / self.given("uav.max_speed") ** 2
            yield Limit("uav.max_speed", (squared + constant(1)) / 2, squared**0.5)
