"""The LaTeX export. Its text is read back and evaluated. `.ci/documents.py` compiles many more documents."""

import math
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from command_line import run
from latex_cases import CASES, scenario_for
from latex_reader import Page, World, letters_in, name_of
from odd_model import ODD
from places import DOCS

import uavfl
from uavfl.algebra.expression import Parameter
from uavfl.extend import Model
from uavfl.model.notation import SYMBOLS, notation_of
from uavfl_backends.latex.document import files
from uavfl_backends.latex.symbols import Symbols
from uavfl_backends.latex.typesetting import Setter
from uavfl_backends.sca import step
from uavfl_backends.sca.program import program_of
from uavfl_backends.sca.solvers import ConeSolver

CURVATURE = 3.0


class Printed:
    def __init__(self, case):
        self.scenario = scenario_for(case)
        self.notation = notation_of(self.scenario)
        self.batch, self.symbols, self.files = self.notation.batch, Symbols(self.notation), files(self.notation)
        self.problem, self.subproblem = (Page(self.files[f"{name}.tex"]) for name in ("problem", "subproblem"))

    def random_point(self, random):
        lower, upper = self.batch.bounds
        lower = np.maximum(np.where(np.isfinite(lower), lower, np.minimum(upper - 2, -0.5)), np.minimum(upper, 0) - 3)
        return self.batch.tighten(random.uniform(lower, np.minimum(upper, lower + 3)))

    def arrays(self, point, is_wanted):
        """For each symbol, the function that reads the graph's value."""
        found = {}
        for name, node in self.symbols.nodes.items():
            if is_wanted(node) and set(node.unknowns) <= set(self.batch.problem.unknowns):
                array = (
                    self.notation.values(node) if isinstance(node, Parameter) else self.batch.evaluate([node], point)[0]
                )
                array = array**0.5 if self.symbols.of[node] != name else array
                found[name_of(Setter({}).box(name).text)[1:]] = lambda _, at, array=array: array[self.entry(at)]
        return found

    def entry(self, at):
        return at.get("s", at.get("j", 1) - (not self.scenario.uav.start and "j" in at)) - 1, at.get("k", 1) - 1, 0

    def world(self, point, pages, before=None):
        problem, uav, devices = self.batch.problem.source, self.scenario.uav, self.scenario.devices
        leaves = [one.value for one in problem.variables if one.unknown] + [*problem.unknowns] * (len(pages) > 1)
        last = {"s": uav.slots, "k": devices.count, "u": uav.count, "v": uav.count, "i": len(self.scenario.no_fly)}
        ranges = {letter: range(1, size + 1) for letter, size in last.items()}
        ranges["j"] = range(2 - bool(uav.start), uav.slots + 1 + bool(uav.end))
        order = (devices.decode_order.argsort(kind="stable") + 1).tolist()
        masks = [self.batch.parameters.get(f"served.own@{number}") for number in ranges["u"]]

        def owner(*at):
            entry = (at[0] - 1 if at[1:] else 0, at[-1] - 1, 0)
            return next((number for number, mask in enumerate(masks, 1) if mask is not None and mask[entry]), 1)

        functions = {"u": owner, r"\pi": lambda k: order[(order.index(k) + 1) % len(order)], "curvature": CURVATURE}
        given = self.arrays(point, lambda node: isinstance(node, Parameter) or node in leaves)
        return World(pages, given, ranges, functions, before)


printed_for = cache(Printed)


