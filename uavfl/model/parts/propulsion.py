"""What it costs to stay aloft, to fly the legs and to climb."""

from collections.abc import Iterator
from dataclasses import fields
from types import SimpleNamespace

import numpy as np

from ...algebra.expression import Bound, Expression, Positive, Unknown, constant, squared_distance
from ...algebra.problem import Limit
from ...scenario import tables
from ...util.arrays import Floats
from .. import rotor
from .base import LEG, SMOOTHING, Base, Reader
from .declarations import part, variable

_NO_HEIGHT = 1e-9
"""In metres. It stands for a climb of 0, which has no logarithm."""


def _straight(at: Reader) -> Floats:
    return np.sqrt(at("leg_dx") ** 2 + at("leg_dy") ** 2 + SMOOTHING**2)


def _best_flown(at: Reader) -> Floats:
    """A UAV that may circle flies as near to the speed of least power as its leg and its top speed allow."""
    time = at("leg_time")
    longest = np.sqrt(np.maximum((at("uav.top_speed") * time) ** 2 - at("leg_dz") ** 2, 0))
    return np.asarray(np.maximum(_straight(at), np.minimum(at("uav.loiter_speed") * time, longest)))


class Propulsion(Base):
    @property
    def _craft(self) -> SimpleNamespace:
        return SimpleNamespace(**{it.name: self.given(f"propulsion.{it.name}") for it in fields(tables.Propulsion)})

    blade_power = part(lambda model: rotor.blade_power(model._craft))
    induced_power = part(lambda model: rotor.induced_power(model._craft))

    def propulsion_power(self, squared_speed: Expression | float) -> Expression:
        power: Expression = rotor.level_flight_power(self._craft, squared_speed, (self.blade_power, self.induced_power))
        return power

    @part
    def idle_power(self) -> Expression:
        """At a waypoint. Circling takes less than hovering."""
        return self.propulsion_power(self.given("uav.loiter_speed") ** 2 if self.structure.loiter else 0)

    @variable(
        LEG,
        unit="m",
        symbol="L",
        field=None,
        when=lambda structure: structure.lengthened,
        start=lambda at: _straight(at) + 0.3 * at("hop"),
        default=_best_flown,
        exact=_best_flown,
        reads=("uav.top_speed", "uav.loiter_speed"),
        each_uav=True,
    )
    def leg_flown(self) -> Expression:
        """L, the distance flown over the ground. Circling makes it longer than the leg."""
        return Unknown(self.own("leg_flown"), LEG, Bound(constant(SMOOTHING / 2)), scale=self.hop, auxiliary=True)

    @variable(
        LEG,
        unit="m",
        field=None,
        when=lambda structure: structure.climbs,
        start=lambda at: np.maximum(at("leg_dz"), 0) + 0.03 * at("hop"),
        default=lambda at: np.maximum(at("leg_dz"), 0),
        exact=lambda at: np.maximum(at("leg_dz"), 0),
        each_uav=True,
    )
    def leg_rise(self) -> Expression:
        """The height that a leg gains. Descent gives nothing back."""
        if not self.structure.climbs:
            return (self.leg_dz + squared_distance([self.leg_dz], [0]) ** 0.5) / 2
        return Unknown(self.own("leg_rise"), LEG, Bound(0), scale=self.hop / 10, auxiliary=True)  # type: ignore[arg-type]

    @part
    def squared_ground_speed(self) -> Expression:
        if self.structure.lengthened:
            return self._squared_speed(Positive(self.leg_flown) ** 2)
        return self._squared_speed(self._squared_length(self.leg_dx, self.leg_dy))

    @part
    def leg_power(self) -> Expression:
        return self.propulsion_power(self.squared_ground_speed)

    @part
    def leg_energy(self) -> Expression:
        """A leg at a steady speed, and its climb."""
        rise = Positive(self.leg_rise + _NO_HEIGHT) if self.structure.climbs else self.leg_rise
        return self.leg_time * self.leg_power + self.given("propulsion.weight") * rise

    @part
    def propulsion_energy(self) -> Expression:
        """The legs, and the time at the waypoints."""
        structure = self.structure
        if not structure.has_legs:
            return self.idle_power * self.elapsed
        energy = self.leg_energy.sum(LEG)
        if structure.hovering:
            return energy + self.idle_power * self.over_rounds(self.round_time)
        # In flight, the UAV stays only for the half slot at an end that is not given.
        if not structure.start:
            energy = energy + self.idle_power * self.at_first_slot(self.half_slot_time)
        if not structure.end:
            energy = energy + self.idle_power * self.at_last_slot(self.half_slot_time)
        return energy

    def _propulsion_limits(self) -> Iterator[Limit]:
        if self.structure.lengthened:
            straight = self._squared_length(self.leg_dx, self.leg_dy)
            yield Limit("distance flown", self._within(straight, self.leg_flown), defines=True)
        if self.structure.climbs:
            steepness = 10 * self.given("area.side") / self.hop
            yield Limit("height gained", self.at_most(steepness * (self.leg_dz - self.leg_rise), 0), defines=True)
