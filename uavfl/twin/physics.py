"""Evaluate the Problem for a given state: the simulator does so with the truth, and the twin with its beliefs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algebra.batch import Batch
from ..model.assignments import with_assignment
from ..model.formulation import formulate
from ..model.parameters import ScenarioBatch
from ..model.plans import unpinned
from ..model.starts import start_at
from ..model.structure import structure_of
from ..results.outcome import Outcome, Outcomes
from ..scenario.tables import Scenario
from ..solving.driver import numerics
from ..util.arrays import Flags, Floats, Indices
from ..util.errors import BadInput
from .courses import Course
from .models import NOTHING, Deviating, modelled
from .remainder import starting_at
from .state import Command, State
from .subsets import Subset


class Played(NamedTuple):
    """What the radios and the CPUs take in one round. `Craft` has the flight."""

    seconds: float
    energy: float
    """Its share of the objective, without the cost of time."""
    drawn: Floats
    """From each source's battery."""
    training_j: Floats
    """Each device's."""
    ready_s: Floats
    """When each device has the model, and begins to train."""


def play(scenario: Scenario, command: Command, state: State, places: Floats | None = None) -> Played:
    """One round, with the UAVs at their waypoints or at these places.

    A device that is asked but not online keeps its band, spends nothing, and is not waited for.
    """
    asked, count, rounds = command.active, scenario.devices.count, scenario.learning.rounds or 1
    outcome = _outcome(scenario, command, state, places)
    energy, present = outcome.energy, present_in(command, state)[asked]
    drawn, training, ready = np.zeros(len(state.battery)), np.zeros(count), np.zeros(count)
    drawn[:count][asked] = sum(energy.by_device.values()) * present
    drawn[count:] = np.bincount(command.served_by[asked] - 1, energy.download_j, len(command.orders))
    training[asked], ready[asked] = energy.training_j, download_phase(scenario, outcome, command.served_by[asked])
    objective = drawn[:count].sum() + energy.uav_weight * drawn[count:].sum() + energy.custom_j
    return Played(float(outcome.times.round_s[0]), objective / rounds, drawn / rounds, training / rounds, ready)


def present_in(command: Command, state: State) -> Flags:
    """The devices that are asked and are online, as is their UAV."""
    count = len(command.served_by)
    return np.asarray(command.active & state.online[:count] & state.online[count - 1 + command.served_by])


def download_phase(scenario: Scenario, outcome: Outcome, served_by: Indices) -> Floats:
    """In the first slot. Only with FDMA does a device not wait for the others of its UAV."""
    if outcome.times.download_s is None:
        return np.zeros(len(served_by))
    own, longest = np.broadcast_to(outcome.times.download_s[0], served_by.shape), np.zeros(served_by.max() + 1)
    np.maximum.at(longest, served_by, own)
    return own if scenario.radio.access == "fdma" else longest[served_by]


def own_cost(scenario: Scenario, command: Command, state: State, legs: Sequence[Course]) -> float:
    """What a user's model adds to the objective for one leg of each UAV."""
    places = np.array([leg.end for leg in legs])
    with_legs, without = (_outcome(scenario, command, state, places, its).energy.custom_j for its in (legs, ()))
    return with_legs - without


def _outcome(
    scenario: Scenario, command: Command, state: State, places: Floats | None, legs: Sequence[Course] = ()
) -> Outcome:
    """Of a mission that has only rounds like this one, after these legs."""
    asked, settings, count = command.active, command.settings, scenario.devices.count
    assert settings
    present = np.where(present_in(command, state)[asked], 1.0, NOTHING)
    serving = np.array([order.serves for order in command.orders])
    everyone = replace(Subset(scenario, command.slot, asked).scenario(), schedule=None, no_fly=())
    subset = Subset(everyone, 0, np.ones(len(present), bool), serving)
    one = everyone if serving.all() else subset.scenario()
    uav = replace(one.uav, end=None, ends=(), battery=None, separation=0.0, serve=one.uav.serve and "hovering")
    uav = starting_at(uav, np.array([leg.points[0] for leg in legs])[serving] if legs else None)
    devices = replace(one.devices, position=state.position[asked], cycles=one.devices.cycles * present)
    numbers: dict[str, Floats | float] = {
        "gain": state.gain[asked],
        "training": 1.0,
        "upload": present**2,
        "download": present,
    }
    one = with_assignment(one, subset.renumbered(command.served_by[None, asked]) if uav.count > 1 else None)
    data, batch = unpinned(modelled(replace(one, uav=uav, devices=devices), Deviating, numbers))
    downlink = settings.downlink_power_w
    actual = replace(
        settings,
        uav_m=np.array([order.toward.end for order in command.orders]) if places is None else places,
        cpu_hz=settings.cpu_hz * state.cpu[asked],
        power_w=settings.power_w * state.power[:count][asked] * present,
        downlink_power_w=None if downlink is None else downlink * state.power[count:],
    )
    leg_s = np.array([max(leg.duration for leg, serves in zip(legs, serving, strict=True) if serves)]) if legs else None
    actual = replace(actual if serving.all() else subset.of(actual), leg_s=leg_s)
    with numerics():
        return Outcomes(data, batch, start_at(actual, data, batch)).outcome(0)


def model_gains(scenario: Scenario, slot: int, uav: Floats, devices: Floats) -> Floats:
    """The gains (moments, devices) for the UAV's positions (moments, 3) and the devices' (moments, devices, 3)."""
    one = Subset(scenario, slot, np.ones(scenario.devices.count, bool)).scenario()
    one = replace(one, uav=replace(one.uav, path=uav[:1]), schedule=None)
    problem = formulate(structure_of(one))
    gain = problem.named.get("gain")
    if gain is None or gain.varies:
        raise BadInput("model: the twin needs a part `gain` that depends on no unknown but the UAV's position")
    batch = ScenarioBatch([one]).batch(problem).take([0] * len(uav))
    places = {f"uav.path.{axis}": uav[None, None, :, i] for i, axis in enumerate("xyz")}
    places |= {f"devices.position.{axis}": devices[:, :, i].T[None] for i, axis in enumerate("xyz")}
    batch = Batch(batch.problem, batch.sizes, batch.parameters | places, batch.members)
    with numerics():
        [gains] = batch.evaluate([gain], np.zeros((batch.unknowns.size, batch.members)))
    return np.broadcast_to(gains[0].T, devices.shape[:2])
