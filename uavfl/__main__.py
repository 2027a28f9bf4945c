"""The process of the `uavfl` command, and of `python -m uavfl`. It is ours alone, so its settings suit a short run."""

import gc
import os


def run() -> None:
    # All of our work keeps BLAS to one thread, and the others would spin while NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and next to no garbage.
    gc.set_threshold(100_000)
    from .cli import main
    from .util.process import allow_quick_exit

    allow_quick_exit()
    main(prog_name="uavfl")


if __name__ == "__main__":
    run()
