"""The search for an assignment beside the usual method, which alternates from ten starts."""

import gc
import time
from pathlib import Path

import fleet_peer
import pytest
from cases import duration
from peer_reader import read_scenario

import uavfl

FLEETS = Path(__file__).parents[1] / "tests" / "data" / "fleets"


def timed(work):
    gc.collect()  # Each work is timed once, and a collection of what earlier tests left can take longer.
    began = time.process_time()
    return work(), time.process_time() - began


@pytest.fixture(scope="module", autouse=True)
def imports():
    uavfl.solve(uavfl.load("survey", {"search.budget": 1}))


@pytest.mark.parametrize("path", sorted(FLEETS.glob("*.toml")), ids=lambda path: path.stem)
def test_a_fleet(report, path):
    theirs, scenario = read_scenario(path), uavfl.load(path)
    peer, peer_time = timed(lambda: fleet_peer.search(theirs, fleet_peer.build(theirs))[0][0])
    result, our_time = timed(lambda: uavfl.solve(scenario))
    reached = result.search.time_s[result.search.objective <= peer * (1 + 1e-4)].min()
    report(
        "fleets",
        Case=f"`{path.stem}`",
        Peer=duration(peer_time),
        Reached_after=duration(reached),
        Whole_search=duration(our_time),
        Assignments=f"{'all ' * result.search.exhaustive}{result.search.assignments:,}",
        Below_the_peer=f"{abs(round(1 - result.objective / peer, 3)):.1%}",
    )
    assert result.objective <= peer * (1 + 1e-6)
    assert reached <= peer_time / 2 and our_time <= 3 * peer_time


def test_a_large_fleet(report):
    large = {"devices.file": None, "devices.count": 200, "devices.data": "0.6 MB", "uav.count": 4, "uav.slots": 20}
    large |= {"learning.devices_per_round": 20, "uav.max_step": "400 m", "radio.bandwidth": "10 MHz"}
    result, seconds = timed(lambda: uavfl.solve(uavfl.load(FLEETS / "two-tours.toml", large)))
    absent = dict.fromkeys(("Peer", "Reached_after"), "–")
    work = {"Whole_search": duration(seconds), "Assignments": f"{result.search.assignments:,}", "Below_the_peer": "–"}
    report("fleets", Case="200 devices, 4 UAVs and 20 slots", **absent, **work)
    assert result.status == "optimal" and seconds < 60
