"""Results as short text in readable units. The length does not grow with the scenario."""

from collections.abc import Iterator

import numpy as np

from ..model.plan import Plan
from ..scenario.tables import Scenario
from ..util.text import counted, table
from ..util.units import format_quantity
from .outcome import Outcome
from .result import Result
from .rows import Row, flight_rows, flown_rows, from_to, in_use, objective_rows, span


def result_summary(result: Result, scenario: Scenario) -> str:
    size = f"{counted(scenario.devices.count, 'device')}, {counted(scenario.uav.slots, 'slot')}"
    size += f", {scenario.uav.count} UAVs" * (scenario.uav.count > 1)
    rows = [("Scenario", f"{scenario.name}: {size}, {scenario.radio.access} access"), *result.status_rows()]
    if result.objective is not None and result.plan and result.outcome:
        rows += objective_rows(result.objective_kind, result.objective, result.outcome)
        rows += _schedule_rows(result.plan, result.outcome, scenario)
        rows += flight_rows(result.site, result.plan, result.outcome)
        rows += flown_rows(result.flown, result.outcome)
        rows += _device_rows(result.plan, result.outcome, scenario)
    return table([*rows, *result.explanation_rows()])


def _schedule_rows(plan: Plan, outcome: Outcome, scenario: Scenario) -> Iterator[Row]:
    times, deadline = outcome.times, scenario.deadline
    eta = "" if plan.eta is None else f", eta {plan.eta:.4g}"
    yield "Learning", f"{outcome.rounds:.4g} rounds of {outcome.local_iterations:.4g} local iterations{eta}"
    if scenario.schedule and plan.served_by is not None:
        turns = np.count_nonzero(plan.served_by, axis=0)
        slots = f"{from_to(str(turns.min()), str(turns.max()))} slot{'s' * int(turns.max() > 1)}"
        yield "Schedule", f"{counted(scenario.schedule.per_round, 'device')} in each slot, and each device in {slots}"
    yield "Elapsed", format_quantity(times.elapsed_s, "time") + _deadline(deadline.total)
    yield "Time per round", span(times.round_s, "time") + _deadline(deadline.round)
    for phase, seconds in (("training", times.training_s), ("upload", times.upload_s), ("download", times.download_s)):
        if seconds is not None:
            yield f"  {phase}", span(in_use(seconds), "time")


def _device_rows(plan: Plan, outcome: Outcome, scenario: Scenario) -> Iterator[Row]:
    yield "Device power", span(in_use(plan.power_w), "power")
    yield "Device CPU", span(plan.cpu_hz, "frequency")
    if plan.bandwidth_hz is not None:
        yield "Uplink band", span(in_use(plan.bandwidth_hz), "frequency")
    decibels = 10 * np.log10(in_use(outcome.uplink_sinr))
    yield "Uplink SINR", from_to(f"{decibels.min():.1f} dB", f"{decibels.max():.1f} dB")
    yield "Uplink rate", span(scenario.learning.upload / in_use(outcome.times.upload_s), "rate")
    devices = scenario.devices
    if devices.cpu_deviation.any() or devices.power_deviation.any() or scenario.uav.power_deviation:
        yield "Deviations", "these are actual values; for what to ask of the hardware, see `commands` in the JSON"


def _deadline(seconds: float | None) -> str:
    return "" if seconds is None else f" (deadline {format_quantity(seconds, 'time')})"
