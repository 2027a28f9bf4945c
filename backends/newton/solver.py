"""Run the members of a batch through the machine, one after another. No member's answer depends on another."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from time import perf_counter

import numpy as np

from uavfl.algebra.axes import Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.smoothing import SmoothProblem
from uavfl.backend import MOST_TRACED, Options, Run
from uavfl.util.arrays import Floats

from .curvature import Curvature
from .interior import MESSAGES, MOST_LINES, InteriorPoint, settings_of
from .machine.code import Code
from .machine.linker import Program, Template
from .machine.running import Machine, machine_for
from .starting import Start
from .system import System

MOST_SMALL_CELLS = 10_000


class Solver:
    """The code for one problem, of any size."""

    def __init__(self, problem: SmoothProblem) -> None:
        self.system = System(code := Code(), problem)
        self.method, self.curvature = InteriorPoint(self.system), Curvature(self.system)
        self.own_multipliers = self.system.multipliers.part(0, self.system.rows)
        self.template = Template(code)

    def loaded(self, machine: Machine, batch: Batch, points: Floats, multipliers: Floats | None) -> Iterator[int]:
        """Gives each member's number, while the machine holds its values."""
        system = self.system
        parameters, point, own = machine[system.parameters], machine[system.point], machine[self.own_multipliers]
        for member, its_parameters in enumerate(system.parameters_of(batch)):
            parameters[:], point[:] = its_parameters, points[:, member]
            if multipliers is not None:
                own[:] = multipliers[:, member]
            yield member


solver_of = lru_cache(maxsize=256)(Solver)
_small_program, _large_program = lru_cache(maxsize=64)(Program), lru_cache(maxsize=2)(Program)


def program_of(template: Template, sizes: Sizes) -> Program:
    """Few large ones are kept: each holds up to hundreds of megabytes, and takes less than an iteration to link."""
    return (_large_program if sizes.cells > MOST_SMALL_CELLS else _small_program)(template, sizes)


def run(batch: Batch, start: Start, points: Floats, multipliers: Floats | None, options: Options) -> list[Run]:
    solver, members = solver_of(batch.problem), batch.members
    method, begin = solver.method, solver.method.starts[start]
    # A lone member returns after each iteration, for its time and its iterate, and so that Ctrl-C is heard.
    is_traced, iterates = members == 1 and batch.unknowns.size <= MOST_TRACED, []
    settings = settings_of(options, members, lines=1 if members == 1 else MOST_LINES)
    found, found_multipliers = np.empty((members, batch.unknowns.size)), np.empty((members, batch.rows.size))
    log, messages = _Log(), []
    with np.errstate(all="ignore"), machine_for(program_of(solver.template, batch.sizes)) as machine:
        its_settings, history = machine[method.settings], machine[method.history]
        reason, lines = machine[method.reason], machine[method.lines]
        point, own = machine[solver.system.point], machine[solver.own_multipliers]
        for member in solver.loaded(machine, batch, points, multipliers):
            its_settings[:] = settings[member]
            log.begin()
            routine, stop = begin, 0
            while not stop:
                machine.run(routine)
                log.add(history, int(lines.item()))
                if is_traced:
                    iterates.append(point.copy())
                routine, stop = method.resume, int(reason.item())
            found[member], found_multipliers[member] = point, own
            messages.append(MESSAGES[stop - 1])
    ends = zip(found, found_multipliers, log.histories(), messages, strict=True)
    return [Run(*end, iterates=iterates) for end in ends]


class _Log:
    """The histories of all the members, end to end. Lines that come together share their time evenly."""

    def __init__(self) -> None:
        self._values, self._count, self._firsts = bytearray(), 0, list[int]()
        self._clock: list[float] = []
        """A line's number and its seconds, in turn."""

    def begin(self) -> None:
        self._firsts.append(self._count)
        self._clock += self._count - 0.5, 0
        self._began = perf_counter()

    def add(self, history: Floats, lines: int) -> None:
        self._values += history[-2 * lines :].data
        self._count += lines
        self._clock += self._count - 1, perf_counter() - self._began

    def histories(self) -> list[Floats]:
        table = np.empty((self._count, 3))
        table[:, 0] = np.interp(np.arange(self._count), self._clock[::2], self._clock[1::2])
        table[:, 1:] = np.frombuffer(self._values).reshape(-1, 2)
        return [table[first:end] for first, end in pairwise([*self._firsts, self._count])]


def negative_curvature(batch: Batch, points: Floats, multipliers: Floats) -> Floats:
    """See `Backend.negative_curvature`."""
    solver = solver_of(batch.problem)
    with np.errstate(all="ignore"), machine_for(program_of(solver.template, batch.sizes)) as machine:
        members = solver.loaded(machine, batch, points, multipliers)
        return np.stack([solver.curvature.direction(machine, batch) for _ in members], axis=1)
