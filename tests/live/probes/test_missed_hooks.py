"""
Linux 7.0 and later can skip the hooks on fork, exec and exit.

A hook does nothing for a process that is not among the members. So taking one out of them for a
moment has just the effect of a skip.
"""

import os
import shutil
import signal
import struct
from contextlib import contextmanager

import pytest

from loaded_bpf import Map
from obedient import order, wait_for_probes
from support import EXACT, breakpoints, build, wait_until

WORKED = ["-f", "worked", *EXACT]


@contextmanager
def stopped(proftop):
    """Scans would otherwise find that the targets are missing."""
    proftop.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, proftop.pid, os.WSTOPPED)
    yield Map(proftop.pid, "members")
    proftop.process.send_signal(signal.SIGCONT)


@contextmanager
def hooks_skipped(proftop):
    with stopped(proftop) as members:
        entries = members.entries()
        for key in entries:
            members.delete(key)
        yield
        for key, value in entries.items():
            members.put(key, value)


def exit_unreaped(target):
    target.process.stdin.write(b"quit\n")
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)


def pids_in(report):
    return {process["pid"] for process in report.data["processes"]}


def test_a_sleeping_child_whose_fork_was_missed_is_followed(lab):
    target = lab.start(build("obedient.c"))
    proftop = lab.attach(target.pid, "--children", *WORKED)
    with hooks_skipped(proftop):
        child = order(target, "fork")
    wait_until(lambda: len(Map(proftop.pid, "members").entries()) == 2, "the child")
    report = proftop.stop()
    assert pids_in(report) == {target.pid, child}
    assert report.data["lost_events"] == 1


def test_a_child_that_was_missed_for_all_its_life_spoils_the_counts(lab):
    target = lab.start(build("obedient.c"))
    proftop = lab.attach(target.pid, "--children", *WORKED)
    order(target, "work")
    with stopped(proftop) as members:
        [(key, value)] = members.entries().items()
        members.delete(key)
        order(target, "fork")
        order(target, "work")
        members.put(key, value)
        order(target, "quit")
    target.finish()
    report = proftop.report()
    assert report.data["lost_events"] == 1
    assert report["worked"]["calls"] == 10 and not report["worked"]["exact"]


def test_a_missed_child_that_is_not_followed_loses_its_breakpoints(lab):
    # A copy, because the kernel shares the probes in a file among all tests that run at once.
    target = lab.start(shutil.copy(build("obedient.c"), lab.folder))
    proftop = lab.attach(target.pid, *WORKED)
    with hooks_skipped(proftop):
        child = order(target, "fork")
        assert breakpoints(child, "obedient")
    # Its own fork is a sure sign of it, where a timer's sample would be a likely one.
    order(target, "thread")
    wait_until(lambda: not breakpoints(child, "obedient"), "the sweep")
    report = proftop.stop()
    assert pids_in(report) == {target.pid}
    assert report.data["lost_events"] == 1


def test_a_missed_exec_is_found(lab):
    other = build("obedient.c", "-Dworked=worked_later", name="other")
    target = lab.start(build("obedient.c"))
    proftop = lab.attach(target.pid, "-f", "worked*", *EXACT)
    with hooks_skipped(proftop):
        order(target, f"exec {other}")
    wait_for_probes(target.pid, "other")
    report = proftop.stop()
    assert report.data["lost_events"] == 1
    assert "other" in report.data["processes"][0]["command"]


@pytest.mark.parametrize("line", ["thread", "exec {}", "thread_exec {}", "fork"])
@pytest.mark.parametrize("options", [[], ["--children"]], ids=["alone", "children"])
def test_nothing_is_repaired_where_nothing_was_missed(lab, line, options):
    program = build("obedient.c")
    target = lab.start(program)
    proftop = lab.attach(target.pid, *WORKED, *options, "-d", "10ms")
    leavers = Map(proftop.pid, "leavers")
    for _ in range(20):
        order(target, line.format(program))
    while order(target, "") != target.pid:
        order(target, "quit")
    wait_until(lambda: not leavers.entries(), "the kernel to free the threads")
    assert len(Map(proftop.pid, "members").entries()) == 1
    report = proftop.stop()
    assert report.data["lost_events"] == 0


def test_a_missed_exit_is_found(lab):
    target = lab.start(build("obedient.c"))
    proftop = lab.attach(target.pid, *WORKED)
    with stopped(proftop) as members:
        [(key, value)] = members.entries().items()
        members.delete(key)
        exit_unreaped(target)
        members.put(key, value)
        target.finish()
        wait_until(lambda: not members.entries(), "the dismissal")
    assert proftop.report().data["lost_events"] == 1


def key_of(lab, process):
    """The kernel's own ID for it, which in a PID namespace is not its PID."""
    proftop = lab.attach(process.pid)
    [key] = Map(proftop.pid, "members").entries()
    proftop.stop()
    return key


def test_a_stranger_with_the_id_of_a_member_is_left_alone(lab):
    target, gone, stranger = (lab.start(build("obedient.c")) for _ in range(3))
    old_key, new_key = key_of(lab, gone), key_of(lab, stranger)
    proftop = lab.attach(f"{target.pid},{gone.pid}", *WORKED)
    with stopped(proftop) as members:
        value = members.entries()[old_key]
        members.delete(old_key)
        gone.finish()
        members.put(new_key, value)
    order(stranger, "work")
    wait_until(lambda: new_key not in members.entries(), "the dismissal")
    assert not breakpoints(stranger.pid, "obedient")
    report = proftop.stop()
    assert stranger.pid not in pids_in(report)
    assert report.data["lost_events"] == 1


def test_a_task_at_the_address_of_a_missed_one_is_not_taken_for_it(lab):
    target, gone = (lab.start(build("obedient.c")) for _ in range(2))
    proftop = lab.attach(f"{target.pid},{gone.pid}", *WORKED)
    leavers = Map(proftop.pid, "leavers")
    exit_unreaped(gone)
    [(address, leaver)] = leavers.entries().items()
    # If the entry were believed, a thread of the target would have taken an hour to end.
    start_time, hour_ns = int.from_bytes(leaver[:8], "little"), 3600 * 10**9
    leavers.put(address, struct.pack("qqII", start_time - 1, -hour_ns, target.pid, target.pid))
    gone.finish()
    wait_until(lambda: not leavers.entries(), "the kernel to free the task")
    report = proftop.stop()
    assert sum(process["cpu_ns"] for process in report.data["processes"]) < hour_ns
    assert report.data["lost_events"] == 0
