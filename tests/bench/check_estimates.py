"""
Figures for functions that are too hot to trace, under the default budget, against programs that
count their own calls. check_accuracy.py has counters and splits, and crowded-out functions.
"""

import os

import pytest
from pytest import approx

from support import build
from timed_cases import QUARTER, check_estimate

HOT = ("small", "large", "first_request", "copy_out")


def estimate(lab, mode, *options, milliseconds=3000, **more):
    return lab.trace(lab.start(build("rates.c"), mode, milliseconds), *options, **more)


@pytest.mark.parametrize("mode", ["steady", "pauses"])
def test_calls_of_50_ns_to_5_us_are_within_a_quarter_after_3_seconds(lab, mode):
    report, truth = estimate(lab, mode)
    for name in HOT:
        check_estimate(report[name], truth[name])
    # This one goes by CPU time and samples alone, so it shows whether samples have their weight.
    assert report["first_request"]["calls_estimate"] == approx(truth["first_request"], rel=0.12)
    # Between pauses, bursts are too short for the 60 calls of tiny() that a request can make.
    tiny = report.nodes("first_request", "tiny")[0]
    if mode == "steady" or tiny["calls_estimate"]:
        assert tiny["calls_estimate"] == approx(truth["tiny"], rel=QUARTER)
    else:
        assert truth["tiny"] / 10 <= tiny["calls_at_least"] <= truth["tiny"]


def test_a_tight_loops_bound_is_within_ten_times_or_not_shown(lab):
    report, truth = estimate(lab, "tight", milliseconds=2000)
    bound = report["tiny"]["calls_at_least"]
    assert report["tiny"]["calls_estimate"] is None
    assert bound is None or truth["tiny"] / 10 <= bound <= truth["tiny"]


def test_without_multi_links_a_hot_function_is_parked_within_a_tenth_of_its_calls(lab):
    report, truth = estimate(lab, "steady", "-f", "tiny", milliseconds=2000,
                             env={**os.environ, "PROFTOP_PERF_UPROBES": "1"})
    assert report["tiny"]["calls"] < truth["tiny"] / 10


def test_rare_slow_calls_show_in_the_latencies(lab):
    row = estimate(lab, "uneven", "-f", "uneven")[0]["uneven"]
    assert row["method"] in ("bursts", "counted") and row["timed_calls"] > 300
    assert row["max_at_least_ns"] > 50 * row["p50_ns"] > 100_000
    assert (row["p99_ns"] is row["p99_at_most_ns"] is None) == (row["timed_calls"] < 1000)


def test_a_named_function_that_cannot_be_timed_is_counted(lab):
    """At 10,000 calls a second, timing is over this budget, and counting well within it."""
    report, truth = estimate(lab, "paced", "-f", "paced", "-x", "give_up", "--overhead", 12,
                             milliseconds=5000)
    row = report["paced"]
    assert (row["method"], row["state"]) == ("counted", "traced")
    # A timed call is cut if it is open as the exits come off. Those that are only counted are not.
    assert row["cut"] < 10 and row["calls"] - row["timed_calls"] > 10_000
    assert "too often" in row["reason"]
    assert row["calls_estimate"] == approx(truth["paced"], rel=0.2)
