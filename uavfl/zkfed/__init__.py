"""zkFed: federated averaging that every client can verify. docs/background/zkfed.md has the protocol and its threats.

The parties exchange only bytes. Models and updates are flat arrays, or lists or mappings of arrays. One round:

>>> import numpy as np
>>> from uavfl.zkfed import Aggregator, Client, Federation, Identity
>>> uav, *devices = (Identity() for _ in range(4))
>>> federation = Federation(uav.public_key, [d.public_key for d in devices], weights=[1, 1, 2], proof="direct")
>>> aggregator, clients = Aggregator(federation, uav), [Client(federation, d) for d in devices]
>>> model, updates = np.zeros(2), np.array([[4.0, 0.0], [0.0, 8.0], [1.0, -1.0]])
>>> offers = [client.offer(1, model, update) for client, update in zip(clients, updates)]
>>> terms = aggregator.open(1, model, offers)
>>> aggregator.collect([client.upload(terms) for client in clients])
>>> broadcast = aggregator.aggregate()
>>> clients[0].verify(broadcast).update.round(3)
array([1.5, 1.5])

The default proof, `groth16`, needs `Setup(federation, devices[0])` as a third argument of each party.
In the mode `screened`, `aggregator.updates` holds each client's verified update after `collect`, and
`aggregate(exclude=[2])` leaves clients out. `LocalRun` plays every party in one process, and measures them:

>>> from uavfl.zkfed import LocalRun
>>> run = LocalRun(weights=[1, 1, 2], mode="screened", proof="direct")
>>> report = run.round(model, updates, screen=lambda seen: [2])
>>> report.update.round(3), report.excluded
(array([2., 4.]), (2,))

A round can survive dropouts. `LocalRun` allows a third by default, and a `Federation` takes `max_dropouts`:

>>> layers = [{"w": np.full((1, 2), value), "count": np.array(1000)} for value in (0.1, 0.2, 0.6, 9.0)]
>>> report = LocalRun(weights=[1, 1, 1, 1], proof="direct").round(layers[0], layers, dropouts=[3])
>>> report.update["w"].round(3), report.dropped
(array([[0.3, 0.3]]), (3,))

Plain FedAvg is `np.average(updates, axis=0, weights=weights)`, and needs neither this package nor the extra `zk`.
"""

from ..util.extras import needs_extra

with needs_extra("zk", "zkFed"):
    from .aggregator import Aggregator
    from .client import Client
    from .federation import Federation
    from .identity import Identity
    from .keys import Setup
    from .local import LocalRun, Report
    from .terms import Outcome
    from .wire import Rejected

__all__ = ["Aggregator", "Client", "Federation", "Identity", "LocalRun", "Outcome", "Rejected", "Report", "Setup"]
