"""Average the updates of the clients that take part in a round, through zkFed."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..util.arrays import Indices
from ..zkfed import LocalRun, Report
from .network import Singles
from .settings import Settings


class SecureAverage:
    """A federation serves for as long as it holds the clients of each round, and can spare those that are missing."""

    def __init__(self, settings: Settings, sizes: Indices, roster: Sequence[int]) -> None:
        self._sizes, self._new = sizes, partial(LocalRun, mode=settings.mode, proof=settings.proof)
        self._roster, self._run = list(roster), self._new(sizes[list(roster)])

    def round(
        self,
        model: Singles,
        updates: dict[int, Singles],
        screen: Callable[[dict[int, Singles]], list[int]] | None,
    ) -> tuple[Report, list[int]]:
        """The verified round, and the clients that it excluded."""
        missing = [place for place, client in enumerate(self._roster) if client not in updates]
        if not updates.keys() <= set(self._roster) or len(missing) > self._run.federation.max_dropouts:
            # Every update is newly trained, so none is part of sums over both rosters.
            self._roster, self._run, missing = list(updates), self._new(self._sizes[list(updates)]), []
        roster = self._roster

        def exclude(seen: list[Singles | None]) -> list[int]:
            assert screen
            present = {client: update for client, update in zip(roster, seen, strict=True) if update is not None}
            return [roster.index(client) for client in screen(present)]

        given = [updates.get(client, np.empty(0)) for client in roster]
        report = self._run.round(model, given, exclude if screen else None, dropouts=dict.fromkeys(missing, "offer"))
        return report, [roster[place] for place in report.excluded]
