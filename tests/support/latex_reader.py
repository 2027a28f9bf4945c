"""Reads the printed equations as a reader would, one entry at a time. It shares no code with the writer."""

import math
import re
from collections import defaultdict
from itertools import pairwise, product

import numpy as np

_NAME = re.compile(
    r"(?:\\(bar|overline|hat|widehat|check)\{)?(\\Delta [xyz]|\\mathrm\{[^}]*\}|\\[A-Za-z]+|[A-Za-z])(?(1)\})"
    r"(?:_\{((?:\\mathrm\{\w+\}|[^{}])*)\})?(?:\^\{(\\mathrm\{[\w()]+\}|\\max|\\min)\})?"
)
_NUMBER = re.compile(r"(?:([\d.]+) \\times )?10\^\{(-?\d+)\}|[\d.]*\d")
_FUNCTIONS = {r"\\ln": np.log, r"\\log_2": np.log2, r"\\exp": np.exp, r"\\arctan": np.arctan}
_OPERATORS = {"sum": np.sum, "prod": np.prod, "max": np.max}
_ACCENTS = {"overline": "bar", "widehat": "hat"}
_RELATION = r" ?(=(?!1\})|\\le\b|\\ge\b) ?"


def name_of(text):
    """(accent, the symbol without it, its subscripts)"""
    accent, head, below, above = _NAME.match(text).groups("")
    indices = re.findall(r"(?:[^,(]|\([^)]*\))+", below)
    return _ACCENTS.get(accent, accent), (head, above), tuple(indices)


class Parser:
    """Gives a function of (world, values of the letters)."""

    def __init__(self, text):
        self.text = re.sub(r"\\left(?=[(\\])|\\right(?=[)\\])", "", text).strip()

    def take(self, pattern):
        if match := re.match(pattern, self.text):
            self.text = self.text[match.end() :].lstrip()
        return match

    def until(self, closing):
        found = self.sum()
        assert self.take(closing), self.text
        return found

    def sum(self):
        terms = [(-1 if self.take("-") else 1, self.product())]
        while sign := self.take("[+-]"):
            terms.append((int(f"{sign[0]}1"), self.product()))
        return lambda *at: sum(sign * term(*at) for sign, term in terms)

    def product(self):
        factors = []
        while self.text and not re.match(r"[-+)},]|\\\}", self.text):
            factors.append((-1 if self.take("/") else 1, self.power()))

        def value(*at):
            values = [factor(*at) ** power for power, factor in factors]
            return np.float64(0) if 0 in values else math.prod(values)

        return value

    def power(self):
        base = self.atom()
        exponent = self.take(r"\^\{") and self.until(r"\}")
        return (lambda *at: base(*at) ** exponent(*at)) if exponent else base

    def atom(self):
        if number := self.take(_NUMBER):
            value = np.float64(f"{number[1] or 1}e{number[2]}" if number[2] else number[0])
            return lambda *at: value
        if self.take(r"\("):
            return self.until(r"\)")
        if self.take(r"\\frac\{"):
            top, bottom = self.until(r"\}\{"), self.until(r"\}")
            return lambda *at: top(*at) / bottom(*at)
        if self.take(r"\\sqrt\{"):
            inner = self.until(r"\}")
            return lambda *at: np.sqrt(inner(*at))
        if over := self.take(r"\\(sum|prod|max)_\{(\w'*)(?:=1\}\^\{\w| \\ne (\w))?\}"):
            (operator, letter, but), body = over.groups(), self.product()
            return lambda world, at: _OPERATORS[operator](
                [body(world, at | {letter: i}) for i in world.ranges[letter[0]] if i != at.get(but)]
            )
        if pair := self.take(r"\\(max|min)\\\{"):
            first, second = self.until(","), self.until(r"\\\}")
            return lambda *at: {"max": max, "min": min}[pair[1]](first(*at), second(*at))
        for pattern, function in _FUNCTIONS.items():
            if self.take(pattern):
                argument = self.atom()
                return lambda *at, function=function: function(argument(*at))
        if self.take(r"e(?=\^)"):
            return lambda *at: np.e
        accent, symbol, indices = name_of(self.take(_NAME)[0])
        return lambda world, at: world.value(accent, symbol, tuple(world.index(it, at) for it in indices))


def parsed(text):
    parser = Parser(text)
    found = parser.sum()
    assert not parser.text, text
    return found


