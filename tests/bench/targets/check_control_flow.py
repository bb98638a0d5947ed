"""Calls that do not simply return have the times that their programs measured."""

import pytest
from pytest import approx

from support import EXACT, build, functions
from test_control_flow import GO_BUILDS, LONGJMP_BUILDS, TAIL_BUILDS
from test_signal_stacks import PLACES


def with_probes(row):
    return row["total_ns"] + row["subtracted_ns"]


def test_a_throwers_time_is_within_15_percent(lab):
    """The handler then spins for twice as long, and none of that is the thrower's."""
    report, truth = lab.launch(functions("db::*") + EXACT, build("throws.cc"))
    assert report["db::thrower"]["total_ns"] == approx(truth["ns_thrower"], rel=0.15)


@pytest.mark.parametrize("flags", LONGJMP_BUILDS)
def test_the_time_up_to_a_longjmp_is_within_10_percent(lab, flags):
    options = functions("jumper", "passed_through", "step@exe") + EXACT
    report, truth = lab.launch(options, build("stacks.c", *flags), "longjmp")
    assert report["jumper"]["total_ns"] == approx(truth["ns_jumper"], rel=0.1)


@pytest.mark.parametrize("flags", GO_BUILDS)
def test_a_goroutines_time_is_within_5_percent(lab, flags):
    options = functions("main.serve", "main.leaf", "main.grow", "main.fail", "main.guarded")
    options += ["--counter", "size=main.leaf:arg1"]
    report, truth = lab.launch(options + EXACT, build("goroutines.go", *flags))
    assert with_probes(report["main.serve"]) == approx(truth["ns_serve"], rel=0.05)


@pytest.mark.parametrize("kind", ["ucontext", "by_hand"])
def test_a_fibers_time_is_within_5_percent(lab, kind):
    options = functions("task", "step@exe", "resume", "run_fibers") + EXACT
    report, truth = lab.launch(options, build("stacks.c"), kind)
    assert with_probes(report["task"]) == approx(truth["ns_task"], rel=0.05)


def test_the_time_of_deep_recursion_is_within_20_percent(lab):
    report, truth = lab.launch(functions("descend", "ping", "pong") + EXACT, build("stacks.c"))
    for name in ("descend", "ping"):
        assert with_probes(report[name]) == approx(truth[f"ns_{name}"], rel=0.2)


def test_no_call_of_deep_recursion_is_lost_at_full_speed(lab):
    """Its stacks would fill the ring more than twice, so the reader has to keep up."""
    report, _ = lab.launch(functions("descend", "ping", "pong") + EXACT, build("stacks.c"))
    assert [report[name]["calls"] for name in ("descend", "ping", "pong")] == [5001, 2001, 2000]


@pytest.mark.parametrize("compiler, flags", TAIL_BUILDS)
def test_a_tail_callers_time_is_within_10_percent(lab, compiler, flags):
    program = build("shapes_of_code.c", "-Wl,-z,now", *flags, compiler=compiler)
    options = functions("*_tail", "is_even", "is_odd", "table") + EXACT
    report, truth = lab.launch(options, program)
    assert report["direct_tail"]["total_ns"] == approx(truth["ns_direct_tail"], rel=0.1)


@pytest.mark.parametrize("traced", [[], ["job"], ["in_handler"], ["job", "in_handler"]], ids=str)
def test_a_handler_on_its_own_stack_has_its_share_of_the_job_within_a_quarter(lab, traced):
    """A job and its handler each work for 2 ms of CPU time."""
    report, truth = lab.launch(functions(*traced) + EXACT if traced else [], build("handlers.c"))
    work_ns = len(PLACES) * truth["rounds"] * 2e6
    in_jobs = [node for node in report.nodes("in_handler") if "job" in node["path"]]
    assert sum(node["cpu_ns"] for node in in_jobs) == approx(work_ns, rel=0.25)
    assert report["job"]["cpu_ns"] == approx(2 * work_ns, rel=0.25)
