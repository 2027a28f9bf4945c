"""Runs the notebooks, and compiles the LaTeX export of many kinds of problem. It needs the extra `notebooks`."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

import uavfl

ROOT, SCRATCH = Path(__file__).resolve().parents[1], Path(sys.argv[1])
sys.path.insert(0, str(ROOT / "tests" / "support"))
warnings.simplefilter("ignore", uavfl.CheckWarning)


def scenarios():
    from latex_cases import CASES, scenario_for

    yield from ((name, scenario_for(name)) for name in (*CASES, "odd", "packed", "windy"))
    yield from ((name, uavfl.load(name)) for name in ("al-zami", "orchard"))


def compile_in(folder, name, passes=1):
    for _ in range(passes):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="latin-1", check=False)
    faults = re.findall(r"^(?:Overfull|!).*" + "|.*undefined.*" * (passes > 1), done.stdout, re.M)
    if done.returncode or faults:
        sys.exit(f"{folder.name}/{name}.tex: {faults}")


for name, scenario in scenarios():
    uavfl.export_latex(scenario, SCRATCH / name)
    compile_in(SCRATCH / name, "main")

# Each part must also stand alone, and in another class.
for part in ("problem", "subproblem", "algorithm", "parameters", "counts"):
    lines = [
        r"\documentclass{article}",
        r"\usepackage{amsmath,booktabs}",
        r"\begin{document}\sloppy",
        rf"\input{{{part}}}",
    ]
    (SCRATCH / "fleet" / "alone.tex").write_text("\n".join([*lines, r"\end{document}"]))
    compile_in(SCRATCH / "fleet", "alone", passes=2)

local = Config({"KernelManager": {"transport": "ipc", "ip": str(SCRATCH / "kernel")}})
for path in sorted((ROOT / "docs" / "notebooks").glob("*.ipynb")):
    NotebookClient(nbformat.read(path, 4), timeout=120, config=local).execute(cwd=SCRATCH)
print("The LaTeX compiles, and the notebooks run.")
