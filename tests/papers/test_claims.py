"""Claims files: their measures, the rule for verdicts, and `uavfl check` on them."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from places import DOCS

import uavfl
from uavfl.papers.claims.file import bundled_papers, read_paper
from uavfl.papers.claims.judging import judge
from uavfl.papers.claims.measures import Measure, measured
from uavfl.scenario import write_example

PAGE = DOCS / "background" / "published-values.md"
# dang-shin needs 56.0 J in 1000 s, and 35.5 J with TDMA.
EXPERIMENTS = """
[experiments.access]
scenario = "dang-shin"
schemes = { shared = "optimised", turns = "radio.access=tdma" }

[experiments.deadline]
scenario = "dang-shin"
vary = { "deadline.total" = ["1000 s", "1200 s", "1500 s"] }

[readings.slower]
unprinted = "the deadline"
label = "in 2000 s"
set = { "deadline.total" = "2000 s" }

[readings.slowest]
unprinted = "the deadline"
label = "in 2000 s"
extreme = true
set = { "deadline.total" = "2000 s" }

[readings.tuned]
fitted = "to this value"
label = "in 2000 s"
set = { "deadline.total" = "2000 s" }
"""
CLAIM = {"place": '"Fig. 1"', "says": '"So much."', "experiment": '"access"', "of": '"shared"', "published": '"56 J"'}


def claims_file(folder, extra="", **keys):
    lines = [f"{name} = {value}" for name, value in (CLAIM | keys).items() if value is not None]
    path = folder / "mine.toml"
    path.write_text("\n".join([EXPERIMENTS, extra, "[claims.one]", *lines]), encoding="utf-8")
    return path


def judged(folder, **keys):
    paper = read_paper(claims_file(folder, **keys))
    return judge(paper, paper.claims[0])


def table_of(energies):
    """By scheme: a row for each deadline of 1, 2, 3 ... s, with an energy for each layout."""
    rows = [
        (float(at + 1), scheme, layout, energy)
        for scheme, its in energies.items()
        for (at, layout), energy in np.ndenumerate(np.array(its, float))
    ]
    labels = ["deadline_total_s", "scheme", "layout"]
    return pd.DataFrame(rows, columns=[*labels, "objective_j"]).set_index(labels)


A, B = {"scheme": "a"}, {"scheme": "b"}
FIRST, ALONG = {"deadline.total": "1000 ms"}, "deadline.total"


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (Measure(of=A, at=FIRST), 9),
        (Measure(of=A, at={"deadline.total": "last"}), 4),
        (Measure("difference", of=B, against=A, at=FIRST), 3),
        (Measure("saving", of=A, against=B, at=FIRST), 0.25),
        (Measure("ratio", of=A, against=B, at=FIRST, along="layout", take="largest"), 1),
        (Measure("ratio", of=A, against=B, at=FIRST, along="layout", take="smallest"), 8 / 14),
        (Measure("ratio", of=A | {ALONG: "last"}, against=A | FIRST), 4 / 9),
        (Measure(of=A, along=ALONG, take="trend"), "falls"),
        (Measure(of=B, along=ALONG, take="trend"), "mixed"),
        (Measure(along=ALONG, take="trend"), "mixed"),
        (Measure(of=A, along=ALONG, take="trend", flat=0.6), "flat"),
        (Measure(of=A, along=ALONG, take="settles"), 2),
        (Measure("lowest", at=FIRST), "a"),
        (Measure("highest", at=FIRST), "b"),
        (Measure("lowest", at={ALONG: "2 s"}), "a = b"),
        (Measure("lowest"), "mixed"),
        (Measure("highest", at=FIRST | {"scheme": ["a"]}), "a"),
    ],
)
def test_measures(measure, expected):
    table = table_of({"a": [[8, 10], [4, 4], [3, 5]], "b": [[14, 10], [4, 4], [6, 6]]})
    assert measured(table, measure).value == pytest.approx(expected)


def test_points_without_a_plan_leave_both_sides_and_are_counted():
    table = table_of({"a": [[1, 100, 3], [np.nan] * 3], "b": [[2, np.nan, 6], [1] * 3]})
    assert measured(table, Measure("saving", of=A, against=B, at=FIRST)) == (0.5, "number", 3, 1)
    assert measured(table, Measure(of=A, at={ALONG: "last"})).value == "no plan"


def test_each_scheme_has_its_own_last_point():
    table = table_of({"a": [[9], [5]], "b": [[9], [7], [4]]})
    assert measured(table, Measure("lowest", at={ALONG: "last"})).value == "b"


def test_a_trend_follows_the_sorted_values_in_any_order_of_rows():
    random = np.random.default_rng(0)
    for _ in range(10):
        rising = np.cumsum(random.uniform(0.1, 1, (6, 2)), axis=0)
        table = table_of({"a": rising, "b": rising[::-1]}).sample(frac=1, random_state=random)
        assert [measured(table, Measure(of=it, along=ALONG, take="trend")).value for it in (A, B)] == ["rises", "falls"]


@pytest.mark.parametrize(
    ("published", "reading", "verdict"),
    [
        ("56 J", None, "reproduced"),
        ("0.058 kJ", None, "reproduced"),
        ("60 J", None, "not reproducible"),
        ("at least 55.9 J", None, "reproduced"),
        ("at most 55.9 J", None, "not reproducible"),
        ("50 to 55 J", None, "not reproducible"),
        ("at most 60 J", "slower", "reproduced"),
        ("56 J", "slower", "depends on unprinted values"),
        ("at most 20 J", "slower", "depends on unprinted values"),
        ("30 J", "slower", "depends on unprinted values"),
        ("100 J", "slower", "not reproducible"),
        ("at most 20 J", "slowest", "only at an extreme"),
        ("30 J", "slowest", "only at an extreme"),
        ("56 J", "slowest", "reproduced"),
        ("100 J", "slowest", "not reproducible"),
        ("at most 20 J", "tuned", "not reproducible"),
    ],
)
def test_the_rule_for_verdicts(tmp_path, published, reading, verdict):
    found = judged(tmp_path, published=f'"{published}"', readings=reading and f'["{reading}"]')
    assert found.verdict == verdict
    assert ("not printed: the deadline" in found.grounds) == verdict.startswith(("depends", "only"))
    assert ("(fitted to this value)" in "".join(found.grounds)) == (reading == "tuned")


def test_a_claim_is_what_the_solver_gives(tmp_path):
    shared, turns = (uavfl.solve(uavfl.load("dang-shin", {"radio.access": it})).objective for it in ("shared", "tdma"))
    found = judged(tmp_path, measure='"saving"', of='"turns"', against='"shared"', published='"36 %"')
    assert (found.ours, found.verdict) == (f"{100 * (1 - turns / shared):.1f} %", "reproduced")


@pytest.mark.parametrize(
    ("stored", "exit_code", "words"),
    [
        ({"ours": '"56.0 J"', "verdict": '"reproduced"'}, 0, "1 unchanged"),
        ({"ours": '"55.9958 J"'}, 0, "1 unchanged"),
        ({"ours": '"55.9956 J"'}, 1, "CHANGED ours: stored 55.9956 J"),
        ({"ours": '"no plan"'}, 1, "CHANGED ours"),
        ({"ours": '"56 J"', "verdict": '"not reproducible"'}, 1, "CHANGED verdict"),
        ({"ours": '"56 J"', "readings": '["tuned"]', "others": '["56 J"]'}, 1, "CHANGED in 2000 s"),
        ({"ours": '"54.1 ± 2 J"'}, 0, "1 unchanged"),
        ({"ours": '"53.9 ± 2 J"'}, 1, "CHANGED ours: stored 53.9 ± 2 J"),
        ({"ours": '"58.1 ± 2 J"'}, 1, "CHANGED ours"),
        ({}, 0, "1 skipped"),
    ],
)
def test_the_check_fails_on_a_change(tmp_path, stored, exit_code, words):
    done = run("check", claims_file(tmp_path, **stored))
    assert (done.exit_code, words in done.stdout) == (exit_code, True)
    assert "published 56 J; ours 56.0 J: reproduced" in done.stdout


@pytest.mark.parametrize(
    ("keys", "exit_code", "verdict"),
    [
        ({}, 1, "not reproducible"),
        ({"ours": '"56.0 J"'}, 1, "not reproducible"),
        ({"by_construction": '"It must."'}, 1, "not reproducible"),
        ({"readings": '["slowest"]'}, 1, "only at an extreme"),
        ({"verdict": '"not reproducible"'}, 0, "not reproducible"),
        ({"by_construction": '"It must."', "published": '"56 J"'}, 0, "holds by construction"),
    ],
)
def test_a_claim_that_does_not_hold_fails_until_that_is_stored(tmp_path, keys, exit_code, verdict):
    done = run("check", claims_file(tmp_path, **{"published": '"30 J"'} | keys))
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (exit_code, f"Verdicts on mine: 1 claim ({verdict}: 1)")
    assert "passed" not in done.stdout


def test_a_folder_with_optima_claims_and_its_own_scenario(tmp_path):
    write_example("pinned", tmp_path)
    (tmp_path / "pinned.toml").rename(tmp_path / "own.toml")
    keys = {"experiment": '"own"', "of": None, "published": '"100 J"', "ours": '"102.74 J"'}
    claims_file(tmp_path, '[experiments.own]\nscenario = "own.toml"', **keys)
    assert run("check", tmp_path).stdout.splitlines()[-2] == "Stored values of claims: 1 unchanged, 0 failed, 0 skipped"
    assert "leave out --backend" in run("check", tmp_path, "--backend=newton").stderr
    (tmp_path / "expected.csv").write_text("scenario,objective_j\nown,102.74316\n")
    assert run("check", tmp_path, "--backend=newton").stdout.endswith("optima: 1 passed, 0 failed, 0 skipped\n")


SWAP = '[readings.swap]\nunprinted = "the access"\nlabel = "in turns"\ninstead = { shared = "turns" }'


def test_a_reading_may_read_another_scheme(tmp_path):
    found = judged(tmp_path, extra=SWAP, readings='["swap"]')
    assert (found.ours, found.grounds) == ("56.0 J", ["not printed: the access", "in turns: 35.5 J"])


@pytest.mark.parametrize("text", ["", "# To do", 'title = "Mine"'])
def test_an_empty_claims_file_is_told_what_it_lacks(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    for done in (run("check", tmp_path / "mine.toml"), run("check", tmp_path)):
        assert (done.exit_code, "mine.toml: it has no claims" in done.stderr) == (2, True)


ITERATIONS = '[experiments.steps]\nrun = "iterations"\nscenario = "dang-shin"\n'


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"publised": "1"}, "did you mean published?"),
        ({"place": None}, "the key place is missing"),
        ({"says": "3"}, "says: expected text"),
        ({"published": "56"}, "the unit is missing"),
        ({"published": '"56 W"'}, "W is a unit of power"),
        ({"published": '"56,5 J"'}, "decimal point"),
        ({"published": '"60 to 50 J"'}, "a range"),
        ({"published": "nan"}, "expected a number"),
        ({"published": "\"__import__('os')\""}, "expected a number"),
        ({"tolerance": "5"}, "a fraction"),
        ({"experiment": '"acess"'}, "did you mean access?"),
        ({"of": '"both"'}, "shared or turns"),
        ({"of": None}, "choose one scheme"),
        ({"column": '"objective"'}, "did you mean objective_j?"),
        ({"measure": '"saving"'}, "need both of and against"),
        ({"along": '"layout"'}, "along and take go together"),
        ({"along": '"radio.noise"', "take": '"largest"'}, "does not vary"),
        ({"along": '"layout"', "take": '"settles"'}, "two or more"),
        ({"readings": '["absent"]'}, "unknown reading"),
        ({"evidence": "[1]"}, "evidence: expected a table"),
        ({"ours": '"56 J"', "others": '["1 J"]'}, "others: expected"),
        ({"ours": '"56 J ± 2 %"'}, "its margin and then the unit"),
        ({"extra": SWAP.replace("shared", "both"), "readings": '["swap"]'}, "neither of nor against names"),
        ({"extra": SWAP.replace('"turns"', "1")}, "expected text"),
        ({"extra": SWAP + '\nextreme = "yes"'}, "extreme: expected true or false"),
        ({"verdict": '"fine"'}, "unknown verdict"),
        ({"extra": '[readings.both]\nlabel = "x"'}, "either unprinted"),
        ({"extra": '[experiments.x]\nrun = "os.system"'}, "unknown run"),
        ({"extra": ITERATIONS + "layouts = 3"}, "unknown key 'layouts'"),
        ({"extra": ITERATIONS + "start = { eta = 0.5 }", "experiment": '"steps"'}, "start: expected a table with"),
        ({"extra": ITERATIONS + 'backend = { x = "sca" }', "experiment": '"steps"'}, "one for each scheme"),
        ({"extra": "not toml"}, "not valid TOML"),
    ],
)
def test_a_bad_claims_file_is_bad_input(tmp_path, keys, words):
    done = run("check", claims_file(tmp_path, **keys))
    assert (done.exit_code, done.stdout) == (2, "")
    assert "mine.toml" in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("dang-shin", "sharing-beats-turns"),
        ("dang-shin", "step-1-variables"),
        ("al-zami", "arc"),
        ("al-zami", "table-ao"),
        ("al-zami", "cap-costs"),
    ],
)
def test_some_bundled_claims_are_as_stored(name, claim):
    paper = read_paper(bundled_papers()[name])
    assert judge(paper, next(it for it in paper.claims if it.name == claim)).changes == []


@pytest.mark.parametrize("name", bundled_papers())
def test_every_bundled_value_is_stored_and_in_the_docs(name):
    page = PAGE.read_text(encoding="utf-8")
    for claim in read_paper(bundled_papers()[name]).claims:
        if claim.is_timed:
            assert (claim.stored, bool(claim.verdict)) == ([], claim.needs_training)
            assert f"| {claim.says} | {claim.published.text} |" in page
            continue
        assert len(claim.stored) == len(claim.probes)
        ours, verdict = (claim.stored[0], claim.verdict.split()[0]) if claim.probes else ("-", "not checked")
        assert f"| {claim.says} | {claim.published.text} | {ours} | {verdict}" in page


def test_the_example_in_the_docs_passes(tmp_path):
    example = PAGE.read_text(encoding="utf-8").split("```toml")[1].split("```")[0]
    (tmp_path / "example.toml").write_text(example, encoding="utf-8")
    assert "2 unchanged, 0 failed, 0 skipped" in run("check", tmp_path).stdout
