"""The channel, the uplink and the downlink."""

import math
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from ...algebra.expression import Apply, Expression, Index, Unknown, squared_distance, where
from ...algebra.functions import ARCTAN, EXP, LOG1P, NEGLOG1M, ODDS
from ...algebra.problem import Limit
from ...util.arrays import Floats
from .base import DEVICE, DEVICES, SLOT, SLOTS, SMOOTHING, Base, Reader
from .declarations import part, variable
from .fleet import HOLDS, NO_TIME


def _first_power(at: Reader) -> Floats:
    """For an SNR of 3, which the devices of a shared band split, as far as each device's own limits allow."""
    wanted = 3 / at("served.sharers") / at("snr_per_watt")
    cap = np.minimum(at("devices.max_power"), at("devices.mean_power")) / 2
    return np.maximum(np.minimum(wanted, cap), at("devices.min_power") * 1.2)


def _first_downlink_power(at: Reader) -> Floats:
    """For an SNR of 1 on the weakest link."""
    links = at("snr_per_watt") * at("uplink_band")
    weakest = np.where(at("served.own"), links, links.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
    return np.asarray(np.minimum(at("downlink_band") / weakest, at("uav.max_power") / 2))


def _all_undecoded(at: Reader) -> Floats:
    last_first, snr = at("devices.decode_order")[0, :, 0].argsort(kind="stable")[::-1], at("heard")
    return np.asarray(1 + snr[:, last_first].cumsum(axis=1))[:, last_first.argsort()]


class Radio(Base):
    @cached_property
    def _serving(self) -> list[Expression]:
        """The position of each link's UAV."""
        return [self.by_link(attrgetter(f"uav_{axis}")) for axis in "xyz"]

    @part
    def squared_distance(self) -> Expression:
        devices = [self.given(f"devices.position.{axis}") for axis in "xyz"]
        return squared_distance(self._serving, devices)

    @part
    def elevation(self) -> Expression:
        """θ, in radians, of the UAV as a device sees it."""
        x, y, z = (self.given(f"devices.position.{axis}") for axis in "xyz")
        height, ground = (
            squared_distance((self._serving[2], SMOOTHING), (z, 0)),
            squared_distance((*self._serving[:2], SMOOTHING), (x, y, 0)),
        )
        return Apply((height / ground) ** 0.5, ARCTAN)

    @part
    def excess_loss(self) -> Expression:
        """Al-Hourani et al.: the losses with and without a line of sight, averaged in dB by their chances.

        The odds of a line of sight are exp(b · (θ − a)) / a, with θ in degrees.
        """
        growth = Apply(self.given("radio.sight.steepness") * self.elevation, EXP)
        blocked = 1 / (1 + self.given("radio.sight.odds_at_horizon") * growth)
        return self.given("radio.sight.los_loss") * Apply(self.given("radio.sight.shadow") * blocked, EXP)

    @part
    def gain(self) -> Expression:
        """g_sk = reference_gain · distance^(−path_loss_exponent), the mean over fading."""
        loss = self.squared_distance
        if not self.structure.free_space:
            loss = loss ** (self.given("radio.path_loss_exponent") / 2)
        return self.given("radio.reference_gain") / (loss * self.excess_loss if self.structure.sight else loss)

    def _after_fading(self, ratio: Expression, margin: str = "radio.fading_margin") -> Expression:
        return ratio * self.given(margin) if self.structure.fading else ratio

    @property
    def _per_round(self) -> Expression:
        return self.given("devices_per_round") if self.structure.scheduled else DEVICES

    @property
    def _band_of_uav(self) -> Expression:
        band = self.given("radio.bandwidth")
        return band / self.given("uav.count") if self.structure.several_uavs else band

    # The uplink

    @part
    def band_share(self) -> Expression:
        """The fraction of the band that a device gets with FDMA."""
        return Unknown("band_share", self.per_slot | DEVICE) if self.structure.free_shares else 1 / self._per_round

    @variable(
        SLOT | DEVICE,
        unit="Hz",
        symbol="W",
        field="bandwidth_hz",
        when=lambda structure: structure.free_shares,
        start=lambda at: 0.9 * at("radio.bandwidth") / at("devices_per_round"),
        default=lambda at: at("radio.bandwidth") / at("devices_per_round"),
        solved_as="band_share",
        per=lambda model: 1 / model.given("radio.bandwidth"),
        groups=("bandwidth",),
        in_use=attrgetter("takes_part"),
    )
    def uplink_band(self) -> Expression:
        return self.given("radio.bandwidth") * self.band_share if self.structure.access == "fdma" else self._band_of_uav

    @part
    def snr_per_watt(self) -> Expression:
        return self.gain / (self.given("radio.noise_density") * self.uplink_band)

    @part
    def free_snr(self) -> Expression:
        """The unknown behind each power. With the received SNR fixed, interference does not depend on the path."""
        return Unknown("snr", self.per_slot | DEVICE)

    @part
    def free_power(self) -> Expression:
        return self.free_snr / self.snr_per_watt

    @variable(
        SLOT | DEVICE,
        unit="W",
        symbol="p",
        field="power_w",
        lower="devices.min_power",
        upper="devices.max_power",
        start=_first_power,
        deviation="devices.power_deviation",
        solved_as="snr",
        per=lambda model: model.snr_per_watt,
        in_use=attrgetter("takes_part"),
    )
    def power(self) -> Expression:
        """p_sk"""
        return self._unless_pinned("power", self.structure.power, self.given("devices.max_power"), self.free_power)

    @property
    def _has_own_power(self) -> bool:
        """Whether a subclass has put another variable in the place of the powers."""
        return self.power.varies and self.free_snr not in self.power.unknowns

    @part
    def snr(self) -> Expression:
        if self._has_own_power:
            return self.power * self.snr_per_watt
        pinned = self.given("devices.max_power") * self.snr_per_watt
        return self._unless_pinned("power", self.structure.power, pinned, self.free_snr)

    @part
    def heard(self) -> Expression:
        """The SNR of each device on a UAV's band."""
        return self.if_own(self.snr)

    undecoded = variable(
        SLOT | DEVICE,
        about="With cancellation, all that the UAV still hears when a device's turn comes, in units of the noise.",
        field=None,
        when=lambda structure: structure.decode_order,
        start=_all_undecoded,
        each_uav=True,
    )

    @part
    def interference(self) -> Expression:
        """With cancellation, the noise and the devices that are decoded later, in units of the noise."""
        order = self.structure.decode_order or ()
        following = dict(zip(order, order[1:] + order[:1], strict=True))
        later = Index(self.undecoded, "other_device", tuple(following[device] for device in range(len(order))))
        return where(self.given("devices.decoded_last"), 1, later)

    @part
    def uplink_efficiency(self) -> Expression:
        """ln(1 + SINR). On a shared band that is −ln(1 − the device's share of all that the UAV hears)."""
        if self.structure.access != "shared":
            return Apply(self._after_fading(self.snr), LOG1P)
        if self.structure.decode_order:
            sinr = self.snr / self.by_link(attrgetter("interference"))
        else:
            share = self.if_served(self.snr) / self.by_link(lambda uav: 1 + uav.heard.sum(DEVICE))
            if not self.structure.fading:
                return Apply(share, NEGLOG1M)
            sinr = Apply(share, ODDS)
        return Apply(self._after_fading(sinr, "radio.interference_margin"), LOG1P)

    @part
    def uplink_rate(self) -> Expression:
        """In bit/s."""
        return self.uplink_band * self.uplink_efficiency / math.log(2)

    @part
    def upload_time(self) -> Expression:
        """t_sk"""
        return self.given("learning.upload") / self.uplink_rate

    @part
    def upload_energy(self) -> Expression:
        """What one device radiates over all rounds."""
        return self.over_rounds(self.power * self.upload_time)

    @part
    def circuit_energy(self) -> Expression:
        """What one device's transmitter draws besides, while it uploads."""
        return self.given("devices.circuit_power") * self.over_rounds(self.upload_time)

    # The downlink

    @part
    def downlink_band(self) -> Expression:
        return self._band_of_uav if self.structure.broadcast else self.given("radio.bandwidth") / self._per_round

    downlink_power = variable(
        SLOT,
        unit="W",
        symbol="q",
        about="the power of each link, or of the one broadcast",
        field="downlink_power_w",
        when=lambda structure: structure.download,
        upper="uav.max_power",
        start=_first_downlink_power,
        deviation="uav.power_deviation",
        each_uav=True,
        in_use=lambda model: model.given("served.busy") if model.structure.several_uavs else None,
    )

    @cached_property
    def _link_power(self) -> Expression:
        return self.by_link(attrgetter("downlink_power"))

    @part
    def downlink_efficiency(self) -> Expression:
        snr = self._link_power * self.gain / (self.given("radio.noise_density") * self.downlink_band)
        return Apply(self._after_fading(snr), LOG1P)

    @part
    def downlink_rate(self) -> Expression:
        """In bit/s."""
        return self.downlink_band * self.downlink_efficiency / math.log(2)

    @part
    def download_time(self) -> Expression:
        """d_sk. A broadcast goes at the weakest device's rate."""
        time = self.given("learning.download") / self.downlink_rate
        return self.by_link(lambda uav: uav.if_own(time, NO_TIME).max(DEVICE)) if self.structure.broadcast else time

    @part
    def download_energy(self) -> Expression:
        """What the UAV spends on one device over all rounds. The devices share a broadcast equally."""
        return self.over_rounds(self._download_in_round)

    @cached_property
    def _download_in_round(self) -> Expression:
        energy = self._link_power * self.download_time
        if not self.structure.broadcast:
            return energy
        return energy / (self.given("served.load") if self.structure.has_assignment else DEVICES)

    @part
    def sending_energy(self) -> Expression:
        """What one UAV spends on all its downloads."""
        if self.structure.several_uavs:
            return self.over_rounds(self.if_own(self.fleet._download_in_round).sum(DEVICE))
        return self.download_energy.sum(DEVICE)

    def _radio_limits(self) -> Iterator[Limit]:
        """The bounds on a power are constraints to the solver, since its variable is the SNR."""
        structure, power = self.structure, self.power if self._has_own_power else self.free_power
        if structure.power != "pinned":
            yield Limit("devices.max_power", self.if_served(power / self.given("devices.power.cap"), HOLDS))
        if structure.power in ("ranged", "partly pinned"):
            yield Limit("devices.min_power", self.if_served(self.given("devices.power.floor") / power, HOLDS))
        if structure.mean_power:
            mean = self.if_served(self.power).sum(SLOT) / SLOTS
            yield Limit("devices.mean_power", mean / self.given("devices.mean_power"))
        if structure.free_shares:
            yield Limit("radio.bandwidth", self.if_served(self.band_share).sum(DEVICE))
        for uav in self.uavs if structure.decode_order else ():
            yield Limit("radio.cancellation", (uav.heard + uav.interference) / uav.undecoded, defines=True)
