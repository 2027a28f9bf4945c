"""What a result keeps of its scenario."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..model.rotor import least_power_speed
from ..scenario.geography import Place, to_degrees
from ..scenario.tables import Scenario
from ..util import records
from ..util.arrays import Floats


@dataclass(frozen=True, eq=False)
class Site:
    """Enough of the scenario to draw a saved result, and to write its waypoints."""

    scenario: str
    size_m: float | None
    """None if the UAV is not confined."""
    device_names: tuple[str, ...]
    devices_m: Floats
    start_m: tuple[float, ...] | None
    end_m: tuple[float, ...] | None
    origin_m: tuple[float, ...] = (0.0, 0.0)
    """The area's south-west corner."""
    ground_m: float | None = None
    """The take-off level above the sea, if heights were given from the sea."""
    centre_deg: tuple[float, ...] | None = None
    """On a site that was given in degrees: the latitude and longitude from which x counts east and y north."""
    no_fly_m: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """A row of x, y and radius for each zone."""
    serve: Literal["hovering", "flying"] | None = field(default=None, metadata=records.OPTIONAL)
    """None where flight takes no time."""
    start_height_m: float | None = field(default=None, metadata=records.OPTIONAL)
    end_height_m: float | None = field(default=None, metadata=records.OPTIONAL)
    """Without its height, the start or the end is level with the waypoint next to it."""
    loiter_radius_m: float | None = field(default=None, metadata=records.OPTIONAL)
    loiter_speed_m_s: float | None = field(default=None, metadata=records.OPTIONAL)
    """At which the UAV circles a waypoint."""
    starts_m: Floats | None = field(default=None, metadata=records.OPTIONAL)
    ends_m: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """In a fleet, a row of x, y and height for each UAV. The fields for one start and one end are the first UAV's."""

    @classmethod
    def of(cls, scenario: Scenario) -> Site:
        devices, uav, area, craft = scenario.devices, scenario.uav, scenario.area, scenario.propulsion
        return cls(
            *(scenario.name, area.size, devices.names, devices.position, uav.start, uav.end),
            *(area.origin, area.ground, area.centre and area.centre[:2]),
            no_fly_m=np.array([(*zone.centre, zone.radius) for zone in scenario.no_fly]) if scenario.no_fly else None,
            serve=uav.serve,
            start_height_m=uav.start_height if uav.serve and uav.start else None,
            end_height_m=uav.end_height if uav.serve and uav.end else None,
            loiter_radius_m=uav.loiter_radius if craft and uav.loiter_radius else None,
            loiter_speed_m_s=least_power_speed(craft, uav.top_speed) if craft and uav.loiter_radius else None,
            starts_m=np.array(uav.starts) if uav.starts else None,
            ends_m=np.array(uav.ends) if uav.ends else None,
        )

    def of_uav(self, index: int) -> Site:
        """With the start and the end of one UAV of a fleet, which counts from 0 here."""
        own: dict[str, Any] = {}
        for key, points in (("start", self.starts_m), ("end", self.ends_m)):
            if points is not None:
                x, y, height = points[index].tolist()
                own |= {f"{key}_m": (x, y), f"{key}_height_m": height if self.serve else None}
        return replace(self, starts_m=None, ends_m=None, **own)

    @property
    def zones(self) -> list[list[float]]:
        return [] if self.no_fly_m is None else self.no_fly_m.reshape(-1, 3).tolist()

    def degrees(self, points: Floats) -> Floats | None:
        """The latitude and longitude of each point, on a site that was given in degrees."""
        if self.centre_deg is None:
            return None
        return to_degrees(Place(*self.centre_deg), points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], 2)
