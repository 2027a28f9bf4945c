"""Equations and inequalities: how they are rearranged, merged over copies, ordered, and kept within a column."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from uavfl.algebra.notation import Symbol
from uavfl.util.latex import escaped

from .formula import (
    Call,
    Copy,
    Formula,
    Name,
    Plus,
    Subscript,
    Times,
    as_product,
    copies_of,
    letters_of,
    mapped,
    names_in,
    product,
    substituted,
    terms_of,
    total,
    unshadowed,
)
from .symbols import Symbols
from .typesetting import Box, Setter, joined, letters, lines_of, split_product

WIDEST_TERM = 192
"""In estimated points, which run 6 to 25% high. A term must fit behind an indent in IEEE's column of 252."""
_MOST_NAMES = 40
_INDENT = 20
ABBREVIATION = r"\varphi"
_RELATIONS = {"=": Box(" = ", 13.4), "<=": Box(r" \le ", 13.4), ">=": Box(r" \ge ", 13.4)}
_LETTERS_OF_COPIES = {"u": "uv", "i": "i"}


class Statement(NamedTuple):
    sides: tuple[Formula, ...]
    relations: tuple[str, ...] = ()
    about: str = ""
    """LaTeX: the words that lead to a definition, or what a constraint is about."""
    condition: Formula | None = None
    """A constraint holds only where this mask is 1."""

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return (*self.sides, self.condition) if self.condition else self.sides

    @property
    def subject(self) -> Name:
        """What a definition defines, which stands before its last sign."""
        return next(names_in(self.sides[-2]))


def at_most_one(ratio: Formula) -> tuple[Formula, Formula]:
    """The two sides of ratio ≤ 1, without the scaling and the exponentials that only a solver needs."""
    whole = as_product(ratio)
    exponents = [
        base.arguments[0] * power for base, power in whole.factors if isinstance(base, Call) and base.function == "exp"
    ]
    if whole.number == 1 and 0 < len(exponents) == len(whole.factors):
        return _at_most_zero(total(exponents))
    left, right = split_product(whole)
    if len(terms_of(left - right)) < len(terms_of(left)) + len(terms_of(right)):
        return _at_most_zero(left - right)
    return left, right


def _at_most_zero(difference: Formula) -> tuple[Formula, Formula]:
    terms = [as_product(term) for term in terms_of(difference)]
    positive = [base for term in terms for base in term.parts if isinstance(base, Name) and not base.signed]
    common = [(base, min(dict(term.factors).get(base, 0) for term in terms)) for base in dict.fromkeys(positive)]
    scale = product([(Times(abs(terms[0].number) if len(terms) == 1 else 1), 1), *common])
    parts = terms_of(total(term / scale for term in terms))
    left = total(part for part in parts if as_product(part).number > 0)
    return left, total(-part for part in parts if as_product(part).number < 0)


