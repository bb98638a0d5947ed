"""
Figures for functions that are too hot to trace, under the default budget, against programs that
count their own calls. check_accuracy.py has counters and splits, and crowded-out functions.
"""

import os

import pytest
from pytest import approx

from support import build
from timed_cases import QUARTER, check_estimate
from workloads import busy_redis

HOT = ("tiny", "small", "large", "first_request", "copy_out")


def estimate(lab, mode, *options, milliseconds=3000, **more):
    return lab.trace(lab.start(build("rates.c"), mode, milliseconds), *options, **more)


@pytest.mark.parametrize("mode", ["steady", "pauses"])
def test_calls_of_50_ns_to_5_us_are_within_a_quarter_after_3_seconds(lab, mode):
    report, truth = estimate(lab, mode)
    for name in HOT:
        check_estimate(report[name], truth[name])
    # This one goes by CPU time and samples alone, so it shows whether samples have their weight.
    assert report["first_request"]["calls_estimate"] == approx(truth["first_request"], rel=0.12)
    assert report.nodes("first_request", "tiny")[0]["calls_estimate"] \
        == approx(truth["tiny"], rel=QUARTER)


def test_a_tight_loop_gets_a_true_bound(lab):
    report, truth = estimate(lab, "tight", milliseconds=2000)
    row = report["tiny"]
    assert row["calls_estimate"] is row["mean_estimate_ns"] is None
    assert 10 * row["calls"] < (row["calls_at_least"] or 0) < truth["tiny"]


def test_a_tight_loops_bound_is_within_ten_times_or_not_shown(lab):
    report, truth = estimate(lab, "tight", milliseconds=2000)
    bound = report["tiny"]["calls_at_least"]
    assert bound is None or bound >= truth["tiny"] / 10


def test_without_multi_links_a_hot_function_is_parked_within_a_tenth_of_its_calls(lab):
    report, truth = estimate(lab, "steady", "-f", "tiny", milliseconds=2000,
                             env={**os.environ, "PROFTOP_PERF_UPROBES": "1"})
    assert report["tiny"]["calls"] < truth["tiny"] / 10


def test_rare_slow_calls_show_in_the_latencies(lab):
    row = estimate(lab, "uneven", "-f", "uneven")[0]["uneven"]
    assert row["method"] in ("bursts", "counted") and row["timed_calls"] > 300
    assert row["max_at_least_ns"] > 50 * (row["p50_ns"] or 0) > 100_000
    assert ((row["p99_ns"] or row["p99_at_most_ns"]) is None) == (row["timed_calls"] < 1000)


def test_a_named_function_that_cannot_be_timed_is_counted(lab):
    """At 10,000 calls a second, timing is over this budget, and counting well within it."""
    report, truth = estimate(lab, "paced", "-f", "paced", "-x", "give_up", "--overhead", 12)
    row = report["paced"]
    assert (row["method"], row["state"]) == ("counted", "traced")
    # A timed call is cut if it is open as the exits come off. Those that are only counted are not.
    assert row["cut"] < 10 and row["calls"] - row["timed_calls"] > 10_000
    assert "too often" in row["reason"]
    assert row["calls_estimate"] == approx(truth["paced"], rel=0.2)


def test_pipelined_redis_has_calls_on_70_percent_of_its_busy_rows(lab, redis):
    workload = busy_redis(redis)
    proftop = lab.attach(workload.pid)
    done = workload.work(4_000_000)
    report = proftop.stop()
    check_estimate(report["setCommand"], done.operations)
    busy = [row for row in report.operators if row["cpu_ns"] > 0.05 * report.total("cpu_ns")]
    assert sum(row["calls_estimate"] is not None for row in busy) >= 0.7 * len(busy)
