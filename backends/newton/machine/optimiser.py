"""Shorten recorded code, and let its temporary arrays share memory.

A basic block is a run of statements with no label, jump or call.
"""

from collections import defaultdict
from itertools import groupby

from .code import Array, Shape, Statement
from .instructions import Op

_CONTROL = {Op.JUMP_UNLESS, Op.CALL, Op.RETURN, Op.PAUSE}
_WITH_ADDEND = {Op.MULTIPLY_ADD, Op.DIVIDE_ADD}
_SUMS = {Op.DOT, Op.TOTAL}
_SCALES_C = {*_WITH_ADDEND, Op.MAXIMUM, Op.MINIMUM, Op.LESS}
_SCALES_A = {*_SCALES_C, *_SUMS, Op.SQRT, Op.LOG, Op.EXP, Op.LARGEST, Op.COMBINE}
_IN_PLACE = {op for op in Op if op <= Op.EXP}

Block = list[Statement]


def optimised(statements: list[Statement]) -> list[Statement]:
    """It also gives each temporary array its `register`."""
    blocks = _blocks(_needed(statements))
    for block in blocks:
        _fuse(block)
    blocks = list(map(_without_copies, _blocks(_needed([one for block in blocks for one in block]))))
    free: dict[Shape, list[Array]] = defaultdict(list)
    for block in blocks:
        _share_memory(block, free)
    return [one for block in blocks for one in block]


def _blocks(statements: list[Statement]) -> list[Block]:
    return [list(block) for _, block in groupby(statements, lambda one: one.out is None or one.op in _CONTROL)]


def _needed(statements: list[Statement]) -> list[Statement]:
    """Without those whose results are never read. It counts the `reads` of each result."""
    for one in statements:
        if one.out is not None:
            one.out.reads = 0
    needed = []
    for one in reversed(statements):
        if one.out is None or one.out.reads or one.out.is_variable:
            needed.append(one)
            for array in (one.a, one.b, one.c):
                if array is not None:
                    array.whole.reads += 1
    return needed[::-1]


def _fuse(block: Block) -> None:
    """Move each factor, product and quotient into the statement that reads it."""
    plain: dict[Array | None, Statement] = {}
    """Those with nothing added, whose operands still hold their values."""
    readers: dict[Array, list[Array | None]] = defaultdict(list)
    for one in block:
        if (source := plain.get(one.a)) and source.b is None and one.op in _SCALES_A:
            one.a, one.k = source.a, one.k * source.k
        if (source := plain.get(one.c)) and source.b is None and one.op in _SCALES_C:
            one.c, one.m = source.a, one.m * source.k
        if (source := plain.get(one.b)) and source.b is None and one.op in _WITH_ADDEND:
            one.b, one.k = source.a, one.k * source.k if one.op is Op.MULTIPLY_ADD else one.k / source.k
        if one.b is None and one.op is Op.MULTIPLY_ADD:
            if _read_once(one.c, plain) and not _read_once(one.a, plain):
                one.a, one.k, one.c, one.m = one.c, one.m, one.a, one.k
            if source := _read_once(one.a, plain):
                one.op, one.a, one.b, one.k = source.op, source.a, source.b, one.k * source.k
        elif one.op in _SUMS and (source := _read_once(one.a, plain)) and source.op is Op.MULTIPLY_ADD:
            # A sum takes its length from a.
            assert one.a is not None and source.a is not None
            pair = (source.a, source.b) if source.a.shape == one.a.shape else (source.b, source.a)
            (one.a, one.b), one.k = pair, one.k * source.k
        if one.out is not None and one.out.is_variable:
            for spoilt in readers.pop(one.out.whole, ()):
                plain.pop(spoilt, None)
        elif one.c is None and one.op in _WITH_ADDEND:
            plain[one.out] = one
            for array in (one.a, one.b):
                if array is not None and array.is_variable:
                    readers[array.whole].append(one.out)


def _read_once(array: Array | None, plain: dict[Array | None, Statement]) -> Statement | None:
    return plain.get(array) if array is not None and array.reads == 1 else None


def _without_copies(block: Block) -> Block:
    """A result that is only copied to a variable is computed there, unless the variable is in use meanwhile."""
    kept: Block = []
    made: dict[Array | None, int] = {}
    touched: dict[Array, int] = {}
    for one in block:
        out, a = one.out, one.a
        if out is not None and out.is_variable and a is not None and a in made and a.reads == 1 and _is_copy(one):
            at = made[a]
            if a.shape == out.shape and touched.get(out.whole, -1) < at + _may_overwrite(kept[at], out):
                kept[at].out, touched[out.whole] = out, at
                continue
        for array in (out, a, one.b, one.c):
            if array is not None and array.is_variable:
                touched[array.whole] = len(kept)
        if not (one.write or out is None or out.is_variable):
            made[out] = len(kept)
        kept.append(one)
    return kept


def _is_copy(one: Statement) -> bool:
    return one.op is Op.MULTIPLY_ADD and one.b is None and one.c is None and one.k == 1


def _may_overwrite(one: Statement, array: Array) -> bool:
    """Whether it reads each entry of the array only in order to compute the same entry of its result."""
    for operand in (one.a, one.b, one.c):
        if operand is not None and operand is not array and operand.whole is array:
            return False
    return one.op in _IN_PLACE and array is array.whole


def _share_memory(block: Block, free: dict[Shape, list[Array]]) -> None:
    """An array that is read in another basic block keeps its memory, since that block may run again."""
    last_reader: dict[Array, Statement] = {}
    reads: dict[Array, int] = defaultdict(int)
    for one in block:
        for array in (one.a, one.b, one.c):
            if array is not None:
                last_reader[array.whole] = one
                reads[array.whole] += 1
    spent: dict[Statement, list[Array]] = defaultdict(list)
    for one in block:
        out, own = one.out, spent.pop(one, ())
        if out is not None and not out.is_variable and reads[out] == out.reads:
            spent[last_reader[out]].append(out)
            for array in own:
                if array.shape == out.shape and _may_overwrite(one, array):
                    out.register, own = array.register, [other for other in own if other is not array]
                    break
            else:
                out.register = free[out.shape].pop() if free[out.shape] else out
        for array in own:
            free[array.shape].append(array.register)
