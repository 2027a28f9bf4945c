"""Every figure that `reproduce` draws. The experiments are in the paper's claims file, so the claims share them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from .claims.experiments import Experiment
from .claims.file import Claim
from .drawing import Drawn, convergence, descent, distribution, learned, means, missions, paths


class PaperFigure(NamedTuple):
    number: str
    """As in the paper."""
    caption: str
    experiment: str
    draw: Callable[[Experiment], Drawn]
    along: str = ""
    """The label of the experiment that the horizontal axis shows, if it shows one."""
    columns: tuple[str, ...] = ("objective_j",)
    """Those whose published values have a place on the first panel."""

    def stands_beside(self, claim: Claim) -> bool:
        return claim.place.split(",")[0] == f"Fig. {self.number}"


_ATTACK = ("attack_success", "peak_attack_success")


FIGURES: Mapping[str, tuple[PaperFigure, ...]] = {
    "dang-shin": (
        PaperFigure("2", "The UAV's position in each iteration", "convergence", partial(descent, scheme="IV")),
        PaperFigure("3", "Energy in each iteration", "convergence", convergence, "iteration"),
        PaperFigure("4", "The distribution of energy over layouts", "layouts", distribution),
        PaperFigure("5", "Energy against the bandwidth", "bandwidth", means, "radio.bandwidth"),
        PaperFigure("6", "Energy against the devices' power cap", "power", means, "devices.max_power"),
        PaperFigure("7", "Energy against the model's size", "model-size", means, "learning.upload"),
        PaperFigure(
            "8", "Energy against the number of devices, which share the data", "devices", means, "devices.count"
        ),
        PaperFigure("8b", "The same, when each device brings its own data", "devices-own-data", means, "devices.count"),
    ),
    "al-zami": (
        PaperFigure("3", "The UAV's path", "path", paths),
        PaperFigure("4", "Energy in each iteration", "descent", convergence, "iteration"),
        PaperFigure("5", "Energy in each iteration, for five schemes", "convergence", convergence, "iteration"),
        PaperFigure("6", "Energy against the devices' CPU cap", "cpu-cap", means, "devices.max_cpu"),
        PaperFigure("7", "Missions with and without the digital twin", "missions", missions, columns=("energy_j",)),
        PaperFigure("8", "Accuracy on Fashion-MNIST", "learning", partial(learned, number=8), columns=("accuracy",)),
        PaperFigure("9", "Accuracy on MNIST", "learning", partial(learned, number=9), columns=("accuracy",)),
        PaperFigure("10", "Training loss on Fashion-MNIST", "learning", partial(learned, number=10)),
        PaperFigure("11", "Training loss on MNIST", "learning", partial(learned, number=11)),
        PaperFigure("12", "Attack success on MNIST", "learning", partial(learned, number=12), columns=_ATTACK),
        PaperFigure("13", "Attack success on Fashion-MNIST", "learning", partial(learned, number=13), columns=_ATTACK),
        PaperFigure("14", "What zkFed costs in time and in bytes", "learning", partial(learned, number=14)),
    ),
}
