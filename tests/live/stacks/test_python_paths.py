"""Python's paths where its frames and the native stack are tied in unusual ways."""

import os
from pathlib import Path

import pytest

from builds import UNKNOWN
from exports import record_until, start_recording, wait_for_replay
from pythons import find_python, sums_by_path
from support import source_of
from test_python import ASK, CALLS, each_python

PATHS = "python_paths.py"


def trace(lab, version, case, *flags):
    target = lab.start(find_python(version), *flags, source_of(PATHS), case)
    proftop, recording = start_recording(lab, target.pid, *ASK)
    lab.cleanups.append(lambda: Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True))
    target.go()
    # Generated code is read from the process, which must still be there.
    wait_for_replay(recording, lambda report: report.calls("getppid") == CALLS)
    return proftop.stop()


def calls_by_path(report, *others):
    return sums_by_path(report, PATHS, "getppid", "calls", *others)


@pytest.mark.full
def test_each_greenlet_is_the_root_of_its_own_calls(lab):
    report = trace(lab, "debian", "green")
    assert calls_by_path(report, "[greenlet]") == {
        "[greenlet] > green.<locals>.task > ask > getppid": CALLS}


@each_python(["3.9", "debian", "3.12", "3.14"])
def test_two_interpreters_are_in_one_path(lab, version):
    report = trace(lab, version, "nested")
    assert calls_by_path(report, "inner") == {"<module> > nested > inner > getppid": CALLS}


@each_python(["3.12", "3.14"])
def test_trampolines_for_perf_leave_the_path_of_plain_python(lab, version):
    report = trace(lab, version, "plain", "-X", "perf")
    assert calls_by_path(report, "[JIT code]") == {"<module> > plain > ask > getppid": CALLS}


@each_python(["3.13", "3.14"])
def test_the_jits_traces_leave_the_path_of_plain_python(lab, version):
    """The JIT may throw a trace away before it has been read, and such a stack is marked."""
    path = "<module> > hot > ask > getppid"
    target = lab.start(find_python(version), source_of(PATHS), "hot",
                       env={**os.environ, "PYTHON_JIT": "1"})
    report, _ = record_until(
        lab, target.pid, lambda report: calls_by_path(report, "[JIT code]").get(path, 0) > 10_000,
        *ASK)
    assert {seen for seen in calls_by_path(report, "[JIT code]")
            if not seen.startswith(UNKNOWN)} == {path}


@each_python(["3.10", "debian", "3.12", "3.14"])
def test_a_cancelled_tasks_coroutines_are_below_the_code_that_resumed_them(lab, version):
    report = trace(lab, version, "cancelled")
    assert calls_by_path(report, "task_wakeup") == {
        "<module> > cancelled > " + ("task_wakeup > " if report.all("task_wakeup") else "") +
        "outer > middle > sleeper > ask > getppid": CALLS}


@each_python(["debian", "3.14"])
def test_generated_code_is_below_the_python_that_calls_it(lab, version):
    report = trace(lab, version, "generated")
    assert calls_by_path(report, "[JIT code]") == {
        "<module> > generated > [JIT code] > getppid": CALLS}
