"""Workers, clusters, interruptions and resuming."""

import errno
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import uavfl
from uavfl.scenario import write_example
from uavfl.studies import chunks, cluster, workers
from uavfl.studies.fingerprint import fingerprint

STUDY = {
    "vary": {"deadline.total": ["20 min", "30 min"]},
    "schemes": ["drawn: hover-random; learning.eta=uniform(0.5, 0.9)"],
    "layouts": 6,
}


@pytest.fixture(autouse=True)
def six_small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_POINTS", 4)


@pytest.fixture
def solved(monkeypatch):
    """The chunks that this process solves."""
    seen, solve = [], workers.solve_chunk
    monkeypatch.setattr(workers, "solve_chunk", lambda chunk: seen.append(chunk) or solve(chunk))
    return seen


def assert_same(sweep, **study):
    assert_frame_equal(sweep.table, uavfl.sweep("dang-shin", **study, jobs=1).table, check_exact=True)


def killing_one_worker(folder):
    """A study in which the first worker to draw a value dies, and the others leave their process numbers."""
    parent = os.getpid()

    def eta(scenario, random):
        if os.getpid() != parent:
            try:
                (folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                (folder / f"worker-{os.getpid()}").touch()
        return random.uniform(0.5, 0.9)

    return STUDY | {"schemes": {"drawn": {"learning.eta": eta}}}


def test_a_small_sweep_starts_no_worker(solved, monkeypatch):
    monkeypatch.setattr(workers.time, "perf_counter", lambda: 0.0)
    uavfl.sweep("dang-shin", **STUDY, jobs=8)
    assert len(solved) == 6


def test_local_workers_change_no_digit_though_one_is_killed(tmp_path, monkeypatch):
    study = killing_one_worker(tmp_path)
    monkeypatch.setattr(workers, "START_UP_S", 0)
    assert_same(uavfl.sweep("dang-shin", **study, jobs=2), **study)
    assert (tmp_path / "killed").exists() and list(tmp_path.glob("worker-*"))


def test_a_dask_cluster_changes_no_digit_though_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    study = killing_one_worker(tmp_path)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path / "dask",
    ) as local:
        sweep = uavfl.sweep("dang-shin", **study, cluster=local.scheduler_address, out=tmp_path / "out")
    assert_same(sweep, **study)
    assert (tmp_path / "killed").exists() and list(tmp_path.glob("worker-*"))


