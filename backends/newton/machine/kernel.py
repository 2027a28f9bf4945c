"""The interpreter of `instructions`, which LLVM compiles for this processor on first use."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from llvmlite import binding, ir

from .instructions import FIELDS, LANES, Op
from .vectors import FLOAT, FLOATS, INTEGER, INTEGERS, Vector

_FIELD, _POINTER = ir.IntType(32), ir.PointerType()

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


@cache
def kernel() -> Callable[[int, int, int], int]:
    """(where the instructions are, where address 0 is, the first to run) -> the number of the PAUSE that it met."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = ""
    with suppress(RuntimeError):  # On some systems LLVM knows them only from the processor's name.
        features = binding.get_host_cpu_features().flatten()
    target = binding.Target.from_default_triple().create_target_machine(binding.get_host_cpu_name(), features, opt=1)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(_module())), target)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    function: Any = signature(engine.get_function_address("run"))
    function.engine = engine  # It owns the machine code.
    return function  # type: ignore[no-any-return]


def _module() -> Any:
    """Most instructions are of one kind, so the main loop does those itself, and calls a function for any other."""
    module = ir.Module()
    function = _function(module, "run")
    table, memory, first = function.args
    entry, top, usual, others, pause = (function.append_basic_block() for _ in range(5))
    b = ir.IRBuilder(entry)
    b.branch(top)

    b.position_at_end(top)
    number = b.phi(INTEGER)
    number.add_incoming(first, entry)
    row = b.gep(table, [number], source_etype=ir.ArrayType(_FIELD, len(FIELDS)))
    here, following = _Instruction(b, row, memory), b.add(number, INTEGER(1))
    b.cbranch(b.icmp_signed("==", op := here.field("op"), INTEGER(0)), usual, others).set_weights([9, 1])

    def go_to(target: Any) -> None:
        number.add_incoming(target, b.block)
        b.branch(top)

    b.position_at_end(usual)
    here.execute(Op.MULTIPLY_ADD)
    go_to(following)

    b.position_at_end(others)
    switch = b.switch(op, pause)
    for case in (case for case in Op if Op.MULTIPLY_ADD < case < Op.PAUSE):
        b.position_at_end(function.append_basic_block())
        switch.add_case(INTEGER(case.value), b.block)
        if case is Op.RETURN:
            go_to(here.index(here.pointer("a")))
        elif case is Op.CALL:
            b.store(b.sitofp(following, FLOAT), here.pointer("out"))
            go_to(here.field("b"))
        elif case is Op.JUMP_UNLESS:
            with b.if_then(b.fcmp_ordered("==", here.scalar(here.pointer("a")), FLOAT(0))):
                go_to(here.field("b"))
            go_to(following)
        else:
            its = ir.IRBuilder((callee := _function(module, case.name)).append_basic_block())
            _Instruction(its, *callee.args[:2]).execute(case)
            its.ret(callee.args[2])
            go_to(b.call(callee, [row, memory, following]))
    b.position_at_end(pause)
    b.ret(number)
    return module


def _function(module: Any, name: str) -> Any:
    function = ir.Function(module, ir.FunctionType(INTEGER, [_POINTER, _POINTER, INTEGER]), name)
    function.attributes.add("nounwind")
    return function


