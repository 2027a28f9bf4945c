"""The files of an export: the model and its variables, printed from the graph, and the fixed code that solves them."""

from collections.abc import Sequence
from importlib import resources

from uavfl.algebra.axes import Axes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import COUNT, Expression, Max, Unknown
from uavfl.algebra.graph import walk
from uavfl.algebra.problem import Problem, Variable
from uavfl.backend import Export, ExportedFiles, too_large
from uavfl.util.arrays import Floats
from uavfl.util.errors import BadInput

from .printing import Printer
from .syntax import Formula, Names, assignment, call, comment, formula

MAX_UNKNOWNS, MAX_ROWS, MAX_CELLS = 2000, 10_000, 20_000
MODEL, UNKNOWNS, DATA = "uavfl_model.m", "uavfl_unknowns.m", "uavfl_data.mat"
_ASSIGNMENT = "served_by"

_MODEL_HELP = """\
%
% M = UAVFL_MODEL(X, D) takes the unknowns X and the data D, both in SI units, and gives
%   m.objective     what is minimised
%   m.limits        ratios that must be at most 1
%   m.ceilings      the same, for each unknown that stands for a maximum: what it must stay above, over itself
%   m.checks        the same, but only checked: limits that no unknown can move, and those that the solver sees smoothed
%   m.plan          what is saved
%   m.quantities    every named quantity
%
% Rows are slots and columns are devices; operators expand a row or a column as needed. The third dimension belongs
% to the solver, which gets exact gradients by passing complex steps along it. So, if you edit this file: use .* ./ .^
% and sum with a dimension, and do not apply abs, max, min, norm, a comparison or ' to what depends on X.
""".splitlines()
_UNKNOWNS_HELP = """\
%UAVFL_UNKNOWNS  The start and the bounds of each unknown, in SI units. The start also sets the shape.
%
% The solver sees an unknown's logarithm or, if it has a scale, (value - offset) / scale.""".splitlines()


def refuse_if_too_large(batch: Batch) -> None:
    if reason := too_large(
        ("unknowns", batch.unknowns.size, MAX_UNKNOWNS),
        ("constraints", batch.rows.size, MAX_ROWS),
        ("slots × devices", batch.sizes.cells, MAX_CELLS),
    ):
        raise BadInput(f"too large for fmincon's dense SQP: {reason}")


def file_names() -> list[str]:
    return sorted([*_fixed_scripts(), MODEL, UNKNOWNS, DATA])


def _fixed_scripts() -> dict[str, str]:
    files = resources.files(__package__).iterdir()
    return {file.name: file.read_text(encoding="ascii") for file in files if file.name.endswith(".m")}


def write(export: Export) -> ExportedFiles:
    batch, problem = export.batch, export.batch.problem.source
    fields, unknowns = Names([_ASSIGNMENT]), Names()
    given = {node: fields.new(node.name) for node in dict.fromkeys([*COUNT.values(), *problem.parameters])}
    chosen = {unknown: unknowns.new(unknown.name) for unknown in problem.unknowns}
    epigraphs = {node: unknowns.new(_epigraph_name(node, problem)) for node in _maxima(problem)}
    starts = {unknown: fields.new(f"start_{name}") for unknown, name in chosen.items()}
    leaves: dict[Expression, str] = {node: f"d.{name}" for node, name in given.items()}
    leaves |= {unknown: f"x.{name}" for unknown, name in chosen.items()}

    data: dict[str, Floats] = {name: batch.parameters[node.name][:, :, 0] for node, name in given.items()}
    values = batch.evaluate(list(starts), export.start)
    data |= {name: value[:, :, 0] for name, value in zip(starts.values(), values, strict=True)}
    data |= {} if export.served_by is None else {_ASSIGNMENT: export.served_by.astype(float)}
    key = f"objective{problem.objective_kind.suffix}"
    scripts = {name: text.replace("objective_j", key) for name, text in _fixed_scripts().items()}
    scripts[MODEL] = _model(export, leaves, epigraphs)
    return {**scripts, UNKNOWNS: _unknowns(problem, leaves, chosen, starts, epigraphs), DATA: data}


def _maxima(problem: Problem) -> list[Max]:
    """Those that the solver would have to differentiate, the inner ones first."""
    nodes = walk([problem.objective, *(limit.ratio for limit in problem.limits)])
    return [node for node in nodes if isinstance(node, Max) and node.varies]


def _epigraph_name(node: Max, problem: Problem) -> str:
    names = {label.node: label.name for label in reversed(problem.labels)}
    return names.get(node) or f"max_{names.get(node.argument, 'term')}"


