"""The scenario and the result behind a row of a study's table, which are built only on request."""

from typing import Any, NamedTuple

import numpy as np

from ..api.solving import solve_any_status
from ..results.result import Result
from ..scenario.tables import Scenario
from ..util.errors import BadInput
from ..util.messages import check_whole
from .design import MOST_DRAWN, Design
from .scales import middle_of


class Points(NamedTuple):
    design: Design
    kept: dict[int, Any]
    """By row, the results of `Design.drawn_rows` as they are saved. A folder of an earlier release has none."""

    def scenario(self, row: int) -> Scenario:
        case, _, layout = self._place(row)
        return self.design.cases[case].variant(layout)[0]

    def result(self, row: int) -> Result:
        backend, options = list(self.design.backends.items())[self._place(row)[1]]
        return solve_any_status(self.scenario(row), backend, None, options)

    def drawn(self) -> dict[str, Result]:
        """By scheme."""
        if not (rows := self.design.drawn_rows):
            raise BadInput(f"expected a sweep of 2 to {MOST_DRAWN} schemes, got {len(self.design.schemes):,}")
        results = (Result.from_dict(self.kept[row]) if row in self.kept else self.result(row) for row in rows)
        return {scheme.name: result for scheme, result in zip(self.design.schemes, results, strict=True)}

    def where_drawn(self) -> str:
        axes = self.design.axes
        values = (np.array(axis.entries, object if isinstance(axis.entries[0], str) else float) for axis in axes)
        return ", ".join(middle_of(axis.column, its)[1] for axis, its in zip(axes, values, strict=True))

    def _place(self, row: int) -> tuple[int, int, int]:
        """Its case, backend and layout."""
        *_, backends, layouts = self.design.shape
        check_whole("row", row, 0, len(self.design.cases) * backends * layouts - 1)
        rest, layout = divmod(int(row), layouts)
        return *divmod(rest, backends), layout
