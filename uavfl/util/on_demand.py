"""Frozen dataclasses whose costly fields are built when they are first read. To their users they are plain ones."""

from typing import Any, Self


class _Stored:
    """Its `__dict__` holds the fields that have been built so far."""


_stored = vars(_Stored)["__dict__"]


class OnDemand(_Stored):
    """A subclass names such fields with `build_on_demand`. Its constructor still takes every field."""

    __slots__ = ("_builder",)
    __dataclass_fields__: dict[str, Any]

    @classmethod
    def with_builder(cls, builder: object, values: dict[str, Any]) -> Self:
        """`builder` has a method for each field that is not among the values."""
        record = object.__new__(cls)
        object.__setattr__(record, "_builder", builder)
        _stored.__set__(record, values)
        return record

    @classmethod
    def build_on_demand(cls, *names: str) -> None:
        for name in names:
            setattr(cls, name, _Field(name))

    def __getstate__(self) -> dict[str, Any]:
        """A copy, a pickle and `vars` hold every field, and nothing of the builder."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _stored.__set__(self, dict(state))

    __dict__ = property(__getstate__)


class _Field:
    """It is asked only while the record has no value of its own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, record: Any, owner: type | None = None) -> Any:
        if record is None:
            return self
        # If two threads build it at once, both get the same value.
        return _stored.__get__(record).setdefault(self._name, getattr(record._builder, self._name)())
