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
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(_Interpreter().module)), target)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    function: Any = signature(engine.get_function_address("run"))
    function.engine = engine  # It owns the machine code.
    return function  # type: ignore[no-any-return]


class _Interpreter:
    def __init__(self) -> None:
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(INTEGER, [_POINTER, _POINTER, INTEGER]), "run")
        function.attributes.add("nounwind")
        table, self._memory, first = function.args
        entry, self._top, usual, others = (function.append_basic_block() for _ in range(4))
        self._builder = b = ir.IRBuilder(entry)
        b.branch(self._top)

        b.position_at_end(self._top)
        self._number = b.phi(INTEGER)
        self._number.add_incoming(first, entry)
        self._row = b.gep(table, [self._number], source_etype=ir.ArrayType(_FIELD, len(FIELDS)))
        self._op, self._next = self._field("op"), b.add(self._number, INTEGER(1))
        # Most instructions are of one kind, and a branch is easier to predict than a table of jumps.
        b.cbranch(b.icmp_signed("==", self._op, INTEGER(Op.MULTIPLY_ADD.value)), usual, others).set_weights([9, 1])

        b.position_at_end(usual)
        self._for_each_entry(Op.MULTIPLY_ADD)
        self._go_to(self._next)

        b.position_at_end(others)
        switch = b.switch(self._op, pause := function.append_basic_block())
        for ops, build in self._cases():
            b.position_at_end(function.append_basic_block())
            for op in ops:
                switch.add_case(INTEGER(op.value), b.block)
            self._go_to(build(ops[0]) or self._next)
        b.position_at_end(pause)
        b.ret(self._number)

    def _cases(self) -> list[tuple[list[Op], Callable[[Op], Any]]]:
        """Each function may give the number of the next instruction."""
        return [
            *(([op], self._for_each_entry) for op in _FORMULAS if op is not Op.MULTIPLY_ADD),
            *(([op], self._widen) for op in (Op.REPEAT, Op.TILE)),
            ([Op.DOT, Op.TOTAL], self._dot),
            ([Op.LARGEST], self._largest),
            ([Op.COMBINE], self._combine),
            *(([op], self._indexed) for op in (Op.GATHER, Op.SCATTER)),
            *(([op], self._jump) for op in (Op.JUMP_UNLESS, Op.CALL, Op.RETURN)),
        ]

    def _for_each_entry(self, op: Op) -> None:
        names, formula = _FORMULAS[op]
        numbers = {name: self._repeated(self._pointer(name)) for name in names if name in "km"}
        arrays = {name: self._moving(name) for name in names if name in "abc"}
        with self._loop(self._field("count"), LANES, self._along("out"), *arrays.values()) as (_, out, *at):
            self._store(formula(**dict(zip(arrays, map(self._load, at), strict=True)), **numbers), out)

    def _widen(self, op: Op) -> None:
        count, source = self._field("count"), self._pointer("a")
        with self._loop(self._field("rows"), 1, (self._pointer("out"), count)) as (r, row):
            value = self._repeated(self._at(source, r)) if op is Op.REPEAT else None
            with self._loop(count, LANES) as (j,):
                self._store(value or self._load(self._at(source, j)), self._at(row, j))

    def _dot(self, _: Op) -> None:
        b, step, out = self._builder, self._field("c_step"), self._pointer("out")
        factor = self._repeated(self._pointer("k")) / self._repeated(self._pointer("c"))
        with self._loop(self._field("rows"), 1, self._moving("a"), self._moving("b")) as (r, left, right):
            moving = (left, INTEGER(LANES)), (right, step)
            total = factor * self._reduce(Vector.__add__, 0, moving, lambda x, y: x * y)
            with b.if_else(b.icmp_signed("==", self._op, INTEGER(Op.TOTAL.value))) as (whole, single):
                with whole:
                    self._store(total, out)
                with single:
                    b.store(b.extract_element(total.value, _FIELD(0)), self._at(out, r))

    def _largest(self, _: Op) -> None:
        k = self._repeated(self._pointer("k"))
        self._store(self._reduce(Vector.maximum, -math.inf, [self._along("a")], lambda x: k * x), self._pointer("out"))

    def _reduce(self, join: Callable[..., Vector], empty: float, moving: Any, term: Callable[..., Vector]) -> Vector:
        """The result is in every lane."""
        b, count, before = self._builder, self._field("count"), self._builder.block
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
        b, count, out, k = self._builder, self._field("count"), self._pointer("out"), self._scalar(self._pointer("k"))
        with self._loop(self._field("rows"), 1, *map(self._moving, "abc")) as (_r, weight, row, divisor):
            factor = Vector(b, self._in_every_lane(b.fdiv(b.fmul(k, self._scalar(weight)), self._scalar(divisor))))
            with self._loop(count, LANES) as (j,):
                self._store(factor * self._load(self._at(row, j)) + self._load(self._at(out, j)), self._at(out, j))

    def _indexed(self, op: Op) -> None:
        b, (out, values, sources, targets) = self._builder, map(self._pointer, ("out", "a", "b", "c"))
        k = self._scalar(self._pointer("k"))
        with self._loop(self._field("count"), 1) as (j,):
            value = self._scalar(self._at(values, self._index(self._at(sources, j))))
            if op is Op.GATHER:
                b.store(value, self._at(out, j))
            else:
                target = self._at(out, self._index(self._at(targets, j)))
                b.store(b.fadd(self._scalar(target), b.fmul(k, value)), target)

    def _jump(self, op: Op) -> Any:
        b = self._builder
        if op is Op.RETURN:
            return self._index(self._pointer("a"))
        if op is Op.CALL:
            b.store(b.sitofp(self._next, FLOAT), self._pointer("out"))
            return self._field("b")
        # A branch lets the processor run ahead, where a choice of numbers would make it wait.
        with b.if_then(b.fcmp_ordered("==", self._scalar(self._pointer("a")), FLOAT(0))):
            self._go_to(self._field("b"))
        return None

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

    def _go_to(self, number: Any) -> None:
        self._number.add_incoming(number, self._builder.block)
        self._builder.branch(self._top)

    def _field(self, name: str) -> Any:
        b = self._builder
        return b.sext(b.load(b.gep(self._row, [INTEGER(FIELDS.index(name))], source_etype=_FIELD), typ=_FIELD), INTEGER)

    def _pointer(self, name: str) -> Any:
        return self._at(self._memory, self._field(name))

    def _moving(self, name: str) -> tuple[Any, Any]:
        return self._pointer(name), self._field(f"{name}_step")

    def _along(self, name: str) -> tuple[Any, Any]:
        return self._pointer(name), INTEGER(LANES)

    def _at(self, pointer: Any, offset: Any) -> Any:
        return self._builder.gep(pointer, [offset], source_etype=FLOAT)

    def _scalar(self, pointer: Any) -> Any:
        return self._builder.load(pointer, typ=FLOAT)

    def _index(self, pointer: Any) -> Any:
        return self._builder.fptosi(self._scalar(pointer), INTEGER)

    def _load(self, pointer: Any) -> Vector:
        return Vector(self._builder, self._builder.load(pointer, align=8, typ=FLOATS))

    def _store(self, vector: Vector, pointer: Any) -> None:
        self._builder.store(vector.value, pointer, align=8)

    def _repeated(self, pointer: Any) -> Vector:
        return Vector(self._builder, self._in_every_lane(self._scalar(pointer)))

    def _in_every_lane(self, value: Any) -> Any:
        b, unset = self._builder, ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
        zeros = ir.Constant(ir.VectorType(_FIELD, LANES), None)
        return b.shuffle_vector(b.insert_element(unset, value, _FIELD(0)), unset, zeros)
