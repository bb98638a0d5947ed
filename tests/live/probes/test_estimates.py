"""
What holds for a function that is too hot to trace, however few bursts the machine has time for.
tests/bench/targets/check_estimates.py judges the estimates.
"""

import os

from support import PROFTOP, Report, build, run
from timed_cases import SCALED

# Over this budget even if the target gets a small share of a crowded CPU.
NAMED = ["-f", "tiny", "--overhead", 1]


def test_a_tight_loop_gets_no_estimate_and_no_false_bound(lab):
    report, truth = lab.trace(lab.start(build("rates.c"), "tight", 700), *NAMED)
    row = report["tiny"]
    assert row["state"] == "parked" and row["calls_estimate"] is row["mean_estimate_ns"] is None
    assert 0 < max(row["calls"], row["calls_at_least"] or 0) < truth["tiny"]


def test_bursts_need_no_multi_links(lab):
    report, truth = lab.trace(lab.start(build("rates.c"), "steady", 1500), "-f", "tiny",
                              env={**os.environ, "PROFTOP_PERF_UPROBES": "1"})
    assert (report["tiny"]["state"], report["tiny"]["method"]) == ("parked", "bursts")
    assert 0 < report.calls("first_request", "tiny") < truth["tiny"]


def test_a_recording_has_the_runs_own_estimates(lab):
    recording, replayed = lab.folder / "run.db", lab.report_path()
    report, _ = lab.trace(lab.start(build("rates.c"), "steady", 1500), *SCALED, "--overhead", 15,
                          "-w", recording)
    assert run(PROFTOP, "-r", recording, "-o", replayed).returncode == 0
    assert Report(replayed)["copy_out"] == report["copy_out"]
