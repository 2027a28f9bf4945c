"""Give each named node of the graph a symbol of its own, and make up symbols for other formulas."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count

from uavfl.algebra.axes import Axes
from uavfl.algebra.expression import COUNT, Expression, Linear, Parameter, Positive, Product, Unknown
from uavfl.algebra.graph import walk
from uavfl.algebra.notation import Notation, Symbol
from uavfl.util.latex import escaped

from .formula import Copy, Formula, Name, Subscript, copies_of, letters_of, substituted

LETTERS = {Axes.SLOT: "s", Axes.LEG: "j", Axes.DEVICE: "k"}
_RESERVED = ("s", "j", "k", "u", "v", "i", "e", "Z", r"\pi")
_GREEK = {
    chr(code): match[1]
    for code in range(0x391, 0x3CA)
    if (match := re.fullmatch(r"\\ensuremath\{(.*)\}", escaped(chr(code))))
}
_WORD = "[A-Za-z0-9]{1,6}"
_SYMBOL = re.compile(rf"(\\[A-Za-z]+|[^\W\d_][^\W_]{{0,6}})(?:_({_WORD}))?(?:\^({_WORD}))?(?:_({_WORD}))?")


def _tag(word: str) -> str:
    return rf"\{word}" if word in ("max", "min") else word if word.isdigit() or not word else rf"\mathrm{{{word}}}"


def _read(text: str) -> Name | None:
    """Only letters and digits get through, so a symbol is never a command of the user's."""
    match = _SYMBOL.fullmatch(re.sub("[{}$]", "", text))
    if not match:
        return None
    word, lower, upper = match[1], match[2] or match[4] or "", match[3] or ""
    if (command := "\\" + word.lstrip("\\")) in _GREEK.values():
        head = command
    elif word.isascii() and word.isalnum():
        head = word if len(word) == 1 else rf"\mathrm{{{word}}}"
    elif len(word) <= 2 and all(letter in _GREEK or (letter.isascii() and letter.isalpha()) for letter in word):
        head = " ".join(_GREEK.get(letter, letter) for letter in word)
    else:
        return None
    # The indices are added later, and a number above a letter would read as a power.
    return Name(head, _tag(f"({upper})" if upper.isdigit() else upper), _tag(lower if lower.strip("sjk") else ""))


def _initial(name: str) -> Name:
    """For a name without a symbol."""
    return _read(name.rpartition(".")[2][:1]) or Name(r"\omega")


def _priority(symbol: Symbol) -> tuple[bool, ...]:
    """The sizes keep their letters, since sums and sentences name them. A user's choices come before the others."""
    return symbol.is_own or symbol.text not in ("K", "S", "J", "M"), not symbol.is_own, not symbol.text


def indices_of(axes: Axes) -> tuple[str, ...]:
    return tuple(letter for axis, letter in LETTERS.items() if axis in axes)


