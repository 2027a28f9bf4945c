"""Seeded random problems that nest every operation of the expression language, on small axes."""

import numpy as np

from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import Apply, Bound, Index, Parameter, Positive, Unknown, squared_distance, where
from uavfl.algebra.functions import ARCTAN, LOG1P, Function
from uavfl.algebra.problem import Limit, Problem
from uavfl.algebra.smoothing import smooth

NONE, SLOT, DEVICE, LEG = Axes.NONE, Axes.SLOT, Axes.DEVICE, Axes.LEG
TANH = Function("tanh", lambda m, x: m.tanh(x), lambda m, x, value: (1 - value**2, -2 * value * (1 - value**2)))


class Draw:
    def __init__(self, seed):
        self.rng, self.values = np.random.default_rng(seed), {}
        self.ends = self.pick(False, True), self.pick(False, True)
        self.sizes = Sizes(self.pick(1, 2, 3, 4, 5), self.pick(1, 2, 3, 4, 5), sum(self.ends))
        self.axes = [NONE, SLOT, DEVICE, SLOT | DEVICE] * 2 + [LEG, LEG | DEVICE] * (self.sizes.shape(LEG)[0] > 0)
        self.variables = [self.variable(f"x{i}", self.pick(*self.axes)) for i in range(self.pick(1, 2, 3, 4))]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def parameter(self, axes, is_mask=False):
        name, shape = f"p{len(self.values)}", (*self.sizes.shape(axes), 1)
        self.values[name] = 1.0 * self.rng.integers(0, 2, shape) if is_mask else self.rng.uniform(0.5, 2, shape)
        return Parameter(name, axes)

    def variable(self, name, axes):
        lower, upper = (self.pick(None, Bound(size), Bound(size * self.parameter(axes))) for size in (0.01, 4))
        signed = Unknown(name, axes, lower, upper, scale=self.parameter(NONE))
        plain = Unknown(name, axes, lower, upper)
        return self.pick(plain, plain, Positive(signed), squared_distance([signed, 1], [self.parameter(axes), 0]))

    def at(self, a, *parts):
        part = self.pick(*parts) if self.sizes.slots > 1 else "first"
        return Index(a, part, ends=self.ends) if SLOT in a.axes else a

    def beside(self, a, b):
        """a, without its slots if b has legs."""
        return self.pick(a.sum(SLOT), self.at(a, "leg_start", "leg_end")) if LEG in b.axes else a

    def expression(self, depth):
        if not depth:
            return self.pick(*self.variables * 3, self.parameter(self.pick(*self.axes)))
        a, b = self.expression(depth - 1), self.expression(self.rng.integers(depth))
        a, b, mask = self.beside(a, b), self.beside(b, a), self.parameter(self.pick(NONE, DEVICE), is_mask=True)
        grid = self.parameter(SLOT | DEVICE)
        return self.pick(
            *[a * b, a / b, a + b, a.sum(self.pick(*a.axes, a.axes))] * 2,
            a ** self.pick(2, 0.5, -1, 3, 0.3, self.parameter(a.axes)),
            Apply(a, self.pick(LOG1P, ARCTAN, TANH)),
            self.pick(where(mask, a, b), where(mask, a, 0.5), where(mask, 2, a), 1 + where(mask, a, 0)),
            a * self.beside(self.pick(grid.max, grid.min)(self.pick(SLOT, DEVICE, SLOT | DEVICE)), a),
            self.at(a, "first", "last"),
        )


def posed_with(objective, ratios, sizes, values):
    """A batch of one member, and a point of it."""
    limits = tuple(Limit(f"limit {i}", ratio) for i, ratio in enumerate(ratios))
    batch = Batch(smooth(Problem(objective, limits)), sizes, values, 1)
    return batch, np.random.default_rng(0).uniform(0.2, 0.6, (batch.unknowns.size, 1))


def random_problem(seed):
    """It raises BadInput for some seeds, as the language refuses some nestings."""
    draw = Draw(seed)
    costs = [x + 1 / x for x in draw.variables] + [draw.expression(3) for _ in range(draw.pick(0, 1, 2))]
    ratios = [draw.expression(draw.pick(0, 1, 2, 3)) for _ in range(draw.pick(0, 1, 2))]
    return posed_with(sum(cost.sum(cost.axes) for cost in costs), ratios, draw.sizes, draw.values)