def _model(export: Export, leaves: dict[Expression, str], epigraphs: dict[Max, str]) -> str:
    problem = export.batch.problem.source
    ratios = [ratio for limit in problem.limits for ratio in (limit.ratio, limit.plain) if ratio]
    saved = [variable.value for columns in problem.fields.values() for variable in columns]
    roots = [*problem.quantities.values(), problem.objective, *ratios, *saved]
    printer = Printer(roots, leaves, problem.labels, epigraphs)
    formulas = printer.formulas
    lines = ["function m = uavfl_model(x, d)", "%UAVFL_MODEL  The equations.", *comment(export.title), *_MODEL_HELP, ""]
    lines += ["m = struct('limits', struct(), 'ceilings', struct(), 'checks', struct());", *printer.lines]
    lines += ["", "%% Minimise the objective, with each ratio at most 1"]
    lines += assignment("m.objective", formulas[problem.objective])
    keys, report = Names(), []
    for limit in problem.limits:
        name = keys.new(limit.key)
        if limit.ratio.varies:
            lines += comment(f"A smooth form of m.checks.{name}, which is 1 at the same points." * bool(limit.plain))
            lines += assignment(f"m.limits.{name}", formulas[limit.ratio])
        if limit.plain or not limit.ratio.varies:
            report += assignment(f"m.checks.{name}", formulas[limit.plain or limit.ratio])
    for name, variables in problem.fields.items():
        field = ".".join(Names().new(part) for part in name.split(".", 1))
        report += assignment(f"m.plan.{field}", _field(variables, formulas, leaves))
    if export.served_by is not None:
        report += [f"m.plan.served_by = d.{_ASSIGNMENT};"]
    report += [f"m.quantities.{name} = {value.text};" for name, value in printer.named.items()]
    lines += ["", "%% For the report", "if isfield(d, 'report')", *(f"    {line}" for line in report), "end"]
    return _file([*lines, "end", *printer.local_functions])


def _field(variables: list[Variable], formulas: dict[Expression, Formula], leaves: dict[Expression, str]) -> Formula:
    """In the shape that a plan has. The UAVs of a fleet lie along its second dimension."""
    by_uav: dict[int, list[Formula]] = {}
    for one in variables:
        value = formulas[one.value] if one.value.axes == one.axes else formulas[one.value] * _ones(one.axes, leaves)
        by_uav.setdefault(one.uav, []).append(value * Formula(leaves[one.in_use]) if one.in_use else value)
    groups = list(by_uav.values())
    columns = groups[0] if len(groups) == 1 else [call("cat", 3, *its) if its[1:] else its[0] for its in groups]
    return call("horzcat", *columns) if columns[1:] else columns[0]


def _unknowns(
    problem: Problem,
    leaves: dict[Expression, str],
    chosen: dict[Unknown, str],
    starts: dict[Unknown, str],
    epigraphs: dict[Max, str],
) -> str:
    bounds = [bound.value for unknown in chosen for bound in (unknown.lower, unknown.upper) if bound]
    printer = Printer([*bounds, *(node for unknown in chosen for node in unknown.frame)], leaves)
    lines = ["function u = uavfl_unknowns(d)", *_UNKNOWNS_HELP, *printer.lines, "", "u = struct();"]

    def declare(name: str, start: Formula, *others: Expression | None) -> list[str]:
        absent = {"lower": "-Inf" if others[2] else "0", "upper": "Inf", "scale": "[]", "offset": "0"}
        pairs = [("start", start)] + [
            (key, printer.formulas[node] if node else Formula(absent[key]))
            for key, node in zip(absent, others, strict=True)
        ]
        return assignment(f"u.{name}", call("struct", *(Formula(f"'{key}', {value.text}") for key, value in pairs)))

    notes = {
        one.unknown: f"{one.symbol or one.name}, in {one.unit}"
        for one in problem.variables
        if one.unit and one.value is one.unknown
    }
    for unknown, name in chosen.items():
        lower, upper = (bound.value if bound else None for bound in (unknown.lower, unknown.upper))
        lines += comment(notes.get(unknown, ""))
        lines += declare(name, Formula(f"d.{starts[unknown]}"), lower, upper, unknown.scale, unknown.offset)
    if epigraphs:
        lines += ["", "% A maximum has no gradient, so an unknown stands for each. It is set to that maximum to start."]
    for node, name in epigraphs.items():
        lines += declare(name, _ones(node.axes, leaves), None, None, None, None)
    return _file([*lines, "end", *printer.local_functions])


def _ones(axes: Axes, leaves: dict[Expression, str]) -> Formula:
    lengths = [formula(1), formula(1)]
    for axis in axes:
        lengths[axis.dimensions[0]] = Formula(leaves[COUNT[axis]])
    return call("ones", *lengths)


def _file(lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n"
