"""Times on other kernels. Emulation makes all slow, so only the target's own clocks can judge."""

import subprocess

import pytest
from pytest import approx

from guests import KERNELS, attached, unpack_results
from support import ROOT, Report
from timed_cases import check_mix


@pytest.fixture(scope="module", params=KERNELS)
def results(request, tmp_path_factory):
    subprocess.run(["tests/kernels/run", "build", request.param], cwd=ROOT, check=True)
    return unpack_results(ROOT / "build" / "tests" / "kernels", request.param,
                          tmp_path_factory.mktemp("results"))


def test_the_automatic_choice_has_calls_within_six_seconds(results):
    assert any(row["calls"] for row in Report(results / "demo.json").operators)


def test_a_mix_of_computing_and_of_short_and_long_waits(results):
    check_mix(*attached(results, "mix"))


def test_the_trees_cpu_time_is_the_kernels(results):
    report, truth = attached(results, "threads")
    assert report.total("cpu_ns") + report.data["subtracted_ns"] == approx(truth["ns_cpu"],
                                                                           rel=0.05)


def test_rows_add_up_to_each_threads_life(results):
    report, truth = attached(results, "threads")
    threads = [node for node in report.tree if node["kind"] == "thread"]
    # The tasks' threads inherit its name.
    foreman = min((node for node in threads if node["name"] == "foreman"),
                  key=lambda node: node["tid"])
    assert foreman["total_ns"] + foreman["subtracted_ns"] == approx(truth["ns_foreman"], rel=0.05)


def test_children_that_are_gone_have_their_time(results):
    report, truth = attached(results, "brief")
    assert report["work_briefly"]["cpu_ns"] == approx(truth["ns_work"], rel=0.3)


def test_only_the_time_inside_a_cgroup_counts(results):
    report, truth = attached(results, "visit")
    assert report.data["cpu_ns"] == approx(truth["ns_inside"], rel=0.1)
    assert report["while_inside"]["cpu_ns"] > 0.8 * truth["ns_inside"]


def test_python_functions_have_their_time(results):
    report, _ = attached(results, "python")
    assert report["work"]["cpu_ns"] > 0.25e9 and report["rest"]["wait_ns"] > 0.5e9
