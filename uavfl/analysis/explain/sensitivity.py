"""The active constraints at an optimum, and the sensitivity to each stated value. Nothing is solved again."""

import math
from collections.abc import Iterator

import numpy as np

from ...algebra.axes import Axes
from ...model.assignments import Choices
from ...model.formulation import formulate
from ...model.parameters import ScenarioBatch
from ...model.structure import Structure, sizes_of, structure_of
from ...results.result import Explanation
from ...scenario.inputs import Inputs
from ...scenario.tables import Scenario
from ...solving.chunking import chunks
from ...util.arrays import Floats
from .lagrangian import Lagrangian
from .values import Stated, continuous_values, scaled

BINDS = 2e-5
"""A constraint binds if its multipliers add up to more than this. Less may be a solver's tolerance."""
STEP = 1e-6
"""The finite-difference step in the logarithm of a value. Truncation and rounding errors are each about 1e-6."""
DECIMALS = 6


def explain_optimum(scenario: Scenario, choices: Choices, point: Floats, multipliers: Floats) -> Explanation:
    solved = choices.made_in(scenario)
    structure = _general(structure_of(solved), scenario.inputs)
    lagrangian = Lagrangian(ScenarioBatch([solved]).batch(formulate(structure)), point, multipliers)
    sums, found = lagrangian.multiplier_sums(), {}
    for key, sign, total in _fixed_values(lagrangian, structure):
        sums[key] = sums.get(key, 0) + total
        found[key] = sign * sums[key]
    unbounded: tuple[str, ...] = ()
    if (structure.path_pinned or structure.straight) and scenario.uav.path is None:
        # Only the straight line reaches the end. A slack of ε would let the path swing out by √ε.
        sums["uav.max_step"], unbounded = math.inf, ("uav.max_step", "uav.start", "uav.end")
    skipped = {*unbounded, *lagrangian.batch.problem.source.masks}
    values = [one for one in continuous_values(scenario) if one.key not in skipped] if scenario.inputs else []
    found |= _differences(lagrangian, scenario, choices, [one for one in values if one.name not in found])
    sensitivities = {one.name: round(found[one.name], DECIMALS) + 0.0 for one in values if one.name in found}
    if structure.altitude_pinned:
        sums["uav.altitude"] = abs(found.get("uav.altitude") or found.get("uav.altitude.lowest", 0))
    # These multipliers are not per relative change, and a leg of no length has one without being limited.
    if structure.hovering and "uav.max_speed" in found:
        sums["uav.max_speed"] = abs(found["uav.max_speed"])
    if radii := [abs(found[one.name]) for one in values if one.key == "no_fly" and one.name in found]:
        sums["no_fly"] = sum(radii)
    if "uav.separation" in found:
        sums["uav.separation"] = abs(found["uav.separation"])
    binding = sorted((key for key, total in sums.items() if total > BINDS), key=lambda key: -sums[key])
    return Explanation(tuple(binding), dict(sorted(sensitivities.items(), key=lambda item: -abs(item[1]))))


def _general(structure: Structure, inputs: Inputs | None) -> Structure:
    """The same structure, but without the short cuts that leave a stated value out of the problem."""
    stated = inputs.values if inputs else {}
    if "radio.path_loss_exponent" in stated:
        structure = structure._replace(free_space=False)
    if "objective.uav_weight" in stated and structure.uav_weight == "full":
        structure = structure._replace(uav_weight="given")
    return structure


def _fixed_values(lagrangian: Lagrangian, structure: Structure) -> Iterator[tuple[str, int, float]]:
    """For a variable that equal bounds fix: each bound's key, the sign of its effect, and its multiplier.

    A higher upper bound helps only the devices that want more, and a lower bound only those that want less.
    """
    per_link = Axes.DEVICE | Axes.SLOT if structure.several_slots else Axes.DEVICE
    for name, freedom, axes in (("cpu", structure.cpu, Axes.DEVICE), ("power", structure.power, per_link)):
        if freedom in ("pinned", "partly pinned"):
            partials = lagrangian.partials(f"devices.max_{name}", axes).ravel()
            if name == "cpu" and structure.access != "fdma":
                partials = _pooled(partials, lagrangian)
            yield f"devices.max_{name}", -1, float(np.maximum(-partials, 0).sum())
            yield f"devices.min_{name}", 1, float(np.maximum(partials, 0).sum())


def _pooled(partials: Floats, lagrangian: Lagrangian) -> Floats:
    """The devices that are slowest to train shorten a round only together, however a solver shares their multiplier."""
    batch = lagrangian.batch
    times = batch.evaluate([batch.problem.source.quantities["training_time"]], lagrangian.point)[0].ravel()
    slowest = times >= times.max() * (1 - STEP)
    return np.append(partials[~slowest], partials[slowest].sum())


def _differences(
    lagrangian: Lagrangian, scenario: Scenario, choices: Choices, values: list[Stated]
) -> dict[str, float]:
    """Finite differences of the Lagrangian: forward if valid, else backward. Other values are left out."""
    found: dict[str, float] = {}
    for part in chunks(len(values), sizes_of(scenario)):
        steps, moved = {}, []
        for stated in values[part]:
            for step in (STEP, -STEP):
                if scenario.inputs and (other := scaled(scenario.inputs, stated, math.exp(step))):
                    steps[stated.name] = step
                    moved.append(choices.made_in(other))
                    break
        if moved:
            changes = lagrangian.change(ScenarioBatch(moved).batch(lagrangian.batch.problem.source)).tolist()
            found |= {name: change / step for (name, step), change in zip(steps.items(), changes, strict=True)}
    return found
