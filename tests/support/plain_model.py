"""The model's equations again, in plain NumPy and apart from the Problem, to judge plans by."""

from itertools import combinations

import numpy as np


def served_by(scenario, plan):
    return np.ones(plan.power_w.shape, int) if plan.served_by is None else plan.served_by


def mean_gain(scenario, uav):
    """Shape (slots, devices), from a waypoint for each slot, or for each slot and device."""
    radio, offset = scenario.radio, uav.reshape(len(uav), -1, 3) - scenario.devices.position
    gain = radio.reference_gain * np.linalg.norm(offset, axis=2) ** -radio.path_loss_exponent
    if sight := radio.sight:
        degrees = np.degrees(np.arctan2(abs(offset[..., 2]), np.hypot(offset[..., 0], offset[..., 1])))
        clear = 1 / (1 + sight.a * np.exp(-sight.b * (degrees - sight.a)))
        gain = gain / (sight.los_loss**clear * sight.nlos_loss ** (1 - clear))
    return gain


def uplink_band(scenario, plan):
    radio = scenario.radio
    if plan.bandwidth_hz is not None:
        return np.where(served_by(scenario, plan), plan.bandwidth_hz, 1)
    return radio.bandwidth / (scenario.devices_per_round if radio.access == "fdma" else scenario.uav.count)


def uplink_sinr(scenario, plan, gain):
    """Before any margin. `gain` may have further axes in front."""
    radio, heard = scenario.radio, gain * plan.power_w
    count = scenario.devices.count
    rank = scenario.devices.decode_order.argsort(kind="stable").argsort()
    disturbs = rank[:, None] > rank if radio.cancellation else ~np.eye(count, dtype=bool)
    by = served_by(scenario, plan)
    others = np.einsum("...sj,sjk->...sk", heard, disturbs & (by[:, :, None] == by[:, None])) * (
        radio.access == "shared"
    )
    return heard / (others + radio.noise_density * uplink_band(scenario, plan))


def rotor_power(craft, speed):
    blade = craft.profile_drag / 8 * craft.air_density * craft.solidity * craft.disc_area * craft.tip_speed**3
    induced = (1 + craft.induced_correction) * craft.weight**1.5 / np.sqrt(2 * craft.air_density * craft.disc_area)
    ratio = speed / craft.induced_velocity
    return (
        blade * (1 + 3 * speed**2 / craft.tip_speed**2)
        + induced * np.sqrt(np.sqrt(1 + ratio**4 / 4) - ratio**2 / 2)
        + craft.fuselage_drag * craft.air_density * craft.solidity * craft.disc_area * speed**3 / 2
    )


def least_power(scenario, slowest, climb_rate=0.0):
    """At this ground speed, or at any higher one that the speed limit allows if the UAV may circle."""
    uav = scenario.uav
    fastest = max(uav.top_speed**2 - climb_rate**2, slowest**2) ** 0.5 if uav.loiter_radius else slowest
    return rotor_power(scenario.propulsion, np.linspace(slowest, fastest, 100_001 if uav.loiter_radius else 1)).min()


def clearance(points, centre):
    """The least distance from a centre, on a fine grid along every leg."""
    along = np.linspace(points, np.vstack([points[1:], points[-1:]]), 5_001)
    return np.linalg.norm(along[..., : len(centre)] - centre, axis=-1).min()


def counts(learning, eta):
    if learning.local_factor is None:
        return learning.rounds, learning.local_iterations
    needed = np.array([learning.round_factor / (1 - eta), learning.local_factor * np.log2(1 / eta)])
    return np.ceil(needed - 1e-9) if learning.whole else needed


def _route(uav, waypoints):
    ends = [[(*at, height)] if at else [] for at, height in ((uav.start, uav.start_height), (uav.end, uav.end_height))]
    return np.array([*ends[0], *waypoints, *ends[1]])


def _flight(scenario, points, leg_time, elapsed):
    """One UAV's propulsion energy, and the pairs of a value and its cap."""
    uav, legs, energy = scenario.uav, np.diff(points, axis=0), 0.0
    ground = np.linalg.norm(legs[:, :2], axis=1)
    if craft := scenario.propulsion:
        energy += (elapsed - leg_time.sum()) * least_power(scenario, 0)
        for length, climb, time in zip(np.hypot(ground, 0.01), legs[:, 2], leg_time, strict=True):
            energy += time * least_power(scenario, length / time, climb / time) + craft.weight * max(climb, 0)
    pairs = [(zone.radius + uav.loiter_radius, clearance(points, zone.centre)) for zone in scenario.no_fly]
    return energy, [*pairs, (ground, uav.max_step), (np.linalg.norm(legs, axis=1) / leg_time, uav.max_speed)]


def _separations(uav, routes):
    least = uav.separation + 2 * uav.loiter_radius
    for one, other in combinations(routes if uav.separation else (), 2):
        gaps = one - other
        first, last = (bool(at) and np.linalg.norm(gaps[i]) < least for at, i in ((uav.start, 0), (uav.end, -1)))
        yield least, clearance(gaps[int(first) : len(gaps) - last], (0, 0, 0))


