"""The digital twin, and a simulated physical system to try it on. See docs/how-to/twin.md."""

from .decision import Decision
from .flying import Flight
from .loop import Twin
from .mission import Mission
from .simulation import Flights, simulate

__all__ = ["Decision", "Flight", "Flights", "Mission", "Twin", "simulate"]