@pytest.mark.parametrize("case", [*CASES, "odd", "packed", "fair", "mixed", *range(7002, 7007)])
@np.errstate(all="ignore")
def test_the_printed_problem_has_the_values_of_the_graph(case):
    printed, random = printed_for(case), np.random.default_rng(0)
    problem, page = printed.batch.problem.source, printed.problem
    for point in (printed.random_point(random) for _ in range(2)):
        world = printed.world(point, [page])
        objective, *ratios = printed.batch.evaluate([problem.objective, *(it.ratio for it in problem.limits)], point)
        assert page.objective.sides[0](world, {}) == pytest.approx(objective.item(), rel=1e-6)
        violated = sum(
            (~(ratio <= 1)).sum() for ratio, it in zip(ratios, problem.limits, strict=True) if it.ratio.varies
        )
        assert sum(one.violations(world) for one in page.constraints) == violated
    defined = {name_of(one.texts[0])[1] for one in page.definitions}
    in_use = printed.batch.parameters.get("served.any")
    for (symbol, indices), read in printed.arrays(point, lambda node: node.varies).items():
        for at in page.objective.entries(world, letters_in(indices)) if symbol in defined else ():
            if in_use is None or not {"s", "k"} <= set(at) or in_use[printed.entry(at)]:
                value = world.value("", symbol, tuple(world.index(it, at) for it in indices))
                assert value == pytest.approx(read(world, at), rel=1e-6, abs=1e-8), symbol


@pytest.mark.parametrize("case", ["hover", "mission", "flying", "fleet", "odd"])
@np.errstate(all="ignore")
def test_the_printed_subproblem_is_the_one_that_sca_solves(case, monkeypatch):
    def fixed(curvature, node, side, batch, point):
        curvature.factor = np.full_like(batch.evaluate([node], point)[0], CURVATURE)

    monkeypatch.setattr(step._Curvature, "__init__", fixed)
    monkeypatch.setattr(step._Curvature, "grow_to_cover", lambda *_: False)
    printed = printed_for(case)
    batch, pages, page = printed.batch, [printed.subproblem, printed.problem], printed.subproblem
    point = printed.random_point(np.random.default_rng(1))
    objective, rows, _ = batch.values(point)
    # A slack makes a random point feasible. Only the maxima, which come last, must still follow their terms.
    maxima, problem = batch.problem.maxima, batch.problem
    radius = batch.unknowns.join([4 if unknown in maxima else 0.02 for unknown in problem.unknowns], 1)
    is_relaxed = batch.rows.join([place < len(problem.rows) - len(maxima) for place in range(len(problem.rows))], 1)
    taken = step.convex_step(batch, point, -radius, radius, ConeSolver("clarabel"), is_relaxed * (np.abs(rows) + 5))
    before = printed.world(point, pages)
    after = printed.world(taken.point, pages, before)
    now, promised = (math.log(page.objective.sides[0](world, {})) - objective.item() for world in (before, after))
    assert taken.promise < -0.002
    assert (now, promised) == pytest.approx((0, taken.promise), abs=1e-6)
    assert sum(it.violations(before) for it in page.constraints) == sum(
        it.violations(before) for it in pages[1].constraints
    )
    for bound in (one for one in page.definitions if len(one.sides) > 2):
        for at in bound.entries(after, letters_in(name_of(bound.texts[0])[2])):
            (term, tight), (value, limit) = ([bound.sides[i](world, at) for i in (0, -1)] for world in (before, after))
            # A link that is not in use has no finite time.
            if 0 < term < math.inf:
                assert tight == pytest.approx(term, rel=1e-9), bound.text
                assert (limit / value - 1) * (1 if r"\le" in bound.relations else -1) > -1e-12, bound.text


def test_the_counts_are_those_of_the_cone_program():
    batch = printed_for("mission").batch
    constraints = (program := program_of(batch.problem, batch.sizes, "clarabel", True))._problem.constraints
    cones = [sum(it.num_cones() for it in constraints if type(it).__name__ == kind) for kind in ("ExpCone", "SOC")]
    expected = [program._x.size, sum(it.size for it in constraints if type(it).__name__ == "Inequality"), *cones]
    rows = re.findall(r"\$(.*)\$ & \\raggedright (\d+)", printed_for("mission").files["counts.tex"])
    assert [int(number) for _, number in rows[2:]] == expected
    sizes = {"S": 3, "K": 3, "J": 4}
    for polynomial, number in rows:
        terms = re.findall(r"(?=\w)(\d*)([A-Z]*)", polynomial)
        assert sum(int(times or 1) * math.prod(map(sizes.get, letters)) for times, letters in terms) == int(number)


