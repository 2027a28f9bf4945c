"""`sweep`."""

import os
from collections.abc import Mapping, Sequence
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
from .cluster import solve_on_cluster
from .design import Chunk, Design, backends_of, base_of, chunks_of, design_of, sampling_of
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
    solved = folder.finished() if folder else {}
    waiting = {number: chunk for number, chunk in enumerate(chunks) if number not in solved}
    total, done = int(np.prod(design.shape)), sum(len(chunks[number].rows) for number in solved)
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
    order = np.argsort(np.concatenate([chunk.rows for chunk in chunks]))
    parts = [solved[number] for number in range(len(chunks))]
    names = dict.fromkeys(name for rows in parts for name in rows if name != DRAWN)
    columns = {
        name: [value for rows in parts for value in rows.get(name) or [np.nan] * len(rows["status"])] for name in names
    }
    table = table.join(pd.DataFrame(columns).iloc[order].reset_index(drop=True))
    if (kind := formulate(structure_of(design.firsts[0])).objective_kind) != ENERGY:
        table = table.rename(columns={"objective_j": f"objective{kind.suffix}"}).assign(objective_name=kind.name)
    if any(design.caveats):
        table["caveat"] = np.repeat(design.caveats, len(table) // len(design.caveats))
    return Sweep(table, Points(design, dict(pair for rows in parts for pair in rows.get(DRAWN, ()))))
