"""A zkFed round at the size in Al Zami et al., and with every pair of dropouts: pytest bench/test_zkfed.py -s"""

import time
from itertools import combinations, product

import numpy as np
import pytest

from uavfl.zkfed import LocalRun
from uavfl.zkfed.local import CLIENT_STEPS

CLIENTS, PARAMETERS, ROUNDS = 5, 230_000, 3


@pytest.mark.parametrize("mode", ["private", "screened"])
@pytest.mark.parametrize("proof", ["groth16", "direct"])
def test_a_round_takes_under_four_cpu_seconds(proof, mode):
    random = np.random.default_rng(0)
    start = time.process_time()
    run = LocalRun(np.ones(CLIENTS), mode=mode, proof=proof)
    setup = time.process_time() - start
    reports = [run.round(np.zeros(PARAMETERS), random.normal(size=(CLIENTS, PARAMETERS))) for _ in range(ROUNDS)]
    # The median round, as the first may have to derive the generators.
    report = sorted(reports, key=lambda report: sum(report.cpu_seconds.values()))[ROUNDS // 2]
    total = sum(report.cpu_seconds.values())
    steps = ", ".join(f"{step} {seconds:.2f}" for step, seconds in report.cpu_seconds.items())
    print(f"\n{proof}, {mode}: {total:.2f} CPU-s ({steps}); setup {setup:.1f} s; bytes {report.bytes_sent}")
    assert report.bytes_sent["upload"] < 4 * PARAMETERS
    assert total < 4


def test_any_two_of_nine_may_drop_at_any_step():
    random, weights, worst = np.random.default_rng(0), np.arange(1, 10), 0
    scales = {"weights": ((40, 30), 1e-3), "biases": ((30,), 1e-7), "batches": ((), 1e6)}
    model = {name: np.zeros(shape) for name, (shape, _) in scales.items()}
    direct, groth16 = (LocalRun(weights, proof=proof) for proof in ("direct", "groth16"))
    cases = [(direct, pair, steps) for pair in combinations(range(9), 2) for steps in product(CLIENT_STEPS, repeat=2)]
    for run, pair, steps in [*cases, *((groth16, (2, 5), (step, step)) for step in CLIENT_STEPS)]:
        updates = [{name: random.normal(s, s, shape) for name, (shape, s) in scales.items()} for _ in weights]
        report = run.round(model, updates, dropouts=dict(zip(pair, steps, strict=True)))
        assert report.dropped == tuple(c for c, step in zip(pair, steps, strict=True) if step in ("offer", "upload"))
        kept = np.setdiff1d(range(9), report.dropped)
        for name in model:
            exact = np.average([updates[client][name] for client in kept], axis=0, weights=weights[kept])
            worst = max(worst, np.abs(report.update[name] - exact).max() / np.abs(exact).max())
    print(f"\n{len(cases) + len(CLIENT_STEPS)} rounds: the worst error is {worst:.3%} of a layer's largest value")
    assert worst < 0.002