def test_a_cluster_that_is_missing_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(uavfl.BadInput, match="no Dask scheduler answers"):
            uavfl.sweep("dang-shin", cluster=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(uavfl.BadInput, match=r'pip install "\.\[dask\]"'):
            uavfl.sweep("dang-shin", cluster=address)


def test_a_killed_sweep_resumes(tmp_path, solved):
    script = f"""
import os, signal, uavfl
from uavfl.studies import chunks, workers
chunks.MOST_POINTS, solve, turns = 4, workers.solve_chunk, iter(range(9))
workers.solve_chunk = lambda chunk: solve(chunk) if next(turns) < 4 else os.kill(os.getpid(), signal.SIGKILL)
uavfl.sweep("dang-shin", **{STUDY}, jobs=1, out={str(tmp_path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -signal.SIGKILL
    assert not (tmp_path / "results.csv").exists()
    resumed = uavfl.sweep("dang-shin", **STUDY, jobs=1, out=tmp_path)
    assert len(solved) == 2
    assert_same(resumed, **STUDY)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), uavfl.BadInput)],
)
def test_a_fault_while_writing_leaves_no_half_file_and_loses_no_saved_chunk(fault, raised, tmp_path, solved):
    write = Path.write_text

    def failing(path, text, **options):
        write(path, text[:50] if len(solved) == 3 else text, **options)
        if len(solved) == 3:
            raise fault

    with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
        patch.setattr(Path, "write_text", failing)
        uavfl.sweep("dang-shin", **STUDY, jobs=1, out=tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["0.json", "1.json", "study.json"]
    solved.clear()
    resumed = uavfl.sweep("dang-shin", **STUDY, jobs=1, out=tmp_path)
    assert len(solved) == 4
    assert_same(resumed, **STUDY)


def test_only_a_damaged_chunk_is_solved_again(tmp_path, solved):
    uavfl.sweep("dang-shin", **STUDY, jobs=1, out=tmp_path)
    before = (tmp_path / "results.csv").read_bytes()
    next(tmp_path.glob(".chunks-*/3.json")).write_text('{"status": ["opt')
    uavfl.sweep("dang-shin", **STUDY, jobs=1, out=tmp_path)
    assert len(solved) == 7 and (tmp_path / "results.csv").read_bytes() == before


def test_a_folder_refuses_another_study_but_not_its_own_after_a_move(tmp_path, solved):
    write_example("dang-shin", tmp_path / "case")
    study = {"vary": {"deadline.total": ["20 min"]}, "schemes": ["a: learning.eta=0.7"], "out": tmp_path / "out"}
    uavfl.sweep(tmp_path / "case/dang-shin.toml", **study)
    scenario = (tmp_path / "case").rename(tmp_path / "moved") / "dang-shin.toml"
    uavfl.sweep(scenario, **study)
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*.*") if path.is_file()}
    for change, cause in [
        ({"seed": 1}, "seed"),
        ({"layouts": 1}, "number of layouts"),
        ({"vary": {"deadline.total": ["21 min"]}}, "set of varied values"),
        ({"schemes": ["a: learning.eta=0.71"]}, "set of schemes"),
        ({"backends": "newton"}, "backend or option"),
        ({"overrides": {"radio.noise": "-81 dBm"}}, "scenario"),
    ]:
        with pytest.raises(uavfl.BadInput, match=f"a different study, with another {cause}"):
            uavfl.sweep(scenario, **study | change)
    table = scenario.with_suffix(".csv")
    table.write_text(table.read_text().rstrip() + "1\n")
    with pytest.raises(uavfl.BadInput, match="device table"):
        uavfl.sweep(scenario, **study)
    with pytest.raises(uavfl.BadInput, match="holds other files"):
        uavfl.sweep(scenario, out=scenario.parent)
    assert len(solved) == 2 and before == {path: path.read_bytes() for path in before}


def test_a_folder_is_free_again_if_its_study_finished_nothing(tmp_path):
    with pytest.raises(uavfl.BadInput, match="MaxIterations"):
        uavfl.sweep("dang-shin", backends="slsqp", options={"MaxIterations": "many"}, out=tmp_path / "ours")
    assert uavfl.sweep("dang-shin", out=tmp_path / "ours").counts["optimal"] == 1
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/study.json").write_text('{"notes": 1}')
    with pytest.raises(uavfl.BadInput, match="a different study"):
        uavfl.sweep("dang-shin", out=tmp_path / "theirs")


def test_a_varied_device_table_counts_by_its_content(tmp_path):
    table = tmp_path / "sensors.csv"
    study = {"vary": {"devices.file": [str(table)]}, "out": tmp_path / "out"}
    table.write_text("x [m],y [m]\n1,2\n")
    uavfl.sweep("dang-shin", **study)
    table.write_text("x [m],y [m]\n1,3\n")
    with pytest.raises(uavfl.BadInput, match="a different study"):
        uavfl.sweep("dang-shin", **study)


def test_a_users_class_counts_by_what_it_does():
    def digest(source):
        names = {"__name__": "__main__"}
        exec("from functools import cached_property\n" + source, names)
        return fingerprint(names["Mine"])

    source = (
        "LOSS = 2\nclass Mine:\n    SHARE = 0.5\n    @cached_property\n    def gain(self):\n        return LOSS * 3"
    )
    assert digest(source) == digest("# A remark.\n" + source)
    changed = [source.replace(*change) for change in (("= 2", "= 4"), ("0.5", "0.6"), ("* 3", "/ 3"), ("3", "5"))]
    assert len({digest(text) for text in (source, *changed)}) == 5