def test_it_reads_through_named_quantities():
    text = printed_for("hover").files["problem.tex"]
    for line in (
        r"The number of rounds is $N = a_{0}/(1 - \eta)$",
        r"R_{k} = B \log_2\left( 1 + \frac{\rho_{k}}{1 + \sum_{k' \ne k} \rho_{k'}} \right)",
        r"t_{k}^{\mathrm{com}} = Q/R_{k}",
        r"f_{k}^{\min} \le f_{k} \le f_{k}^{\max}, \quad \forall k",
    ):
        assert line in text
    assert re.search(r"\$N_\{0\}\$.*Noise density.*\$-136.99\$~dBm/Hz", printed_for("hover").files["parameters.tex"])


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "how-to" / "paper.md").read_text(encoding="utf-8"), re.S)[1], {})
    problem, table = (Path("paper", name).read_text() for name in ("problem.tex", "parameters.tex"))
    assert all(it in problem for it in (r"\Omega \le (r^{\max})^{2}", r"\gamma/R_{k}", "from the pilot is"))
    assert re.search(r"Range of the pilot.*\$100\$~m ", table)


def test_a_fleet_takes_as_many_equations_whatever_its_size():
    larger = uavfl.load(
        scenario_for("fleet"), {"uav.count": 4, "uav.start": [[f"{250 * x} m", "0 m"] for x in range(4)]}
    )
    assert files(notation_of(larger))["problem.tex"] == printed_for("fleet").files["problem.tex"]


def test_every_parameter_of_the_standard_model_has_a_symbol_of_its_own():
    for printed in map(printed_for, (*CASES, *range(7002, 7007))):
        used = printed.batch.problem.nodes
        for name, node in printed.symbols.nodes.items():
            if node in used and node not in printed.notation.restated:
                assert (printed.symbols.described[name.key].family in SYMBOLS, name.lower in ("", "0")) == (
                    True,
                    True,
                ), node


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.environ.get("CI")), reason="it needs TeX Live")
def test_a_users_text_stays_text_and_within_the_column(tmp_path):
    uavfl.export_latex(ODD, tmp_path)
    assert not re.search(r"\\(evil|undefined)", "".join(path.read_text("ascii") for path in tmp_path.glob("*.tex")))
    done = subprocess.run(["pdflatex", "-interaction=batchmode", "-draftmode", "main"], cwd=tmp_path, check=False)
    assert (done.returncode, "Overfull" in (tmp_path / "main.log").read_text("latin-1")) == (0, False)


def test_the_command_keeps_an_edited_file(tmp_path):
    assert run("export", "farm", "--latex", tmp_path).exit_code == 0
    (tmp_path / "problem.tex").write_text("mine")
    done = run("export", "tdma", "--latex", tmp_path)
    assert (done.exit_code, (tmp_path / "problem.tex").read_text()) == (2, "mine")
    assert run("export", "tdma", "--latex", tmp_path, "--force").exit_code == 0
    assert "--latex FOLDER" in run("export", "farm").stderr


@pytest.mark.parametrize(
    ("symbols", "words"),
    [({"gian": "g"}, "did you mean gain?"), ({"gain": 3}, "expected entries"), ("g", "expected entries")],
)
def test_bad_symbols_are_refused(symbols, words):
    with pytest.raises(uavfl.BadInput, match=re.escape(words)):
        uavfl.maths(uavfl.load("tdma", model=type("Mine", (Model,), {"symbols": symbols})))


def test_a_notebook_gets_the_same_formulas():
    for convex, line in ((False, r"t_{k}^{\mathrm{com}} = \frac{Q}{R_{k}}"), (True, r"\ge \check{R}_{k}")):
        shown = uavfl.maths(scenario_for("hover"), convex=convex)._repr_latex_()
        assert (shown[:2], line in shown, r"\label" in shown or "#" in shown) == ("$$", True, False)
