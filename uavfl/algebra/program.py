"""Run traced code in place, on arrays that are laid out once. It suits code that runs many times.

On small arrays, a NumPy call that must broadcast takes three times as long as one that need not, and cutting a flat
vector into blocks costs as much as the arithmetic. So a program is a list of calls whose arguments already exist.
"""

import ast
import math
import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from ..util.arrays import Floats
from .axes import Axes, Layout, Sizes
from .tracing import SCOPE, Schedule, Step, Traced

Group = Sequence[tuple[Traced, Axes]]
"""The blocks of one flat array, each with the axes that it has there."""
Call = tuple[Any, ...]
"""A function and its arguments."""
Lowering = Callable[..., list[Call]]
"""From the arrays of a step's operands and then that of its result, to the calls that compute it."""

MOST_WIDENED = 30_000
"""In entries. Beyond this, copying an operand to the result's shape costs more than broadcasting it."""
_OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}


class Program:
    """Stages, each with its groups of inputs and of outputs. The first takes the fixed inputs."""

    def __init__(self, stages: Sequence[tuple[Sequence[Group], Sequence[Group]]]) -> None:
        self.stages = stages
        self.schedule = Schedule([[value for group in outputs for value, _ in group] for _, outputs in stages])
        self.groups = [[axes for _, axes in group] for stage in stages for groups in stage for group in groups]
        self.plan = cache(lambda widened: _Plan(self, widened))


class Bound(NamedTuple):
    """A program on its arrays. A stage reads the arrays of those before it, so only its own inputs may be changed."""

    flats: list[Floats]
    """For each group, in the order of the stages, an array of the shape (entries, members)."""
    stages: list[list[Call]]

    def run(self, stage: int) -> None:
        deque(starmap(operator.call, self.stages[stage]), 0)


