"""From what the user asked for to checked cases, and from those to chunks of points."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..backend import DEFAULT, Options, find_backend
from ..model.structure import sizes_of
from ..scenario.keys import KEYS, find_key
from ..scenario.loading import by_dotted_key, load
from ..scenario.tables import Scenario
from ..scenario.values import read_value
from ..solving.driver import check_solvable
from ..solving.multistart import chunks, equal_parts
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
# Past a few hundred points batching gains no more, and smaller chunks share out better and lose less when stopped.
_MOST_BATCHED, _MOST_ONE_BY_ONE = 500, 4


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


class Chunk(NamedTuple):
    """Points of one shape for one backend: all that a worker needs."""

    backend: str | None
    options: Options
    points: list[tuple[Case, int]]
    rows: list[int]
    """Their places in the table."""
    drawn: list[int]
    """The places among `points` of those whose whole results are kept, for the map of the schemes' paths."""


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
    if not isinstance(options, Mapping):
        raise BadInput(f"options: expected a mapping from names to values, got {shown(options)}")
    chosen: Sequence[str | None] = listed or [None]
    known = {name: find_backend(name or DEFAULT).defaults for name in chosen}
    untaken = {option: None for option in options if not any(option in its for its in known.values())}
    find_backend(chosen[0] or DEFAULT).options(untaken)
    return {name: {option: options[option] for option in options if option in its} for name, its in known.items()}


def chunks_of(design: Design) -> list[Chunk]:
    """The last digits of a result depend on what it is batched with, so only the design decides the chunks."""

    layouts, drawn_rows, found = design.sampling.size, set(design.drawn_rows), []
    for place, (backend, options) in enumerate(design.backends.items()):
        for group in check_solvable(design.firsts, backend, options):
            points = list(product(group, range(layouts)))
            for rank, part in enumerate(_parts(len(points), backend, design.firsts[group[0]])):
                rows = [(index * len(design.backends) + place) * layouts + layout for index, layout in points[part]]
                its = [(design.cases[index], layout) for index, layout in points[part]]
                drawn = [at for at, row in enumerate(rows) if row in drawn_rows]
                found.append((rank, Chunk(backend, options, its, rows, drawn)))
    # Taking the backends in turn shows a bad option at once, and gives an early measure of each one's speed.
    return [chunk for _, chunk in sorted(found, key=lambda pair: pair[0])]


def _parts(count: int, backend: str | None, scenario: Scenario) -> Iterator[slice]:
    widest = max(part.stop - part.start for part in chunks(count, sizes_of(scenario)))
    return equal_parts(count, min(widest, _MOST_BATCHED if backend in (None, DEFAULT) else _MOST_ONE_BY_ONE))
