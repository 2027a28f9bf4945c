"""Run a program in memory of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from uavfl.util.arrays import Floats

from .code import Array, Routine
from .kernel import kernel
from .linker import Program

MOST_KEPT_BYTES = 100e6

_idle: list[Floats] = []


class Machine:
    """No array has a value until it is given one."""

    def __init__(self, program: Program, memory: Floats) -> None:
        assert len(memory) >= program.memory
        self._program, self._kernel, origin = program, kernel(), len(program.constants)
        memory[:origin], self._memory = program.constants, memory[origin:]
        self._table, self._origin = program.table.ctypes.data, self._memory.ctypes.data

    def __getitem__(self, array: Array) -> Floats:
        """A view."""
        return self._memory[self._program.span(array)]

    def run(self, routine: Routine) -> None:
        at = self._kernel(self._table, self._origin, self._program.entries[routine])
        while function := self._program.pauses.get(at):
            function(self._memory)
            at = self._kernel(self._table, self._origin, at + 1)


@contextmanager
def machine_for(program: Program) -> Iterator[Machine]:
    """Its memory is kept for the next one, which then finds the pages mapped."""
    try:
        memory = _idle.pop()
    except IndexError:
        memory = np.empty(0)
        # Once glibc has seen a block this large freed, it keeps smaller ones, and each batch need not map them anew.
        np.empty(30_000_000, np.uint8)
    if len(memory) < program.memory:
        memory = np.zeros(max(program.memory, 2**18) + 8)  # Pages cost nothing until they are used.
        memory = memory[-memory.ctypes.data // 8 % 8 :]  # From the start of a line of the cache.
    yield Machine(program, memory)
    if memory.nbytes <= MOST_KEPT_BYTES and len(_idle) < 4:
        _idle.append(memory)
