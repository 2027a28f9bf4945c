"""A twin's memory as JSON, so that a restart goes on where it stopped. Reading it runs no code from the file."""

import hashlib
import json
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..util.errors import BadInput
from ..util.output import replacing
from ..util.version import VERSION
from .mission import Mission

FORMAT = f"uavfl {VERSION} twin state"
"""A state serves for one mission, so the stored classes are free to change between versions."""


class Storage:
    """Objects are stored by their attributes. Those that the mission holds are only named."""

    def __init__(self, mission: Mission, classes: Iterable[type]) -> None:
        from ..studies.fingerprint import fingerprint

        self._shared = {"mission": mission, "scenario": mission.scenario, "crafts": mission.crafts}
        self._names = {id(value): name for name, value in self._shared.items()}
        self._classes = {kind.__name__: kind for kind in classes}
        self._scenario = fingerprint(mission.scenario)

    def dumps(self, memory: Any) -> str:
        """A line that identifies it, and a line of content."""
        content = json.dumps(self._encoded(memory), separators=(",", ":"))
        return f"{json.dumps({'format': FORMAT, 'scenario': self._scenario, 'sha256': _digest(content)})}\n{content}\n"

    def loads(self, text: str) -> Any:
        first, _, content = text.strip().partition("\n")
        try:
            head = json.loads(first)
            form, scenario, digest = head["format"], head["scenario"], head["sha256"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise BadInput("this is not a twin's state; name a new file") from None
        if form != FORMAT:
            raise BadInput("another version of uavfl wrote this state; finish the mission with it, or name a new file")
        if scenario != self._scenario:
            raise BadInput("this is the state of another scenario; give the same scenario and options, or a new file")
        if digest != _digest(content.strip()):
            raise BadInput("this state is damaged; name a new file, and the twin will go on from the gauges")
        return self._decoded(json.loads(content))

    def _encoded(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (float, int, bool, str):
            return value
        if kind is list:
            return [self._encoded(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        if kind is np.ndarray:
            return {"array": [value.ravel().tolist(), value.dtype.name, value.shape]}
        if id(value) in self._names:
            return {"shared": self._names[id(value)]}
        if isinstance(value, tuple | set | dict):
            return {kind.__name__: self._encoded(list(value.items() if isinstance(value, dict) else value))}
        names = getattr(kind, "__slots__", None) or vars(value)
        return {kind.__name__: {name: self._encoded(getattr(value, name)) for name in names}}

    def _decoded(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self._decoded(item) for item in data]
        if not isinstance(data, dict):
            return data
        [(tag, content)] = data.items()
        if tag == "array":
            return np.array(content[0], content[1]).reshape(content[2])
        if tag == "shared":
            return self._shared[content]
        if plain := {"tuple": tuple, "set": set, "dict": dict}.get(tag):
            return plain(self._decoded(content))
        kind = self._classes[tag]
        if issubclass(kind, tuple):
            return kind(*self._decoded(content))
        made: object = object.__new__(kind)
        for name, value in content.items():
            object.__setattr__(made, name, self._decoded(value))
        return made


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def save(path: str | os.PathLike[str], text: str) -> None:
    """The file is whole even after a power cut."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
