"""A table as a MATLAB file: one struct, `sweep`, of column vectors."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..scenario.keys import KEYS
from ..util.errors import BadInput
from ..util.files import read_bytes
from ..util.mat_encoding import LONGEST_NAME
from ..util.matfiles import read_mat, readable, write_mat
from .columns import column_of

_COUNTS = {"layout", "iterations", *(column_of(key.name, "number") for key in KEYS.values() if key.kind == "whole")}


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Numbers are doubles, as MATLAB rounds whatever an integer touches. Text is a cell array."""
    for name in table.columns:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier() and len(name) <= LONGEST_NAME):
            raise BadInput(f"{path}: the column {name!r} needs a name that MATLAB takes")
    write_mat(path, {"sweep": {name: _column(table[name]) for name in table.columns}})


def _column(values: "pd.Series[Any]") -> object:
    return (
        values.to_numpy(float) if pd.api.types.is_numeric_dtype(values) else list(map(str, values.fillna("").tolist()))
    )


def read_table(path: Path) -> pd.DataFrame:
    found = readable(read_mat(read_bytes(path)).get("sweep"))
    try:
        return pd.DataFrame({name: _values(name, values) for name, values in dict(found).items()})
    except (TypeError, ValueError):
        raise BadInput("expected a struct `sweep` whose fields are columns of one length") from None


def _values(name: str, values: object) -> object:
    if isinstance(values, list):
        return [text or "" for text in values]
    numbers = np.ravel(np.asarray(values, float))
    return numbers.astype(int) if name in _COUNTS and (np.abs(numbers) < 2**53).all() else numbers
