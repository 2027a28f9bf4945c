"""From the graph to formulas. A named part stays a symbol, and gets an equation of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from uavfl.algebra.expression import (
    Add,
    Apply,
    Exponential,
    Expression,
    Index,
    Linear,
    Max,
    Parameter,
    Positive,
    Power,
    Product,
    Select,
    SquaredDistance,
    Sum,
    Unknown,
)
from uavfl.algebra.functions import NEGLOG1M, ODDS, Function
from uavfl.algebra.notation import Symbol
from uavfl.util.errors import BadInput

from .formula import (
    FUNCTIONS,
    ONE,
    At,
    Copy,
    Formula,
    Name,
    Over,
    Plus,
    Times,
    as_product,
    call,
    copies_of,
    formula,
    names_in,
    product,
    substituted,
    summed,
    terms_of,
    total,
)
from .statements import Sheet, Statement
from .symbols import indices_of
from .typesetting import split_product

Convert = Callable[[Expression], Formula]
OWNER, OTHER_DEVICE = "(%s)", At(r"\pi(%s)", ("k",))
BEFORE, AFTER = At("%s^-", ("j",)), At("%s^+", ("j",))
_PREVIOUS, _AFTER_LAST = At("%s-1", ("j",)), At("S+1")
_ENDS = (("first leg", "leg_start"), ("last leg", "leg_end"))
_NEGLIGIBLE = 1e-9
"""The model puts no more than this in the place of a 0 that needs a logarithm."""


class Translation:
    """`restated` replaces nodes, and `leaves` are the nodes that stay symbols with no equation."""

    def __init__(
        self, sheet: Sheet, restated: Mapping[Expression, Expression], leaves: Iterable[Expression], tidy: bool
    ) -> None:
        self.sheet, self.symbols, self._tidy = sheet, sheet.symbols, tidy
        self._restated, self._leaves = restated, set(leaves)
        self._done: dict[Expression, Formula] = {}

    def __call__(self, node: Expression) -> Formula:
        if node not in self._done:
            self._done[node] = self._translated(node)
        return self._done[node]

    def _translated(self, node: Expression) -> Formula:
        name = self.symbols.of.get(node)
        if name and (node in self._leaves or (isinstance(node, Parameter | Unknown) and node not in self._restated)):
            return name
        meaning = self(self._restated[node]) if node in self._restated else self.written_out(node, self)
        is_incidental = node in self._restated and not self.is_shown(node)
        if not name or is_incidental or _is_trivial(meaning):
            return self.sheet.bounded(meaning)
        self.sheet.define(Statement((name, meaning), ("=",), self.sheet.lead(name)))
        return name

    def is_shown(self, node: Expression) -> bool:
        """Whether a solver's variable keeps its symbol in the problem: not if it is a fixed multiple of the user's."""
        meaning = self._restated[node]
        return isinstance(meaning, Product) and sum(factor.varies for factor in meaning.children) > 1

    def written_out(self, node: Expression, of: Convert) -> Formula:
        """One operation, on what `of` gives for its operands."""
        match node:
            case Product():
                return product([(formula(node.coefficient), 1), *((of(base), power) for base, power in node.factors)])
            case Add():
                return _one_fraction(self._gathered(total(map(of, node.terms))))
            case Linear():
                return self._linear(node, of)
            case Sum() | Max():
                found = of(node.argument)
                for letter in reversed(indices_of(node.over)):
                    found = summed(letter, found) if isinstance(node, Sum) else Over("max", letter, found)
                return found
            case Index():
                return _indexed(node, of(node.source))
            case Select():
                return self._selected(node, of)
            case Apply():
                return _applied(node.function, of(node.argument))
            case Power():
                return _power(of(node.base), of(node.exponent))
            case Exponential():
                return call("exp", of(node.argument))
            case Positive():
                terms = terms_of(of(node.argument))
                return total(term for term in terms if not (self._tidy and _is_negligible(term)))
            case SquaredDistance():
                return total(gap**2 for gap in self.gaps(node))
        raise BadInput(f"the LaTeX export cannot print {type(node).__name__!r}: it has no rule for that operation")

    def gaps(self, node: SquaredDistance) -> list[Formula]:
        return [self(here) - self(there) for here, there in zip(node.here, node.there, strict=True)]

    def _mask(self, node: Expression) -> Symbol:
        found = self.symbols.notation.symbol(node.name) if isinstance(node, Parameter) else None
        return found or Symbol("")

    def _linear(self, node: Linear, of: Convert) -> Formula:
        if _choice(node):
            return self._selected(node, of)
        return self._gathered(total(of(weight) * of(term) for weight, term in node.terms))

    def _selected(self, node: Expression, of: Convert) -> Formula:
        choice = _choice(node)
        assert choice
        mask, chosen, otherwise = choice
        role, weight = self._mask(mask).role, self(mask)
        if role in ("in use", "owner") and not otherwise.varies and _is_negligible(self(otherwise)):
            return weight * of(chosen)
        if role == "owner" and (found := self._of_owner(node, of)):
            return found
        if isinstance(otherwise, Index) and (role, otherwise.part) in _ENDS and not chosen.axes:
            source = self(otherwise.source)
            if isinstance(source, Name) and (otherwise.is_coordinate or not otherwise.varies):
                # As in the papers, the start is waypoint 0 and the end is waypoint S + 1.
                edge, index = (At("0"), _PREVIOUS) if role == "first leg" else (_AFTER_LAST, "j")
                self.sheet.edges[Statement((substituted(source, {"s": edge}), self(chosen)), ("=",))] = None
                return substituted(source, {"s": index})
        return weight * of(chosen) + (1 - weight) * of(otherwise)

    def _of_owner(self, node: Expression, of: Convert) -> Formula | None:
        """A chain of choices, one for each copy, is the value of the copy that owns the entry."""
        values = {}
        while (choice := _choice(node)) and (mask := self._mask(choice[0])).role == "owner":
            copy, owner = Copy(*mask.copies[0]), indices_of(choice[0].axes)
            values[copy], node = choice[1:]
        values[Copy(copy.letter, 1)] = node
        index = At(copy.letter + OWNER % ",".join(["%s"] * len(owner)), owner)
        forms = {substituted(of(value), {its: index}) for its, value in values.items()}
        return (
            forms.pop() if len(forms) == 1 and len(values) == self.symbols.notation.copies[copy.letter].size else None
        )

    def _gathered(self, whole: Formula) -> Formula:
        """Terms that differ only in their copy become one sum, if every copy has one."""
        groups: dict[tuple[str, Formula], list[Formula]] = defaultdict(list)
        for term in terms_of(whole):
            copy, *others = copies_of(term) or [Copy("", 0)]
            letter = "" if others else copy.letter
            groups[letter, substituted(term, {copy: letter}) if letter else term].append(term)
        counters = self.symbols.notation.copies
        return total(
            summed(letter, form) if letter and len(terms) == counters[letter].size else total(terms)
            for (letter, form), terms in groups.items()
        )


def _choice(node: Expression) -> tuple[Expression, Expression, Expression] | None:
    """The mask and the two values, if `where` built the node."""
    match node:
        case Select():
            return node.mask, node.chosen, node.otherwise
        case Linear([(mask, chosen), (Linear([(_, Product(1, [])), (Product(-1, []), same)]), otherwise)]) if (
            same is mask
        ):
            return mask, chosen, otherwise
    return None


def _is_trivial(meaning: Formula) -> bool:
    return isinstance(meaning, Name) or not any(names_in(meaning))


def _is_negligible(one: Formula) -> bool:
    return isinstance(one, Times) and not one.factors and 0 <= one.number <= _NEGLIGIBLE


def _indexed(node: Index, source: Formula) -> Formula:
    if node.devices:
        return substituted(source, {"k": OTHER_DEVICE})
    places = {
        "first": At("1"),
        "last": At("S"),
        "leg_start": BEFORE if node.ends[0] else _PREVIOUS,
        "leg_end": AFTER if node.ends[1] else "j",
    }
    return substituted(source, {"s": places[node.part]})


def _power(base: Formula, exponent: Formula) -> Formula:
    match base:
        case Times(1, [(Name(signed=False) as root, power)]):
            return root ** (power * exponent)
    return base**exponent


def _one_fraction(whole: Formula) -> Formula:
    """1 + 1 / (x − 1) is 1 / (1 − 1/x)."""
    match whole:
        case Plus([Times(1, []), Times(1, [(Plus([Times() as x, Times(-1, [])]), -1)])]):
            return 1 / (1 - 1 / x)
    return whole


def _applied(function: Function, argument: Formula) -> Formula:
    """A share of a sum is written through its ratio to the rest of the sum."""
    part, whole = split_product(as_product(argument))
    if function in (NEGLOG1M, ODDS) and isinstance(whole, Plus):
        odds = part / _without(whole, part)
        return odds if function is ODDS else call("ln", ONE + odds)
    return formula(function.value(FUNCTIONS, argument))


def _without(whole: Plus, part: Formula) -> Formula:
    for term in whole.terms:
        if isinstance(term, Over) and (term.operator, term.body, term.but) == ("sum", part, ""):
            other = f"{term.letter}'"
            rest = replace(term, letter=other, body=substituted(part, {term.letter: other}), but=term.letter)
            return total(rest if one is term else one for one in whole.terms)
    return whole - part
