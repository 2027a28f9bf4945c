"""How much training is needed, and what it costs a device."""

import math

import numpy as np

from ...algebra.expression import Apply, Bound, Expression, Unknown, constant
from ...algebra.functions import DECAY, EXPM1
from .base import DEVICE, SLOT, SLOTS, Base
from .declarations import part, variable

DEPTH_RANGE = (1e-9, 200.0)
"""Of ln(1/η). Beyond it η rounds to 1, or exp overflows on the way to N."""


class Training(Base):
    @variable(
        symbol="η",
        field="eta",
        when=lambda structure: structure.eta != "counts given",
        fixed=lambda model: (
            None if model.structure.eta == "free" else Bound(model.given("learning.eta"), "learning.eta")
        ),
        start=math.exp(-0.6),
        solved_as="depth",
        to_solver=lambda eta: -np.log(eta),
    )
    def eta(self) -> Expression:
        """η, the local accuracy"""
        return Apply(self.depth, DECAY) if self.structure.eta == "free" else self.given("learning.eta")

    @part
    def depth(self) -> Expression:
        """y = ln(1/η). In its logarithm the problem is convex, and η stays inside (0, 1)."""
        if self.structure.eta != "free":
            return self.given("learning.eta.depth")
        return Unknown("depth", lower=Bound(constant(DEPTH_RANGE[0])), upper=Bound(constant(DEPTH_RANGE[1])))

    @part
    def rounds(self) -> Expression:
        """N = round_factor / (1 − η)"""
        if self.structure.counts_given:
            return self.given("learning.rounds")
        return self.given("learning.round_factor") * (1 + 1 / Apply(self.depth, EXPM1))

    @part
    def rounds_per_slot(self) -> Expression:
        """A UAV that hovers stays for whole rounds, if the counts are whole."""
        return self.given("slots.rounds") if self.structure.rounds_dealt else self.rounds / SLOTS

    @part
    def local_iterations(self) -> Expression:
        """I = local_factor · log2(1/η)"""
        if self.structure.counts_given:
            return self.given("learning.local_iterations")
        return self.given("learning.local_factor") * self.depth / math.log(2)

    @variable(
        DEVICE,
        unit="Hz",
        symbol="f",
        field="cpu_hz",
        lower="devices.min_cpu",
        upper="devices.max_cpu",
        start=lambda at: at("devices.max_cpu") / 2,
        deviation="devices.cpu_deviation",
    )
    def cpu(self) -> Expression:
        """f_k. Solvers get wider bounds for a device whose floor equals its cap, since that value is fixed."""
        freedom = self.structure.cpu
        floor = None if freedom == "capped" else Bound(self.given("devices.cpu.floor"), "devices.min_cpu")
        free = Unknown("cpu", DEVICE, floor, Bound(self.given("devices.cpu.cap"), "devices.max_cpu"))
        return self._unless_pinned("cpu", freedom, self.given("devices.max_cpu"), free)

    @part
    def training_time(self) -> Expression:
        """Of one device in one round: I · c_k / f_k"""
        return self.local_iterations * self.given("devices.cycles") / self.cpu

    @part
    def training_energy(self) -> Expression:
        """Of one device over all rounds: N · I · capacitance · c_k · f_k²"""
        per_iteration = self.given("devices.capacitance") * self.given("devices.cycles") * self.cpu**2
        per_round = self.local_iterations * per_iteration
        return self.over_rounds(per_round) if SLOT in per_round.axes or self.takes_part else self.rounds * per_round

    @part
    def overhead_energy(self) -> Expression:
        """Of one device over all rounds."""
        per_round = self.given("learning.overhead_energy")
        return self.over_rounds(self.if_served(per_round)) if self.takes_part else self.rounds * per_round
