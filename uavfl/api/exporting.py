"""Write a scenario's problem out for another program to solve."""

from importlib import metadata
from os import PathLike
from pathlib import Path

from ..backend import DEFAULT, Export, ExportedFiles, Exporter
from ..model.formulation import formulate
from ..model.parameters import ScenarioBatch
from ..model.starts import start_on
from ..model.structure import structure_of
from ..scenario.checks import input_checks, warn_of
from ..scenario.tables import Scenario
from ..solving.association.choice import choose_assignment
from ..solving.driver import checked_scenario, numerics
from ..solving.integer_counts import settle_counts
from ..solving.multistart import MultiStart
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
    own, names = OwnFiles(Path(folder), CHECKSUMS), exporter.file_names()
    own.reserve(names)
    if not force:
        _refuse_edits(own, names)
    with numerics():
        with located(scenario.name):
            exporter.refuse_if_too_large(ScenarioBatch([scenario]).batch(formulate(structure_of(scenario))))
        export = _for_solving(scenario)
    _write(exporter.write(export), own)
    return [own.folder / name for name in names]


def _for_solving(scenario: Scenario) -> Export:
    """With the whole counts and the assignment that a solve chooses, and a start that leads to its optimum."""
    title, path = f"Written by uavfl {VERSION} for the scenario: {scenario.name}", None
    if scenario.has_assignment:
        scenario, path, *_ = choose_assignment(scenario, watched=True)
        title += f". {FIXED_ASSIGNMENT}"
    else:
        [scenario], _ = settle_counts([scenario])
    search = MultiStart([scenario], formulate(structure_of(scenario)), DEFAULT, {})
    start = search.surest_start() if path is None else start_on(path[..., None], search.data, search.batch)
    return Export(title, search.batch, start, scenario.served_by)


def _refuse_edits(own: OwnFiles, names: list[str]) -> None:
    if edited := own.foreign(names):
        raise BadInput(
            f"{own.folder}: nothing was written, as that would replace your own changes to {', '.join(edited)}; "
            "choose another folder, or use --force (force=True in Python)"
        )


def _write(files: ExportedFiles, own: OwnFiles) -> None:
    for name, content in sorted(files.items()):
        with own.replacing(name) as draft:
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8")
            else:
                write_mat(draft, content)
