"""From what the user asked for to checked cases."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..api.comparison import shared_out
from ..backend import DEFAULT, Options
from ..scenario.keys import KEYS, find_key
from ..scenario.loading import by_dotted_key, load
from ..scenario.tables import Scenario
from ..scenario.values import read_value
from ..util.errors import BadInput
from ..util.files import is_file
from ..util.messages import check_whole, located, shown
from .axes import MAX_CASES, Axis, axis_of, values_of
from .caveats import caveat
from .schemes import Scheme
from .variants import PLACING_KEYS, in_metres, inputs_of, layout_values, resized

Source = str | os.PathLike[str] | Mapping[str, object] | Scenario

MAX_POINTS = 1_000_000
MAX_HELD_DEVICES = 10_000_000
"""Over all cases. Each device takes about 100 bytes."""
MOST_DRAWN = 21
"""The most lines in one figure."""


class Sampling(NamedTuple):
    size: int
    new_layouts: bool
    """If not, only the schemes' draws differ."""
    seed: int


class Case(NamedTuple):
    """One combination of values under one scheme."""

    scenario: Scenario
    scheme: Scheme
    sampling: Sampling

    def variant(self, layout: int) -> tuple[Scenario, dict[str, float]]:
        """The scenario of one point, and what was drawn for it."""
        _, new_layouts, seed = self.sampling
        placing = layout_values(self.scenario, seed, layout) if new_layouts else {}
        return self.scheme.applied(self.scenario, placing, seed, layout)


