"""Write a scenario's problem out for another program to solve, or for a paper."""

from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path

from ..algebra.notation import Notation, Typesetter
from ..backend import Export, ExportedFiles, Exporter
from ..model.formulation import formulate
from ..model.notation import notation_of
from ..model.parameters import ScenarioBatch
from ..model.starts import start_on
from ..model.structure import structure_of
from ..scenario.checks import input_checks, warn_of
from ..scenario.tables import Scenario
from ..solving.association.choice import choose_assignment
from ..solving.driver import checked_scenario, numerics
from ..solving.integer_counts import settle_counts
from ..solving.screening import Screening
from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.matfiles import write_mat
from ..util.messages import located
from ..util.own_files import OwnFiles
from ..util.version import VERSION

FIXED_ASSIGNMENT = "Who is served by which UAV is fixed to what uavfl chose; the code optimises the other values."
CHECKSUMS = ".uavfl-export"
"""Lists each file as it was written, so that a later export can tell which of them the user has edited."""


def export_matlab(scenario: Scenario, folder: str | PathLike[str], *, force: bool = False) -> list[Path]:
    """Write the problem as MATLAB code and data, and return the files' paths. `uavfl_solve.m` there solves it.

    If a file to be replaced has been edited, nothing is written, unless `force` is set.
    """
    warn_of(input_checks(checked_scenario(scenario)))
    exporter: Exporter = metadata.entry_points(group="uavfl.exporters")["matlab"].load()
    own = _reserved(folder, names := exporter.file_names(), force)
    with numerics():
        with located(scenario.name):
            exporter.refuse_if_too_large(ScenarioBatch([scenario]).batch(formulate(structure_of(scenario))))
        export = _for_solving(scenario)
    _write(exporter.write(export), own)
    return [own.folder / name for name in names]


def export_latex(scenario: Scenario, folder: str | PathLike[str], *, force: bool = False) -> list[Path]:
    """Write the problem, its convex subproblem, the algorithm and two tables as LaTeX, and return the files' paths.

    `main.tex` includes the others. If a file to be replaced has been edited, nothing is written, unless `force` is set.
    """
    warn_of(input_checks(checked_scenario(scenario)))
    typesetter = _typesetter()
    own = _reserved(folder, names := list(typesetter.file_names), force)
    _write(typesetter.files(_notation(scenario)), own)
    return [own.folder / name for name in names]


@dataclass(frozen=True, repr=False)
class Maths:
    """A notebook displays it as formulas, and `print` gives its LaTeX."""

    latex: str

    def _repr_latex_(self) -> str:
        return self.latex

    def __repr__(self) -> str:
        return self.latex


def maths(scenario: Scenario, *, convex: bool = False) -> Maths:
    """The scenario's problem, or with `convex` the subproblem of `sca`, for display in a notebook."""
    return Maths(_typesetter().display(_notation(checked_scenario(scenario)), convex))


def _typesetter() -> Typesetter:
    typesetter: Typesetter = metadata.entry_points(group="uavfl.exporters")["latex"].load()
    return typesetter


def _notation(scenario: Scenario) -> Notation:
    """Only whole counts need a solve. Everything else is printed for any values."""
    with numerics():
        units = scenario.inputs.own_units if scenario.inputs else {}
        return notation_of(_settled(scenario)[0] if scenario.learning.whole else scenario, units)


def _settled(scenario: Scenario) -> tuple[Scenario, Floats | None]:
    """With the whole counts and the assignment that a solve chooses, and the path that goes with an assignment."""
    if scenario.has_assignment:
        scenario, path, *_ = choose_assignment(scenario, watched=True)
        return scenario, path
    return settle_counts([scenario])[0][0], None


def _for_solving(scenario: Scenario) -> Export:
    """With a start that leads to the optimum."""
    title = f"Written by uavfl {VERSION} for the scenario: {scenario.name}"
    title += f". {FIXED_ASSIGNMENT}" * scenario.has_assignment
    scenario, path = _settled(scenario)
    data = ScenarioBatch([scenario])
    batch = data.batch(formulate(structure_of(scenario)))
    start = Screening(data, batch).surest_start() if path is None else start_on(path[..., None], data, batch)
    return Export(title, batch, start, scenario.served_by)


def _reserved(folder: str | PathLike[str], names: list[str], force: bool) -> OwnFiles:
    own = OwnFiles(Path(folder), CHECKSUMS)
    own.reserve(names)
    if not force and (edited := own.foreign(names)):
        raise BadInput(
            f"{own.folder}: nothing was written, as that would replace your own changes to {', '.join(edited)}; "
            "choose another folder, or use --force (force=True in Python)"
        )
    return own


def _write(files: ExportedFiles, own: OwnFiles) -> None:
    for name, content in sorted(files.items()):
        with own.replacing(name) as draft:
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8")
            else:
                write_mat(draft, content)
