"""The parts of a paper, in words and equations. Each needs only amsmath or booktabs, and refers to no other part."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import fill

from uavfl.algebra.notation import Notation, Typesetter
from uavfl.util.latex import escaped

from ..sca import BACKEND
from ..sca.rules import RADIUS
from .formula import At, Formula, Name, letters_of, names_in
from .programs import Program, problem_of, subproblem_of
from .statements import Sheet, Statement, about_of, general_name, words
from .symbols import Symbols
from .tables import counts_table, parameters_table
from .translation import AFTER, BEFORE, OTHER_DEVICE
from .typesetting import number_text

_PARTS = {
    "problem": "Problem Formulation",
    "subproblem": "Convex Subproblem",
    "algorithm": "Algorithm",
    "parameters": None,
    "counts": None,
}
FILE_NAMES = ("main.tex", *(f"{part}.tex" for part in _PARTS))
_EQUATION_ROOM, _CONSTRAINT_ROOM, _SCREEN_ROOM = 240, 215, 560
_TEXT_ROOM = 88
"""For each sign of an equation. A shorter one stands in the sentence, unless it approximates a term."""
_MOST_LETTERED = 26
_NOT_PLAIN = r"[^\w ,.'/()-]|_"


def files(notation: Notation) -> dict[str, str]:
    symbols = Symbols(notation)
    problem = problem_of(symbols)
    subproblem = subproblem_of(symbols, problem)
    explained = {Name("K"), Name("S"), *(Name(counter.symbol) for counter in notation.copies.values())}
    parts = {
        "problem": _problem(problem, explained),
        "subproblem": _subproblem(subproblem, explained),
        "algorithm": _algorithm(subproblem),
        "counts": [counts_table(notation.batch)],
        "parameters": [parameters_table([problem, subproblem])],
    }
    heading = f"% Written by uavfl for the scenario {escaped(notation.title):.200}\n% It needs amsmath and booktabs.\n"
    written = {f"{part}.tex": heading + symbols.numbered("\n".join(blocks)) + "\n\n" for part, blocks in parts.items()}
    return {"main.tex": "\n".join([*_main(notation.title), ""]), **written}


def _main(title: str) -> Iterator[str]:
    yield from (r"\documentclass[journal]{IEEEtran}", r"\usepackage{amsmath}", r"\usepackage{booktabs}")
    yield from (r"\interdisplaylinepenalty=2500", rf"\title{{{words(title)}}}", r"\author{}")
    yield from (r"\begin{document}", r"\maketitle")
    for part, section in _PARTS.items():
        yield from [rf"\section{{{section}}}"] * bool(section)
        yield rf"\input{{{part}}}"
    yield r"\end{document}"


def _paragraph(*sentences: str) -> str:
    return fill(" ".join(filter(None, sentences)), 100, break_long_words=False, break_on_hyphens=False)


def _listed(items: Iterable[str]) -> str:
    *others, last = list(dict.fromkeys(items))
    return f"{', '.join(others)}{',' * (len(others) > 1)} and {last}" if others else last


def _inline(sheet: Sheet, one: Formula) -> str:
    return f"${sheet.setter.box(general_name(one) if isinstance(one, Name) else one, small=True).text}$"


def _variables(program: Program) -> str:
    by_phrase = defaultdict(list)
    for name in program.variables:
        by_phrase[program.sheet.phrase(name)].append(_inline(program.sheet, name))
    if program.slacks:
        by_phrase["the slack variables"] = [_inline(program.sheet, name) for name in program.slacks]
    phrases = [f"{phrase} {', '.join(dict.fromkeys(names))}" for phrase, names in by_phrase.items()]
    return _listed(phrases) if phrases else "none, since the scenario fixes every value"


def _indices(program: Program) -> Iterator[str]:
    """What each index that occurs stands for."""
    notation, sheet = program.sheet.symbols.notation, program.sheet
    names = [name for one in program.statements for side in one.formulas for name in names_in(side)]
    letters = {letter[0] for name in names for letter in letters_of(name)}
    forms = {index.form for name in names for index in name.indices if isinstance(index, At)}
    counted = {"k": "$K$ devices", "s": "$S$ slots"} | {
        it: f"${one.symbol}$ {one.things}" for it, one in notation.copies.items()
    }
    if found := [f"${letter}$ counts the {things}" for letter, things in counted.items() if letter in letters]:
        yield f"The index {_listed(found)}."
    if "j" in letters:
        start, end = (notation.batch.problem.source.traits.get(key) for key in ("start", "end"))
        legs = rf"{1 if start else 2}, \dots, {'S+1' if end else 'S'}"
        yield f"Leg $j$ leads from waypoint $j-1$ to waypoint $j$, for $j = {legs}$."
    if sheet.edges:
        yield "The path has the ends " + _listed(f"${sheet.in_text(one).text}$" for one in sheet.edges) + "."
    if forms & {BEFORE.form, AFTER.form}:
        yield r"The slots at the ends of leg $j$ are $j^- = \max\{j-1, 1\}$ and $j^+ = \min\{j, S\}$."
    if OTHER_DEVICE.form in forms:
        yield r"Device $\pi(k)$ follows device $k$ in the order of decoding."
    for form in sorted(form for form in forms if form[0] in notation.copies):
        owner = form % tuple("sk"[-form.count("%s") :])
        yield f"Of the {notation.copies[form[0]].things}, ${owner}$ is the one that serves device $k$, if any does."


def _new_parameters(sheet: Sheet, statements: Iterable[Statement], explained: set[Name]) -> dict[str, list[str]]:
    """The parameters that the reader has not met, by what they stand for. They are added to `explained`."""
    found = defaultdict(list)
    for name in (name for one in statements for side in one.formulas for name in names_in(side)):
        if name.key in sheet.symbols.parameters and name.key not in explained:
            explained.add(name.key)
            found[sheet.phrase(name)].append(_inline(sheet, sheet.symbols.parameters[name.key][0]))
    return found


def _where(parameters: Mapping[str, list[str]]) -> list[str]:
    clauses = [f"{', '.join(names)} {'are' if names[1:] else 'is'} {phrase}" for phrase, names in parameters.items()]
    return [_paragraph(f"where {_listed(clauses)}.")] if clauses else []


def _equations(program: Program, explained: set[Name]) -> Iterator[str]:
    """Statements with the same lead share it. One without a lead explains a symbol of the statement before it."""
    groups: list[list[Statement]] = []
    for one in _beside_their_terms(program.definitions):
        groups += [[]] * (not groups or one.about not in ("", groups[-1][0].about))
        groups[-1].append(one)
    for group in groups:
        parameters = _new_parameters(program.sheet, group, explained)
        lead, end = group[0].about or "We write", "," if parameters else "."
        boxes = [program.sheet.in_text(one) for one in group]
        is_short = all(box.width <= _TEXT_ROOM * len(one.relations) for box, one in zip(boxes, group, strict=True))
        if is_short and not any(name.accent == "bar" for one in group for name in names_in(one.sides[-1])):
            yield f"{lead} " + _listed(f"${box.text}$" for box in boxes) + end
        else:
            yield from (_paragraph(lead), _displayed([program.sheet.lines(one, _EQUATION_ROOM) for one in group], end))
        yield from _where(parameters)


def _displayed(blocks: Sequence[list[str]], end: str) -> str:
    for lines in blocks:
        lines[-1] += end if lines is blocks[-1] else ","
    if all(len(lines) == 1 for lines in blocks):
        return _environment("gather" if len(blocks) > 1 else "equation", [lines[0] for lines in blocks])
    return _environment("align", [row for lines in blocks for row in _aligned(lines)])


def _beside_their_terms(definitions: Sequence[Statement]) -> list[Statement]:
    """The bound on a term with a made-up symbol says itself what the term is."""
    terms = {one.sides[0]: one for one in definitions if not one.about}
    changed: dict[Statement, Statement | None] = {}
    for one in definitions:
        if len(one.sides) == 3 and (term := terms.pop(one.sides[0], None)):
            changed |= {term: None, one: Statement((*term.sides, *one.sides[1:]), ("=", *one.relations), one.about)}
    return [kept for one in definitions if (kept := changed.get(one, one))]


def _aligned(lines: Sequence[str], before: str = "") -> list[str]:
    """The rows of one statement. Only the last has a number."""
    rows = [f"{before}& {lines[0]}", *(rf"& \qquad {'{}' * (line[0] in '+-')}{line}" for line in lines[1:])]
    return [*(rf"{row} \notag" for row in rows[:-1]), rows[-1]]


def _environment(name: str, rows: Sequence[str]) -> str:
    return rf"\begin{{{name}}}" + "\n  " + " \\\\\n  ".join(rows) + "\n" + rf"\end{{{name}}}"


def _rows(program: Program, room: float, label: str = "", end: str = ".") -> Iterator[str]:
    """The objective and the constraints."""
    for number, one in enumerate([program.objective, *program.constraints]):
        lines = program.sheet.lines(one, room, quantified=bool(number))
        lines[-1] += end if number == len(program.constraints) else "," * bool(number)
        lines[-1] += rf" \label{{{label}-{number}}}" * bool(label)
        yield from _aligned(lines, {0: r"\min_{\mathcal{X}} \quad ", 1: r"\text{s.t.} \quad "}.get(number, ""))


def _optimisation(program: Program, label: str, explained: set[Name]) -> Iterator[str]:
    parameters = _new_parameters(program.sheet, [program.objective, *program.constraints], explained)
    block = _environment("align", list(_rows(program, _CONSTRAINT_ROOM, label, "," if parameters else ".")))
    if len(program.constraints) < _MOST_LETTERED:
        yield from (rf"\begin{{subequations}}\label{{{label}}}\allowdisplaybreaks", block, r"\end{subequations}")
    else:
        yield from (r"\begingroup\allowdisplaybreaks", block, r"\endgroup")
    yield from _where(parameters)
    # A constraint whose limit has a name needs no more words.
    named, topics = {program.sheet.phrase(key) for key in explained if key in program.sheet.symbols.described}, []
    for about, group in groupby(enumerate(program.constraints, 1), key=lambda pair: pair[1].about):
        first, *others = (rf"\eqref{{{label}-{number}}}" for number, _ in group)
        topics += [f"{'--'.join([first, *others[-1:]])} {'are' if others else 'is'} for {about}"] * (
            about not in {"", *named}
        )
    if topics:
        yield _paragraph(f"Here, {_listed(topics)}.")


def _problem(program: Program, explained: set[Name]) -> Iterator[str]:
    symbols = program.sheet.symbols
    yield _paragraph(
        *_indices(program),
        f"The variables $\\mathcal{{X}}$ are {_variables(program)}.",
        *map(escaped, symbols.notation.remarks),
    )
    yield ""
    yield from _equations(program, explained)
    yield ""
    yield "The problem is"
    yield from _optimisation(program, "eq:problem", explained)


def _subproblem(program: Program, explained: set[Name]) -> Iterator[str]:
    sheet = program.sheet
    yield _paragraph(
        r"A bar marks a value at the current point, as in $\bar{x}$. We replace each term that is not convex by an "
        r"upper bound $\hat{x}$ or a lower bound $\check{x}$, which has the same value and gradient at that point.",
        f"The variables $\\mathcal{{X}}$ are now {_variables(program)}.",
    )
    yield ""
    yield from _equations(program, explained)
    if program.curvatures:
        factors = _listed(_inline(sheet, name) for name in program.curvatures)
        yield _paragraph(f"The algorithm chooses {factors} large enough for the bound to hold at the next point.")
    yield ""
    yield "The subproblem is"
    yield from _optimisation(program, "eq:subproblem", explained)
    linear = [_inline(sheet, sheet.symbols.of[one]) for one in sheet.symbols.problem.unknowns if one.is_coordinate]
    yield _paragraph(
        f"The subproblem is convex in {_listed(linear)}, and in the logarithms of the other variables."
        if linear
        else "The subproblem is convex in the logarithms of its variables.",
        "Each of its feasible points is feasible for the original problem.",
    )


def _algorithm(program: Program) -> Iterator[str]:
    """That of the backend `sca` with extrapolate=false. The package for algorithms is not in a small TeX."""
    tolerance = number_text(BACKEND.defaults["tolerance"])
    curved = "If a bound with a curvature term fails at the solution, raise its factor and solve again."
    steps = [
        "Choose a starting point. If it is not feasible, apply the steps below to the problem of minimising the "
        "largest violation, until it is.",
        r"\textbf{repeat}",
        r"\quad Build the bounds at the current point.",
        rf"\quad Solve the convex subproblem, and let no logarithm of a variable move by more than {RADIUS:g}.",
        *[rf"\quad {curved}"] * bool(program.curvatures),
        r"\quad Make its solution the current point.",
        rf"\textbf{{until}} the residual of the KKT conditions is at most ${tolerance}$.",
    ]
    yield _paragraph(
        "The algorithm below solves the subproblem repeatedly. The current point is feasible for its own subproblem, "
        "and the bounds are tight there. So every iterate is feasible, and the objective never rises. The result is a "
        "stationary point, which need not be the global minimum."
    )
    yield from ("", r"\medskip\noindent", r"\begin{tabular}{@{}r@{\ }p{0.9\columnwidth}@{}}", r"\toprule")
    yield from (r"\multicolumn{2}{@{}l}{\textbf{Algorithm:} Successive convex approximation} \\", r"\midrule")
    for number, step in enumerate(steps, 1):
        text = step.replace(r"\quad ", r"\leftskip=1em ")
        yield rf"{number}: & \raggedright {text} \tabularnewline"
    yield from (r"\bottomrule", r"\end{tabular}", r"\medskip")


def display(notation: Notation, convex: bool) -> str:
    symbols = Symbols(notation)
    program = problem_of(symbols)
    program = subproblem_of(symbols, program) if convex else program
    sheet = program.sheet

    def note(name: Name) -> str:
        """MathJax and KaTeX know few commands of text, so a description keeps only its plain characters."""
        about = about_of(symbols.described[name.key]) if name.key in symbols.described else ""
        return rf" && \text{{{re.sub(_NOT_PLAIN, ' ', about)[:70]}}}" * bool(about)

    rows = list(_rows(program, _SCREEN_ROOM))
    for number, one in enumerate([*_beside_their_terms(program.definitions), *sheet.edges]):
        rows += _aligned(sheet.lines(one, _SCREEN_ROOM), r"\text{where} \quad " * (not number))
        rows[-1] += note(one.subject) * bool(one.about)
    used = {name.key for one in program.statements for side in one.formulas for name in names_in(side)}
    variables = [name for one in program.variables for name in names_in(one)]
    given = [its[0] for key, its in symbols.parameters.items() if key in used]
    for heading, names in ((r"\mathcal{X}: \quad ", variables), (r"\text{given} \quad ", given)):
        by_note: dict[str, dict[str, None]] = defaultdict(dict)
        for name in names:
            by_note[note(name)][_inline(sheet, name).strip("$")] = None
        rows += [
            f"{heading * (not place)}& {', '.join(its)}{text}" for place, (text, its) in enumerate(by_note.items())
        ]
    aligned = _environment("aligned", [row.removesuffix(r" \notag") for row in rows])
    return symbols.numbered(f"$$\n{aligned}\n$$")


TYPESETTER = Typesetter(files, FILE_NAMES, display)
