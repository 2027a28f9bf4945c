"""What a sweep gives back."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..util.errors import BadInput
from ..util.messages import located, shown, suggestion
from ..util.objective import ENERGY, WEIGHTED, ObjectiveKind, unit_of
from ..util.output import checked_suffix
from .columns import BETWEEN_CHECKS, ENERGIES_BY_DEVICE, MEASURES, SOLVED, TOTAL, UNSOLVED

# pandas is slow to import, and neither a worker nor a refusal needs it.
if TYPE_CHECKING:
    import pandas as pd

    from ..results.result import Result
    from ..scenario.tables import Scenario
    from .points import Points

_LABELS = ("scenario", "scheme", "backend", "layout", "status")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A row for each point, solved or not. Wrap any selection of those rows again to summarise or draw it."""

    table: pd.DataFrame
    _points: Points | None = None

    def __post_init__(self) -> None:
        import pandas as pd

        if not isinstance(self.table, pd.DataFrame) or self.table.empty or not set(_LABELS) <= set(self.table.columns):
            raise BadInput(f"expected one or more rows of a sweep, with the columns {', '.join(_LABELS)}")
        if self.table.duplicated([*self.varied, "scheme", "backend", "layout"]).any():
            raise BadInput("two rows have the same values, scheme, backend and layout; expected one for each point")

    @property
    def varied(self) -> list[str]:
        """The columns of the varied keys."""
        names = list(self.table.columns)
        return names[names.index("scenario") + 1 : names.index("scheme")]

    @property
    def objective_kind(self) -> ObjectiveKind:
        """What `objective_column` holds. It is called the energy only where no weight or cost is a part of it."""
        table, column = self.table, self.objective_column
        if column == TOTAL:
            return ObjectiveKind("total energy", ENERGY.unit)
        unit = unit_of([column])
        [name, *_] = table.get("objective_name", [ENERGY.name if unit == ENERGY.unit else "objective"])
        spent = table.filter([*ENERGIES_BY_DEVICE, "propulsion_j"])
        if name == ENERGY.name and spent.size and ((spent.sum(axis=1) / table[column] - 1).abs() > 1e-6).any():
            name = WEIGHTED.name
        return ObjectiveKind(str(name), unit)

    @property
    def objective_column(self) -> str:
        """What is summarised by default. Rows that minimise different things are compared by their total energy."""
        table = self.table
        if "objective_name" in table and table["objective_name"].nunique() > 1:
            return TOTAL
        named = table.filter(regex="^objective(_|$)").drop(columns=[*self.varied, "objective_name"], errors="ignore")
        filled = [str(name) for name in named if named[name].notna().any()]
        return next(iter(filled or map(str, named)), "objective_j")

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows with each status."""
        return {status: int((self.table["status"] == status).sum()) for status in (*SOLVED, *UNSOLVED)}

    @property
    def checks(self) -> tuple[str, ...]:
        """Each sentence of the points' `checks`, once."""
        texts = self.table["checks"].dropna().unique() if "checks" in self.table else ()
        return tuple(dict.fromkeys(check for text in texts if text for check in text.split(BETWEEN_CHECKS)))

    @property
    def caveats(self) -> dict[str, str]:
        """For each scheme that solves an easier or a different problem than the first scheme, what it changes."""
        if "caveat" not in self.table:
            return {}
        # Of a scheme's several texts, "easier" comes after "different" and so counts.
        texts = self.table["caveat"].fillna("").groupby(self.table["scheme"], sort=False).max()
        return {str(name): text for name, text in texts.items() if text}

    @property
    def points(self) -> Points:
        if self._points is None:
            raise BadInput("only the answer of uavfl.sweep knows its scenarios; call that again, with the same `out`")
        return self._points

    def scenario(self, row: int) -> Scenario:
        """That of one row of the table, with its layout and its draws."""
        return self.points.scenario(row)

    def result(self, row: int) -> Result:
        """The whole result of one row, whatever its status. The point is solved again."""
        return self.points.result(row)

    def summary(self, measure: str | None = None, reference: str | None = None) -> pd.DataFrame:
        """A row for each combination of values, scheme and backend, with its count of each status.

        `solved_mean_…`, and its 95% interval from `solved_low_…` to `solved_high_…`, cover only the layouts that
        have a plan. A scheme that fails on the hard layouts looks too good there, so compare schemes by `excess`:
        its mean over that of the reference, less 1, on the `paired` layouts where both have a plan.

        Parameters
        ----------
        measure
            A numeric column of the table. By default the objective.
        reference
            A scheme, on its first backend. By default the first scheme.
        """
        from .statistics import summarise

        schemes = list(self.table["scheme"].unique())
        if reference is not None and reference not in schemes:
            raise BadInput(f"no scheme is named {shown(reference)}; {suggestion(reference, schemes)}")
        self.values(measure := measure or self.objective_column)
        return summarise(self.table, self.varied, measure, reference or schemes[0])

    def values(self, measure: str) -> pd.Series[float]:
        """A numeric column that is not among the labels."""
        known = dict.fromkeys([self.objective_column, TOTAL, *MEASURES[1:]])
        if measure not in self.table.select_dtypes("number").columns.difference([*self.varied, "layout"]):
            raise BadInput(f"{shown(measure)} is not a measure; {suggestion(measure, known)}")
        return self.table[measure]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as .csv or .mat. An existing file is replaced only once the new one is complete."""
        from .csv_table import write_csv
        from .mat_table import write_table

        write = write_csv if checked_suffix(path, ".csv", ".mat") == ".csv" else write_table
        write(self.table, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Sweep:
        """Read a .mat file from `save`, or the folder of a finished sweep."""
        from .mat_table import read_table

        file = Path(path, "results.mat") if os.path.isdir(path) else Path(path)  # noqa: PTH112 (pathlib's may raise)
        with located(str(file)):
            return cls(read_table(file))

    def __reduce__(self) -> tuple[type[Sweep], tuple[pd.DataFrame]]:
        """Only the table is pickled, as a scheme may hold a function that cannot be."""
        return Sweep, (self.table,)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        return f"<Sweep of {self.table['scenario'].iloc[0]!r}: {counts}>"
