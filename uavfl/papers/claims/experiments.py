"""Experiments: what is solved for a claim or a figure. Each gives a table whose index labels its rows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...api.solving import solve
from ...model.plan import Plan
from ...results.errors import Unsolved
from ...results.result import Result
from ...scenario.loading import load
from ...scenario.tables import Scenario
from ...studies import sweep
from ...studies.design import design_of, sampling_of
from ...studies.schemes import schemes_of
from ...studies.study_file import study_arguments
from ...twin import Mission, simulate
from ...util.errors import BadInput
from ...util.messages import located, shown, suggestion
from ...util.units import Dimension, parse_quantity

Settings = Mapping[str, Any]


class Run(NamedTuple):
    table: Callable[[Settings, Path], pd.DataFrame]
    """Takes the experiment's keys and the folder of its file. A column's name ends in its SI unit, as in a sweep."""
    keys: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    run: str
    settings: Settings
    folder: Path
    assumes: str
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    def table(self, changes: Settings | None = None, schemes: Collection[object] = ()) -> pd.DataFrame:
        """Solved on first use, and then shared. A change to a table of the settings adds to that table.

        After a change, it may hold only `schemes`, if any are named.
        """
        settings = dict(self.settings)
        for name, value in (changes or {}).items():
            is_merged = isinstance(value, Mapping) and isinstance(settings.get(name), Mapping)
            settings[name] = {**settings[name], **value} if is_merged else value
        if changes and schemes and isinstance(backends := settings.get("backend"), Mapping):
            settings["backend"] = {name: backend for name, backend in backends.items() if name in schemes} or backends
        if (key := repr(settings)) not in self._tables:
            with located(f"experiment {self.name}"):
                self._tables[key] = RUNS[self.run].table(settings, self.folder)
        return self._tables[key]


def _sweep(settings: Settings, folder: Path) -> pd.DataFrame:
    swept = sweep(**study_arguments(settings, folder), jobs=1)
    table = swept.table.assign(upload_share=swept.table["upload_j"] / swept.table["objective_j"])
    return table.set_index(["scenario", *swept.varied, "scheme", "backend", "layout"])


def _iterations(settings: Settings, folder: Path) -> pd.DataFrame:
    """A row for the start and for each iteration of each scheme."""
    tables = {}
    for name, scenario, result in _solved(settings, folder):
        energy, optimum = result.history.objective_j, solve(scenario).objective
        assert optimum is not None
        columns = {"objective_j": energy, "optimum_j": optimum, "optimum_share": optimum / energy}
        columns["decrease_share"] = (energy[0] - energy) / (energy[0] - optimum or np.nan)
        if result.history.uav_m is not None:
            columns |= _places(result.history.uav_m.mean(axis=1), scenario)
        tables[name] = pd.DataFrame(columns)
    return pd.concat(tables, names=["scheme", "iteration"])


def _waypoints(settings: Settings, folder: Path) -> pd.DataFrame:
    """A row for each slot of each scheme."""
    tables = {}
    for name, scenario, result in _solved(settings, folder):
        assert result.plan is not None
        route = result.plan.uav_m
        columns = _places(route, scenario) | {"peak_power_w": result.plan.power_w.max(axis=1)}
        columns["from_first_m"] = np.linalg.norm(route - route[0], axis=1)
        tables[name] = pd.DataFrame(columns, index=range(1, len(route) + 1))
    return pd.concat(tables, names=["scheme", "slot"])


def _programs(settings: Settings, folder: Path) -> pd.DataFrame:
    """A row for each convex program that a paper's own method solves."""
    tables = {}
    for name, _, result in _solved(settings, folder):
        if not (programs := result.details.get("programs")):
            raise BadInput(f"the backend {result.backend} reports no programs; use one of the papers' methods")
        tables[name] = pd.DataFrame(programs, index=range(1, len(programs) + 1))
    return pd.concat(tables, names=["scheme", "program"])


