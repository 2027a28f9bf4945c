"""The experiments behind Al Zami et al.'s Figures 8 to 14: five IID clients, one of which labels class 2 as 7."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..plots.learning import ACCURACY, ATTACK_SUCCESS, LOSS, plot_overhead, plot_rounds
from ..plots.style import plain
from ..util.messages import check_choice, check_whole
from .fedavg import data_for
from .training import LAST_ROUNDS, Training, settings_from, train

# The paper's "with zkFed" is `screened`, and its "without" is `flip`. The other two put those in proportion.
_RUNS = {
    "screened": ("screened", "flip"),
    "flip": ("plain", "flip"),
    "boosted": ("plain", "boosted-flip"),
    "clean": ("plain", "none"),
}
_CURVES = {
    8: ("fashion", "accuracy", ACCURACY, 100),
    9: ("mnist", "accuracy", ACCURACY, 100),
    10: ("fashion", "training_loss", LOSS, 1),
    11: ("mnist", "training_loss", LOSS, 1),
    12: ("mnist", "attack_success", ATTACK_SUCCESS, 100),
    13: ("fashion", "attack_success", ATTACK_SUCCESS, 100),
}

Source = str | PathLike[str]


class Drawn(NamedTuple):
    data: pd.DataFrame
    figure: Figure


@dataclass(frozen=True, eq=False)
class LearningFigures:
    figures: dict[int, Drawn]
    """By the paper's numbers."""
    values: dict[str, float]
    """What its claims are judged by: fractions, seconds and bytes. docs/how-to/training.md lists the names."""

    def table(self) -> pd.DataFrame:
        """The values by data set and run, for a claims file. Those of the whole experiment stand with their run."""
        rows: dict[tuple[str, str], dict[str, float]] = {}
        for name, value in self.values.items():
            *place, column = name.split(".")
            data = place[0] if place else "mnist"
            run = place[1] if len(place) == 2 else "private" if column == "proof_accepts_poison" else "screened"
            if column.endswith("_bytes"):
                column, value = column.replace("_bytes", "_bit"), 8 * value
            rows.setdefault((data, run), {})[column] = value
        table = pd.DataFrame(rows.values(), index=pd.MultiIndex.from_tuples(rows, names=["data", "scheme"]))
        return table.assign(
            proof_time_share=table["proof_generation_s"] / table["local_training_s"],
            added_upload_bit=table["upload_bit"] - table["float32_bit"],
        )


def check_ready(
    rounds: int = 100, *, mnist: Source = "mnist-5k", fashion: Source = "fashion-mnist", **options: Any
) -> None:
    """Refuse what `learning_figures` cannot run, such as a missing extra or data set: now, not minutes from now."""
    check_whole("rounds", rounds, 2)
    check_choice("proof", options.get("proof", "groth16"), ("groth16", "direct"))
    import_module("..zkfed", __package__)
    for source in (mnist, fashion):
        data_for(settings_from(source, {"rounds": rounds, **options}))