@np.errstate(divide="ignore", invalid="ignore")
def judge(scenario, plan):
    """The plan's objective, and its largest relative violation."""
    uav, radio, learning, devices = scenario.uav, scenario.radio, scenario.learning, scenario.devices
    rounds, iterations = counts(learning, plan.eta)
    hovers = uav.serve == "hovering"
    weights = np.full(uav.slots, rounds / uav.slots)
    if hovers and learning.whole:
        weights = np.bincount(((np.arange(rounds) + 0.5) * uav.slots / rounds + 1e-9).astype(int), minlength=uav.slots)
    by, fleet, slot = served_by(scenario, plan), plan.uav_m.reshape(uav.slots, -1, 3), np.arange(uav.slots)[:, None]
    on, own = by > 0, by == np.arange(1, uav.count + 1)[:, None, None]
    gain, train = mean_gain(scenario, fleet[slot, by - 1]), iterations * devices.cycles / plan.cpu_hz
    margin = radio.interference_margin if radio.access == "shared" and devices.count > 1 else radio.fading_margin
    nats = np.log1p(margin * uplink_sinr(scenario, plan, gain))
    up = np.where(on, learning.upload * np.log(2) / uplink_band(scenario, plan) / nats, 0)
    down, spent_aloft = np.zeros(own.shape), np.zeros(uav.count)
    if learning.download:
        band = radio.bandwidth / (uav.count if radio.broadcast else scenario.devices_per_round)
        power = plan.downlink_power_w.reshape(uav.slots, -1)
        snr = radio.fading_margin * gain * power[slot, by - 1] / (radio.noise_density * band)
        down = np.where(own, learning.download / band / np.log2(1 + snr), 0)
        spent_aloft += (power.T * (down.max(axis=2) if radio.broadcast else down.sum(axis=2))) @ weights
        down = own * down.max(axis=2, keepdims=True) if radio.broadcast else down
    if radio.access == "fdma":
        busy = (own * (train + up) + down).max(axis=2)
    else:
        uploads = (own * up).sum(axis=2) if radio.access == "tdma" else (own * up).max(axis=2)
        busy = (own * train).max(axis=2) + uploads + down.max(axis=2)
    busy = busy.max(axis=0) + learning.overhead_time
    lasts = busy if plan.round_s is None else plan.round_s
    elapsed = weights @ lasts + (0 if plan.leg_s is None else plan.leg_s.sum())
    per_round = train * devices.capacitance * plan.cpu_hz**3 + learning.overhead_energy
    spent = weights @ (on * per_round + (plan.power_w + devices.circuit_power) * up)

    routes, halves = list(map(_route, uav.each, fleet.swapaxes(0, 1))), np.pad(lasts * weights / 2, 1)
    leg_time = (halves[1:] + halves[:-1])[not uav.start : None if uav.end else -1] if plan.leg_s is None else plan.leg_s
    flights = [_flight(scenario, points, leg_time, elapsed) for points in routes]
    spent_aloft += [energy for energy, _ in flights]

    size, (lowest, highest) = scenario.area.size, uav.altitude or (0, None)
    pairs = [
        *(pair for _, its in flights for pair in its),
        *_separations(uav, routes),
        (1 + abs(on.sum(axis=1) - scenario.devices_per_round), 1),
        (scenario.schedule and 1 + scenario.schedule.min_slots, 1 + on.sum(axis=0)),
        (None if devices.uav is None else 1 + (on * devices.uav * (by != devices.uav)), 1),
        (uav.slots if hovers and learning.whole else None, rounds),
        (elapsed, scenario.deadline.total),
        (lasts, scenario.deadline.round),
        (busy, lasts),
        (plan.power_w, devices.max_power),
        (on * devices.min_power, np.where(on, plan.power_w, 1)),
        (plan.power_w.mean(axis=0), devices.mean_power),
        (plan.cpu_hz, devices.max_cpu),
        (devices.min_cpu, plan.cpu_hz),
        (spent, devices.battery),
        (spent_aloft, uav.battery),
        (plan.downlink_power_w, uav.max_power),
        (abs(fleet[..., :2] - size / 2), size / 2),
        (lowest, fleet[..., 2]),
        (fleet[..., 2], highest),
        (None if uav.path is None else size + abs(plan.uav_m - uav.path), size),
        (None if learning.eta is None else 1 + abs(plan.eta - learning.eta), 1),
        (None if plan.bandwidth_hz is None else plan.bandwidth_hz.sum(axis=1), radio.bandwidth),
    ]
    violation = max(
        np.max(value / cap - 1, initial=-1) for value, cap in pairs if value is not None and cap is not None
    )
    goal = scenario.objective
    energy = spent.sum() + goal.uav_weight * spent_aloft.sum() + goal.time_weight * elapsed
    return {"energy": energy, "time": elapsed, "worst-device": spent.max()}[goal.minimise], violation
