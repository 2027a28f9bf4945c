"""`sweep`."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..backend import DEFAULT, Options
from ..model.formulation import formulate
from ..model.structure import structure_of
from ..scenario.checks import warn_of
from ..scenario.tables import Scenario
from ..solving.driver import checked_jobs
from ..util.ledger import one_command
from ..util.objective import ENERGY
from .chunks import Chunk, chunks_of
from .cluster import solve_on_cluster
from .columns import ENERGIES_BY_DEVICE, TOTAL
from .design import Design, backends_of, base_of, design_of, sampling_of
from .folder import Folder
from .points import Points
from .rows import DRAWN, Rows
from .schemes import Schemes, schemes_of
from .table import Sweep
from .workers import solve_locally


@one_command()
def sweep(
    scenario: str | os.PathLike[str] | Mapping[str, object] | Scenario,
    vary: Mapping[str, object] | None = None,
    *,
    overrides: Mapping[str, object] | None = None,
    model: type | None = None,
    layouts: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    schemes: Schemes = (),
    backends: str | Sequence[str] = (),
    options: Options | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int = -1,
    cluster: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Solve a scenario for every combination of values, schemes, backends and layouts.

    Parameters
    ----------
    scenario, overrides, model
        As for `load`.
    vary
        For each dotted key a list of values, "linear(10 min, 30 min, 5)" or "log(1 kB, 1 MB, 4)".
    layouts
        How many times to place the devices at random. All values, schemes and backends see the same layouts.
    draws
        In place of `layouts`: how many times to draw the schemes' random values, on the scenario's own layout.
    schemes
        Names from `uavfl.studies.SCHEMES`, or a mapping from names to overrides. Such an override may also be
        "uniform(0.1, 0.9)", or a function (scenario, numpy Generator) -> value. The scheme that changes nothing
        comes first, and is added as "optimised" if it is missing.
    backends, options
        Each option goes to those of the backends that take it.
    out
        A folder for the tables of results and their summary. The same call resumes there if it is interrupted.
    jobs, cluster
        The most processes, or -1 for one per core; or else a Dask scheduler's address. Neither changes a result.
    progress
        Show a bar on standard error, if that is a terminal.

    Raises
    ------
    BadInput
        Before any solving, for a bad key or value, too many points, or a folder that holds something else.
    """
    from tqdm import tqdm

    jobs = checked_jobs(jobs)
    vary = {} if vary is None else vary
    design = design_of(
        base_of(scenario, overrides or {}, vary, model),
        vary,
        schemes_of(schemes),
        backends_of(backends, options or {}),
        sampling_of(layouts, draws, seed),
    )
    chunks = chunks_of(design)
    folder = None if out is None else Folder(out, design, chunks)
    chunks, solved = (folder.chunks, folder.finished()) if folder else (chunks, {})
    waiting = {number: chunk for number, chunk in enumerate(chunks) if number not in solved}
    total, done = sum(len(chunk.rows) for chunk in chunks), sum(len(chunks[number].rows) for number in solved)
    with tqdm(total=total, initial=done, unit="point", leave=False, disable=None if progress else True) as bar:

        def keep(number: int, rows: Rows) -> None:
            if folder:
                folder.keep(number, rows)
            solved[number] = rows
            bar.update(len(chunks[number].rows))

        if cluster is None:
            solve_locally(waiting, jobs, keep)
        elif waiting:
            solve_on_cluster(waiting, cluster, keep)
    result = _collected(design, chunks, solved)
    if folder:
        folder.finish(result)
    warn_of(result.checks)
    return result


def _collected(design: Design, chunks: list[Chunk], solved: dict[int, Rows]) -> Sweep:
    import pandas as pd

    labels: dict[str, Sequence[Any]] = {
        "scenario": [design.scenario.name],
        **{axis.column: axis.entries for axis in design.axes},
        "scheme": [scheme.name for scheme in design.schemes],
        "backend": [name or DEFAULT for name in design.backends],
        "layout": range(design.sampling.size),
    }
    table = pd.MultiIndex.from_product(list(labels.values()), names=list(labels)).to_frame(index=False)
    places, order = np.concatenate([chunk.rows for chunk in chunks]), np.full(len(table), -1)
    order[places] = np.arange(len(places))
    order = np.where(order < 0, order[:: design.sampling.size].repeat(design.sampling.size), order)
    parts = [solved[number] for number in range(len(chunks))]
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for rows in parts for name in rows if name != DRAWN):
        values = list(chain.from_iterable(rows.get(name) or [np.nan] * len(rows["status"]) for rows in parts))
        columns[name] = np.array(values, object if isinstance(values[0], str) else None)[order]
        if name == "custom_j":
            columns[TOTAL] = sum(columns[part] for part in (*ENERGIES_BY_DEVICE, "propulsion_j"))
    each = len(table) // len(design.cases)
    kinds = [formulate(structure_of(first)).objective_kind for first in design.firsts]
    # A chunk holds the objective as objective_j, whatever its unit.
    suffixes, objective = [kind.suffix for kind in kinds], columns.pop("objective_j")
    by_unit = {
        f"objective{one}": np.where(np.repeat(np.array(suffixes) == one, each), objective, np.nan)
        for one in dict.fromkeys(suffixes)
    }
    columns = {"status": columns["status"]} | by_unit | columns
    if set(kinds) != {ENERGY}:
        columns["objective_name"] = np.repeat([kind.name for kind in kinds], each)
    if any(design.caveats):
        columns["caveat"] = np.repeat(design.caveats, each)
    kept = dict(pair for rows in parts for pair in rows.get(DRAWN, ()))
    return Sweep(pd.concat([table, pd.DataFrame(columns)], axis=1), Points(design, kept))