def learning_figures(
    rounds: int = 100,
    *,
    mnist: Source = "mnist-5k",
    fashion: Source = "fashion-mnist",
    proof: str = "groth16",
    seed: int = 101,
    progress: Callable[[int, int], object] | None = None,
) -> LearningFigures:
    """Four runs on each data set. The attack starts a fifth of the way in: in round 20 of 100, as in the paper.

    The screened run on MNIST goes through the whole protocol, and also gives Figure 14. The one on Fashion-MNIST
    uses the screen alone, and says so: the cryptography would double the time, and only round the updates.
    """
    check_ready(rounds, mnist=mnist, fashion=fashion, proof=proof, seed=seed)
    sources, attack_from = {"mnist": mnist, "fashion": fashion}, max(rounds // 5, 2)
    values = {"proof_accepts_poison": float(_proof_accepts_poison(mnist, proof, seed))}
    runs: dict[str, dict[str, Training]] = {name: {} for name in sources}

    def advance(before: int, done: int, _: int) -> None:
        if progress:
            progress(before + done, len(sources) * len(_RUNS) * rounds)

    run = partial(train, rounds=rounds, seed=seed, attack_from=attack_from)
    for name, source in sources.items():
        for kind, (mode, attack) in _RUNS.items():
            step = partial(advance, rounds * sum(map(len, runs.values())))
            its_proof = proof if name == "mnist" else "none"
            runs[name][kind] = run(source, mode=mode, proof=its_proof, attack=attack, progress=step)
        values |= {f"{name}.{key}": float(value) for key, value in _learning_values(runs[name])}
    figures = {number: _curves(number, runs) for number in _CURVES}
    figures[14], overhead = _overhead(runs["mnist"]["screened"])
    return LearningFigures(figures, values | overhead)


def _proof_accepts_poison(data: Source, proof: str, seed: int) -> bool:
    """One round with no screen, in which the attacker follows the protocol."""
    from ..zkfed import Rejected

    try:
        run = train(data, rounds=1, seed=seed, mode="private", proof=proof, attack="boosted-flip", attack_from=1)
    except Rejected:
        return False
    return not run.poisoned_excluded


def _learning_values(runs: dict[str, Training]) -> Iterator[tuple[str, float]]:
    screened = runs["screened"]
    start = screened.settings.attack_from - 1
    for kind, run in runs.items():
        history = run.history
        yield f"{kind}.accuracy", run.mean_accuracy
        yield f"{kind}.attack_success", run.attack_success
        yield f"{kind}.loss", history.training_loss[-LAST_ROUNDS:].mean()
        yield f"{kind}.peak_attack_success", history.attack_success[start:].max()
        yield f"{kind}.dip", history.accuracy[start - 1] - history.accuracy[start : start + LAST_ROUNDS].min()
        yield f"{kind}.accuracy_jitter", np.diff(history.accuracy[start - 1 :]).std()
        yield f"{kind}.loss_jitter", np.diff(history.training_loss[start - 1 :]).std()
    yield "attack_success_before", screened.history.attack_success[start - 1]
    yield "poisoned_excluded", screened.poisoned_excluded / (screened.settings.rounds - start)
    yield "honest_excluded", sum(map(len, screened.history.excluded)) - screened.poisoned_excluded


def _curves(number: int, all_runs: dict[str, dict[str, Training]]) -> Drawn:
    data, quantity, label, scale = _CURVES[number]
    runs = all_runs[data]
    screened = runs["screened"]
    defence = "zkFed, screened" if screened.settings.uses_zkfed else "screen alone"
    names = {"screened": f"flip: {defence}", "flip": "flip: plain", "boosted": "boosted flip: plain"}
    curves = {names.get(kind, "no attack"): getattr(run.history, quantity) for kind, run in runs.items()}
    wide = pd.DataFrame({"data": screened.data_name, "round": np.arange(screened.settings.rounds) + 1} | curves)
    title, scaled = f"Fig. {number}: {plain(screened.data_name, 40)}", {n: scale * c for n, c in curves.items()}
    figure = plot_rounds(title, scaled, label, screened.settings.attack_from)
    return Drawn(wide.melt(["data", "round"], var_name="run", value_name=quantity), figure)


def _overhead(run: Training) -> tuple[Drawn, dict[str, float]]:
    history, clients = run.history, run.settings.clients
    seconds = history.zkfed_cpu_s
    data = pd.DataFrame(
        {
            "round": np.arange(run.settings.rounds) + 1,
            "proof_generation_s": seconds["aggregate"],
            "proof_check_s": history.proof_check_s,
            "client_verification_s": seconds["verify"] / clients,
            "cryptography_s": sum(seconds.values()),
            "local_training_s": history.training_cpu_s / clients,
            "float32_bytes": run.model.nbytes,
            "upload_bytes": history.upload_bytes,
            "download_bytes": history.download_bytes,
        }
    )
    values = {name: float(data[name].mean()) for name in data.columns[1:]} | {"parameters": run.model.size}
    bars = {"plain, each way": "float32_bytes", "zkFed upload": "upload_bytes", "zkFed download": "download_bytes"}
    title = f"Fig. 14: zkFed with {run.settings.proof} proofs, {clients} clients and {run.model.size:,} parameters"
    kilobytes = {label: values[name] / 1e3 for label, name in bars.items()}
    return Drawn(data, plot_overhead(title, 1e3 * seconds["aggregate"], 1e3 * history.proof_check_s, kilobytes)), values
