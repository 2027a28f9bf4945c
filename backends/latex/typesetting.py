"""From a formula to LaTeX, with an estimate of its width in points, so that lines can be broken to fit a column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from .formula import At, Call, Copy, Formula, Name, Over, Plus, Subscript, Times, as_product, product, terms_of

_SCRIPT = 0.83
"""The width of a subscript's letters, against those on the line."""
_WIDTHS = (
    dict.fromkeys("ijlt,.'", 3.8)
    | dict.fromkeys("()", 3.9)
    | dict.fromkeys("mwMW", 10.5)
    | dict.fromkeys("+-=", 8.0)
    | dict.fromkeys("{}^_ #", 0.0)
)
_UPRIGHT = re.compile(r"\\mathrm|\\(?=max|min)")
_FUNCTIONS = {"ln": r"\ln", "log2": r"\log_2", "exp": r"\exp", "arctan": r"\arctan", "max": r"\max", "min": r"\min"}
_WIDE_ACCENTS = {"bar": "overline", "hat": "widehat"}
_SHORT = 45


class Box(NamedTuple):
    text: str
    width: float
    tall: bool = False


_PLUS, _MINUS = Box(" + ", 12.3), Box(" - ", 12.3)


@lru_cache(maxsize=4096)
def letters(text: str) -> Box:
    plain = re.sub(r"\\[A-Za-z]+", "G", _UPRIGHT.sub("", text))
    return Box(text, sum(_WIDTHS.get(letter, 8.3 if letter.isupper() else 5.5) for letter in plain))


def joined(boxes: Iterable[Box], between: str = "") -> Box:
    texts, widths, talls = zip(*boxes, strict=True)
    return Box(between.join(texts), sum(widths), any(talls))


def _bracketed(box: Box, left: str = "(", right: str = ")") -> Box:
    if box.tall:
        return Box(rf"\left{left} {box.text} \right{right}", box.width + 19, True)
    return Box(f"{left}{box.text}{right}", box.width + 9)


def _raised(base: Box, exponent: Box) -> Box:
    return Box(f"{base.text}^{{{exponent.text}}}", base.width + _SCRIPT * exponent.width + 1, base.tall)


def number_text(number: float, digits: int = 10) -> str:
    mantissa, _, exponent = f"{number:.{digits}g}".partition("e")
    if not exponent:
        return mantissa
    return rf"{mantissa} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ")


@lru_cache(maxsize=256)
def _ratio(number: float) -> tuple[float, int]:
    """A simple fraction as its two integers, and any other number over 1."""
    near = Fraction(number).limit_denominator(16)
    return (near.numerator, near.denominator) if near == number and near.numerator < 10 else (number, 1)


def index_text(index: Subscript) -> str:
    if isinstance(index, At):
        return index.form % tuple(map(index_text, index.of))
    return str(index.number) if isinstance(index, Copy) else index


