"""The machine of newton against NumPy. Its memory starts as NaN, so that a read of an unset value shows."""

import operator
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from addresses import checked_program

from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.tracing import Tape
from uavfl_backends.newton.machine import kernel
from uavfl_backends.newton.machine.code import Array, Code
from uavfl_backends.newton.machine.kernel import kept
from uavfl_backends.newton.machine.linker import Program, Template
from uavfl_backends.newton.machine.running import Machine
from uavfl_backends.newton.machine.traced import Stages

CELL = Axes.SLOT | Axes.DEVICE
BLOCKS = [CELL, Axes.NONE, Axes.SLOT, Axes.DEVICE, Axes.NONE, CELL]


def machine_of(code, sizes):
    return Machine(checked_program(Template(code), sizes), np.full(2**17, np.nan))


def traced(function, values):
    """`function(m, x)` for values of the shape (slots, devices), traced and then run by the machine."""
    tape, code = Tape(), Code()
    result = function(tape, x := tape.input(CELL))
    given, found, stages = code.variable([CELL]), code.variable([result.axes]), Stages(code, [[result]])

    def body():
        stages.give([x], given)
        found.assign(*stages.record(0))

    routine = code.routine(body)
    machine = machine_of(code, Sizes(*values.shape))
    machine[given][:] = values.ravel()
    machine.run(routine)
    return machine[found]


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sqrt", "arctan", "abs", "tanh"])
def test_a_function_is_right_to_the_last_digits(name):
    rng = np.random.default_rng(0)
    sizes = [10 ** rng.uniform(-300, 300, 2000), rng.uniform(0, 708, 2000), rng.uniform(0, 2, 2000), [0, 1, 709.9, 800]]
    values = np.concatenate([*sizes, [np.nan, np.inf if name != "log1p" else 1]]) * [[1], [-1]]
    values[values == -1] = -0.5 if name == "log1p" else -1
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values.ravel())
    np.testing.assert_allclose(traced(lambda m, x: getattr(m, name)(x), values), expected, rtol=1e-15, atol=1e-307)


@pytest.mark.parametrize("exponent", [3, -4, 0.3, 11])
def test_a_power(exponent):
    values = np.random.default_rng(0).uniform(0.1, 9, (3, 5))
    assert traced(lambda _, x: x**exponent, values) == pytest.approx(values.ravel() ** exponent, rel=1e-14)


@pytest.mark.parametrize("exponent", [0, 3, 10, -13])
def test_a_whole_power_of_a_negative_number(exponent):
    values = np.linspace(-3, 4, 6).reshape(2, 3)
    found = traced(lambda m, x: x + x**exponent * m.traced(-2) ** 4, values)
    assert found == pytest.approx((values + values**exponent * 16).ravel(), rel=1e-14)


def test_threads_that_start_together_share_one_compilation(monkeypatch):
    loads = []
    monkeypatch.setattr(kernel, "_loaded", cache(lambda: loads.append(time.sleep(0.02))))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: kernel.kernel(), range(4)))
    assert len(loads) == 1


def test_numpy_does_what_the_machine_has_no_instruction_for():
    values = np.random.default_rng(0).normal(size=(3, 5))
    found = traced(
        lambda m, x: x - m.call("np.maximum.reduce({}, (0, 1), None, None, True)", x, axes=Axes.NONE), values
    )
    assert found.tolist() == (values - values.max()).ravel().tolist()


def test_machine_code_is_kept_as_bytecode_is_and_never_run_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert kept("one", lambda: b"unkept") == b"unkept"
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    assert [kept("one", lambda: b"first"), kept("one", lambda: b"second")] == [b"first"] * 2
    [file] = tmp_path.rglob("*.o")
    assert kept("another", lambda: b"its own") == b"its own"
    for damage in (file.read_bytes()[:-1], b""):
        file.write_bytes(damage)
        assert kept("one", lambda: b"anew") == b"anew"
    monkeypatch.setattr(sys, "pycache_prefix", str(file))  # No folder can be made there.
    assert kept("one", lambda: b"unwritable") == b"unwritable"


def test_a_program_past_the_last_address_is_refused():
    code = Code()
    code.routine(lambda: code.variable([CELL]).assign(1))
    with pytest.raises(MemoryError, match="20 GB"):
        Program(Template(code), Sizes(50_000, 50_000))


def summed(x, onto):
    if isinstance(x, Array):
        return x.sum(onto)
    return x.sum(tuple({0, 1} - set(onto.dimensions)), keepdims=True)


STEPS = [
    *[operator.add, operator.sub, operator.mul] * 2,
    lambda x, y: x / (1 + abs(y)),
    lambda x, y: 2 - x / 3 - y,
    lambda x, y: x.at_least(y) if isinstance(x, Array) else np.maximum(x, y),
    lambda x, y: (x > 0.123).where(x, y) if isinstance(x, Array) else np.where(x > 0.123, x, y),
]


@pytest.mark.parametrize("seed", range(60))
def test_random_code_that_changes_its_variables_in_a_loop(seed):
    """It tests the fusing of statements, the sharing of memory, and the writes past the end of a block."""
    rng = np.random.default_rng(seed)
    sizes, code, passes = Sizes(*rng.integers(1, 8, 2).tolist()), Code(), int(rng.integers(1, 4))
    first = [rng.normal(size=sizes.shape(axes)) for axes in BLOCKS]
    flat, count, cell = code.variable(BLOCKS), code.variable(), code.variable([CELL])

    def one_pass(blocks, whole, assign):
        choose, values = np.random.default_rng(seed), [*zip(blocks, BLOCKS, strict=True)]
        for _ in range(40):
            (x, axes), (y, other) = (values[max(-len(values), -int(choose.geometric(0.15)))] for _ in range(2))
            if axes is CELL and choose.random() < 0.25:
                onto = [Axes.NONE, Axes.SLOT, Axes.DEVICE][choose.integers(3)]
                values.append((summed(x * y, onto) / 20, onto))
            elif choose.random() < 0.2:
                values.append((whole * x, CELL))
                assign(y - whole)
            elif choose.random() < 0.2:
                values.append((-0.7 * x, axes))
            else:
                values.append((STEPS[choose.integers(len(STEPS))](x, y), axes | other))
        latest = [[x for x, its in values if its | axes is axes][-1] for axes in BLOCKS]
        return [x / (1 + abs(x)) for x in latest]

    def body():
        count.assign(passes)
        cell.assign(0.5)
        with code.loop():
            flat.assign(*one_pass(flat.blocks(), cell, cell.assign))
            count.assign(count - 1)
            code.go_on_if(count > 0)

    routine = code.routine(body)
    machine = machine_of(code, sizes)
    machine[flat][:] = np.concatenate(first, axis=None)
    machine.run(routine)
    whole = np.full(sizes.shape(CELL), 0.5)
    for _ in range(passes):
        found = one_pass(first, whole, lambda values: np.copyto(whole, values))
        first = [np.broadcast_to(x, sizes.shape(axes)) for x, axes in zip(found, BLOCKS, strict=True)]
    assert machine[flat] == pytest.approx(np.concatenate(first, axis=None), abs=1e-9)
    assert machine[cell] == pytest.approx(whole.ravel(), rel=1e-9, abs=1e-9)
