"""Record the steps of a `Tape`, whose templates are NumPy source, as code for the machine."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.tracing import SCOPE, Schedule, Step, Traced
from uavfl.util.arrays import Floats, Indices

from .code import Array, Code
from .instructions import Instructions, Op, instructions
from .linker import Linker


class Stages:
    """Given the outputs of each stage. A stage reads the arrays of those before it."""

    def __init__(self, code: Code, outputs: Sequence[Sequence[Traced]]) -> None:
        self._code, self._schedule = code, Schedule(outputs)
        self._arrays: dict[Step | None, Array] = {}

    def give(self, inputs: Sequence[Traced], flat: Array) -> None:
        """Say where some inputs lie, before the stage that first reads them."""
        self._arrays |= {value.step: block for value, block in zip(inputs, flat.blocks(), strict=True)}

    def record(self, stage: int) -> list[Array | float]:
        """Gives its outputs."""
        for step in self._schedule.named[stage]:
            self._array(step)
        return [self._array(value.step) if value.step else value.scale for value in self._schedule.outputs[stage]]

    def _array(self, step: Step) -> Array:
        if step not in self._arrays:
            self._arrays[step] = _rule(step.template)(step.axes, *map(self._array, step.operands))
        return self._arrays[step]


def _log1p(x: Array) -> Array:
    rounded = x + 1
    return rounded.log() + (x - (rounded - 1)) / rounded


def _arctan(x: Array) -> Array:
    """Halve the angle three times, and sum the series."""
    x = x.at_least(-1e150).at_most(1e150)
    for _ in range(3):
        x = x / (1 + (1 + x * x).sqrt())
    square, series = x * x, x.code.array(1 / 21)
    for power in range(19, 0, -2):
        series = 1 / power - square * series
    return 8 * x * series


def _power(x: Array, exponent: float) -> Array:
    """The exponent is positive. A whole one is reached by squaring, as the base may then be negative."""
    if exponent % 1:
        return (exponent * x.log()).exp()
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


_NUMPY = SimpleNamespace(
    abs=abs,
    arctan=_arctan,
    exp=Array.exp,
    expm1=partial(Array.exp, plus=-1),
    log=Array.log,
    log1p=_log1p,
    maximum=Array.at_least,
    sqrt=Array.sqrt,
    where=Array.where,
)


@cache
def _rule(template: str) -> Callable[..., Array]:
    """A function of the result's axes and the operands."""
    if template.startswith(("total(", "np.add.reduce(")):
        return lambda axes, values: values.sum(axes)
    if template.startswith(("{}[", "repeat_row(")):
        return partial(_gather, _function(template, SCOPE))
    if template.startswith("spread({}"):
        index, row = eval(template.format(None, None), {"spread": lambda _, index, row, like: (index, row)})
        source = f"{{}}[{index!r}]"
        return partial(_scatter, _function(source if row is None else f"repeat_row({source}, {row})", SCOPE))
    if template.startswith("({} ** "):
        exponent = float(template.removeprefix("({} ** ").removesuffix(")"))
        return lambda _, base: _power(base, exponent)
    name, _, arguments = template.partition("(")
    if not name or (hasattr(_NUMPY, name.removeprefix("np.")) and arguments.startswith("{}")):
        function = _function(template, SCOPE | {"np": _NUMPY})
        return lambda _, *operands: function(*operands)
    return partial(_by_numpy, _function(template, SCOPE))


def _function(template: str, scope: dict[str, Any]) -> Any:
    names = [f"x{i}" for i in range(template.count("{}"))]
    return eval(f"lambda {', '.join(names)}: {template.format(*names)}", scope)


def _positions(array: Array, sizes: Sizes) -> Indices:
    shape = sizes.shape(array.shape[0])
    return np.arange(math.prod(shape)).reshape(shape)


def _later(write: Callable[[Array, Linker], Instructions], axes: Axes, *operands: Array) -> Array:
    """The result of instructions that depend on the sizes. `write` is given that result, and the linker."""
    out = Array(code := operands[0].code, (axes,))
    code.later(partial(write, out), out, *operands)
    return out.blocks()[0] if axes is Axes.NONE else out


def _gather(select: Callable[[Indices], Indices], axes: Axes, source: Array) -> Array:
    def write(out: Array, link: Linker) -> Instructions:
        sources = np.broadcast_to(select(_positions(source, link.sizes)), link.sizes.shape(axes))
        places = {"out": link.address(out), "a": link.address(source), "b": link.constant(sources)}
        return instructions(Op.GATHER, count=sources.size, **places)

    return _later(write, axes, source)


def _scatter(select: Callable[[Indices], Indices], axes: Axes, values: Array, _: Array) -> Array:
    """The transpose of `_gather`."""

    def write(out: Array, link: Linker) -> Instructions:
        targets, first = select(_positions(out, link.sizes)), link.address(out)
        sources = np.broadcast_to(_positions(values, link.sizes), targets.shape)
        zeros = link.fill(first, link.size(out.shape))
        return np.concatenate([zeros, link.scatter(first, targets, link.address(values), sources)])

    return _later(write, axes, values)


def _by_numpy(function: Callable[..., Floats], axes: Axes, *operands: Array) -> Array:
    """For what is too rare to need an instruction, such as the largest of some parameters."""

    def write(out: Array, link: Linker) -> Instructions:
        places = [(link.span(one), (*link.sizes.shape(one.shape[0]), 1)) for one in (out, *operands)]

        def compute(memory: Floats) -> None:
            result, *values = (memory[span].reshape(shape) for span, shape in places)
            result[...] = function(*values)

        return link.in_python(compute)

    return _later(write, axes, *operands)
