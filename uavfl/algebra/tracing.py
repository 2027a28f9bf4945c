"""Record array arithmetic once, then print it as flat NumPy code.

A solver's iteration is a few hundred array operations. Walking the graph each time would cost more than they do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from ..util.arrays import Floats
from .axes import Axes, fold_row, repeat_row

Stage = Callable[..., tuple[list[Any], Any]]
"""Takes one list of arrays per group of inputs, and gives its outputs and the next stage."""


@dataclass(eq=False, slots=True)
class Step:
    """One array operation. `template` is Python source with a {} for each operand; an input has none."""

    template: str
    operands: tuple[Step, ...]
    axes: Axes
    fixed: bool
    """Whether it depends on parameters alone, and so is computed once."""
    order: int


class Traced:
    """An array that does not exist yet: `scale` times a step's result, or just `scale` if there is no step.

    Keeping the factor apart folds the many signs and exponents of derivatives away.
    """

    __slots__ = ("scale", "step", "tape")

    def __init__(self, tape: Tape, scale: float, step: Step | None) -> None:
        self.tape, self.scale, self.step = tape, scale, step if scale else None

    @property
    def axes(self) -> Axes:
        return self.step.axes if self.step else Axes.NONE

    def __mul__(self, other: Traced | float) -> Traced:
        if not isinstance(other, Traced):
            return Traced(self.tape, self.scale * float(other), self.step)
        a, b = self.step, other.step
        step = self.tape.record("({} * {})", *((a, b) if a.order < b.order else (b, a))) if a and b else a or b
        return Traced(self.tape, self.scale * other.scale, step)

    __rmul__ = __mul__

    def __truediv__(self, other: Traced | float) -> Traced:
        other = self.tape.traced(other)
        step = self.step
        if other.step is step:
            step = None
        elif other.step:
            step = self.tape.record("({} / {})", step, other.step) if step else self.tape.record("(1 / {})", other.step)
        return Traced(self.tape, self.scale / other.scale, step)

    def __rtruediv__(self, other: float) -> Traced:
        return self.tape.traced(other) / self

    def __add__(self, other: Traced | float) -> Traced:
        other = self.tape.traced(other)
        if self.step is other.step:
            return Traced(self.tape, self.scale + other.scale, self.step)
        if not (self.scale and other.scale):
            return self if self.scale else other
        # The larger array keeps its factor outside, so that any multiplication falls on the smaller.
        large, small = (other, self) if other.cost() > self.cost() else (self, other)
        ratio, tape = small.scale / large.scale, self.tape
        template = "({} + {})" if ratio > 0 else "({} - {})"
        assert large.step
        if small.step:
            total = tape.record(template, large.step, tape.scaled(abs(ratio), small.step))
        else:
            total = tape.record(template.format("{}", repr(abs(ratio))), large.step)
        return Traced(tape, large.scale, total)

    __radd__ = __add__

    def __neg__(self) -> Traced:
        return self * -1

    def __sub__(self, other: Traced | float) -> Traced:
        return self + -other

    def __rsub__(self, other: float) -> Traced:
        return -self + other

    def __pow__(self, exponent: float) -> Traced:
        if self.step is None or exponent == 0:
            return self.tape.traced(np.power(self.scale, exponent))
        if exponent < 0:
            return 1 / self**-exponent
        if exponent in (1, 2):
            return self if exponent == 1 else self * self
        if exponent in (0.5, 1.5):
            return self.tape.sqrt(self) * (self if exponent > 1 else 1)
        return self.tape.call("({} ** {})", self, exponent)

    def cost(self) -> int:
        """A sort key: numbers, then arrays computed once, then the rest, each from small to large."""
        return 0 if self.step is None else self.step.axes.count + (1 if self.step.fixed else 4)

    def settled(self) -> Traced:
        """The same value with its factor multiplied in."""
        if self.step is None or self.scale == 1:
            return self
        return Traced(self.tape, 1, self.tape.scaled(self.scale, self.step))


class Tape:
    """The record. It is also the namespace `m` of a `Function`: `tape.exp(x)` records `np.exp(x)`."""

    def __init__(self) -> None:
        self._steps: dict[object, Step] = {}

    def __getattr__(self, name: str) -> Callable[..., Traced]:
        if not isinstance(getattr(np, name), np.ufunc):
            raise AttributeError(name)
        return lambda *operands: self.call(f"np.{name}({', '.join('{}' for _ in operands)})", *operands)

    def traced(self, value: Traced | float) -> Traced:
        return value if isinstance(value, Traced) else Traced(self, float(value), None)

    def input(self, axes: Axes, *, fixed: bool = False) -> Traced:
        step = self._steps[len(self._steps)] = Step("", (), axes, fixed, len(self._steps))
        return Traced(self, 1, step)

    def record(self, template: str, *operands: Step, axes: Axes | None = None) -> Step:
        """The step for an operation. One that was recorded before is reused."""
        step = self._steps.get((template, operands))
        if step is None:
            together, fixed = operands[0].axes, True
            for operand in operands:
                together = together if operand.axes is together else together | operand.axes
                fixed = fixed and operand.fixed
            axes = together if axes is None else axes
            step = self._steps[template, operands] = Step(template, operands, axes, fixed, len(self._steps))
        return step

    def scaled(self, factor: float, step: Step) -> Step:
        return step if factor == 1 else self.record(f"({factor!r} * {{}})", step)

    def call(self, template: str, *operands: Traced | float, axes: Axes | None = None) -> Traced:
        """Record any NumPy expression. Its axes are those of its operands together, unless given."""
        settled = [self.traced(operand).settled() for operand in operands]
        source = template.format(*("{}" if operand.step else repr(operand.scale) for operand in settled))
        steps = [operand.step for operand in settled if operand.step]
        if not steps:
            return self.traced(eval(source, {"np": np}))
        return Traced(self, 1, self.record(source, *steps, axes=axes))

    def total(self, terms: Iterable[Traced]) -> Traced:
        """The sum, smallest terms first, so that few additions are on large arrays or are repeated."""
        first, *others = sorted(terms, key=Traced.cost) or [self.traced(0)]
        return sum(others, first)

    def compile(self, stages: Sequence[tuple[Sequence[Sequence[Traced]], Sequence[Traced]]]) -> Stage:
        """Nested functions, one for each (groups of inputs, outputs). A stage reuses what those before it computed.

        Whatever depends on fixed inputs alone is computed in the first stage.
        """
        scope = dict(SCOPE)
        exec(_Printer(stages).source(), scope)
        first: Stage = scope["stage0"]
        return first


def _total(values: Floats) -> Any:
    """The sum over both axes; for a single member, as a scalar."""
    return np.add.reduce(values, None) if values.shape[2] == 1 else np.add.reduce(values, (0, 1), keepdims=True)


def _spread(values: Floats, index: Any, row: int | None, like: Floats) -> Floats:
    """The transpose of `Index.take`, for that index and repeated row."""
    spread = np.zeros(like.shape)
    if row is not None:
        values = fold_row(values + np.zeros((len(spread[index]) + 1, 1, 1)), row)
    spread[index] = values
    return spread


SCOPE: dict[str, Any] = {"np": np, "inf": np.inf, "spread": _spread, "total": _total, "repeat_row": repeat_row}
"""The names that a template may use."""


class Schedule:
    """Which steps each stage computes, given the outputs of each. Steps on fixed inputs belong to the first."""

    def __init__(self, outputs: Sequence[Sequence[Traced]]) -> None:
        self.outputs = [[output.settled() for output in its] for its in outputs]
        self.home: dict[Step, int] = {}
        self.uses: Counter[Step] = Counter()
        self.kept: set[Step] = set()
        """The steps that are returned, or read by a later stage."""
        for stage, its in enumerate(self.outputs):
            pending = [output.step for output in its if output.step]
            self.kept.update(pending)
            while pending:
                step = pending.pop()
                if step.operands and step not in self.home:
                    self.home[step] = 0 if step.fixed else stage
                    pending += step.operands
        self.uses.update(operand for step in self.home for operand in step.operands)
        home = self.home.get
        self.kept.update(one for step, stage in self.home.items() for one in step.operands if home(one) != stage)
        self.named: list[list[Step]] = [[] for _ in outputs]
        """In order. Any other step has one use, and is best computed just before it: that keeps memory in the cache."""
        for step in sorted(self.home, key=attrgetter("order")):
            if not self.is_inline(step):
                self.named[self.home[step]].append(step)

    def is_inline(self, step: Step) -> bool:
        return self.uses[step] == 1 and step not in self.kept


class _Printer(Schedule):
    def __init__(self, stages: Sequence[tuple[Sequence[Sequence[Traced]], Sequence[Traced]]]) -> None:
        super().__init__([outputs for _, outputs in stages])
        self.inputs = [inputs for inputs, _ in stages]

    def source(self) -> str:
        lines, endings = [], []
        for stage, groups in enumerate(self.inputs):
            indent = " " * stage
            lines.append(f"{indent}def stage{stage}({', '.join(f'group{i}' for i in range(len(groups)))}):")
            lines += [f"{indent} [{self._names(group)}] = group{i}" for i, group in enumerate(groups)]
            lines += [f"{indent} {line}" for line in self._body(stage)]
            following = f"stage{stage + 1}" if stage + 1 < len(self.inputs) else "None"
            endings.append(f"{indent} return [{self._names(self.outputs[stage])}], {following}")
        return "\n".join(lines + endings[::-1])

    @staticmethod
    def _names(values: Sequence[Traced]) -> str:
        return ", ".join(f"t{value.step.order}" if value.step else repr(value.scale) for value in values)

    def _body(self, stage: int) -> list[str]:
        """Arrays are freed after their last use."""
        lines: list[str] = []
        left = self.uses.copy()

        def text(step: Step, spent: list[str]) -> str:
            operands = []
            for operand in step.operands:
                if self.is_inline(operand):
                    operands.append(text(operand, spent))
                    continue
                operands.append(f"t{operand.order}")
                left[operand] -= 1
                if not left[operand] and operand not in self.kept:
                    spent.append(operands[-1])
            return step.template.format(*operands)

        for step in self.named[stage]:
            spent: list[str] = []
            lines.append(f"t{step.order} = {text(step, spent)}")
            lines += [f"del {', '.join(spent)}"] if spent else []
        return lines
