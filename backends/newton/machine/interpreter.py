"""The interpreter of `instructions`, as a function for LLVM to compile."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from .instructions import FIELDS, LANES, Op
from .vectors import FLOAT, FLOATS, INTEGER, INTEGERS, Vector

_FIELD, _POINTER = ir.IntType(32), ir.PointerType()
_ROW = ir.ArrayType(_FIELD, len(FIELDS))
_EACH_LANE = ir.Constant(INTEGERS, list(range(LANES)))

_FORMULAS: dict[Op, tuple[str, Callable[..., Vector]]] = {
    Op.MULTIPLY_ADD: ("abckm", lambda a, b, c, k, m: k * a * b + m * c),
    Op.DIVIDE_ADD: ("abckm", lambda a, b, c, k, m: k * a / b + m * c),
    Op.MAXIMUM: ("ackm", lambda a, c, k, m: (k * a).maximum(m * c)),
    Op.MINIMUM: ("ackm", lambda a, c, k, m: (x := k * a).choose("<", y := m * c, x, y)),
    Op.LESS: ("ackm", lambda a, c, k, m: (k * a).choose("<", m * c, 1, 0)),
    Op.WHERE: ("abc", lambda a, b, c: a.choose("==", 0, c, b)),
    Op.SQRT: ("ak", lambda a, k: (k * a).sqrt()),
    Op.LOG: ("ak", lambda a, k: (k * a).log()),
    Op.EXP: ("ackm", lambda a, c, k, m: (k * a).exp(plus=m * c)),
}
"""The fields that each reads, and its result."""

Moving = tuple[Any, Any]
"""An address, and its step in each pass of a loop."""


def source() -> str:
    """Of `run`. Most instructions are of one kind, so its loop does those itself, and calls a function for others."""
    module = ir.Module()
    function = _function(module, "run", INTEGER, _POINTER, _POINTER, INTEGER)
    table, memory, first = function.args
    entry, top, usual, others, pause = (function.append_basic_block() for _ in range(5))
    b = ir.IRBuilder(entry)

    def row_at(number: Any) -> Any:
        return b.gep(table, [number], source_etype=_ROW)

    def number_of(row: Any) -> Any:
        return b.udiv(b.sub(b.ptrtoint(row, INTEGER), b.ptrtoint(table, INTEGER)), INTEGER(4 * len(FIELDS)))

    def go_to(target: Any = None) -> None:
        row.add_incoming(target or b.gep(row, [INTEGER(1)], source_etype=_ROW), b.block)
        b.branch(top)

    row = ir.IRBuilder(top).phi(_POINTER)
    go_to(row_at(first))
    b.position_at_end(top)
    here = _Instruction(b, row, memory)
    b.cbranch(b.icmp_signed("==", op := here.field("op"), INTEGER(0)), usual, others).set_weights([9, 1])

    b.position_at_end(usual)
    here.execute(Op.MULTIPLY_ADD)
    go_to()

    b.position_at_end(others)
    switch = b.switch(op, pause)
    for case in (case for case in Op if Op.MULTIPLY_ADD < case < Op.PAUSE):
        b.position_at_end(function.append_basic_block())
        switch.add_case(INTEGER(case.value), b.block)
        if case is Op.RETURN:
            go_to(row_at(here.index(here.field("a"))))
        elif case is Op.CALL:
            here.store_number(b.sitofp(b.add(number_of(row), INTEGER(1)), FLOAT), here.field("out"))
            go_to(row_at(here.field("b")))
        elif case is Op.JUMP_UNLESS:
            with b.if_then(b.fcmp_ordered("==", here.number(here.field("a")), FLOAT(0))):
                go_to(row_at(here.field("b")))
            go_to()
        elif case is Op.BROADCAST:
            here.store(here.repeated(here.field("a")), here.field("out"))
            go_to()
        else:
            callee = _function(module, case.name, ir.VoidType(), _POINTER, _POINTER)
            callee.linkage = "internal"
            _Instruction(its := ir.IRBuilder(callee.append_basic_block()), *callee.args).execute(case)
            its.ret_void()
            b.call(callee, [row, memory])
            go_to()
    b.position_at_end(pause)
    b.ret(number_of(row))
    return str(module)


def _function(module: Any, name: str, result: Any, *arguments: Any) -> Any:
    function = ir.Function(module, ir.FunctionType(result, arguments), name)
    function.attributes.add("nounwind")
    return function


class _Instruction:
    """Builds the code that executes a row of the table."""

    def __init__(self, builder: Any, row: Any, memory: Any) -> None:
        self._builder, self._row, self._memory = builder, row, memory

    def execute(self, op: Op) -> None:
        others = {
            **dict.fromkeys((Op.REPEAT, Op.TILE), self._widen),
            **dict.fromkeys((Op.GATHER, Op.SCATTER), self._indexed),
            Op.DOT: self._dot,
            Op.TOTAL: self._total,
            Op.LARGEST: self._largest,
            Op.COMBINE: self._combine,
            Op.ADD_ROW: self._add_row,
        }
        others.get(op, self._for_each_entry)(op)

    def _for_each_entry(self, op: Op) -> None:
        b, (names, formula) = self._builder, _FORMULAS[op]
        numbers = {name: self.repeated(self.field(name)) for name in names if name in "km"}
        arrays, count = [name for name in names if name in "abc"], self.field("count")

        def compute(out: Any, *at: Any) -> None:
            self.store(formula(**dict(zip(arrays, map(self._load, at), strict=True)), **numbers), out)

        def loop() -> None:
            with self._loop(count, LANES, self._along("out"), *map(self._moving, arrays)) as (_, *at):
                compute(*at)

        if op is not Op.MULTIPLY_ADD:
            return loop()
        # Half of them are on single numbers, for which setting up a loop would be most of the work.
        with b.if_else(b.icmp_signed("<=", count, INTEGER(LANES))) as (one_vector, more):
            with one_vector:
                compute(*map(self.field, ("out", *arrays)))
            with more:
                return loop()

    def _widen(self, op: Op) -> None:
        count, source = self.field("count"), self.field("a")
        with self._loop(self.field("rows"), 1, (self.field("out"), count), (source, INTEGER(1))) as (_, row, entry):
            value = self.repeated(entry) if op is Op.REPEAT else None
            with self._loop(count, LANES) as (j,):
                self.store(value or self._load(source, j), row, j)

    def _dot(self, _: Op) -> None:
        b, step, out = self._builder, self.field("c_step"), (self.field("out"), INTEGER(1))
        factor = b.fdiv(self.number(self.field("k")), self.number(self.field("c")))
        with self._loop(self.field("rows"), 1, out, self._moving("a"), self._moving("b")) as (_r, at, left, right):
            total = self._reduce(Vector.__add__, 0, [(left, INTEGER(LANES)), (right, step)], Vector.__mul__)
            self.store_number(b.fmul(factor, b.extract_element(total.value, _FIELD(0))), at)

    def _total(self, _: Op) -> None:
        total = self._reduce(Vector.__add__, 0, [self._along("a"), self._moving("b")], Vector.__mul__)
        self.store(self.repeated(self.field("k")) * total, self.field("out"))

    def _largest(self, _: Op) -> None:
        k = self.repeated(self.field("k"))
        self.store(self._reduce(Vector.maximum, -math.inf, [self._along("a")], k.__mul__), self.field("out"))

    def _reduce(
        self, join: Callable[..., Vector], empty: float, operands: Sequence[Moving], term: Callable[..., Vector]
    ) -> Vector:
        """The result is in every lane. The last vector may reach past the end, so each lane counts what is left."""
        b, count = self._builder, self.field("count")
        before, first = b.block, b.sub(_EACH_LANE, self._in_every_lane(count))
        with self._loop(count, LANES, *operands) as (_, *at):
            so_far, beyond = b.phi(FLOATS), b.phi(INTEGERS)
            inside = b.icmp_signed("<", beyond, ir.Constant(INTEGERS, None))
            total = join(term(*map(self._load, at)).masked(inside, empty), Vector(b, so_far))
            so_far.add_incoming(ir.Constant(FLOATS, [float(empty)] * LANES), before)
            so_far.add_incoming(total.value, b.block)
            beyond.add_incoming(first, before)
            beyond.add_incoming(b.add(beyond, ir.Constant(INTEGERS, [LANES] * LANES)), b.block)
        for power in range(LANES.bit_length() - 1):
            total = join(total, total.swapped(2**power))
        return total

    def _combine(self, _: Op) -> None:
        """LANES rows at once, as each pass over `out` must wait for the last. Past the end, a row has no weight."""
        b, rows, moving = self._builder, self.field("rows"), list(map(self._moving, "abc"))
        k, last = self.repeated(self.field("k")), b.sub(rows, INTEGER(1))
        with self._loop(rows, LANES) as (r,):
            group = [b.add(r, INTEGER(lane)) for lane in range(LANES)]
            group = [b.select(b.icmp_signed("<", row, last), row, last) for row in group]
            weights, sources, divisors = ([b.add(at, b.mul(row, step)) for row in group] for at, step in moving)
            inside = b.icmp_signed("<", _EACH_LANE, self._in_every_lane(b.sub(rows, r)))
            factors = (k * self._gathered(weights) / self._gathered(divisors)).masked(inside, 0)
            self._add_rows([factors.lane(lane) for lane in range(LANES)], sources)

    def _add_row(self, _: Op) -> None:
        k, weight, divisor = (self.repeated(self.field(name)) for name in "kac")
        self._add_rows([k * weight / divisor], [self.field("b")])

    def _add_rows(self, factors: Sequence[Vector], rows: Sequence[Any]) -> None:
        out = self.field("out")
        with self._loop(self.field("count"), LANES) as (j,):
            terms = [factor * self._load(row, j) for factor, row in zip(factors, rows, strict=True)]
            self.store(sum(terms[1:], terms[0]) + self._load(out, j), out, j)

    def _indexed(self, op: Op) -> None:
        b, (out, values, sources, targets) = self._builder, map(self.field, ("out", "a", "b", "c"))
        k = self.number(self.field("k"))
        with self._loop(self.field("count"), 1) as (j,):
            value = self.number(values, self.index(sources, j))
            if op is Op.GATHER:
                self.store_number(value, out, j)
            else:
                target = self.index(targets, j)
                self.store_number(b.fadd(self.number(out, target), b.fmul(k, value)), out, target)

    @contextmanager
    def _loop(self, count: Any, step: int, *moving: Moving) -> Iterator[list[Any]]:
        """It runs at least once. It gives the index, and each address."""
        b, before = self._builder, self._builder.block
        b.branch(body := b.append_basic_block())
        b.position_at_end(body)
        moving = ((INTEGER(0), INTEGER(step)), *moving)
        counters = [b.phi(INTEGER) for _ in moving]
        yield counters
        following = [b.add(counter, its_step) for counter, (_, its_step) in zip(counters, moving, strict=True)]
        for counter, (first, _), its_next in zip(counters, moving, following, strict=True):
            counter.add_incoming(first, before)
            counter.add_incoming(its_next, b.block)
        b.cbranch(b.icmp_signed("<", following[0], count), body, after := b.append_basic_block())
        b.position_at_end(after)

    def field(self, name: str) -> Any:
        b = self._builder
        return b.sext(b.load(b.gep(self._row, [INTEGER(FIELDS.index(name))], source_etype=_FIELD), typ=_FIELD), INTEGER)

    def _moving(self, name: str) -> Moving:
        return self.field(name), self.field(f"{name}_step")

    def _along(self, name: str) -> Moving:
        return self.field(name), INTEGER(LANES)

    # In these, an address is given as the terms of a sum.

    def _pointer(self, address: Sequence[Any]) -> Any:
        pointer = self._memory
        for term in address:
            pointer = self._builder.gep(pointer, [term], source_etype=FLOAT)
        return pointer

    def number(self, *address: Any) -> Any:
        return self._builder.load(self._pointer(address), typ=FLOAT)

    def index(self, *address: Any) -> Any:
        return self._builder.fptosi(self.number(*address), INTEGER)

    def repeated(self, *address: Any) -> Vector:
        return Vector(self._builder, self._in_every_lane(self.number(*address)))

    def _load(self, *address: Any) -> Vector:
        return Vector(self._builder, self._builder.load(self._pointer(address), align=8, typ=FLOATS))

    def _gathered(self, addresses: Sequence[Any]) -> Vector:
        vector = ir.Constant(FLOATS, ir.Undefined)
        for lane, address in enumerate(addresses):
            vector = self._builder.insert_element(vector, self.number(address), _FIELD(lane))
        return Vector(self._builder, vector)

    def store(self, vector: Vector, *address: Any) -> None:
        self.store_number(vector.value, *address)

    def store_number(self, value: Any, *address: Any) -> None:
        self._builder.store(value, self._pointer(address), align=8)

    def _in_every_lane(self, value: Any) -> Any:
        b, unset = self._builder, ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
        zeros = ir.Constant(ir.VectorType(_FIELD, LANES), None)
        return b.shuffle_vector(b.insert_element(unset, value, _FIELD(0)), unset, zeros)
