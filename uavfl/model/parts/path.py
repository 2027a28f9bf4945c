"""Where the UAV is, and the legs that it flies: from the start, between the waypoints, and to the end."""

from __future__ import annotations

from collections.abc import Iterator

from ...algebra.expression import Bound, Expression, Unknown, squared_distance, where
from ...algebra.problem import Limit
from .base import SLOT, Base
from .declarations import part, variable


def _waypoint(axis: str) -> variable:
    """One coordinate of the waypoints. Its start comes from the initial paths in `solving`."""
    key, lowest, highest = (
        ("uav.altitude", "uav.altitude.lowest", "uav.altitude.highest")
        if axis == "z"
        else ("area.size", f"area.origin.{axis}", f"area.far_corner.{axis}")
    )

    def bound(model: Base, edge: str) -> Bound | None:
        return None if axis != "z" and model.structure.unconfined else Bound(model.given(edge), key)

    @variable(
        SLOT,
        unit="m",
        symbol=axis,
        signed=True,
        field="uav_m",
        lower=lambda model: bound(model, lowest),
        upper=lambda model: bound(model, highest),
        fixed=lambda model: Bound(model.given(f"uav.path.{axis}"), "uav.path") if model.structure.path_pinned else None,
        groups=("path", "altitude") if axis == "z" else ("path",),
        each_uav=True,
    )
    def coordinate(model: Base) -> Expression:
        structure, name = model.structure, f"uav_{axis}"
        if structure.altitude_pinned if axis == "z" else structure.path_pinned:
            return model.given(f"uav.path.{axis}" if structure.path_pinned else lowest)
        offset = None if axis == "z" else model.given(lowest)
        return Unknown(
            model.own(name),
            model.per_slot,
            bound(model, lowest),
            bound(model, highest),
            model.given("area.side"),
            offset,
        )

    return coordinate


def _leg_parts(axis: str) -> tuple[part, part, part]:
    """Along one axis: where each leg begins, where it ends, and how far it moves the UAV."""

    def at_end(model: Path, key: str, mask: str) -> Expression:
        waypoints = (model.at_leg_start if key == "start" else model.at_leg_end)(getattr(model, f"uav_{axis}"))
        terminal = model._terminal(key, axis) if getattr(model.structure, key) else None
        return where(model.given(mask), terminal, waypoints) if terminal else waypoints

    return (
        part(lambda model: at_end(model, "start", "legs.from_start")),
        part(lambda model: at_end(model, "end", "legs.to_end")),
        part(lambda model: getattr(model, f"leg_end_{axis}") - getattr(model, f"leg_start_{axis}")),
    )


class Path(Base):
    uav_x = _waypoint("x")
    uav_y = _waypoint("y")
    uav_z = _waypoint("z")

    def _terminal(self, key: str, axis: str) -> Expression | None:
        """A coordinate of the start or the end. Where legs take no time, their heights play no part."""
        if axis == "z":
            return self.given(f"uav.{key}_height") if self.structure.timed_legs else None
        return self.given(f"uav.{key}.{axis}")

    leg_start_x, leg_end_x, leg_dx = _leg_parts("x")
    leg_start_y, leg_end_y, leg_dy = _leg_parts("y")
    leg_start_z, leg_end_z, leg_dz = _leg_parts("z")

    def _step(self) -> tuple[Expression, Expression]:
        """The move over the ground that `uav.max_step` limits."""
        return self.leg_dx, self.leg_dy

    def _path_limits(self) -> Iterator[Limit]:
        if self.structure.step_limit and self.structure.has_legs:
            # A leg is often exactly 0 long, which has no logarithm. Lifting one end by the limit gives
            # (length² + limit²) / (2 · limit²), which is positive, and near 1 equals length / limit.
            step, move = self.given("uav.max_step"), self._step()
            lifted = squared_distance((*move, step), (0, 0, 0))
            yield Limit("uav.max_step", lifted / (2 * step**2), squared_distance(move, (0, 0)) ** 0.5 / step)
