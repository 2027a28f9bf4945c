"""Only the devices that take part in a round are trained, averaged and charged."""

import numpy as np
import pytest
from hamlet import hamlet

import uavfl
from uavfl.learning import Settings, charging
from uavfl.learning.fedavg import FedAvg, clients_for, data_for
from uavfl.model.counts import slot_of_each_round

SCHEDULE = {"learning.devices_per_round": 3, "search.budget": 5}
FLEET = {"uav.count": 2, "search.budget": 5}
HOVERING = {"uav.max_speed": "15 m/s", "propulsion.model": "rotary-wing", "uav.start": ["0 m", "0 m"]}


@pytest.mark.parametrize(
    "changes", [SCHEDULE, SCHEDULE | FLEET | {"radio.downlink": "broadcast"}, SCHEDULE | FLEET | HOVERING]
)
def test_a_round_is_charged_for_its_own_devices(changes, monkeypatch):
    results, real = [], charging.raise_if_unsolved
    monkeypatch.setattr(charging, "raise_if_unsolved", lambda result: results.append(result) or real(result))
    scenario = hamlet(changes | {"learning.overhead_energy": "1 mJ"})
    charges, devices = charging.plan_charges(scenario), scenario.devices
    plan, outcome, slot_of = results[-1].plan, results[-1].outcome, slot_of_each_round(4, 3)
    assert np.array_equal(charges.took_part, plan.served_by[slot_of] > 0)
    assert charges.took_part.sum(axis=1).tolist() == [3] * 4
    totals = outcome.energy.total_j, outcome.times.elapsed_s
    assert (charges.energy_j[-1], charges.elapsed_s[-1]) == pytest.approx(totals)
    if scenario.propulsion:
        return
    for slot, spent in zip(slot_of, np.diff(charges.energy_j, prepend=0), strict=True):
        served, times = plan.served_by[slot], outcome.times
        own = devices.capacitance * devices.cycles * plan.cpu_hz**2 + 1e-3 + plan.power_w[slot] * times.upload_s[slot]
        sending = np.max if scenario.radio.broadcast else np.sum
        powers = enumerate(np.atleast_1d(plan.downlink_power_w[slot]), 1)
        down = sum(power * sending(times.download_s[slot] * (served == uav)) for uav, power in powers)
        assert spent == pytest.approx(own[served > 0].sum() + down, rel=1e-6)


def test_a_schedule_needs_a_round_in_each_slot(digits):
    free = {"rounds": None, "local_iterations": None, "local_factor": 1, "round_factor": 0.5}
    trained = uavfl.train(digits, scenario=hamlet(SCHEDULE | {f"learning.{key}": new for key, new in free.items()}))
    assert set().union(*trained.history.took_part) == set(range(6))
    with pytest.raises(uavfl.BadInput, match="a round in each of the 3 slots"):
        charging.plan_charges(hamlet(SCHEDULE | {"learning.rounds": 2}))
    with pytest.raises(uavfl.BadInput, match="needs at least 3 clients, but a round has 2 devices"):
        uavfl.train(digits, scenario=hamlet({"learning.devices_per_round": 2}), mode="private")


@pytest.mark.parametrize("mode", ["plain", "private", "screened"])
def test_the_model_moves_by_the_mean_of_those_that_took_part(digits, mode):
    """With one full batch each, that is a step of gradient descent on their pooled samples."""
    settings = Settings(digits, clients=6, local_epochs=1, hidden=(8, 4), mode=mode, proof="direct")
    data = data_for(settings)
    run = FedAvg(settings, data, clients_for(settings, data, np.arange(25, 31)))
    # A dropout, more than a federation can spare, a return, and too few to keep a secret.
    rounds = [(0, 1, 2, 3, 5), (1, 2, 4), (0, 1, 2, 3, 4, 5), (2, 3), ()]
    model = run.network.initial(np.random.default_rng([0, 2]))
    for present, step in zip(rounds, run.rounds(np.array([np.isin(range(6), row) for row in rounds])), strict=True):
        assert step.took_part == present
        assert step.excluded == (present if len(present) < 3 and mode != "plain" else ())
        if kept := [run.clients[client] for client in present if client not in step.excluded]:
            pooled = map(np.concatenate, zip(*((own.images(), own.labels) for own in kept), strict=True))
            model = run.network.descend(model, [tuple(pooled)], 0.1)
        assert step.model == pytest.approx(model, abs=1e-5)
