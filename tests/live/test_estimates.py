"""Figures for functions that are too hot to trace, against programs that count their own calls."""

import csv
import os
from statistics import median

import pytest
from pytest import approx

from support import PROFTOP, Report, build, functions, run
from workloads import busy_redis

# A busy machine makes proftop's own CPU time dearer, and at 5% that could leave few bursts.
ROOMY = ["--overhead", 15]
HOT = ("tiny", "small", "large", "first_request", "copy_out")


def estimate(lab, mode, *options, milliseconds=3000):
    return lab.trace(lab.start(build("rates.c"), mode, milliseconds), *ROOMY, *options)


def check_estimate(row, truth):
    assert row["method"] == "bursts" and row["state"] == "parked" and not row["exact"]
    assert row["calls"] < truth / 2 and row["calls_at_least"] is None
    assert row["calls_estimate"] == approx(truth, rel=min(0.25, 2 * row["calls_error"]))
    assert row["mean_estimate_ns"] == approx(row["total_ns"] / truth, rel=0.3, abs=1)
    assert row["max_ns"] is None


@pytest.mark.parametrize("mode", ["steady", "pauses"])
def test_calls_of_50_nanoseconds_to_5_microseconds(lab, mode):
    report, truth = estimate(lab, mode)
    for name in HOT:
        check_estimate(report[name], truth[name])
    # This one goes by CPU time and samples alone, so it shows whether samples have their weight.
    assert report["first_request"]["calls_estimate"] == approx(truth["first_request"], rel=0.12)
    assert report.nodes("first_request", "tiny")[0]["calls_estimate"] \
        == approx(truth["tiny"], rel=0.25)


def test_a_tight_loop_gets_a_bound_and_no_estimate(lab):
    report, truth = estimate(lab, "tight", milliseconds=2000)
    row = report["tiny"]
    assert row["calls_estimate"] is row["mean_estimate_ns"] is None
    assert 10 * row["calls"] < row["calls_at_least"] < truth["tiny"]


def test_without_multi_links_the_lack_of_figures_is_explained(lab):
    report, truth = lab.trace(lab.start(build("rates.c"), "steady", 2000), "-f", "tiny",
                              env={**os.environ, "PROFTOP_PERF_UPROBES": "1"})
    assert (report["tiny"]["state"], report["tiny"]["calls_estimate"]) == ("parked", None)
    assert report["tiny"]["calls"] < truth["tiny"] / 10
    assert "no call figures, because without multi links" in report.messages


def test_counters_and_splits_are_scaled_in_every_output(lab):
    recording, sheet = lab.folder / "run.db", lab.folder / "run.csv"
    report, truth = estimate(lab, "steady", "--counter", "bytes=copy_out:arg2", "--counter",
                             "result=copy_out:ret", "--split", "copy_out:arg1", "-w", recording,
                             "-o", sheet)
    row = report["copy_out"]
    check_estimate(row, truth["copy_out"])
    for name in ("bytes", "result"):
        assert row["counter_estimates"][name] == approx(truth["bytes"], rel=0.25)
    assert report["copy_out[0]"]["calls_estimate"] == approx(truth["copy_out"] * 0.75, rel=0.25)
    cells = [line["copy_out:calls_estimate"] for line in csv.DictReader(sheet.open())]
    assert 0.5 * truth["copy_out"] < sum(int(cell or 0) for cell in cells) < 1.3 * truth["copy_out"]
    replayed = lab.report_path()
    assert run(PROFTOP, "-r", recording, "-o", replayed).returncode == 0
    assert Report(replayed)["copy_out"] == row
    line = next(line for line in run(PROFTOP, "-r", recording).stdout.splitlines()
                if line.endswith(" copy_out"))
    assert "parked" not in line and line.count("~") >= 3


def test_rare_slow_calls_show_in_the_latencies(lab):
    report, _ = estimate(lab, "uneven", *functions("uneven"))
    row = report["uneven"]
    assert row["method"] in ("bursts", "counted") and row["timed_calls"] > 300
    assert row["max_at_least_ns"] > 50 * row["p50_ns"] > 100_000
    assert (row["p99_ns"] is None) == (row["timed_calls"] < 1000)


def test_a_named_function_that_cannot_be_timed_is_counted(lab):
    """At 10,000 calls a second, timing is over the budget, and counting well within it."""
    target = lab.start(build("rates.c"), "paced", 3000)
    report, truth = lab.trace(target, "-f", "paced", "-x", "give_up", "--overhead", 12)
    row = report["paced"]
    assert (row["method"], row["state"]) == ("counted", "traced")
    # A timed call is cut if it is open as the exits come off. Those that are only counted are not.
    assert row["cut"] < 10 and row["calls"] - row["timed_calls"] > 10_000
    assert "too often" in row["reason"]
    assert row["calls_estimate"] == approx(truth["paced"], rel=0.2)


def test_slow_functions_that_are_crowded_out_still_have_calls(lab):
    """Bursts seldom see them. The demo calls each of these once for a request."""
    report = lab.attach(lab.start(build("demo.c")).pid, "-T", 10).report()
    rows = [report[name] for name in ("handle_request", "parse_request", "checksum",
                                      "cache_lookup", "wait_for_request")]
    known = [row for row in rows if row["calls_estimate"] is not None]
    assert len(known) >= 4
    middle = median(row["calls_estimate"] for row in known)
    for row in known:
        assert row["calls_estimate"] == approx(middle, rel=0.1 + (row["calls_error"] or 0))


def test_pipelined_redis(lab, redis):
    workload = busy_redis(redis)
    proftop = lab.attach(workload.pid, *ROOMY)
    done = workload.work(4_000_000)
    report = proftop.stop()
    check_estimate(report["setCommand"], done.operations)
    busy = [row for row in report.operators if row["cpu_ns"] > 0.05 * report.total("cpu_ns")]
    assert sum(row["calls_estimate"] is not None for row in busy) >= 0.7 * len(busy)
