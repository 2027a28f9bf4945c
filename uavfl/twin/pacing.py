"""Updates within a long round: each CPU is set to finish its training just in time."""

from dataclasses import replace

import numpy as np

from ..util.arrays import Floats
from .guard import guarded
from .mission import Mission
from .state import Command

UPDATES = (0.35, 0.7, 0.9)
"""When the twin asks to be called, as fractions of the time until a typical device has trained."""


def update_times(command: Command) -> list[float]:
    """From the command."""
    if command.due_s is None:
        return []
    window = float(np.median(command.due_s[command.active])) - command.lead_s
    return [command.lead_s + share * window for share in UPDATES]


def updated(mission: Mission, command: Command, since: float, trained: Floats, age: Floats, slowest: Floats) -> Command:
    """The command at this time after it was first given.

    Each device has reported the fraction `trained`, `age` seconds ago, and delivers at least `slowest` of its setting.
    One that has not reported under its present setting, which is NaN here, keeps that setting.
    """
    settings, on = command.settings, command.active
    if settings is None or command.due_s is None:
        return command
    cycles = mission.local_iterations * mission.scenario.devices.cycles[on]
    left = cycles * (1 - trained[on]) - settings.cpu_hz * slowest[on] * age[on]
    seconds = command.due_s[on] - since
    is_training = (trained[on] > 0) & (left > 0) & (seconds > 0)
    cpu = np.where(is_training, left / np.maximum(seconds, 1e-9) / slowest[on], settings.cpu_hz)
    return replace(
        command, settings=guarded(mission, replace(command, settings=replace(settings, cpu_hz=cpu))).settings
    )
