"""The machine of newton checks no address, so this checks its whole table."""

from bisect import bisect
from unittest.mock import patch

from uavfl_backends.newton.machine.instructions import LANES, Op, padded
from uavfl_backends.newton.machine.linker import Linker, Program


def checked_program(template, sizes):
    """Whatever an instruction writes, and whatever it reads and uses, must lie within one allocation."""
    firsts = set()

    def noting(method):
        def noted(link, wanted):
            firsts.add(first := method(link, wanted))
            return first

        return noted

    with patch.multiple(Linker, allocate=noting(Linker.allocate), constant=noting(Linker.constant)):
        program = Program(template, sizes)
    edges = sorted({*firsts, program.memory - len(program.constants) - LANES})
    for row in program.table.tolist():
        for first, count in _runs(program.constants, *row):
            is_inside = 0 < bisect(edges, first) == bisect(edges, first + count - 1) < len(edges)
            # `Linker.fill`, whose c and m are one constant, may take several whole allocations at once.
            assert is_inside or (row[4] == row[6] and {first, first + count} <= {*edges}), (Op(row[0]), row)
    return program


def _runs(constants, op, out, a, b, c, _k, _m, count, rows, a_step, b_step, c_step):
    """The first address and the length of each run of memory that an instruction touches."""

    def along(first, step):
        return first, count if step else LANES

    def over_rows(first, step, length):
        return first, (rows - 1) * step + length

    def indexed(first, table):
        """With 0 as the first, the table holds addresses, which may be in any allocation."""
        indices = constants[len(constants) + table :][:count]
        return [(table, count), (first, int(indices.max()) + 1) if first else (int(indices.max()), 1)]

    if op <= Op.EXP:
        return [(out, padded(count)), along(a, a_step), along(b, b_step), along(c, c_step)]
    match op:
        case Op.REPEAT | Op.TILE:
            return [over_rows(out, count, padded(count)), (a, rows if op == Op.REPEAT else count)]
        case Op.BROADCAST | Op.TOTAL | Op.LARGEST:
            return [(out, LANES), *([(a, count), along(b, b_step)] if count else [])]
        case Op.DOT:
            return [(out, rows), over_rows(a, a_step, count), over_rows(b, b_step, count if c_step else LANES)]
        case Op.COMBINE | Op.ADD_ROW:
            return [(out, padded(count)), over_rows(a, a_step, 1), over_rows(b, b_step, count), over_rows(c, c_step, 1)]
        case Op.GATHER:
            return [(out, count), *indexed(a, b)]
        case Op.SCATTER:
            return indexed(a, b) + indexed(out, c)
    return []
