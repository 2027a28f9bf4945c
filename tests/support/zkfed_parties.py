"""A small federation for the zkFed tests, with the means for a party to cheat under its own signature."""

from dataclasses import replace

import numpy as np

from uavfl.zkfed import Aggregator, Client, Federation, Identity, Setup
from uavfl.zkfed.federation import AGGREGATOR
from uavfl.zkfed.messages import Broadcast, Opening
from uavfl.zkfed.wire import SIGNATURE_BYTES, Kind

PARAMETERS = 40
HEADER_BYTES = 35


class Parties:
    def __init__(self, count=3, mode="private", proof="direct", seed=0, max_dropouts=0, identity=Identity.temporary):
        self.uav, *self.devices = (identity() for _ in range(count + 1))
        self.keys = [device.public_key for device in self.devices]
        self.weights = np.arange(1.0, count + 1)
        self.federation = Federation(
            self.uav.public_key, self.keys, weights=self.weights, mode=mode, proof=proof, max_dropouts=max_dropouts
        )
        self.setup = Setup(self.federation, self.devices[0]) if proof == "groth16" else None
        self.aggregator = Aggregator(self.federation, self.uav, self.setup)
        self.clients = [Client(self.federation, device, self.setup) for device in self.devices]
        self.random = np.random.default_rng(seed)
        self.model = np.zeros(PARAMETERS)
        self.number = 0

    def open(self, updates=None):
        self.number += 1
        self.updates = self.random.normal(size=(len(self.clients), PARAMETERS)) if updates is None else updates
        self.offers = [client.offer(self.number, self.model, self.updates[client.index]) for client in self.clients]
        self.terms_message = self.aggregator.open(self.number, self.model, self.offers)
        self.terms = self.aggregator._round()[0]
        return self

    def upload(self, updates=None):
        self.open(updates)
        self.uploads = [client.upload(self.terms_message) for client in self.clients]
        return self

    def broadcast(self, updates=None, exclude=()):
        self.upload(updates)
        self.aggregator.collect(self.uploads)
        if self.federation.double_masks:
            survivors = self.aggregator.survivors()
            self.aggregator.unmask([client.reveal(survivors) for client in self.clients])
        self.message = self.aggregator.aggregate(exclude)
        proofs = self.aggregator._proofs
        _, reader = self.federation.unseal(Kind.BROADCAST, self.terms.context, self.message)
        self.honest = Broadcast.read(reader, self.terms.layout, proofs.tag_bytes, proofs.proof_bytes)
        self.openings = list(self.aggregator._uploads().openings.values())
        return self

    def cheat(self, **changes):
        """The round's broadcast with other fields, signed by the aggregator."""
        body = replace(self.honest, **changes).to_bytes(self.terms.layout)
        return self.uav.seal(Kind.BROADCAST, self.terms.context, AGGREGATOR, body)

    def total_of(self, openings):
        """A total that does open its commitment, as an aggregator that sees single updates can make."""
        first, *rest = openings
        return Opening(
            sum((opening.commitment for opening in rest), first.commitment),
            sum(opening.blinding for opening in openings),
            sum(opening.slots for opening in openings),
        )


def body_of(message):
    return message[HEADER_BYTES:-SIGNATURE_BYTES]


def resigned(identity, message, body):
    content = message[:HEADER_BYTES] + body
    return content + identity.sign(content)


def garbled(data, random):
    """`data` cut short, lengthened, or with a bit or a stretch changed."""
    at = int(random.integers(len(data)))
    if random.random() < 0.5:
        at %= 700  # The fields that are parsed come first.
    changed = [
        data[:at],
        data + random.bytes(1 + at % 9),
        data[:at] + bytes([data[at] ^ 1 << int(random.integers(8))]) + data[at + 1 :],
        data[:at] + bytes([data[at] ^ 0xFF]) + random.bytes(31) + data[at + 32 :],
    ]
    return changed[random.integers(len(changed))]