class Sheet:
    """The definitions that one part of the document may need."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, counters = symbols, symbols.notation.copies
        self.setter = Setter({"s": "S", "k": "K"} | {letter: counter.symbol for letter, counter in counters.items()})
        self.definitions: dict[Name, dict[Statement, None]] = defaultdict(dict)
        """By the key of what they define, with one for each copy."""
        self.edges: dict[Statement, None] = {}
        """The values before the first slot and after the last."""

    def define(self, statement: Statement) -> None:
        self.definitions[statement.subject.key][statement] = None

    def phrase(self, name: Formula) -> str:
        """What a symbol stands for, to be followed by the symbol."""
        return words(about_of(self.symbols.described[next(names_in(name)).key]))

    def lead(self, name: Formula) -> str:
        phrase = self.phrase(name)
        has_article = phrase.startswith(("the ", "a ", "an "))
        return f"{phrase[0].upper()}{phrase[1:]} is" if has_article else f"We define {phrase} as"

    def abbreviated(self, meaning: Formula, head: str = ABBREVIATION) -> Name:
        name = self.symbols.made_up(head, meaning, any(it.varies for it in names_in(meaning)))
        self.define(Statement((name, meaning), ("=",)))
        return name

    def bounded(self, meaning: Formula) -> Formula:
        """A formula that many others share would otherwise be copied into each, and grow without limit."""
        is_huge = not isinstance(meaning, Plus) and len(list(names_in(meaning))) > _MOST_NAMES
        return self.abbreviated(meaning) if is_huge else meaning

    def _fitted(self, side: Formula) -> Formula:
        """With symbols for pieces of any term that is too wide for a line."""
        terms = list(terms_of(side))
        if all(self.setter.box(term).width <= WIDEST_TERM for term in terms):
            return side
        for place in range(len(terms)):
            while self.setter.box(terms[place]).width > WIDEST_TERM:
                terms[place] = self._shortened(terms[place])
        return total(terms)

    def _shortened(self, one: Formula) -> Formula:
        """The widest part becomes a symbol, if that part has room on a line or is a sum, which can be broken."""
        parts = [part for part in one.parts if not isinstance(part, Name) and any(names_in(part))]
        widest = max(parts, key=lambda part: self.setter.box(part).width, default=None)
        if isinstance(one, Times) and (not widest or self.setter.box(widest).width < WIDEST_TERM / 4):
            half = (len(one.factors) + 1) // 2
            return product(
                [(Times(one.number), 1), (self.abbreviated(product(one.factors[:half])), 1), *one.factors[half:]]
            )
        if widest is None:
            return self.abbreviated(one.parts[0])
        is_whole = isinstance(widest, Plus) or self.setter.box(widest).width <= WIDEST_TERM
        shorter = self.abbreviated(widest) if is_whole else self._shortened(widest)
        return mapped(one, lambda part: shorter if part == widest else part)

    def finished(self, statements: Iterable[Statement]) -> list[Statement]:
        """Merged over their copies, and narrow enough."""
        fitted = (one._replace(sides=tuple(map(self._fitted, one.sides))) for one in statements)
        groups: dict[Statement, dict[Statement, None]] = defaultdict(dict)
        for one in fitted:
            # Only a constraint can say "for all". A definition holds for the copies that its subject names.
            is_open = one.relations[-1:] == ("<=",) or (
                one.relations and copies_of(one.subject) == copies_of(*one.sides)
            )
            groups[_for_all(one) if is_open else one][one] = None
        counters = self.symbols.notation.copies
        found: list[Statement] = []
        for general, members in groups.items():
            kinds = [copy.letter for copy in copies_of(*next(iter(members)).formulas)]
            expected = math.prod(math.comb(counters[kind].size, kinds.count(kind)) for kind in set(kinds))
            found += [general] if len(members) == expected else members
        return found

    def needed_by(self, statements: Iterable[Statement], known: Collection[Name]) -> list[Statement]:
        """The definitions behind the statements. Each follows those that it uses, but precedes its abbreviations.

        The reader has the `known` symbols, so those are defined again only where a formula depends on them.
        """
        found: dict[Name, list[Statement]] = {}

        @cache
        def finished(key: Name) -> list[Statement]:
            return self.finished(self.definitions[key])

        def uses(statements: Iterable[Statement]) -> Iterator[Name]:
            for one in statements:
                for side, name in ((it, name) for it in one.formulas for name in names_in(it)):
                    is_cited = name.accent == "bar" or (len(one.sides) == 3 and side is one.sides[0])
                    key = replace(name.key, accent="") if is_cited else name.key
                    if key in self.definitions and not (is_cited and key in known):
                        yield key

        def add(statements: list[Statement], key: Name | None = None) -> None:
            queue = list(dict.fromkeys(used for used in uses(statements) if used != key))
            for used in queue:
                if used not in found and finished(used)[0].about:
                    add(finished(used), used)
                elif used not in found:
                    queue += [it for it in dict.fromkeys(uses(finished(used))) if it != key and it not in queue]
            found.update({it: finished(it) for it in [key, *queue] if it})

        add(list(statements))
        return [one for its in found.values() for one in its]

    def lines(self, statement: Statement, room: float, quantified: bool = False) -> list[str]:
        outer = letters_of(*statement.formulas)
        first, *others = (self.setter.terms(unshadowed(side, set(outer))) for side in statement.sides)
        groups = [first]
        for (term, *terms), relation in zip(others, statement.relations, strict=True):
            # A line should rather break before an inequality than before an equals sign.
            groups += [[]] * (relation != "=" and (quantified or len(groups[0]) > 1))
            groups[-1] = [*groups[-1], joined([_RELATIONS[relation], term]), *terms]
        if quantified and (outer or statement.condition):
            groups[-1][-1] = joined([groups[-1][-1], Box(", ", 4)])
            groups.append([self._scope(outer, statement.condition)])
        return lines_of(groups, room, _INDENT)

    def in_text(self, statement: Statement) -> Box:
        outer = set[str | Copy](letters_of(*statement.formulas))
        first, *others = (self.setter.box(unshadowed(side, outer), True) for side in statement.sides)
        pairs = zip(statement.relations, others, strict=True)
        return joined([first, *(joined([_RELATIONS[relation], box]) for relation, box in pairs)])

    def _scope(self, outer: list[str], condition: Formula | None) -> Box:
        boxes = [Box(r"\quad \forall ", 14 + 2 * len(outer)), letters(", ".join(outer).replace("u, v", "u < v"))]
        if condition:
            boxes = [*boxes, Box(" : ", 9)] if outer else [Box(r"\quad \text{if } ", 20)]
            boxes += [self.setter.box(condition, True), Box(" = 1", 19)]
        return joined(boxes)


def _for_all(statement: Statement) -> Statement:
    """With letters in the place of its copies, if there are enough letters."""
    taken, places = letters_of(*statement.formulas), dict[Subscript, Subscript]()
    for copy in copies_of(*statement.formulas):
        free = [it for it in _LETTERS_OF_COPIES[copy.letter] if it not in taken and it not in places.values()]
        if not free:
            return statement
        places[copy] = free[0]
    sides = tuple(substituted(side, places) for side in statement.sides)
    return statement._replace(sides=sides, condition=statement.condition and substituted(statement.condition, places))


def about_of(symbol: Symbol) -> str:
    name = symbol.family.rpartition(".")[2].replace("_", " ")
    return symbol.about or (f"the {name}" if len(name) > 2 else f"the value named {name}")


def general_name(name: Name) -> Formula:
    return _for_all(Statement((name,))).sides[0]


def words(text: str) -> str:
    """A user's text, of bounded length. A long word may break, so that it cannot overrun a column."""
    text = text if len(text) <= 160 else f"{text[:159]}…"
    pieces = (re.findall(".{1,7}", word) if len(word) > 14 else [word] for word in text.split())
    return " ".join(r"\-".join(map(escaped, its)) for its in pieces)
