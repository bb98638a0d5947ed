"""The times of operators, phases and split values, against each program's own clock."""

import itertools

import pytest
from pytest import approx

from support import EXACT, build, functions
from test_operators import EVERYTHING
from test_values import trace_blas, trace_statements


def check_phase(ns, truth, name):
    """A thread can be preempted between a probe and the function's own reading of the clock."""
    assert 0.95 * truth[f"ns_{name}"] <= ns <= 1.05 * truth[f"ns_{name}"] + truth["ns_between"]


def test_phases_percentiles_and_waits_are_within_5_percent_of_the_programs_clock(lab):
    report, truth = lab.launch(EVERYTHING, build("operators.c"))
    for phase, name in zip(report.data["phases"], ("load", "compute", "flush")):
        check_phase(phase["total_ns"], truth, name)
    assert report["varied"]["p50_ns"] == approx(truth["ns_p50"], rel=0.05)
    assert report["varied"]["p99_ns"] == approx(truth["ns_p99"], rel=0.05)
    assert report["mixed"]["cpu_ns"] == approx(truth["ns_mixed_cpu"], rel=0.05)
    assert report["mixed"]["wait_ns"] == approx(truth["ns_mixed_wait"], rel=0.05)


def test_named_operators_own_times_are_within_5_percent(lab):
    report, truth = lab.launch([*functions("compute", "flush", "load"), *EXACT],
                               build("operators.c"))
    for name in ("compute", "flush", "load"):
        check_phase(report[name]["named_self_ns"], truth, name)


@pytest.mark.parametrize("delay, least", [("10ms", 40), ("250ms", 3)])
def test_intervals_keep_their_pace(lab, delay, least):
    report, _ = lab.launch(EVERYTHING + ["-d", delay, "--history", 5000], build("operators.c"))
    assert len(report.data["intervals"]["start_ns"]) >= least


def test_an_openmp_teams_work_and_spinning_are_within_a_quarter(lab):
    target = lab.start(build("teams.c", "-fopenmp"), env={"OMP_WAIT_POLICY": "active"})
    report, truth = lab.trace(target, "-x", "*")
    for name in ("attention", "feed_forward", "lopsided"):
        assert report[name]["team_ns"] == approx(truth[f"ns_{name}"], rel=0.25), name
    assert report["lopsided"]["spin_ns"] == approx(truth["ns_spin"], rel=0.25)
    assert report["[OpenMP spinning]"]["self_ns"] >= report["lopsided"]["spin_ns"]


def test_a_matrix_sizes_time_is_within_a_fifth(lab):
    report, truth = trace_blas(lab)
    assert report["sgemm_[64,256,1024]"]["total_ns"] == approx(truth["ns_large"], rel=0.2)


def test_postgres_statements_rank_as_pg_stat_statements_has_them(lab):
    rows, truth = trace_statements(lab, "--overhead", 50)
    # A new connection runs for a moment before it has its probes.
    assert all(2900 <= row["calls"] <= 3000 for row in rows.values())
    for first, second in itertools.permutations(truth, 2):
        if truth[first] > 1.25 * truth[second]:
            assert rows[first]["total_ns"] > rows[second]["total_ns"]