def _missions(settings: Settings, folder: Path) -> pd.DataFrame:
    """A row for each round of each way to fly. The ways are the schemes, and the seeds are the layouts."""

    seeds = settings.get("seeds")
    if not isinstance(seeds, list) or not seeds or len(set(map(repr, seeds))) < len(seeds):
        raise BadInput(f"seeds: expected a list of different whole numbers, got {shown(seeds)}")
    try:
        mission = Mission.of(scenario_of(settings, folder))
    except Unsolved as unsolved:
        raise BadInput(f"there is no plan in whole numbers to fly: {unsolved}") from None
    options = {name: settings[name] for name in ("deviation", "margin") if name in settings}
    table = pd.concat(simulate(mission, seed, **options).table() for seed in seeds)
    table = table.assign(scheme=table["way"], layout=table["seed"], late=table["missed_deadlines"].clip(upper=1))
    slowest = table.groupby(["way", "seed"])["replan_cpu_s"].transform("max")
    return table.assign(slowest_replan_s=slowest.to_numpy()).set_index(["scheme", "layout", "round"])


def _places(points: np.ndarray, scenario: Scenario) -> dict[str, Any]:
    centre = scenario.devices.position[:, :2].mean(axis=0)
    columns = {f"uav_{axis}_m": values for axis, values in zip("xyz", points.T, strict=True)}
    return columns | {"from_centre_m": np.linalg.norm(points[:, :2] - centre, axis=1)}


def scenario_of(settings: Settings, folder: Path) -> Scenario:
    study = study_arguments(
        {name: settings[name] for name in ("scenario", "set", "options") if name in settings}, folder
    )
    return load(study["scenario"], study.get("overrides"))


def scheme_scenarios(settings: Settings, folder: Path) -> dict[str, Scenario]:
    """Each scheme on the scenario's own layout."""
    sampling = sampling_of(None, None, settings.get("seed", 0))
    design = design_of(scenario_of(settings, folder), {}, schemes_of(settings.get("schemes", ())), {}, sampling)
    return {scheme.name: design.firsts[place] for place, scheme in enumerate(design.schemes)}


def _solved(settings: Settings, folder: Path) -> Iterator[tuple[str, Scenario, Result]]:
    scenarios = scheme_scenarios(settings, folder)
    names, backends = list(scenarios), settings.get("backend")
    backends = backends if isinstance(backends, Mapping) else dict.fromkeys(names, backends)
    for name, backend in backends.items():
        if name not in names or not isinstance(backend, str | None):
            raise BadInput(f"backend: expected a name, or one for each scheme; {suggestion(name, names)}")
    for name, backend in backends.items():
        scenario = scenarios[name]
        with located("start"):
            start = _start(settings["start"], scenario) if "start" in settings else None
        try:
            yield name, scenario, solve(scenario, backend, start=start, options=settings.get("options"))
        except Unsolved as unsolved:
            raise BadInput(f"scheme {name} has no plan: {unsolved}") from None


_START: dict[str, Dimension] = {
    "x": "length",
    "y": "length",
    "z": "length",
    "power": "power",
    "cpu": "frequency",
    "eta": "number",
    "uav_power": "power",
}


def _start(given: object, scenario: Scenario) -> Plan:
    """The same values in every slot and for every device."""
    slots, devices, learning = scenario.uav.slots, scenario.devices.count, scenario.learning
    unused = {"eta": learning.local_factor is None, "uav_power": learning.download is None}
    needed = [name for name in _START if not unused.get(name)]
    if not isinstance(given, Mapping) or set(given) != set(needed):
        raise BadInput(f"expected a table with the keys {', '.join(needed)}, got {shown(given)}")
    values = {}
    for name in needed:
        with located(name):
            values[name] = parse_quantity(str(given[name]), _START[name]).si
    return Plan(
        np.tile([values[axis] for axis in "xyz"], (slots, 1)),
        np.full((slots, devices), values["power"]),
        np.full(devices, values["cpu"]),
        values.get("eta"),
        np.full(slots, values["uav_power"]) if "uav_power" in values else None,
    )


_SHARED_KEYS = ("scenario", "set", "schemes", "seed", "options")
RUNS: Mapping[str, Run] = {
    "sweep": Run(_sweep, (*_SHARED_KEYS, "vary", "layouts", "draws", "backends")),
    "iterations": Run(_iterations, (*_SHARED_KEYS, "backend", "start")),
    "waypoints": Run(_waypoints, (*_SHARED_KEYS, "backend", "start")),
    "missions": Run(_missions, ("scenario", "set", "seeds", "deviation", "margin")),
    "programs": Run(_programs, (*_SHARED_KEYS, "backend", "start")),
}
"""The kinds of experiment, by the name that follows `run =` in a claims file."""
