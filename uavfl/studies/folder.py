"""A study's folder: whose it is, and the chunks that are finished."""

import json
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..scenario.keys import find_key
from ..util.errors import BadInput
from ..util.ledger import note_outputs, unrecorded
from ..util.output import write_file
from ..util.own_files import OwnFiles
from ..util.records import encode, read, write_json
from ..util.version import VERSION
from .chunks import Chunk, chunks_of
from .design import Design
from .fingerprint import fingerprint
from .latex_table import latex_summary
from .rows import Rows
from .table import Sweep

MANIFEST = "study.json"
TABLES = ("results.csv", "results.mat", "summary.csv")
LATEX = "summary.tex"
_CHECKSUMS = ".uavfl-sweep"


class Folder:
    """Claims an empty folder, or one that holds this very study, and refuses any other. `chunks` are the folder's."""

    def __init__(self, path: str | os.PathLike[str], design: Design, chunks: list[Chunk]) -> None:
        self.path, self.chunks = Path(path), chunks
        note_outputs(*(self.path / name for name in (MANIFEST, *TABLES, LATEX)))
        self._manifest = _manifest(design, chunks)
        try:
            names = sorted(item.name for item in self.path.iterdir() if not item.name.startswith("."))
        except FileNotFoundError:
            names = []
        except OSError as error:
            raise BadInput(f"{path}: cannot be used as a folder: {error.strerror}") from None
        # A study that finished nothing, say for a bad option, has nothing to lose.
        if not names or (names == [MANIFEST] and self._owner() and not has_progress(self.path)):
            write_json(self.path / MANIFEST, self._manifest)
        elif MANIFEST not in names:
            raise BadInput(f"{path}: holds other files, such as {names[0]}; expected a new or empty folder")
        elif self._owner() != self._manifest["fingerprints"]:
            self.chunks = chunks_of(design, as_first_released=True)
            self._manifest = _manifest(design, self.chunks)
        self._check_owner()
        # Under this name, two studies that start in one folder at the same moment cannot mix their work.
        self._parts = self.path / f".chunks-{fingerprint(self._manifest['fingerprints'])}"

    def _owner(self) -> object:
        with unrecorded():
            manifest: object = read(self.path / MANIFEST, lambda data: data)
        return isinstance(manifest, dict) and manifest.get("fingerprints")

    def _check_owner(self) -> None:
        found, ours = self._owner(), self._manifest["fingerprints"]
        if found != ours:
            changed = [name for name in ours if not isinstance(found, dict) or found.get(name) != ours[name]]
            raise BadInput(
                f"{self.path}: holds a different study, with another {next(iter(changed), 'format')}; "
                "choose another folder, or delete this one to start afresh"
            )

    def finished(self) -> dict[int, Rows]:
        """A chunk whose file is damaged, as after a power cut, counts as not solved."""
        found = {}
        for number, chunk in enumerate(self.chunks):
            with suppress(OSError, ValueError, TypeError, KeyError):
                rows = json.loads((self._parts / f"{number}.json").read_bytes())
                if len(rows["status"]) == len(chunk.rows):
                    # The first release wrote no checks.
                    found[number] = rows | {"checks": rows.get("checks", [""] * len(chunk.rows))}
        return found

    def keep(self, number: int, rows: Rows) -> None:
        write_file(self._parts / f"{number}.json", json.dumps(rows))

    def finish(self, sweep: Sweep) -> None:
        from .csv_table import write_csv

        self._check_owner()
        as_csv, as_mat, summary = (self.path / name for name in TABLES)
        sweep.save(as_csv)
        sweep.save(as_mat)
        write_csv(sweep.summary(), summary)
        write_own(self.path, LATEX, lambda draft: draft.write_text(latex_summary(sweep), encoding="ascii"))


def is_own(folder: Path, name: str) -> bool:
    return not OwnFiles(folder, _CHECKSUMS).foreign([name])


def write_own(folder: Path, name: str, write: Callable[[Path], object]) -> bool:
    """For a file that a user may have edited, or made by hand. Such a one is kept, with a warning."""
    if not is_own(folder, name):
        warnings.warn(
            f"{folder / name} was kept, as the sweep did not write it so; delete it for a new one", stacklevel=2
        )
        return False
    with OwnFiles(folder, _CHECKSUMS).replacing(name) as draft:
        write(draft)
    return True


def has_progress(path: str | os.PathLike[str]) -> bool:
    return any(Path(path).glob(".chunks-*/[0-9]*.json"))


def _manifest(design: Design, chunks: list[Chunk]) -> dict[str, Any]:
    """The fingerprints decide. The rest is for a person who finds the folder."""
    parts = {
        "version of uavfl": VERSION,
        "scenario or device table": design.scenario,
        "set of varied values": [(axis.column, axis.entries) for axis in design.axes],
        "set of schemes": design.schemes,
        "backend or option": [(name, options) for name, options in design.backends.items()],
        "number of layouts or draws": design.sampling[:2],
        "seed": design.sampling.seed,
        # Values may name files, and a scheme's function may read anything.
        "varied input": [
            first
            for case, first in zip(design.cases, design.firsts, strict=True)
            if case.scheme.functions or _names_files([*case.scheme.keys, *(axis.key for axis in design.axes)])
        ],
        "division into chunks": [(chunk.rows[0], len(chunk.rows)) for chunk in chunks],
    }
    return {
        "uavfl": VERSION,
        "scenario": design.scenario.name,
        "vary": {axis.column: axis.entries for axis in design.axes},
        "schemes": [scheme.name for scheme in design.schemes],
        "backends": {name or "default": encode(options) for name, options in design.backends.items()},
        "layouts" if design.sampling.new_layouts else "draws": design.sampling.size,
        "seed": design.sampling.seed,
        "fingerprints": {name: fingerprint(part) for name, part in parts.items()},
    }


def _names_files(keys: list[str]) -> bool:
    return any(find_key(name).kind == "path" for name in keys)