class _Instruction:
    """Builds the code that executes a row of the table."""

    def __init__(self, builder: Any, row: Any, memory: Any) -> None:
        self._builder, self._row, self._memory = builder, row, memory

    def execute(self, op: Op) -> None:
        others = {
            **dict.fromkeys((Op.REPEAT, Op.TILE), self._widen),
            **dict.fromkeys((Op.DOT, Op.TOTAL), self._dot),
            **dict.fromkeys((Op.GATHER, Op.SCATTER), self._indexed),
            Op.LARGEST: self._largest,
            Op.COMBINE: self._combine,
        }
        others.get(op, self._for_each_entry)(op)

    def _for_each_entry(self, op: Op) -> None:
        names, formula = _FORMULAS[op]
        numbers = {name: self._repeated(self.pointer(name)) for name in names if name in "km"}
        arrays = {name: self._moving(name) for name in names if name in "abc"}
        with self._loop(self.field("count"), LANES, self._along("out"), *arrays.values()) as (_, out, *at):
            self._store(formula(**dict(zip(arrays, map(self._load, at), strict=True)), **numbers), out)

    def _widen(self, op: Op) -> None:
        count, source = self.field("count"), self.pointer("a")
        with self._loop(self.field("rows"), 1, (self.pointer("out"), count)) as (r, row):
            value = self._repeated(self._at(source, r)) if op is Op.REPEAT else None
            with self._loop(count, LANES) as (j,):
                self._store(value or self._load(self._at(source, j)), self._at(row, j))

    def _dot(self, op: Op) -> None:
        b, step, out = self._builder, self.field("c_step"), self.pointer("out")
        factor = self._repeated(self.pointer("k")) / self._repeated(self.pointer("c"))
        with self._loop(self.field("rows"), 1, self._moving("a"), self._moving("b")) as (r, left, right):
            moving = (left, INTEGER(LANES)), (right, step)
            total = factor * self._reduce(Vector.__add__, 0, moving, lambda x, y: x * y)
            if op is Op.TOTAL:
                self._store(total, out)
            else:
                b.store(b.extract_element(total.value, _FIELD(0)), self._at(out, r))

    def _largest(self, _: Op) -> None:
        k = self._repeated(self.pointer("k"))
        self._store(self._reduce(Vector.maximum, -math.inf, [self._along("a")], lambda x: k * x), self.pointer("out"))

    def _reduce(self, join: Callable[..., Vector], empty: float, moving: Any, term: Callable[..., Vector]) -> Vector:
        """The result is in every lane."""
        b, count, before = self._builder, self.field("count"), self._builder.block
        with self._loop(count, LANES, *moving) as (j, *at):
            so_far = b.phi(FLOATS)
            left = self._in_every_lane(b.sub(count, j))
            inside = b.icmp_signed("<", ir.Constant(INTEGERS, list(range(LANES))), left)
            total = join(term(*map(self._load, at)).masked(inside, empty), Vector(b, so_far))
            so_far.add_incoming(ir.Constant(FLOATS, [float(empty)] * LANES), before)
            so_far.add_incoming(total.value, b.block)
        for power in range(LANES.bit_length() - 1):
            total = join(total, total.swapped(2**power))
        return total

    def _combine(self, _: Op) -> None:
        b, count, out, k = self._builder, self.field("count"), self.pointer("out"), self.scalar(self.pointer("k"))
        with self._loop(self.field("rows"), 1, *map(self._moving, "abc")) as (_r, weight, row, divisor):
            factor = Vector(b, self._in_every_lane(b.fdiv(b.fmul(k, self.scalar(weight)), self.scalar(divisor))))
            with self._loop(count, LANES) as (j,):
                self._store(factor * self._load(self._at(row, j)) + self._load(self._at(out, j)), self._at(out, j))

    def _indexed(self, op: Op) -> None:
        b, (out, values, sources, targets) = self._builder, map(self.pointer, ("out", "a", "b", "c"))
        k = self.scalar(self.pointer("k"))
        with self._loop(self.field("count"), 1) as (j,):
            value = self.scalar(self._at(values, self.index(self._at(sources, j))))
            if op is Op.GATHER:
                b.store(value, self._at(out, j))
            else:
                target = self._at(out, self.index(self._at(targets, j)))
                b.store(b.fadd(self.scalar(target), b.fmul(k, value)), target)

    @contextmanager
    def _loop(self, count: Any, step: int, *moving: tuple[Any, Any]) -> Iterator[list[Any]]:
        """It runs at least once. It gives the index, and each pointer, which moves on by its own step."""
        b, before = self._builder, self._builder.block
        b.branch(body := b.append_basic_block())
        b.position_at_end(body)
        index, pointers = b.phi(INTEGER), [b.phi(_POINTER) for _ in moving]
        yield [index, *pointers]
        for pointer, (first, its_step) in zip(pointers, moving, strict=True):
            pointer.add_incoming(first, before)
            pointer.add_incoming(self._at(pointer, its_step), b.block)
        index.add_incoming(INTEGER(0), before)
        index.add_incoming(following := b.add(index, INTEGER(step)), b.block)
        b.cbranch(b.icmp_signed("<", following, count), body, after := b.append_basic_block())
        b.position_at_end(after)

    def field(self, name: str) -> Any:
        b = self._builder
        return b.sext(b.load(b.gep(self._row, [INTEGER(FIELDS.index(name))], source_etype=_FIELD), typ=_FIELD), INTEGER)

    def pointer(self, name: str) -> Any:
        return self._at(self._memory, self.field(name))

    def _moving(self, name: str) -> tuple[Any, Any]:
        return self.pointer(name), self.field(f"{name}_step")

    def _along(self, name: str) -> tuple[Any, Any]:
        return self.pointer(name), INTEGER(LANES)

    def _at(self, pointer: Any, offset: Any) -> Any:
        return self._builder.gep(pointer, [offset], source_etype=FLOAT)

    def scalar(self, pointer: Any) -> Any:
        return self._builder.load(pointer, typ=FLOAT)

    def index(self, pointer: Any) -> Any:
        return self._builder.fptosi(self.scalar(pointer), INTEGER)

    def _load(self, pointer: Any) -> Vector:
        return Vector(self._builder, self._builder.load(pointer, align=8, typ=FLOATS))

    def _store(self, vector: Vector, pointer: Any) -> None:
        self._builder.store(vector.value, pointer, align=8)

    def _repeated(self, pointer: Any) -> Vector:
        return Vector(self._builder, self._in_every_lane(self.scalar(pointer)))

    def _in_every_lane(self, value: Any) -> Any:
        b, unset = self._builder, ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
        zeros = ir.Constant(ir.VectorType(_FIELD, LANES), None)
        return b.shuffle_vector(b.insert_element(unset, value, _FIELD(0)), unset, zeros)
