"""Run the benchmarks on one core, print their figures as tables, and on request write those into the docs."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import platform
import re
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "how-to" / "choosing-a-backend.md"
TABLES = defaultdict(list)
HEADLINE = ("Work", "uavfl", "Times faster")
FEATURED = (
    "300 layouts of `dang-shin`",
    "300 layouts of `farm`",
    "100 devices, 20 slots",
    "A loop over `farm`, each from the last plan",
    "The mission `orchard`",
    "60 layouts of `orchard`",
)
"""The columns and the rows that the README repeats."""

sys.path.append(str(ROOT / "tests"))


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="Put the figures into the manual and the README.")


@pytest.fixture
def report():
    """report(table, heading=cell, ...) adds a row. Underscores in a heading become spaces."""
    return lambda table, **cells: TABLES[table].append({key.replace("_", " "): cell for key, cell in cells.items()})


def _markdown(rows):
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(str, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "llvmlite", "scipy", "casadi", "cvxpy", "pyomo")
    )
    return (
        f"One core of: {named[1] if named else platform.processor()}. Python {platform.python_version()}, {packages}."
    )


def pytest_terminal_summary(terminalreporter, config):
    blocks = {name: _markdown(rows) for name, rows in TABLES.items()}
    for block in blocks.values():
        terminalreporter.write(f"\n{block}\n")
    if config.getoption("--write-docs"):
        headline = [{key: row[key] for key in HEADLINE} for row in TABLES["peer"] if row["Work"] in FEATURED]
        _write(PAGE, blocks | {"machine": _machine()})
        _write(ROOT / "README.md", {"speed": _markdown(headline)} if headline else {})


def _write(page, blocks):
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{block}\n\g<2>", text)
    page.write_text(text, encoding="utf-8")
