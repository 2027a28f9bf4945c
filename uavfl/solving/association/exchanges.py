"""The smallest changes to an assignment, in the order of their estimated gain."""

from collections.abc import Iterator

import numpy as np

from ...model.assignments import links
from ...util.arrays import Floats, Indices
from .prices import offsets
from .programme import allowed_links
from .routes import Routes
from .trials import Move, Trial

MOST_LINKS = 300
"""Exchanges are ranked among this many of the links in use, since their number grows with the square of that."""


def exchanges(trial: Trial, routes: Routes) -> Iterator[Move]:
    """Two devices swap their places, one is handed over to another UAV, or one takes another's turn."""
    scenario, served_by, prices = routes.scenario, trial.served_by, trial.prices
    slot, device = served_by.nonzero()
    some = routes.rng.permutation(len(slot))[:MOST_LINKS]
    slot, device = slot[some], device[some]
    uav, allowed = served_by[slot, device] - 1, allowed_links(scenario)
    cost, away = prices.of_links(scenario, trial.routes), offsets(scenario, trial.routes)
    # Each link pulls on its waypoint as a spring does. A waypoint that loses or gains a link yields to the change.
    stiffness = (cost - prices.fixed) * prices.exponent / (away**2).sum(axis=-1)
    pull = stiffness * (away[..., 0] + 1j * away[..., 1]) * routes.movable
    held = (stiffness * links(served_by, len(allowed))).sum(axis=2)
    cost = np.where(allowed, cost, np.inf)

    def change(s: Indices, u: Indices, leaves: Indices | None, joins: Indices | None) -> Floats:
        totals = [
            sum(sign * its[s, u, k] for sign, k in ((-1, leaves), (1, joins)) if k is not None)
            for its in (cost, pull, stiffness)
        ]
        give = 0.35 if routes.tied else 0.5
        return np.asarray(totals[0] - give * np.abs(totals[1]) ** 2 / (held[s, u] + totals[2] + 1e-9 * held.max()))

    s, u, k, everyone = slot[:, None], uav[:, None], device[:, None], np.arange(served_by.shape[1])
    replacing = change(s, u, k, everyone)
    is_free = served_by[slot] == 0
    swaps = np.where(is_free[:, device] | ((s == slot) & (u != uav)), replacing[:, device], np.inf)
    swaps = swaps + swaps.T + np.tril(np.full(swaps.shape, np.inf))
    others = np.arange(len(allowed))
    handovers = np.where(u != others, change(s, u, k, None) + change(s, others, None, k), np.inf)
    spare = np.count_nonzero(served_by, axis=0) > (scenario.schedule.min_slots if scenario.schedule else np.inf)
    estimates = np.hstack([swaps, handovers, np.where(is_free & spare[k], replacing, np.inf)])
    [possible] = np.isfinite(estimates.ravel()).nonzero()
    for place in possible[estimates.ravel()[possible].argsort()]:
        i, j = divmod(int(place), estimates.shape[1])
        moved = served_by.copy()
        moved[slot[i], device[i]] = 0
        if j < len(slot):
            moved[slot[j], device[j]] = 0
            moved[slot[i], device[j]], moved[slot[j], device[i]] = uav[i] + 1, uav[j] + 1
        elif j < len(slot) + len(others):
            moved[slot[i], device[i]] = j - len(slot) + 1
        else:
            moved[slot[i], j - len(slot) - len(others)] = uav[i] + 1
        yield Move(moved, trial.routes)
