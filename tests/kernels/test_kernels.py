"""Judges what tests/kernels/init did under each kernel. bench/check_guests.py judges its times."""

import os
from pathlib import Path

import pytest

from builds import paths_to
from guests import KERNELS, attached, unharmed, unpack_results
from pythons import sums_by_path
from support import Report, truth_of
from test_bursts import check_frozen
from test_kernel_faults import WARNING, check_preemption, check_registers_only
from test_signal_stacks import AMONG, IN_HANDLER, in_each_place
from timed_cases import check_shape


@pytest.fixture(scope="module", params=KERNELS)
def results(request, tmp_path_factory):
    return unpack_results(Path(os.environ["KERNEL_RESULTS"]), request.param,
                          tmp_path_factory.mktemp("results"))


def test_the_kernel_is_unharmed(results):
    log = (results / "kernel.log").read_text()
    assert "Linux version" in log
    assert "Oops" not in log and "BUG:" not in log


def test_each_kernel_uses_its_kind_of_link(results):
    has_multi = not (results / "release").read_text().startswith("6.1.")
    assert ("uprobe_multi" in (results / "links").read_text()) == has_multi


def test_counts_and_paths_on_two_threads(results):
    check_shape(unharmed(results, "shape")[0])


def test_exceptions(results):
    report, _ = unharmed(results, "throws")
    assert (report["db::thrower"]["calls"], report["db::thrower"]["unwound"]) == (200, 100)
    assert report.calls("db::catcher", "db::after") == 50


def test_handlers_on_alternate_stacks(results):
    report, truth = unharmed(results, "handlers")
    assert paths_to(report, "in_handler", AMONG) == in_each_place(IN_HANDLER, truth["rounds"])


def test_avx_and_other_odd_entries(results):
    report, truth = unharmed(results, "odd_code")
    assert truth["avx"]
    assert [report[f"odd_{name}"]["calls"] for name in ("avx", "vzeroupper", "lock")] == [20] * 3


def test_kernel_frames_of_running_and_waiting(results):
    report, _ = unharmed(results, "system_time")
    assert any("touch_pages" in node["path"] for node in report.nodes("handle_mm_fault"))
    assert any("wait_for_input" in node["path"] for node in report.nodes("do_sys_poll"))


def test_only_the_newest_kernel_is_preemptible(results):
    is_newest = (results / "release").read_text().startswith("6.18.")
    assert ("Preempt: full" in (results / "kernel.log").read_text()) == is_newest


@pytest.mark.parametrize("perf_uprobes", [0, 1])
def test_probes_that_preempt_each_other(results, perf_uprobes):
    check_preemption(*unharmed(results, f"preemption-{perf_uprobes}"))


def test_samples_lack_stacks_only_on_request(results):
    assert WARNING not in (results / "shape.messages").read_text()
    check_registers_only(unharmed(results, "careful")[0])


def test_parking(results):
    assert (results / "flood-5.during").read_text() == "probed 0\n"
    assert Report(results / "flood-5.json")["tiny"]["state"] == "parked"


def test_bursts_count_calls_and_end_at_their_limits(results):
    """A stop during the function's trial overflows the ring, so events may be lost."""
    check_frozen(Report(results / "frozen.json"), truth_of((results / "frozen.truth").read_text()),
                 results / "frozen.db")


def test_a_kill_detaches(results):
    assert (results / "flood-off.during").read_text() == "probed 1\n"
    assert (results / "flood-off.after").read_text() == "probed 0\n"
    assert (results / "flood.status").read_text() == "0\n"


def test_a_kill_in_the_middle_of_the_removal(results):
    """The kernel gives up a removal when the thread is killed, but a cover's closing repeats it.
    Perf events have no covers, and only four are being closed at a time."""
    before, _, after = (int(line.split()[1])
                        for line in (results / "killed.truth").read_text().splitlines())
    assert before > 0
    assert after <= (4 if (results / "release").read_text().startswith("6.1.") else 0)


def test_the_demos_tree(results):
    report = Report(results / "demo.json", (results / "demo.messages").read_text())
    assert report.nodes("worker", "handle_request", "render_thumbnail")


def test_each_thread_has_a_tree(results):
    report, truth = attached(results, "threads")
    threads = [node for node in report.tree if node["kind"] == "thread"]
    assert len(threads) == truth["threads"]


def test_counts_through_fork_and_exec_are_exact_or_marked(results):
    report, truth = attached(results, "family")
    assert len(report.data["processes"]) == 3
    assert report.calls("in_parent", "take_step") == truth["steps"]
    for caller in ("in_forked", "in_executed"):
        assert 0 < report.calls(caller, "take_step") <= truth["steps"]
    assert report["take_step"]["calls"] == 3 * truth["steps"] or not report["take_step"]["exact"]


def test_children_that_are_gone_have_named_samples(results):
    report, truth = attached(results, "brief")
    assert len(report.data["processes"]) == 1 + truth["children"]
    assert report["work_briefly"]["module"] == "brief"
    assert report.nodes("main", "work_briefly")


def test_only_the_time_inside_a_cgroup_counts(results):
    report, _ = attached(results, "visit")
    assert report.nodes("while_inside")
    assert not report.all("before_joining") and not report.all("after_leaving")


def test_python_frames_in_calls_samples_and_waits(results):
    report, _ = attached(results, "python")
    assert sums_by_path(report, "<string>", "getppid", "calls") == {"<module> > work > getppid": 5}
    assert report["work"]["cpu_ns"] and report["rest"]["wait_ns"]
