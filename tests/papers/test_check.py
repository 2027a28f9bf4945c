"""`uavfl check` on stored optima."""

import pytest
from command_line import run

from uavfl.scenario import example_names, write_example

PINNED = 102.74316


@pytest.fixture
def folder(tmp_path, odd_backends):
    for name in ("pinned", "dang-shin-10-devices"):
        write_example(name, tmp_path)
    return tmp_path


def check(folder, listing, *backends, path=""):
    (folder / "expected.csv").write_bytes(listing.encode())
    return run("check", folder / path, *(f"--backend={name}" for name in backends or ["newton"]))


def test_the_bundled_cases_pass():
    done = run("check", "--backend", "newton")
    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-2:] == [
        f"Stored optima: {len(example_names())} passed, 0 failed, 0 skipped",
        "Other authors' optima: 5 passed, 0 failed, 0 skipped",
    ]


@pytest.mark.parametrize(
    ("row", "backend", "exit_code"),
    [
        (f"pinned,{PINNED},", "newton", 0),
        (f"pinned,{PINNED * (1 + 2e-6)},", "newton", 1),
        (f"pinned,{PINNED * (1 - 2e-6)},", "newton", 1),
        (f"pinned,{PINNED * (1 + 5e-5)},", "chatty", 0),
        (f"pinned,{PINNED * (1 + 2e-4)},", "chatty", 1),
        ("pinned,102.7,1e-3", "newton", 0),
        ("pinned,102.7,1e-4", "newton", 1),
        ("pinned,infeasible,", "newton", 1),
        ("pinned,infeasible,", "broken", 1),
        (f"pinned,{PINNED},", "broken", 1),
        (f"pinned,{PINNED},", "tiny", 1),
        ("dang-shin-10-devices,infeasible,", "newton", 0),
        ("dang-shin-10-devices,55,", "newton", 1),
    ],
)
def test_verdicts(folder, row, backend, exit_code):
    done = check(folder, f"scenario,objective_j,tolerance\n{row}\n", backend)
    assert (done.exit_code, "FAILED" in done.stdout) == (exit_code, bool(exit_code))


@pytest.mark.parametrize("heading", ["objective_s", "Objective"])
def test_a_time_is_listed_and_reported_in_seconds(folder, heading):
    case = folder / "pinned.toml"
    case.write_text(case.read_text() + '\n[objective]\nminimise = "time"\n')
    done = check(folder, f"scenario,{heading},peer\npinned,1,2\n")
    assert done.exit_code == 1 and "expected 1 s, got" in done.stdout and " J" not in done.stdout


def test_what_was_not_checked_is_said(folder):
    done = check(folder, f"scenario,objective_j\npinned,{PINNED}\n", "newton", "tiny")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "Stored optima: 1 passed, 0 failed, 2 skipped")
    assert "too large for tiny" in done.stdout
    assert "not listed" in done.stdout


@pytest.mark.parametrize(("path", "passed"), [("", 2), ("expected.csv", 2), ("pinned.toml", 1)])
def test_each_kind_of_path_with_a_listing_from_a_spreadsheet(folder, path, passed):
    rows = ["\ufeffOur runs;;", "Scenario;Objective_J;note", "pinned.toml;102,74316;a", ";;"]
    done = check(folder, "\r\n".join([*rows, "dang-shin-10-devices;Infeasible;"]), path=path)
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, f"Stored optima: {passed} passed, 0 failed, 0 skipped")


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        ("", "no header"),
        ("scenario,objective_j\n", "no cases"),
        ("scenario,energy\npinned,1\n", "the column objective_j is missing"),
        ("scenario,objective_j,objective_j\npinned,1,2\n", "twice"),
        ("scenario,objective_j\npinned,1\nfarm,32\n", "row 3: the scenario 'farm' has no file"),
        ("scenario,objective_j\npinned,102,7\n", "row 2: more cells"),
        ("scenario,objective_j,tolerence\npinned,1,0.1\n", "did you mean tolerance?"),
        *((f"scenario,objective_j\npinned,{x}\n", "row 2: objective_j") for x in ("", "nan", "1e999", "0", "1 kJ")),
        *((f"scenario,objective_j,tolerance\npinned,1,{x}\n", "row 2: tolerance") for x in ("0", "5", "1%", "nan")),
    ],
)
def test_a_bad_listing_is_bad_input(folder, listing, words):
    done = check(folder, listing)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "expected.csv" in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("path", "words"),
    [("empty", "expected.csv: no such file"), ("absent", "no such file"), ("dang-shin-10-devices.toml", "not listed")],
)
def test_a_path_without_cases_is_bad_input(folder, path, words):
    (folder / "empty").mkdir()
    done = check(folder, "scenario,objective_j\npinned,1\n", path=path)
    assert (done.exit_code, words in done.stderr) == (2, True)


@pytest.mark.parametrize(("listed", "stored"), [("Ho\u0300a", "H\u00f2a"), ("H\u00f2a", "Ho\u0300a")])
def test_an_accent_may_be_one_character_or_two(listed, stored, tmp_path):
    write_example("tdma", tmp_path)[0].rename(tmp_path / f"{stored}.toml")
    (tmp_path / "expected.csv").write_text(f"scenario,objective_j\n{listed},5.806299\n", encoding="utf-8")
    assert "1 passed, 0 failed" in run("check", tmp_path, "--backend", "newton").stdout
