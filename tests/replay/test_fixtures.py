"""Runs that were taped once give the answers that their programs knew. None of this needs root."""

import csv
import json

import pytest

from invariants import check_lives, check_marks, check_rows
from support import Report
from tapes import FIXTURES, fixture_path, play, play_fixture
from timed_cases import CASES, TAPED


@pytest.mark.parametrize("name", TAPED)
def test_a_taped_case_meets_its_target(tmp_path, name):
    CASES[name].check(*play_fixture(name, tmp_path))


@pytest.mark.parametrize("key, field", [("total", "total_ns"), ("SELF", "self_ns"),
                                        ("calls", "calls"), ("p99", "p99_ns"), ("wait", "wait_ns")])
def test_rows_come_in_sort_order(tmp_path, key, field):
    report, _ = play_fixture("shape", tmp_path, "-s", key)
    for rows in [report.operators] + [node["children"] for node in report.tree]:
        values = [-1 if row[field] is None else row[field] for row in rows]
        assert values == sorted(values, reverse=True)


def test_estimates_are_in_the_sheet_and_marked_in_the_text(tmp_path):
    _, truth = play_fixture("scaled_counters", tmp_path)
    sheet, text = (play(fixture_path("scaled_counters"), tmp_path / name).read_text().splitlines()
                   for name in ("run.csv", "run.txt"))
    cells = [line["copy_out:calls_estimate"] for line in csv.DictReader(sheet)]
    assert 0.5 * truth["copy_out"] < sum(int(cell or 0) for cell in cells) < 1.3 * truth["copy_out"]
    line = next(line for line in text if line.endswith(" copy_out"))
    assert "parked" not in line and line.count("~") >= 3


@pytest.mark.parametrize("way", ["drop", "drop_any", "cut", "junk"])
def test_damage_shows_and_time_still_adds_up(tmp_path, way):
    whole, damaged = (json.loads(play(fixture_path("shape"), tmp_path / "report.json",
                                      way=each).read_text()) for each in ("play", way))
    assert damaged["tree"] != whole["tree"]
    assert (damaged["events"] < whole["events"]) == way.startswith("drop")
    for check in (check_rows, check_marks, check_lives):
        check(damaged)


def test_a_call_whose_exit_was_lost_is_not_exact(tmp_path):
    # The ring was full from the middle of run_counted until the record of the process's end.
    report = Report(play(fixture_path("lost_exit"), tmp_path / "report.json"))
    assert (report["run_counted"]["calls"], report["run_counted"]["exact"]) == (1, False)


def test_the_fixtures_stay_small():
    assert sum(path.stat().st_size for path in FIXTURES.iterdir()) < 1_200_000
