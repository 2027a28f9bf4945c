"""Tell whether a problem has the form that a paper's method was written for."""

from collections.abc import Collection, Mapping

from uavfl.algebra.batch import Batch

Scope = Mapping[str, Collection[object]]
"""The values that each trait of the problem may have. A trait that is not listed must be off."""

EITHER = (False, True)

_WORDS = {
    "several_slots": "several slots",
    "access": "{} access",
    "free_space": "a path-loss exponent other than 2",
    "unconfined": "a scenario without area.size",
    "step_limit": "uav.max_step",
    "start": "uav.start",
    "end": "uav.end",
    "download": "learning.download",
    "total_deadline": "a scenario without deadline.total",
    "round_deadline": "deadline.round",
    "cpu": "CPU frequencies that are {}",
    "power": "powers that are {}",
    "speed_limit": "uav.max_speed",
    "in_flight": "uav.serve",
    "loiter": "uav.loiter_radius",
    "no_fly": "no_fly zones",
    "sight": "a line-of-sight model",
    "decode_order": "interference cancellation",
    "whole": "learning.whole",
    "minimise": "objective.minimise",
    "several_uavs": "uav.count",
    "straight": "uav.max_step",
    "separation": "uav.separation",
    "scheduled": "learning.devices_per_round",
    "model": "a user's model",
}


def outside(scope: Scope, batch: Batch) -> str | None:
    """What the problem has that the scope lacks, if anything."""
    traits = dict(batch.problem.source.traits)
    if batch.sizes.devices == 1:
        del traits["access"]  # Every access is the same to a lone device.
    foreign = [
        _in_words(name, value)
        for name, value in traits.items()
        if (value not in scope[name] if name in scope else value)
    ]
    return f"the paper's method does not cover {', '.join(foreign)}" if foreign else None


def _in_words(name: str, value: object) -> str:
    if name == "eta":
        return "a free η" if value == "free" else "given counts of rounds and iterations"
    return _WORDS.get(name, name.replace("_", " ")).format(value)
