"""Reading files, with the system's errors put as bad input."""

import math
from pathlib import Path

from .errors import BadInput
from .ledger import note_input


def read_bytes(path: Path) -> bytes:
    note_input(path)
    try:
        return path.read_bytes()
    except IsADirectoryError:
        raise BadInput("expected a file, but this is a folder") from None
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}") from None
    except ValueError:
        raise BadInput("this is not a valid file name") from None


def read_text(path: Path) -> str:
    if (content := read_bytes(path)).isascii():
        return content.decode()
    from charset_normalizer import from_bytes

    # With no sample to judge by, it takes the first of these that fits. Its guesses would garble some valid UTF-8.
    unjudged = {"steps": 1, "chunk_size": 1, "threshold": math.inf, "preemptive_behaviour": False}
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], **unjudged).best()  # type: ignore[arg-type]
    if text is None:
        raise BadInput("expected text in UTF-8, UTF-16 or Windows-1252; save the file as UTF-8")
    return str(text)


def is_file(path: Path) -> bool:
    """True also for a pipe, as from the shell's `<(...)`, and False for a name that the system refuses."""
    try:
        return path.exists() and not path.is_dir()
    except OSError:
        return False