class Memory:
    """One piece of memory for one program at a time. Binding a program spoils the values of any other."""

    def __init__(self) -> None:
        self.array = np.empty(0)
        self.bind = lru_cache(maxsize=128)(self._bind)

    def _bind(self, program: Program, sizes: Sizes, members: int) -> Bound:
        plan = program.plan(None if sizes.cells * members > MOST_WIDENED else members > 1)
        layouts = _layouts(program, sizes)
        shapes: list[tuple[int, ...]] = [(layout.size, members) for layout in layouts]
        shapes += [(*sizes.shape(axes), members) for axes in plan.registers]
        arrays = self._arrays(shapes)
        flats = arrays[: len(layouts)]
        views = [view for layout, flat in zip(layouts, flats, strict=True) for view in layout.split(flat)]
        views += arrays[len(layouts) :]
        if members == 1:
            views = [view if axes.count else view.reshape(()) for view, axes in zip(views, plan.axes, strict=True)]
        views += plan.constants[::-1]
        stages: list[list[Call]] = [[] for _ in plan.stages]
        for calls, steps in zip(stages, plan.stages, strict=True):
            for function, lowering, arguments in steps:
                calls += lowering(*arguments(views)) if lowering else [(function, *arguments(views))]
        return Bound(flats, stages)

    def _arrays(self, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
        """Each begins a line of the cache."""
        counts = list(map(math.prod, shapes))
        if (needed := sum(counts) + 8 * len(counts) + 8) > len(self.array):
            self.bind.cache_clear()
            self.array = np.empty(max(needed, 2**22))  # Pages cost nothing until they are used.
        arrays, first = [], -self.array.ctypes.data // 8 % 8
        for shape, count in zip(shapes, counts, strict=True):
            arrays.append(self.array[first : first + count].reshape(shape))
            first += count + -count % 8
        return arrays


@lru_cache(maxsize=64)
def _layouts(program: Program, sizes: Sizes) -> list[Layout]:
    return [Layout(group, sizes) for group in program.groups]


class _Plan:
    """Numbers the arrays: the blocks of the groups, then registers, and the constants from -1 down."""

    def __init__(self, program: Program, widened: bool | None) -> None:
        """`widened` says whether operands with no axes are widened too, or is None if no operand is."""
        self._schedule, self._widened = program.schedule, widened
        self.axes = [axes for group in program.groups for axes in group]
        self.constants: list[Floats] = []
        self.stages: list[list[tuple[Any, Lowering | None, Callable[[list[Floats]], Any]]]] = []
        self._constant = cache(self._new_constant)
        self._free: dict[Axes, list[int]] = defaultdict(list)
        self._place: dict[Step, int] = {}
        self._left = self._schedule.uses.copy()
        blocks, copies = len(self.axes), self._place_groups(program)
        for named, its_copies in zip(self._schedule.named, copies, strict=True):
            self.stages.append([])
            self._wide: dict[tuple[Step, Axes], int] = {}
            order = [step for root in named for step in self._in_order(root)]
            self._wide_left = Counter((one, step.axes) for step in order for one in self._narrow(step))
            for step in order:
                self._compute(step)
            for value, block in its_copies:
                self._emit(_copy, self._place[value.step] if value.step else self._constant(value.scale), block)
        self.registers = self.axes[blocks:]

    def _place_groups(self, program: Program) -> list[list[tuple[Traced, int]]]:
        """An output is computed in its block if it can be. Gives the others, by the stage that must copy them."""
        copies: list[list[tuple[Traced, int]]] = [[] for _ in program.stages]
        blocks = iter(range(len(self.axes)))
        for stage, ((inputs, _), outputs) in enumerate(zip(program.stages, self._schedule.outputs, strict=True)):
            for group in inputs:
                self._place |= {
                    value.step: block for (value, _), block in zip(group, blocks, strict=False) if value.step
                }
            for value, block in zip(outputs, blocks, strict=False):
                if value.step and value.step not in self._place and value.axes is self.axes[block]:
                    self._place[value.step] = block
                else:
                    copies[stage if value.step and not value.step.fixed else 0].append((value, block))
        return copies

    def _in_order(self, step: Step) -> list[Step]:
        inline = self._schedule.is_inline
        return [*(inner for operand in step.operands if inline(operand) for inner in self._in_order(operand)), step]

    def _narrow(self, step: Step) -> list[Step]:
        """The operands to widen."""
        if self._widened is None or not _parsed(step.template)[0]:
            return []
        return [one for one in step.operands if one.axes is not step.axes and (self._widened or one.axes.count)]

    def _compute(self, step: Step) -> None:
        ufunc, arguments = _parsed(step.template)
        narrow, places, spent = self._narrow(step), [], []
        for operand in step.operands:
            places.append(self._place[operand])
            self._left[operand] -= 1
            if not self._left[operand] and operand not in self._schedule.kept:
                spent.append(places[-1])
            if operand in narrow:
                key = operand, step.axes
                if key not in self._wide:
                    self._wide[key] = self._register(step.axes)
                    self._emit(_copy, places[-1], self._wide[key])
                places[-1] = self._wide[key]
                self._wide_left[key] -= 1
                spent += [] if self._wide_left[key] else [places[-1]]
        # A ufunc may write over its operand, but is slow to do so for a single number.
        over = bool(ufunc and step.axes.count)
        self._release(spent if over else [])
        if step not in self._place:
            self._place[step] = self._register(step.axes)
        if ufunc:
            places = [places.pop(0) if number is None else self._constant(number) for number in arguments]
            self.stages[-1].append((ufunc, None, operator.itemgetter(*places, self._place[step])))
        else:
            self._emit(_lowering(step.template), *places, self._place[step])
        self._release([] if over else spent)

    def _emit(self, lowering: Lowering, *places: int) -> None:
        self.stages[-1].append((None, lowering, operator.itemgetter(*places)))

    def _register(self, axes: Axes) -> int:
        if free := self._free[axes]:
            return free.pop()
        self.axes.append(axes)
        return len(self.axes) - 1

    def _release(self, places: list[int]) -> None:
        for place in places:
            self._free[self.axes[place]].append(place)

    def _new_constant(self, number: float) -> int:
        self.constants.append(np.array(number, float))
        return -len(self.constants)


@cache
def _parsed(template: str) -> tuple[np.ufunc | None, list[float | None]]:
    """The ufunc that a template calls, if any, and its arguments: numbers, or None for each operand."""
    match ast.parse(template.replace("{}", "None"), mode="eval").body:
        case ast.BinOp(left, op, right):
            ufunc, arguments = _OPERATORS[type(op)], [left, right]
        case ast.Call(ast.Attribute(ast.Name("np"), name), arguments) if isinstance(getattr(np, name), np.ufunc):
            ufunc = getattr(np, name)
        case _:
            return None, []
    if ufunc in (np.maximum, np.minimum):  # They take their result only by keyword.
        return None, []
    return ufunc, [eval(ast.unparse(argument), SCOPE) for argument in arguments]


def _copy(source: Floats, result: Floats) -> list[Call]:
    return [(operator.setitem, result, ..., source)]


@cache
def _lowering(template: str) -> Lowering:
    """Sums, and moves between slots and legs, have quicker forms than their templates."""
    names = [f"x{i}" for i in range(template.count("{}"))]
    evaluate = eval(f"lambda {', '.join(names)}: {template.format(*names)}", SCOPE)
    if template.startswith(("total(", "np.add.reduce(")):
        return _sum
    if template.startswith(("{}[", "repeat_row(")):
        return lambda source, result: _gather(evaluate, source, result)
    if template.startswith("spread("):
        index, row = eval(template.format(None, None), {"spread": lambda _, index, row, like: (index, row)})
        return lambda values, _, result: _scatter(values, index, row, result)

    def assign(result: Floats, *operands: Floats) -> None:
        result[...] = evaluate(*operands)

    return lambda *arrays: [(assign, arrays[-1], *arrays[:-1])]


def _sum(values: Floats, result: Floats) -> list[Call]:
    """As a product with ones."""
    slots, devices, members = values.shape
    if result.size < slots * members or (result.ndim and result.shape[1] == devices):
        return [(_ones(values.size // result.size).dot, values.reshape(-1, result.size), result.reshape(-1))]
    if members == 1:
        return [(values[:, :, 0].dot, _ones(devices), result.reshape(-1))]
    return [(np.matmul, _ones(devices)[None], values, result.reshape(slots, 1, members))]


_ones = lru_cache(maxsize=64)(np.ones)


def _gather(select: Callable[[Any], Any], source: Floats, result: Floats) -> list[Call]:
    source = source if source.ndim else source.reshape(1, 1, 1)
    rows = select(np.arange(source.shape[0] * source.shape[1]).reshape(*source.shape[:2], 1)).ravel()
    members = source.shape[2]
    return [(source.reshape(-1, members).take, rows, 0, result.reshape(-1, members), "clip")]


def _scatter(values: Floats, index: Any, row: int | None, result: Floats) -> list[Call]:
    """See `tracing._spread`."""
    result = result if result.ndim else result.reshape(1, 1, 1)
    calls: list[Call] = [] if (part := result[index]).shape == result.shape else [(result.fill, 0)]
    if row is None:
        return [*calls, (operator.setitem, result, index, values)]
    values = np.broadcast_to(values, (len(part) + 1, *part.shape[1:]))
    return [*calls, *_copy(values[:-1] if row else values[1:], part), (np.add, part[row], values[row], part[row])]