class Statement:
    def __init__(self, text):
        self.text = text
        body, _, scope = text.partition(r"\quad")
        scope, _, condition = scope.replace(r"\text{if }", ":").partition(":")
        parts = re.split(_RELATION, body.strip(" ,."))
        self.texts, self.relations = parts[::2], parts[1::2]
        self.sides = list(map(parsed, self.texts))
        self.letters = re.findall(r"\b[a-z]\b", scope)
        self.condition = parsed(condition.partition("=")[0]) if condition else lambda *at: 1

    def entries(self, world, letters=None):
        letters = self.letters if letters is None else letters
        for values in product(*(world.ranges[letter] for letter in letters)):
            at = dict(zip(letters, values, strict=True))
            if at.get("u", 0) < at.get("v", 99) and self.condition(world, at):
                yield at

    def violations(self, world):
        values = ([side(world, at) for side in self.sides] for at in self.entries(world))
        return sum(not left <= right + 1e-9 * abs(right) for its in values for left, right in pairwise(its))


class Page:
    """The statements of problem.tex or subproblem.tex."""

    def __init__(self, text):
        blocks = re.findall(r"\\begin\{(?:equation|gather|align)\}(.*?)\\end", text, re.S)
        *self.definitions, (self.objective, *self.constraints) = map(self._statements, blocks)
        self.definitions = [one for block in self.definitions for one in block]
        in_text = re.findall(r"\$([^$]*)\$", " ".join(text.split()))
        self.definitions += [Statement(one) for one in in_text if " = " in one and not one.startswith("j")]

    @staticmethod
    def _statements(block):
        block = re.sub(r"\\notag \\\\\s*& \\qquad (\{\})?", "", block)
        block = re.sub(r"\\label\{.*?\}|\\min_\{\\mathcal\{X\}\} \\quad|\\text\{s.t.\} \\quad|&", "", block)
        return [Statement(row.strip()) for row in block.split("\\\\\n")]


class World:
    """`given` maps a symbol to rules (subscripts, function). `before` is the world whose values have bars."""

    def __init__(self, pages, given, ranges, functions, before=None):
        self.ranges, self._functions, self.before = ranges, functions, before or self
        self._rules, self._known = defaultdict(list), {}
        for (symbol, indices), function in given.items():
            self._rules["", symbol].append((indices, function))
        for one in (one for page in pages for one in page.definitions):
            for place in (place for place, relation in enumerate(one.relations) if relation == "="):
                self._define(one.texts[place], one.sides[place + 1])
        for one in (one for page in pages for one in page.constraints if one.texts[-1].startswith(r"\xi")):
            self._define(one.texts[-1], lambda world, at, one=one: _largest(one, world, at))

    def _define(self, text, function):
        accent, symbol, indices = name_of(text)
        root = 0.5 if text.endswith("^{2}") else 1
        self._rules[accent, symbol].append((indices, lambda *at: function(*at) ** root))

    def index(self, text, at):
        if text in at:
            return at[text]
        if call := re.fullmatch(r"(u|\\pi)\((.*)\)", text):
            return self._functions[call[1]](*(self.index(it, at) for it in call[2].split(",")))
        last, leg = self.ranges["s"][-1], at.get("j", 0)
        computed = {"S": last, "S+1": last + 1, "j-1": leg - 1, "j^-": max(leg - 1, 1), "j^+": min(leg, last)}
        return int(text) if text.isdigit() else text if text.startswith("\\") else computed[text]

    def value(self, accent, symbol, indices):
        if accent == "bar":
            return self.before.value("", symbol, indices)
        if symbol[0] == r"\gamma" and ("", symbol) not in self._rules:
            return self._functions["curvature"]
        if (key := (accent, symbol, indices)) not in self._known:
            self._known[key] = self._by_rule(*key)
        return self._known[key]

    def _by_rule(self, accent, symbol, indices):
        rules = [rule for rule in self._rules[accent, symbol] if len(rule[0]) == len(indices)]
        for pattern, function in sorted(rules, key=lambda rule: not {"0", "S+1"} & set(rule[0])):
            pairs = list(zip(pattern, indices, strict=True))
            if all(letters_in([text]) or self.index(text, {}) == value for text, value in pairs):
                return np.float64(function(self, {text: value for text, value in pairs if letters_in([text])}))
        raise KeyError((accent, symbol, indices))


def letters_in(indices):
    return [text for text in indices if text.rstrip("'") in tuple("sjkuvi")]


def _largest(constraint, world, at):
    others = [letter for letter in constraint.letters if letter not in at]
    return max(constraint.sides[0](world, at | more) for more in constraint.entries(world, others))
