"""A plan from wherever a user keeps it."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..model.plan import Plan
from ..model.plans import checked_plan
from ..scenario.geography import Place, to_degrees, to_metres
from ..scenario.tables import Area, Scenario
from ..util import records
from ..util.errors import BadInput
from ..util.matfiles import Unreadable, readable
from ..util.messages import is_number, shown
from ..util.text import counted
from .result import Result
from .site import Site

PlanSource = Plan | Result | Mapping[str, Any] | str | PathLike[str]


def read_plan(source: PlanSource, scenario: Scenario, *, whole: bool = False) -> Plan:
    """From a Plan, a Result, the JSON object of either, or a JSON or .mat file. The plan keeps its place on earth."""
    if isinstance(source, str | PathLike):
        return records.read(source, lambda data: _plan_in(data, scenario, whole))
    if isinstance(source, Result):
        source = {"status": source.status, "plan": source.plan, "site": source.site}
    return _plan_in(source, scenario, whole)


def _plan_in(data: Any, scenario: Scenario, whole: bool) -> Plan:
    if isinstance(data, Mapping) and not _holds_plan(data):
        data = _struct_in(data)
    site = None
    if isinstance(data, Mapping) and "plan" in data:
        if data["plan"] is None:
            raise BadInput(f"this result holds no plan; its status is {data.get('status')}")
        data, site = data["plan"], data.get("site")
    if isinstance(data, Mapping):
        # MATLAB's jsonencode writes an absent value as [].
        data = {key: value for key, value in data.items() if not (isinstance(value, list) and not value)}
    plan = checked_plan(data, scenario, whole=whole)
    site = vars(site) if isinstance(site, Site) else site
    return _moved(plan, site, scenario.area) if isinstance(site, Mapping) else plan


def _moved(plan: Plan, site: Mapping[str, Any], area: Area) -> Plan:
    """The same places on earth. A result counts from its own centre and ground, and both move with the devices."""
    centre, ground = _numbers(site, "centre_deg", 2), _numbers(site, "ground_m", 1)
    if bool(centre) != bool(area.centre):
        its, ours = ("degrees", "metres") if centre else ("metres", "degrees")
        raise BadInput(
            f"this result is of a site in {its}, but the scenario's devices are in {ours}, so its waypoints cannot be "
            "placed; if they are in the scenario's own metres, give only the result's plan"
        )
    points = plan.uav_m.reshape(-1, 3).copy()
    if area.centre and Place(*centre) != area.centre:
        points[:, :2] = to_metres(area.centre, *to_degrees(Place(*centre), points).T)
    if ground and area.ground is not None:
        points[:, 2] += ground[0] - area.ground
    return replace(plan, uav_m=points.reshape(plan.uav_m.shape))


def _numbers(site: Mapping[str, Any], name: str, count: int) -> list[float]:
    """Empty if they are absent, which MATLAB writes as []."""
    values = [] if site.get(name) is None else np.array(site[name], object).ravel().tolist()
    if len(values) not in (0, count) or not all(is_number(value) and abs(value) < 1e9 for value in values):
        raise BadInput(f"site.{name}: expected {counted(count, 'number')}, got {shown(site[name])}")
    return values


def _holds_plan(data: Any) -> bool:
    return isinstance(data, Mapping) and ("plan" in data or "uav_m" in data)


def _struct_in(variables: Mapping[str, Any]) -> Any:
    """MATLAB's `save` keeps a struct under the name of its variable, beside any others."""
    names = [name for name, value in variables.items() if _holds_plan(value)]
    if len(names) > 1:
        raise BadInput(f"{' and '.join(names)} each hold a plan; keep only one, or call it plan")
    if not names:
        readable([value for value in variables.values() if isinstance(value, Unreadable)])  # It may be an object.
    return variables[names[0]] if names else variables
