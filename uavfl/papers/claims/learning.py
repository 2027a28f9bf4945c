"""The experiment that trains networks. It takes minutes and needs both extras, so it runs only on request."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...util.errors import BadInput
from ...util.messages import located, shown
from ...util.progress import progress_bar
from .experiments import Experiment, Settings

if TYPE_CHECKING:
    from ...learning.al_zami import LearningFigures

LEARNING = "learning"
LEARNING_KEYS = ("rounds", "seed", "proof", "mnist", "fashion")


@dataclass(frozen=True, eq=False)
class LearningExperiment(Experiment):
    _trained: dict[str, LearningFigures] = field(default_factory=dict, repr=False)

    def table(self, changes: Settings | None = None, schemes: Collection[object] = ()) -> pd.DataFrame:
        return self.trained(changes).table()

    def check_ready(self, changes: Settings | None = None) -> None:
        from ...learning.al_zami import check_ready

        with located(f"experiment {self.name}"):
            check_ready(**self._arguments(changes))

    def trained(self, changes: Settings | None = None, *, progress: bool = False) -> LearningFigures:
        """Trained on first use, and then shared by the figures and the claims."""
        from ...learning.al_zami import learning_figures

        arguments = self._arguments(changes)
        if (key := repr(arguments)) not in self._trained:
            with progress_bar("round", progress) as advance, located(f"experiment {self.name}"):
                self._trained[key] = learning_figures(**arguments, progress=advance)
        return self._trained[key]

    def _arguments(self, changes: Settings | None) -> dict[str, Any]:
        """As with a scenario, a folder of data is looked for beside the claims file."""
        arguments = {**self.settings, **(changes or {})}
        for name in ("mnist", "fashion"):
            source = arguments.get(name, "")
            if not isinstance(source, str):
                raise BadInput(f"{name}: expected a data set's name or a folder, in quotes, got {shown(source)}")
            if source not in ("", "mnist-5k", "fashion-mnist"):
                arguments[name] = self.folder / source
        return arguments
