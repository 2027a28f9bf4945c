"""Compile the interpreter for this processor, and load it.

Compiling takes longer than most solves, so the machine code is kept beside Python's bytecode, under the same rules.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, source_hash
from pathlib import Path
from threading import Lock
from typing import Any

from uavfl.util.errors import BadInput
from uavfl.util.output import write_file

_SOURCES = ("instructions.py", "interpreter.py", "kernel.py", "vectors.py")
_loading = Lock()

Kernel = Callable[[int, int, int], int]
"""(where the instructions are, where address 0 is, the first to run) -> the number of the PAUSE that it met."""


def kernel() -> Kernel:
    """Once it is loaded it takes no lock, which a fork could otherwise leave held."""
    if not _loaded.cache_info().currsize:
        with _loading:  # Threads that start together would each compile it.
            return _loaded()
    return _loaded()


@cache
def _loaded() -> Kernel:
    from llvmlite import __version__, binding  # Other backends ask newton only for its limits.

    binding.check_jit_execution()  # Where the system forbids it, this raises an error in place of a crash.
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor, features = binding.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # On some systems, LLVM knows them only from the processor's name.
        features = binding.get_host_cpu_features().flatten()
    family = binding.Target.from_default_triple()
    # These are numba's settings, with which code is known to load on every system that llvmlite supports.
    relocation = "static" if family.name.startswith("x86") else "default"
    target = family.create_target_machine(processor, features, opt=1, reloc=relocation, jit=True)

    def compiled() -> bytes:
        from .interpreter import source

        return bytes(target.emit_object(binding.parse_assembly(source())))

    code = kept(f"{__version__} {target.triple} {processor} {features}", compiled)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    function: Any = signature(engine.get_function_address("run"))
    function.owners = engine, code
    return function  # type: ignore[no-any-return]


def kept(platform: str, compiled: Callable[[], bytes]) -> bytes:
    """The file begins with a hash of its code and of the sources, so one that is stale or damaged is never run."""
    here = Path(__file__)
    sources = b"".join(here.with_name(name).read_bytes() for name in _SOURCES)
    # The nodes of a cluster may share one folder and have different processors.
    path = Path(cache_from_source(here)).with_name(f"kernel.{source_hash(platform.encode()).hex()}.o")
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:8] == source_hash(sources + stored[8:]):
            return stored[8:]
    code = compiled()
    if not sys.dont_write_bytecode:
        with suppress(OSError, BadInput):
            write_file(path, source_hash(sources + code) + code)
    return code
