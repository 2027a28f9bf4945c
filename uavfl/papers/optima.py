"""Check that the backends reach stored optima."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..api.comparison import Entry, entry_for
from ..backend import find_backend
from ..model.formulation import formulate
from ..model.structure import structure_of
from ..scenario import load
from ..scenario.checks import input_checks, warn_of
from ..scenario.examples import example_folder
from ..util.objective import ObjectiveKind
from .cases import LISTING, Case, cases_at
from .finding import Finding

TOLERANCES = {"newton": 1e-6, "ipopt": 1e-6}
OTHER_TOLERANCE = 1e-4


def check_optima(
    paths: Sequence[str],
    backends: Sequence[str],
    besides: Sequence[Path],
    model: type | None = None,
    must_be_taken: bool = True,
) -> Iterator[Finding]:
    """`besides` are the TOML files there that are known to be no scenarios.

    Without `must_be_taken`, a method for study may refuse every case.
    """
    cases: list[Case] = []
    unlisted: list[Path] = []
    for listed, others in map(cases_at, paths or [str(example_folder())]):
        cases += listed
        unlisted += [path for path in others if path not in besides]
    # Bad input shows before any work is spent.
    scenarios = [load(case.path, model=model) for case in cases]
    # A method for study knows one model, so it need take only some of the cases.
    each_is_due = any(find_backend(backend).general for backend in backends)
    warn_of(f"{case.name}: {check}" for case, one in zip(cases, scenarios, strict=True) for check in input_checks(one))
    checked = False
    for case, scenario in zip(cases, scenarios, strict=True):
        checked &= not each_is_due
        for backend in backends:
            finding = _judge(case, entry_for(scenario, backend), formulate(structure_of(scenario)).objective_kind)
            checked |= finding.outcome != "skipped"
            yield finding
        if not checked and (each_is_due or (must_be_taken and case is cases[-1])):
            yield Finding("FAILED", case.name, "", "no backend took this case, so nothing was checked")
    for path in unlisted:
        yield Finding("skipped", path.stem, "", f"not listed in {path.parent / LISTING}")


def _judge(case: Case, entry: Entry, kind: ObjectiveKind) -> Finding:
    if entry.status == "refused":
        return Finding("skipped", case.name, entry.backend, entry.message)
    if case.objective is not None and entry.objective is not None:
        tolerance = case.tolerance or TOLERANCES.get(entry.backend, OTHER_TOLERANCE)
        error = entry.objective / case.objective - 1
        # A method for study may stop short, if it says so. It may never undercut the optimum.
        may_stall = entry.status == "feasible" and not find_backend(entry.backend).general
        agrees = abs(error) <= tolerance or (may_stall and error > 0)
        found = f"{kind.text(entry.objective)}, off by {error:+.1e} (tolerance {tolerance:g})"
        found += f"; {entry.message}" * (entry.status != "optimal")
    else:
        agrees = case.objective is None and entry.status == "infeasible"
        found = f"{entry.status}: {entry.message}" if entry.objective is None else kind.text(entry.objective)
    if agrees:
        return Finding("ok", case.name, entry.backend, found)
    expected = "infeasible" if case.objective is None else kind.text(case.objective)
    return Finding("FAILED", case.name, entry.backend, f"expected {expected}, got {found}")