class Symbols:
    def __init__(self, notation: Notation) -> None:
        self.notation, self.problem = notation, notation.batch.problem.source
        self.of: dict[Expression, Formula] = {}
        self.described: dict[Name, Symbol] = {}
        """By the key of a name."""
        self.nodes: dict[Name, Expression] = {}
        """By a name with its indices."""
        self.parameters: dict[Name, list[Name]] = defaultdict(list)
        """By their key, the names of the parameters' copies."""
        self._families: dict[str, Name] = {}
        self._taken = {Name(head) for head in _RESERVED}
        self._made_up: dict[tuple[str, Formula], Name] = {}
        self._numbers: dict[tuple[str, str], str] = {}
        candidates = [(node, symbol) for node, name in self._named() if (symbol := notation.symbol(name))]
        for _, symbol in sorted(candidates, key=lambda pair: _priority(pair[1])):
            self._key(symbol)
        for node, symbol in candidates:
            self._assign(node, symbol)
        for node in [node for node in self.of if isinstance(node, Positive) and isinstance(node.argument, Unknown)]:
            self.of[node.children[0]] = self.of[node]

    def _named(self) -> Iterator[tuple[Expression, str]]:
        """Of a node's names, the first that has a symbol counts."""
        problem, named = self.problem, self.problem.named
        bounds = [bound.value for one in problem.variables for bound in (one.lower, one.upper) if bound]
        roots = [*COUNT.values(), *problem.parameters, *bounds, *self.notation.restated.values()]
        yield from ((node, node.name) for node in walk(roots) if isinstance(node, Parameter))
        yield from ((one.value, one.name) for one in problem.variables if one.unknown)
        yield from ((unknown, unknown.name) for unknown in problem.unknowns if named.get(unknown.name) is unknown)
        yield from ((label.node, label.name) for label in problem.labels if not isinstance(label.node, Parameter))
        for unknown in problem.unknowns:
            is_hidden = named.get(unknown.name, unknown) is not unknown
            yield unknown, f"free {unknown.name}" if is_hidden and not unknown.is_coordinate else unknown.name

    def _key(self, symbol: Symbol) -> Name:
        if symbol.family not in self._families:
            # A number below a letter would read as an index, so a letter that is taken gets a word above it.
            wanted = _read(symbol.text) or _initial(symbol.family)
            word = re.sub("[^A-Za-z]", "", symbol.family.rpartition(".")[2])
            word = "own" if len(word) < 2 else word if len(word) <= 5 else word[:4]
            tagged = (replace(wanted, upper=_tag(f"{word}{number if number > 1 else ''}")) for number in count(1))
            key = self._families[symbol.family] = self._first_unused(chain([wanted], tagged))
            self.described[key] = symbol
        return self._families[symbol.family]

    def _first_unused(self, choices: Iterable[Name]) -> Name:
        self._taken.add(key := next(choice for choice in choices if choice not in self._taken))
        return key

    def _assign(self, node: Expression, symbol: Symbol) -> None:
        if node not in self.of:
            indices: tuple[Subscript, ...] = (*indices_of(node.axes), *(Copy(*pair) for pair in symbol.copies))
            name = replace(self._key(symbol), indices=indices, varies=node.varies, signed=self._is_signed(node))
            self.nodes.setdefault(name, node)
            if isinstance(node, Parameter):
                self.parameters[name.key].append(name)
            self.of[node] = name**2 if symbol.role == "squared" else name

    def _is_signed(self, node: Expression) -> bool:
        """Whether it may be 0 or less."""
        if isinstance(node, Parameter):
            return not (self.notation.values(node) > 0).all()
        if isinstance(node, Unknown) and node.lower and isinstance(floor := node.lower.value, Product):
            return (bool(floor.factors) and node.is_coordinate) or floor.coefficient <= 0
        return node.is_coordinate or isinstance(node, Linear)

    def made_up(self, head: str, meaning: Formula, varies: bool = True) -> Name:
        """A numbered symbol with the formula's indices. Formulas that differ only in their copies share the number."""
        letters, copies = letters_of(meaning), copies_of(meaning)
        places: dict[Subscript, Subscript] = {copy: Copy(copy.letter, -i) for i, copy in enumerate(copies)}
        kind = head, substituted(meaning, places)
        if kind not in self._made_up:
            self._made_up[kind] = Name(head, lower=f"#{sum(it[0] == head for it in self._made_up)}")
        return replace(self._made_up[kind], indices=(*letters, *copies), varies=varies, signed=True)

    def numbered(self, text: str) -> str:
        """With the made-up symbols numbered in the order in which the text first shows them."""

        def number(match: re.Match[str]) -> str:
            if (provisional := (match[1], match[3])) not in self._numbers:
                self._numbers[provisional] = self._first_unused(Name(match[1], lower=f"{it}") for it in count(1)).lower
            return match[1] + match[2] + self._numbers[provisional]

        return re.sub(r"(\\[a-z]+)(\}?_\{)#(\d+)", number, text)
