"""The whole system as one run: the twin flies, the devices train, and zkFed averages."""

import json

import numpy as np
import pytest
from command_line import run
from hamlet import hamlet

import uavfl
from uavfl.plots import plot_training

SEED = 5
"""Its world has a dropout."""


def test_a_private_run_trains_and_charges_what_the_twin_flew(digits):
    trained = uavfl.train(digits, scenario=hamlet(), twin=True, mode="private", proof="direct", seed=SEED)
    history, charges = trained.history, trained.charges
    up, down = history.mean_bytes
    sent = {"learning.upload": f"{up} B", "learning.download": f"{down} B"}
    flight = uavfl.simulate(hamlet(sent), SEED, ways=()).twin
    assert [list(present) for present in history.took_part] == [
        np.flatnonzero(row).tolist() for row in flight.took_part
    ]
    assert not flight.took_part.all()
    assert charges.upload_bytes == up < 0.7 * trained.model.nbytes
    assert (charges.energy_j[-1], charges.elapsed_s[-1]) == pytest.approx((flight.energy_j, flight.elapsed_s), rel=1e-6)
    assert list(trained.twin.ways) == ["twin"] and history.zkfed_bytes["reveal"].all()
    for axes, spent in zip(plot_training(trained).axes[1:], (charges.energy_j, charges.elapsed_s), strict=True):
        assert np.array_equal(axes.lines[0].get_data(), (spent, 100 * history.accuracy))


def test_without_cryptography_the_controllers_are_compared_at_the_deadline(digits, tmp_path):
    hamlet().save(tmp_path / "hamlet.mat")
    arguments = "--scenario", tmp_path / "hamlet.mat", "--twin", "--seed", SEED, "--out", tmp_path / "run.json"
    done = run("train", "--data", digits, *arguments)
    found = json.loads((tmp_path / "run.json").read_text())
    twin, blind = (found["twin"]["ways"][key] for key in ("twin", "open_loop"))
    assert twin["elapsed_s"][-1] <= found["twin"]["deadline_s"] == 4 * 20 < blind["elapsed_s"][-1]
    assert (twin["rounds_by_deadline"], blind["rounds_by_deadline"]) == (4, 3)
    assert (twin["accuracy_by_deadline"], blind["accuracy_by_deadline"]) == (found["accuracy"], blind["accuracy"][2])
    assert found["charges"]["energy_j"] == twin["energy_j"]
    assert "Accuracy by 1.33 min" in done.stdout and "no feedback" in done.stdout


def test_longer_entries_than_were_foreseen_are_charged(digits):
    """One device outweighs the others so far that zkFed must allow for its loss."""
    scenario = hamlet(
        {"devices.samples": [600, 5, 5, 5, 5, 5], "learning.rounds": 1, "uav.slots": 1, "uav.max_step": None}
    )
    trained = uavfl.train(digits, scenario=scenario, twin=True, mode="private", proof="direct")
    assert trained.charges.upload_bytes == trained.history.upload_bytes[0] > 0.7 * trained.model.nbytes
    assert not trained.checks


def test_a_fleet_with_a_schedule_trains_the_devices_that_the_twin_chose(digits):
    scenario = hamlet({"uav.count": 2, "learning.devices_per_round": 4, "search.budget": 3})
    trained = uavfl.train(digits, scenario=scenario, twin=True, mode="private", proof="direct")
    flight = trained.twin.flights.twin
    assert [np.flatnonzero(row).tolist() for row in flight.served_by] == list(map(list, trained.history.took_part))
    assert {len(present) for present in trained.history.took_part} == {4} and flight.served_by.max() == 2
    assert np.count_nonzero(flight.drawn_j[:, :6], axis=1).tolist() == [4] * 4
    assert trained.charges.energy_j[-1] == pytest.approx(flight.energy_j)
