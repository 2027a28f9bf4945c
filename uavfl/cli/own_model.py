"""`--model FILE.py:CLASS`, which is the only way for a command to run a user's code."""

import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from ..util.errors import BadInput
from ..util.files import read_bytes
from ..util.messages import located, shown, suggestion
from ..util.process import require_full_exit
from .terminal import solver_output_on_stderr

_MODULE = "uavfl_own_model"


def own_model(text: str) -> type:
    from ..model.formulation import Model

    file, _, name = text.rpartition(":")
    if not (file and name.isidentifier()):
        raise BadInput(f"--model: expected FILE.py:CLASS, as in mine.py:ControlRange, got {shown(text)}")
    with located(f"--model: {file}"):
        defined = _run(Path(os.path.expanduser(file)))  # noqa: PTH111 (pathlib's raises for an unknown user)
        models = {key: one for key, one in defined.items() if isinstance(one, type) and issubclass(one, Model)}
        if name in defined and name not in models:
            raise BadInput(f"{name} is not a subclass of uavfl.extend.Model")
        if name not in models:
            own = [key for key, one in models.items() if one is not Model]
            raise BadInput(f"no subclass of uavfl.extend.Model is named {name}; {suggestion(name, own)}")
    return models[name]


def _run(path: Path) -> dict[str, object]:
    """The file's names. It may import the modules beside it, and its `if __name__ == "__main__"` does not run."""
    source = read_bytes(path)
    require_full_exit()
    sys.path.append(str(path.parent.absolute()))
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path)
    try:
        with solver_output_on_stderr():
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        if os.environ.get("UAVFL_DEBUG"):
            raise
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise BadInput("".join(f"line {line}: " for line in lines[-1:]) + f"{type(error).__name__}: {error}") from None
    finally:
        # The class of a module that cannot be imported is pickled whole, so workers need not have the file.
        del sys.modules[_MODULE]
    return vars(module)
