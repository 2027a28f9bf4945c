"""Shorten recorded code, and let its temporary arrays share memory.

A basic block is a run of statements with no label, jump or call.
"""

from collections import Counter, defaultdict
from itertools import groupby

from .code import Array, Shape, Statement
from .instructions import Op

_CONTROL = {Op.JUMP_UNLESS, Op.CALL, Op.RETURN, Op.PAUSE}
_WITH_ADDEND = {Op.MULTIPLY_ADD, Op.DIVIDE_ADD}
_SCALES_C = {*_WITH_ADDEND, Op.MAXIMUM, Op.MINIMUM, Op.LESS}
_SCALES_A = {*_SCALES_C, Op.SQRT, Op.LOG, Op.EXP, Op.DOT, Op.TOTAL, Op.LARGEST, Op.COMBINE}
_IN_PLACE = {op for op in Op if op <= Op.EXP}


def optimised(statements: list[Statement]) -> tuple[list[Statement], dict[Array, Array]]:
    """The statements, and for each temporary array the first one that had its memory."""
    uses: Counter[Array] = Counter()
    statements = _needed(statements, uses)
    for block in _blocks(statements):
        _fuse(block, uses)
    statements = _needed(statements, uses := Counter())
    blocks = [_without_copies(block, uses) for block in _blocks(statements)]
    return [one for block in blocks for one in block], _registers(blocks, uses)


def _reads(statement: Statement) -> list[Array]:
    return [one.whole for one in (statement.a, statement.b, statement.c) if one is not None]


def _blocks(statements: list[Statement]) -> list[list[Statement]]:
    return [list(block) for _, block in groupby(statements, lambda one: one.out is None or one.op in _CONTROL)]


def _needed(statements: list[Statement], uses: Counter[Array]) -> list[Statement]:
    """Without those whose results are never read. It counts the reads of each array."""
    needed = []
    for statement in reversed(statements):
        if (out := statement.out) is None or out.is_variable or out in uses:
            needed.append(statement)
            for array in _reads(statement):
                uses[array] += 1
    return needed[::-1]


def _fuse(block: list[Statement], uses: Counter[Array]) -> None:
    """Move each factor, product and quotient into the statement that reads it."""
    plain: dict[Array | None, Statement] = {}
    """Those with nothing added, whose operands still hold their values."""
    readers: dict[Array, list[Array | None]] = defaultdict(list)
    for one in block:
        if one.op in _SCALES_A and (source := plain.get(one.a)) and source.b is None:
            one.a, one.k = source.a, one.k * source.k
        if one.op in _SCALES_C and (source := plain.get(one.c)) and source.b is None:
            one.c, one.m = source.a, one.m * source.k
        if one.op in _WITH_ADDEND and (source := plain.get(one.b)) and source.b is None:
            one.b, one.k = source.a, one.k * source.k if one.op is Op.MULTIPLY_ADD else one.k / source.k
        if one.b is None and one.out is not None and one.op in (Op.MULTIPLY_ADD, Op.DOT, Op.TOTAL):
            _absorb(one, plain, uses)
        if one.out is not None and one.out.is_variable:
            for spoilt in readers.pop(one.out.whole, ()):
                plain.pop(spoilt, None)
        elif one.op in _WITH_ADDEND and one.c is None:
            plain[one.out] = one
            for array in (one.a, one.b):
                if array is not None and array.is_variable:
                    readers[array.whole].append(one.out)


def _absorb(one: Statement, plain: dict[Array | None, Statement], uses: Counter[Array]) -> None:
    def is_free(array: Array | None) -> bool:
        return array is not None and array in plain and uses[array] == 1

    if one.op is not Op.MULTIPLY_ADD:
        # A sum takes its length from a.
        if is_free(one.a) and (source := plain[one.a]).op is Op.MULTIPLY_ADD:
            assert one.a is not None and source.a is not None
            pair = (source.a, source.b) if source.a.shape == one.a.shape else (source.b, source.a)
            (one.a, one.b), one.k = pair, one.k * source.k
        return
    if is_free(one.c) and not is_free(one.a):
        one.a, one.k, one.c, one.m = one.c, one.m, one.a, one.k
    if is_free(one.a):
        source = plain[one.a]
        one.op, one.a, one.b, one.k = source.op, source.a, source.b, one.k * source.k


def _without_copies(block: list[Statement], uses: Counter[Array]) -> list[Statement]:
    """A result that is only copied to a variable is computed there, unless the variable is in use meanwhile."""
    kept: list[Statement] = []
    made: dict[Array | None, int] = {}
    touched: dict[Array, int] = {}
    for one in block:
        is_copy = one.op is Op.MULTIPLY_ADD and one.b is None and one.c is None and one.k == 1
        if is_copy and one.a in made and one.out is not None and one.a is not None and uses[one.a] == 1:
            at, whole = made[one.a], one.out.whole
            if one.a.shape == one.out.shape and touched.get(whole, -1) < at + _may_overwrite(kept[at], one.out):
                kept[at].out, touched[whole] = one.out, at
                continue
        for array in _reads(one):
            touched[array] = len(kept)
        if one.out is not None and one.out.is_variable:
            touched[one.out.whole] = len(kept)
        elif not one.write:
            made[one.out] = len(kept)
        kept.append(one)
    return kept


def _may_overwrite(statement: Statement, array: Array) -> bool:
    operands = (one for one in (statement.a, statement.b, statement.c) if one is not None)
    return (
        statement.op in _IN_PLACE and array is array.whole and all(x is array or x.whole is not array for x in operands)
    )


def _registers(blocks: list[list[Statement]], uses: Counter[Array]) -> dict[Array, Array]:
    """An array that is read in another basic block keeps its memory, since that block may run again."""
    registers: dict[Array, Array] = {}
    free: dict[Shape, list[Array]] = defaultdict(list)
    for block in blocks:
        reads = list(map(_reads, block))
        left = Counter(array for its in reads for array in its)
        local: set[Array] = set()
        for one, its in zip(block, reads, strict=True):
            spent = []
            for array in its:
                left[array] -= 1
                if not left[array] and array in local:
                    spent.append(registers[array])
            in_place = one.out is not None and all(_may_overwrite(one, x) for x in its if x in local)
            for register in spent if in_place else ():
                free[register.shape].append(register)
            if (out := one.out) is not None and not out.is_variable and left[out] == uses[out]:
                registers[out] = free[out.shape].pop() if free[out.shape] else out
                local.add(out)
            for register in () if in_place else spent:
                free[register.shape].append(register)
    return registers