@dataclass(frozen=True, eq=False)
class Design:
    """The table's rows run over the axes, the schemes, the backends and, fastest, the layouts."""

    scenario: Scenario
    axes: list[Axis]
    schemes: list[Scheme]
    backends: dict[str | None, Options]
    sampling: Sampling
    cases: list[Case]
    firsts: list[Scenario]
    """Each case on its first layout."""
    caveats: list[str]
    """For each case, how its problem differs from that of the reference scheme."""

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = (len(axis.values) for axis in self.axes)
        return *sizes, len(self.schemes), len(self.backends), self.sampling.size

    @property
    def drawn_rows(self) -> list[int]:
        """Each of several schemes on the first backend and layout, at the middle value of each varied key."""
        middle = [(len(axis.values) - 1) // 2 for axis in self.axes]
        schemes = range(len(self.schemes) if 1 < len(self.schemes) <= MOST_DRAWN else 0)
        return [int(np.ravel_multi_index((*middle, scheme, 0, 0), self.shape)) for scheme in schemes]


def base_of(
    source: Source, overrides: Mapping[str, object], vary: Mapping[str, object], model: type | None
) -> Scenario:
    """The scenario that is varied. It need not be complete without the varied keys, as every point has those."""
    try:
        return load(source, overrides, model=model)
    except BadInput:
        firsts = {name: its[0] for name, its in _values(vary).items() if name != "devices.count"}
        is_pipe = isinstance(source, str | os.PathLike) and is_file(Path(source)) and not Path(source).is_file()
        if not firsts or is_pipe:
            raise
    return load(source, by_dotted_key(overrides) | firsts, model=model)


def _values(vary: Mapping[str, object]) -> dict[str, list[object]]:
    values = {}
    for name, given in by_dotted_key(vary).items():
        key = find_key(name)
        with located(name):
            values[name] = values_of(key, given)
    return values


def design_of(
    scenario: Scenario,
    vary: Mapping[str, object],
    schemes: list[Scheme],
    backends: dict[str | None, Options],
    sampling: Sampling,
) -> Design:
    inputs_of(scenario)
    values = _values(vary)
    count = math.prod(map(len, values.values())) * len(schemes)
    _refuse_beyond(count, MAX_CASES, "combinations of values and schemes")
    _refuse_beyond(count * len(backends) * sampling.size, MAX_POINTS, "points")
    _refuse_clashes(list(values), schemes, sampling)
    axes = []
    for name, its in values.items():
        with located(name):
            axes.append(axis_of(find_key(name), its))
    caveats: list[str] = []
    cases, firsts, held = [], [], 0
    for *combination, scheme in product(*values.values(), schemes):
        overrides = dict(zip(values, combination, strict=True))
        assert isinstance(scheme, Scheme)
        with located(", ".join([f"scheme {scheme.name}", *(f"{name}={at}" for name, at in overrides.items())])):
            ends = [
                _varied(scenario, overrides | scheme.at_ends(end), sampling) for end in range(1 + bool(scheme.uniform))
            ]
            ends = [in_metres(end) if sampling.new_layouts or scheme.words else end for end in ends]
            cases.append(Case(ends[0], scheme, sampling))
            firsts.append(cases[-1].variant(0)[0])
            variants = [firsts[-1]]
            if scheme.uniform and not scheme.functions:
                variants += [Case(end, replace(scheme, uniform={}), sampling).variant(0)[0] for end in ends]
        reference = firsts[len(caveats) - len(caveats) % len(schemes)]
        caveats.append("" if scheme is schemes[0] else caveat(reference, variants))
        held += firsts[-1].devices.count
        if held > MAX_HELD_DEVICES:
            raise BadInput(f"the study's combinations hold over {MAX_HELD_DEVICES:,} devices in all; split it up")
    for number, scheme in enumerate(schemes):
        if "search.method" in scheme.keys and not any(one.has_assignment for one in firsts[number :: len(schemes)]):
            raise BadInput(
                f"scheme {scheme.name}: there is nothing to choose, as one UAV serves every device in every round; "
                "give uav.count or learning.devices_per_round"
            )
    return Design(scenario, axes, schemes, backends, sampling, cases, firsts, caveats)


def _refuse_beyond(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise BadInput(f"the study has {count:,} {noun}, and the limit is {limit:,}; split it up")


def _refuse_clashes(varied: list[str], schemes: list[Scheme], sampling: Sampling) -> None:
    """A value that something else replaces would label rows that it had no part in."""
    for scheme in schemes:
        for name in [*varied, *scheme.keys]:
            if name in varied and name in scheme.keys:
                raise BadInput(f"{name} is varied, but the scheme {scheme.name} sets it too; keep one of the two")
            if name in PLACING_KEYS and sampling.new_layouts:
                raise BadInput(f"{name} would have no effect, as layouts place the devices; keep one of the two")
        if "devices.count" in [*scheme.uniform, *scheme.functions]:
            raise BadInput(f"scheme {scheme.name}: devices.count cannot be drawn; vary it instead")


def _varied(scenario: Scenario, overrides: dict[str, object], sampling: Sampling) -> Scenario:
    count = overrides.get("devices.count")
    if count is None or "devices.file" in overrides:
        return load(scenario, overrides)
    if not sampling.new_layouts and "devices.count" not in inputs_of(scenario).values:
        raise BadInput("another devices.count needs new positions, so give a number of layouts")
    others = {name: value for name, value in overrides.items() if name != "devices.count"}
    return load(resized(scenario, read_value(KEYS["devices.count"], count)), others)


def sampling_of(layouts: int | None, draws: int | None, seed: int) -> Sampling:
    if layouts is not None and draws is not None:
        raise BadInput("give layouts or draws, not both: every layout has draws of its own")
    for name, count in (("layouts", layouts), ("draws", draws)):
        if count is not None:
            check_whole(name, count, 1)
    check_whole("seed", seed, 0)
    return Sampling(int(layouts or draws or 1), layouts is not None, int(seed))


def backends_of(names: str | Sequence[str], options: Options) -> dict[str | None, Options]:
    """Each backend with those of the options that it takes. None is the default, which may fall back."""
    listed = [names] if isinstance(names, str) else names
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise BadInput(f"backends: expected names, got {shown(names)}")
    chosen: Sequence[str | None] = listed or [None]
    return dict(zip(chosen, shared_out(options, [name or DEFAULT for name in chosen]), strict=True))
