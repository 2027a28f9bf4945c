"""The speed peer: the model as an expert would write it by hand for CasADi + IPOPT, built once and reused.

    python peer.py SCENARIO.toml      (needs numpy and casadi)

Log variables, received SNR in place of power, exact sparse Hessians, one start. Device positions are
parameters, so a Monte Carlo study builds it once, and each solve after the first starts warm from the one before.
It covers what the benchmarks use: a free eta, a total deadline, and no power floor, mean-power cap, battery or
fixed value.
"""

import sys
import time
from itertools import pairwise

import casadi as ca
import numpy as np
from peer_reader import read_scenario

IPOPT = {"print_level": 0, "sb": "yes", "tol": 1e-7, "max_iter": 500}
IPOPT |= {"min_refinement_steps": 0, "fast_step_computation": "yes", "mumps_scaling": 0, "mumps_permuting_scaling": 0}
WARM = {"warm_start_init_point": "yes", "mu_init": 1e-4, "mu_strategy": "adaptive", "mumps_mem_percent": 50}
WARM |= {"warm_start_bound_push": 1e-6, "warm_start_mult_bound_push": 1e-6}
DERIVATIVES = {"grad_f": "grad_f", "jac_g": "jac_g", "hess_lag": "hess_l"}


def build(c):
    """A function from device positions, shape (devices, 3), to the least energy in joules (NaN on failure)."""
    slots, count, size = c["slots"], len(c["at"]), c["size"]
    unknowns, lows, highs, start, limits = [], [], [], [], []

    def unknown(n, first, low, high):
        unknowns.append(ca.SX.sym("x", n))
        for values, value in ((lows, low), (highs, high), (start, first)):
            values.extend(np.broadcast_to(value, n))
        return unknowns[-1]

    def longest(times):
        bound = unknown(1, 4, -20, 20)
        limits.append(ca.log(times) - bound)
        return ca.exp(bound)

    at = ca.SX.sym("at", count, 3)
    cycles, (slowest, fastest) = ca.DM(c["cycles"]), np.array(c["cpu"]).T
    cpu = ca.exp(unknown(count, np.log(fastest / 2), np.log(np.maximum(slowest, 1e3)), np.log(fastest)))
    depth = ca.exp(unknown(1, -0.5, -14, 3))  # ln(1 / eta)
    rounds, iterations = c["round_factor"] / -ca.expm1(-depth), c["local_factor"] * depth / np.log(2)
    train = iterations * cycles / cpu
    energy = rounds * iterations * ca.sum1(ca.DM(c["capacitance"]) * cycles * cpu**2)
    floor, ceiling = (h / size for h in c["altitude"])
    line = np.linspace(c["start"], c["end"], slots + 2)[1:-1] / size if c["start"] else np.full((slots, 2), 0.5)
    elapsed, route = 0, []
    for first in line:
        uav = size * unknown(3, [*first, floor], [0, 0, floor], [1, 1, ceiling])
        loss = sum((uav[i] - at[:, i]) ** 2 for i in range(3)) ** (c["exponent"] / 2) / c["gain"]
        log_snr = unknown(count, 0, -30, 40)
        power = ca.exp(log_snr) * loss * c["up_noise"]
        limits.append(ca.log(power / ca.DM(c["max_power"])))
        if c["access"] == "shared":
            log_total = unknown(1, np.log(count + 1) + 0.1, 0, 50)
            share = ca.exp(log_snr - log_total)
            limits.append(ca.sum1(share) + ca.exp(-log_total) - 1)
            nats = -ca.log1p(-share)
        else:
            nats = ca.log1p(ca.exp(log_snr))
        up, down = c["upload"] * np.log(2) / c["up_band"] / nats, 0
        energy += rounds / slots * ca.sum1(power * up)
        if c["download"]:
            cap = np.log(c["uav_power"])
            uav_power = ca.exp(unknown(1, cap - np.log(10), cap - 35, cap))
            down = c["download"] * np.log(2) / c["down_band"] / ca.log1p(uav_power / loss / c["down_noise"])
            energy += rounds / slots * uav_power * ca.sum1(down)
        if c["access"] == "fdma":
            duration = longest(train + up + down)
        else:
            duration = longest(train) + (ca.sum1(up) if c["access"] == "tdma" else longest(up))
            duration += longest(down) if c["download"] else 0
        if c["round_deadline"]:
            limits.append(ca.log(duration / c["round_deadline"]))
        elapsed += rounds / slots * duration
        route.append(uav[:2])
    limits.append(elapsed / c["total_deadline"] - 1)
    if c["max_step"]:
        route = [ca.DM(c["start"]), *route, ca.DM(c["end"])]
        limits += [ca.sumsqr(a - b) / c["max_step"] ** 2 - 1 for a, b in pairwise(route)]
    problem = {"x": ca.vertcat(*unknowns), "p": ca.vec(at), "f": energy, "g": ca.vertcat(*limits)}
    common = {"print_time": 0, "show_eval_warnings": False, "calc_lam_p": False}
    cold = ca.nlpsol("cold", "ipopt", problem, common | {"ipopt": IPOPT})
    common |= {name: cold.get_function(f"nlp_{its}") for name, its in DERIVATIVES.items()}
    warm = ca.nlpsol("warm", "ipopt", problem, common | {"ipopt": IPOPT | WARM})
    fixed, last = {"x0": ca.DM(start), "lbx": ca.DM(lows), "ubx": ca.DM(highs), "ubg": 0}, {}

    def solve(positions):
        for solver, first in [(warm, last), (cold, {})][not last :]:
            answer = solver(p=np.ravel(positions, order="F"), **(fixed | first))
            if solver.stats()["success"]:
                last.update(x0=answer["x"], lam_x0=answer["lam_x"], lam_g0=answer["lam_g"])
                return float(answer["f"])
        return float("nan")

    return solve


if __name__ == "__main__":
    scenario, began = read_scenario(sys.argv[1]), time.perf_counter()
    solve = build(scenario)
    built = time.perf_counter()
    print(
        f"{solve(scenario['at']):.8g} J, built in {built - began:.3f} s, solved in {time.perf_counter() - built:.3f} s"
    )