class Setter:
    """`ranges` gives, for each letter, the symbol of its last value if it counts from 1."""

    def __init__(self, ranges: Mapping[str, str]) -> None:
        self._ranges = ranges
        self.box = cache(self._box)

    def _box(self, one: Formula, small: bool = False) -> Box:
        """A small formula stands in a fraction, an exponent or a line of text, so it divides with a slash."""
        match one:
            case Name():
                return self._name(one)
            case Plus():
                return joined(self.terms(one, small))
            case Times():
                return self._product(one, small)
            case Over():
                return self._over(one, small)
        assert isinstance(one, Call)
        return self._call(one, small)

    def terms(self, one: Formula, small: bool = False) -> list[Box]:
        """Each with its sign. A line may break before any of them."""
        first, *others = terms_of(one) or [one]
        boxes = [self.box(first, small)]
        for term in map(as_product, others):
            size = Times(abs(term.number), term.factors)
            boxes.append(joined([_MINUS if term.number < 0 else _PLUS, self._product(size, small)]))
        return boxes

    def _name(self, name: Name, power: Box | None = None) -> Box:
        head = letters(name.head)
        if name.accent:
            is_wide = head.width > 11
            accent = _WIDE_ACCENTS.get(name.accent, name.accent) if is_wide else name.accent
            head = head._replace(text=rf"\{accent}{{{name.head}}}")
        below = letters(",".join(filter(None, (name.lower, *map(index_text, name.indices)))))
        above = power or letters(name.upper)
        text = head.text + f"_{{{below.text}}}" * bool(below.text) + f"^{{{above.text}}}" * bool(above.text)
        return Box(text, head.width + _SCRIPT * max(below.width, above.width) + 1)

    def _product(self, one: Times, small: bool) -> Box:
        top, bottom = _ratio(abs(one.number))
        above = sorted((pair for pair in one.factors if pair[1] > 0), key=lambda pair: _rank(pair[0]))
        below = sorted(((base, -power) for base, power in one.factors if power < 0), key=lambda pair: _rank(pair[0]))
        sign = [Box("-", 8)] * (one.number < 0)
        if not below and bottom == 1:
            return joined([*sign, self._row(top, above, small)])
        if small:
            under = self._row(bottom, below, True, alone=False)
            under = _bracketed(under) if len(below) + (bottom != 1) > 1 else under
            return joined([*sign, self._row(top, above, True, alone=False), Box("/", 5), under])
        # Sums, functions and whatever is tall stand behind the fraction.
        after = [pair for pair in above if self._stands_behind(pair[0])]
        over, under = self._row(top, [it for it in above if it not in after], True), self._row(bottom, below, True)
        fraction = Box(rf"\frac{{{over.text}}}{{{under.text}}}", max(over.width, under.width) + 4, True)
        return joined([*sign, fraction, *([self._row(1, after, False, follows=True)] if after else [])], " ")

    def _stands_behind(self, base: Formula) -> bool:
        if isinstance(base, Call):
            return bool(any(as_product(argument).factors for argument in base.arguments))
        return isinstance(base, Over) or self.box(base).tall

    def _row(
        self,
        number: float,
        factors: Sequence[tuple[Formula, float]],
        small: bool,
        alone: bool = True,
        follows: bool = False,
    ) -> Box:
        """Factors side by side. `alone` says that nothing stands behind them, `follows` that something is before."""
        boxes = [letters(number_text(number))] * (number != 1 or not factors)
        for place, (base, power) in enumerate(factors, 1):
            is_last = alone and place == len(factors)
            is_whole = is_last and not (boxes or follows)
            is_open = (isinstance(base, Plus) and not is_whole) or (isinstance(base, Over) and not is_last)
            box = self._power(base, power, small)
            boxes.append(_bracketed(box) if is_open and power == 1 else box)
        return joined(boxes, " ")

    def _power(self, base: Formula, power: float, small: bool) -> Box:
        top, bottom = _ratio(power)
        exponent = letters(number_text(top) + f"/{bottom}" * (bottom != 1))
        if isinstance(base, Name) and not base.upper and power not in (1, 0.5):
            return self._name(base, exponent)
        box = self.box(base, small)
        if power == 0.5:
            return Box(rf"\sqrt{{{box.text}}}", box.width + 11, box.tall)
        return box if power == 1 else _raised(_bracketed(box), exponent)

    def _over(self, one: Over, small: bool) -> Box:
        last = self._ranges.get(one.letter[0])
        if one.but:
            limits = rf"_{{{one.letter} \ne {one.but}}}"
        elif last and one.operator != "max" and not small:
            limits = f"_{{{one.letter}=1}}^{{{last}}}"
        else:
            limits = f"_{{{one.letter}}}"
        body = self.box(one.body, small)
        body = _bracketed(body) if isinstance(one.body, Plus) or as_product(one.body).number < 0 else body
        return Box(
            rf"\{one.operator}{limits} {body.text}", (33 if one.but else 23) + body.width, not small or body.tall
        )

    def _call(self, one: Call, small: bool) -> Box:
        if one.function == "power":
            base, exponent = one.arguments
            inner = self.box(base, small)
            is_bare = isinstance(base, Name) and not base.upper
            return _raised(inner if is_bare else _bracketed(inner), self.box(exponent, True))
        name, short = _FUNCTIONS[one.function], self.box(one.arguments[0], True)
        head = Box(name, letters(name[1:]).width + 3)
        if one.function == "exp" and short.width < _SHORT and "/" not in short.text:
            return _raised(letters("e"), short)
        if one.function in ("max", "min"):
            inner = joined((self.box(argument, small) for argument in one.arguments), ", ")
            return joined([head, _bracketed(inner._replace(width=inner.width + 6), r"\{", r"\}")])
        if not as_product(one.arguments[0]).factors:
            return joined([head, short._replace(width=short.width + 2)], " ")
        return joined([head, _bracketed(short if small or short.width < _SHORT / 2 else self.box(one.arguments[0]))])


def _rank(base: Formula) -> int:
    """A product starts with its plain symbols, and ends with what reaches to the right."""
    return 0 if isinstance(base, Name) else 3 if isinstance(base, Over) else 2 if isinstance(base, Call) else 1


def lines_of(pieces: Sequence[Sequence[Box]], room: float, indent: float) -> list[str]:
    """Fill lines with groups of boxes. A group that fits on a line is not split."""
    lines: list[Box] = []
    for group in pieces:
        whole = joined(group)
        for box in [whole] if whole.width <= room - indent else group:
            if lines and lines[-1].width + box.width <= room - indent * (len(lines) > 1):
                lines[-1] = joined([lines[-1], box])
            else:
                lines.append(box)
    return [line.text.strip() for line in lines]


def split_product(one: Times) -> tuple[Formula, Formula]:
    """Its numerator and its denominator."""
    top, bottom = _ratio(one.number)
    above = product([(Times(top), 1), *(pair for pair in one.factors if pair[1] > 0)])
    return above, product([(Times(bottom), 1), *((base, -power) for base, power in one.factors if power < 0)])
