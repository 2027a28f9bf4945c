"""What a training run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..util.errors import BadInput
from ..util.messages import check_between, check_choice, check_whole, shown
from .network import HIDDEN

SPLITS = ("iid", "non-iid")
MODES = ("plain", "private", "screened")
PROOFS = ("groth16", "direct", "none")
ATTACKS = ("none", "flip", "boosted-flip")
# Each client's update is held until the round ends: about 1 MB, or 2 MB under zkFed.
MAX_CLIENTS = 2000
MAX_HELD = 250_000 * MAX_CLIENTS  # The parameters of all those updates.
MAX_ROUNDS = 100_000
MAX_EPOCHS = 10_000
MAX_WIDTH = 4096


@dataclass(frozen=True)
class Settings:
    data: str = "mnist-5k"
    """mnist-5k, fashion-mnist or a folder of IDX files."""
    rounds: int = 40
    clients: int = 5
    samples: int | None = None
    """For each client. By default they share all there are."""
    split: str = "iid"
    local_epochs: int | None = None
    """Passes over a client's samples in each round. By default a round is 20 batches, however many samples."""
    learning_rate: float = 0.1
    seed: int = 0
    """Fixes the division of the data, the first model and the batches. Never the cryptography's secrets."""
    mode: str = "plain"
    proof: str = "groth16"
    """Unused in the mode plain. With "none", the screen runs without any cryptography."""
    attack: str = "none"
    attack_from: int = 20
    """The first poisoned round. Rounds count from 1."""
    flip: tuple[int, int] = (2, 7)
    """The attacker gives the first class the label of the second."""
    hidden: tuple[int, int] = HIDDEN
    """The widths of the network's two hidden layers."""

    def __post_init__(self) -> None:
        for name, choices in (("split", SPLITS), ("mode", MODES), ("proof", PROOFS), ("attack", ATTACKS)):
            check_choice(name, getattr(self, name), choices)
        check_whole("rounds", self.rounds, 1, MAX_ROUNDS)
        check_whole("clients", self.clients, 1, MAX_CLIENTS)
        check_whole("seed", self.seed, 0)
        check_whole("attack_from", self.attack_from, 1)
        check_between("learning_rate", self.learning_rate, 0, 100)
        if self.samples is not None:
            check_whole("samples", self.samples, 1)
        if self.local_epochs is not None:
            check_whole("local_epochs", self.local_epochs, 1, MAX_EPOCHS)
        if not isinstance(self.flip, Sequence) or len(self.flip) != 2 or self.flip[0] == self.flip[1]:
            raise BadInput(f"flip: expected two different classes, got {shown(self.flip)}")
        if not isinstance(self.hidden, Sequence) or len(self.hidden) != 2:
            raise BadInput(f"hidden: expected the widths of two layers, got {shown(self.hidden)}")
        for width in self.hidden:
            check_whole("hidden", width, 1, MAX_WIDTH)
        if self.mode == "private" and self.proof == "none":
            raise BadInput("the mode private needs the proof groth16 or direct; without cryptography it is plain")
        if self.mode == "private" and self.clients < 3:
            raise BadInput(f"the mode private needs at least 3 clients, not {self.clients}")
        if self.mode == "screened" and self.clients < 3:
            raise BadInput(f"the screen needs an honest majority, and so at least 3 clients, not {self.clients}")

    @property
    def uses_zkfed(self) -> bool:
        return self.mode != "plain" and self.proof != "none"
