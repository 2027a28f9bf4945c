"""Every party of a federation in one process, for experiments and measurements."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.messages import check_choice, shown
from .aggregator import Aggregator
from .client import Client
from .federation import Federation, most_dropouts
from .identity import Identity
from .keys import Setup
from .messages import message_bytes
from .models import Form, Model, flat_array
from .terms import Outcome

Screen = Callable[[list[Model]], Iterable[int]]

CLIENT_STEPS = ("offer", "upload", "reveal", "verify")


@dataclass(frozen=True)
class Report(Outcome):
    """A round's outcome and its cost.

    `bytes_sent` has the size of one offer, terms, upload and broadcast. `cpu_seconds` has the steps offer, open,
    upload, collect, aggregate and verify, each summed over the parties that take it. It leaves out the screen. Double
    masks add the messages survivors and reveal, and the steps reveal and unmask.
    """

    bytes_sent: dict[str, int]
    cpu_seconds: dict[str, float]
    proof_check_s: float
    """The part of one client's verify that checks the proof."""


class _Simulated(Identity):
    """It keeps no record. The caller holds every update, so two sums can tell it nothing."""

    def tie(self, subject: bytes, value: bytes) -> bool:
        return True

    def retie(self, subject: bytes, value: bytes) -> None:
        pass


class LocalRun:
    """One client for each of `weights`, and an aggregator, with new keys. The arguments are those of `Federation`.

    By default a third of the clients may drop out, as long as enough remain for the mode.
    """

    def __init__(
        self,
        weights: ArrayLike,
        *,
        mode: str = "private",
        proof: str = "groth16",
        max_excluded: int | None = None,
        max_dropouts: int | None = None,
    ) -> None:
        uav, devices = Identity.temporary(), [_Simulated.temporary() for _ in flat_array(weights, "the weights")]
        if max_dropouts is None:
            max_dropouts = min(len(devices) // 3, most_dropouts(len(devices), mode))
        self.federation = Federation(
            uav.public_key,
            [device.public_key for device in devices],
            weights=weights,
            mode=mode,
            proof=proof,
            max_excluded=max_excluded,
            max_dropouts=max_dropouts,
        )
        setup = Setup(self.federation, devices[0]) if proof == "groth16" else None
        self._aggregator = Aggregator(self.federation, uav, setup)
        self._clients = [Client(self.federation, device, setup) for device in devices]
        self._rounds = 0

    def round(
        self,
        model: Model,
        updates: Sequence[Model] | Floats,
        screen: Screen | None = None,
        *,
        dropouts: Iterable[int] | Mapping[int, str] = (),
    ) -> Report:
        """Run the next round. `screen` gets the verified updates, and returns the clients to exclude.

        The clients in `dropouts` are lost before they upload. A mapping names the step before which each is lost:
        offer, upload, reveal or verify.
        """
        aggregator, at = self._aggregator, self._clients_at(dropouts)
        if len(updates) != len(self._clients):
            raise BadInput(f"there are {len(updates)} updates for {len(self._clients)} clients")
        if screen and self.federation.mode != "screened":
            raise BadInput("a screen sees single updates only in the mode screened")
        self._rounds += 1
        seconds: dict[str, float] = {}
        with _timed(seconds, "offer"):
            offers = [client.offer(self._rounds, model, updates[client.index]) for client in at["offer"]]
        with _timed(seconds, "open"):
            terms = aggregator.open(self._rounds, model, offers)
        with _timed(seconds, "upload"):
            uploads = [client.upload(terms) for client in at["upload"]]
        with _timed(seconds, "collect"):
            aggregator.collect(uploads)
        sent = {"offer": offers[0], "terms": terms, "upload": uploads[0]}
        if self.federation.double_masks:
            with _timed(seconds, "reveal"):
                survivors = aggregator.survivors()
                reveals = [client.reveal(survivors) for client in at["reveal"]]
            with _timed(seconds, "unmask"):
                aggregator.unmask(reveals)
            sent |= {"survivors": survivors, "reveal": reveals[0]}
        exclude = list(screen(aggregator.updates)) if screen else []
        with _timed(seconds, "aggregate"):
            sent["broadcast"] = aggregator.aggregate(exclude)
        with _timed(seconds, "verify"):
            for client in at["verify"]:
                outcome = client.verify(sent["broadcast"])
        sizes = {kind: len(message) for kind, message in sent.items()}
        return Report(outcome.update, outcome.excluded, outcome.dropped, sizes, seconds, client.proof_check_s)

    def message_bytes(self, model: Model) -> dict[str, int]:
        """The `bytes_sent` of a round that loses no client, and needs no longer entries for a large range."""
        return message_bytes(self.federation, Form(model))

    def _clients_at(self, dropouts: Iterable[int] | Mapping[int, str]) -> dict[str, list[Client]]:
        """The clients that take each step."""
        if not isinstance(dropouts, Iterable):
            raise BadInput(f"dropouts: expected a list of clients, such as [2, 5], got {shown(dropouts)}")
        lost = {}
        for client in dropouts:
            step = dropouts[client] if isinstance(dropouts, Mapping) else "upload"
            check_choice("dropouts", step, CLIENT_STEPS)
            lost[self.federation.checked_index(client, "drop")] = CLIENT_STEPS.index(step)
        if len(lost) > self.federation.max_dropouts:
            raise BadInput(f"the roster is short{self.federation.shortfall(len(self._clients) - len(lost))}")
        return {
            step: [client for client in self._clients if place < lost.get(client.index, len(CLIENT_STEPS))]
            for place, step in enumerate(CLIENT_STEPS)
        }


@contextmanager
def _timed(seconds: dict[str, float], step: str) -> Iterator[None]:
    start = time.process_time()
    yield
    seconds[step] = time.process_time() - start
