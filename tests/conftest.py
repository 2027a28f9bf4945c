"""Fixtures that several test files share. Plain helpers are in support/."""

from importlib import metadata

import pytest
from digits import write_folder

from uavfl import backend


@pytest.fixture(scope="session", autouse=True)
def scratch_state_folder(tmp_path_factory):
    """No test writes zkFed's record to the user's own state folder, and on Linux no subprocess does."""
    folder = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        patch.setattr("platformdirs.user_state_path", lambda name: folder / name)
        yield folder


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """`tmp_path` is the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def odd_backends(monkeypatch):
    """The backends of support/command_line.py, which misbehave on purpose, are installed."""
    names = ("broken", "interrupted", "tiny", "chatty")
    added = [metadata.EntryPoint(name, f"command_line:{name}", "uavfl.backends") for name in names]
    points = metadata.EntryPoints([*backend._entry_points(), *added])
    monkeypatch.setattr(backend, "_entry_points", lambda: points)


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """A folder of small IDX files."""
    return str(write_folder(tmp_path_factory.mktemp("digits")))
