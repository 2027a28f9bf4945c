"""A user's model with awkward names, clashing symbols, a function of its own and a formula too wide for any line."""

import uavfl
from uavfl.extend import DEVICE, SLOT, Apply, Function, Limit, Model, part, squared_distance, variable

NASTY = r"50% of $x_1 & {\evil} #^~ " + "W" * 60 + " Ünï 漢"
BUMP = Function(
    r"\undefined",
    lambda m, x: 1 + x * m.exp(-x),
    lambda m, x, value: ((1 - x) * m.exp(-x), (x - 2) * m.exp(-x)),
)


class Odd(Model):
    symbols = {"custom.weight": ("B", NASTY, NASTY), "custom.range": r"\evil", "strain": r"\psi_1"}  # noqa: RUF012
    kept = variable(DEVICE, symbol="K", about=NASTY, lower=0.05, upper=1)
    a_variable_with_a_long_name = variable(SLOT, symbol=r"}\evil{", lower=0.5, upper=2)

    @part
    def upload_time(self):
        return super().upload_time * self.kept

    @part
    def strain(self):
        r"""The \evil strain, in %"""
        return (
            Apply(self.kept * self.a_variable_with_a_long_name, BUMP) * self.power * self.gain / self.gain.sum(DEVICE)
        )

    @part
    def objective(self):
        wide = self.strain
        for number in range(1, 7):
            wide = (wide * self.given(f"custom.WWWWWWWWW{number}") + number / self.kept) ** 0.5 * self.kept / (1 + wide)
        return super().objective + self.given("custom.weight") * wide.sum(SLOT | DEVICE)

    def limits(self):
        yield from super().limits()
        yield Limit(NASTY, squared_distance((self.uav_x, self.uav_y), (-3, 40)) / self.given("custom.range") ** 2)
        yield Limit("northward", self.at_most(self.leg_dy, self.given("custom.shift") * self.leg_dx - 5))


_NUMBERS = {f"custom.WWWWWWWWW{number}": number for number in range(1, 7)}
_NUMBERS |= {"custom.weight": 20, "custom.range": 150, "custom.shift": -0.5, "name": NASTY, "uav.slots": 3}
ODD = uavfl.load("dang-shin", _NUMBERS | {"devices.file": None, "devices.count": 3, "devices.data": "1 MB"}, model=Odd)
