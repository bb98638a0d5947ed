"""A hot function's calls end at an emulated instruction in its callers, and stay exact."""

import os
from pathlib import Path

import pytest

from support import EXACT, build, functions, run, truth_of, wait_until

BREAKPOINT = b"\xcc"


class Run:
    """hot_calls.cc in its first stage, with proftop attached from before its first call."""

    def __init__(self, lab, mode, *options, budget=EXACT):
        program = build("hot_calls.cc", "-no-pie")
        lines = map(str.split, run("nm", "-S", program).stdout.splitlines())
        self.spans = {line[3]: (int(line[0], 16), int(line[1], 16))
                      for line in lines if len(line) == 4}
        self.target = lab.start(program, mode)
        self.proftop = lab.attach(self.target.pid, *options, *budget)
        self.target.go()

    def has_probe_on_return(self, name):
        start, size = self.spans[name]
        with open(f"/proc/{self.target.pid}/mem", "rb") as memory:
            return os.pread(memory.fileno(), 1, start + size - 1) == BREAKPOINT

    def work(self):
        """Waits for 0.3 s of CPU time, which is hundreds of samples, or for 1,000 of its naps."""
        def cpu_ns():
            return int(Path(f"/proc/{self.target.pid}/schedstat").read_text().split()[0])

        def naps():
            status = Path(f"/proc/{self.target.pid}/status").read_text()
            return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

        until_ns, until_naps = cpu_ns() + 300_000_000, naps() + 1000
        wait_until(lambda: cpu_ns() > until_ns or naps() > until_naps, "the program's work")

    def wait_for_move(self, name):
        wait_until(lambda: not self.has_probe_on_return(name), "the exits to move to the callers")
        self.work()
        assert not self.has_probe_on_return(name)

    def wait_for_move_back(self, name):
        self.target.go()
        wait_until(lambda: self.has_probe_on_return(name), "the exits to move back")
        self.work()

    def finish(self):
        truth = truth_of(self.target.finish())
        assert self.target.process.returncode == 0
        return self.proftop.report(), truth


def check_exact(row, calls, unwound=0, running=0):
    assert (row["calls"], row["unwound"], row["running"]) == (calls, unwound, running)
    assert row["exact"] and not row["cut"]
    assert row["timed_calls"] == calls - unwound - running


def test_calls_from_several_sites_end_in_a_caller_that_is_traced_too(lab):
    hot = Run(lab, "sites", *functions("leaf", "thrice"))
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_exact(report["leaf"], truth["calls"])
    check_exact(report["thrice"], truth["outer_calls"])
    assert report.calls("thrice", "leaf") == truth["calls"]


@pytest.mark.full
def test_one_jump_ends_a_call_and_cuts_its_caller(lab):
    hot = Run(lab, "sites", *functions("leaf", "thrice"), "-x", "rest")
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_exact(report["leaf"], truth["calls"])
    assert (report["thrice"]["cut"], report["thrice"]["unwound"]) == (truth["outer_calls"], 0)


@pytest.mark.full
def test_no_call_is_lost_to_the_move_or_to_a_sample_just_after_its_return(lab):
    hot = Run(lab, "hurry", "-f", "leaf")
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_exact(report["leaf"], truth["calls"])


@pytest.mark.full
@pytest.mark.parametrize("mode, name, holder, depth", [("recursion", "nested", "nested", 4),
                                                       ("tail", "wrapper", "wrapped", 1)])
def test_a_call_lasts_through_recursion_and_tail_calls(lab, mode, name, holder, depth):
    hot = Run(lab, mode, "-f", name)
    hot.wait_for_move(holder)
    report, truth = hot.finish()
    check_exact(report[name], truth["calls"] * depth)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["throw", "longjmp"])
def test_only_the_calls_that_are_skipped_are_unwound(lab, mode):
    hot = Run(lab, mode, "-f", "leaf")
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    row = report["leaf"]
    # No stack may be seen after the last one.
    assert row["running"] <= 1
    check_exact(row, truth["calls"], truth["escapes"] - row["running"], row["running"])


@pytest.mark.full
def test_calls_on_fibers_end_on_their_own_stacks(lab):
    hot = Run(lab, "fibers", "-f", "leaf")
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_exact(report["leaf"], truth["calls"], running=2)


@pytest.mark.full
def test_jumps_to_the_probe_end_nothing_and_too_many_move_it_back(lab):
    hot = Run(lab, "join", "-f", "rarely")
    hot.wait_for_move("rarely")
    hot.wait_for_move_back("rarely")
    report, truth = hot.finish()
    check_exact(report["rarely"], truth["calls"])


@pytest.mark.full
def test_a_jump_to_the_probe_after_a_longjmp_is_no_return(lab):
    hot = Run(lab, "late_jump", "-f", "rarely")
    hot.wait_for_move("rarely")
    hot.target.go()
    hot.work()
    report, truth = hot.finish()
    row = report["rarely"]
    assert (row["calls"], row["unwound"], row["cut"]) == (truth["calls"], 1, 0)


def test_a_late_indirect_call_is_counted_and_brings_the_exits_back(lab):
    hot = Run(lab, "indirect", "-f", "leaf")
    hot.wait_for_move("leaf")
    hot.wait_for_move_back("leaf")
    assert hot.has_probe_on_return("leaf")
    report, truth = hot.finish()
    row = report["leaf"]
    assert (row["calls"], row["unwound"], row["cut"]) == (truth["calls"], 0, 0)
    assert not row["exact"]


@pytest.mark.full
@pytest.mark.parametrize("mode, name, options", [
    ("sites", "leaf", ["-f", "leaf", "-x", "once"]),
    ("sites", "leaf", ["--counter", "sum=leaf:ret"]),
    ("tail", "wrapped", ["-f", "wrapped"]),
], ids=["excluded-caller", "results", "reached-by-a-jump"])
def test_a_function_keeps_its_own_exits(lab, mode, name, options):
    hot = Run(lab, mode, *options)
    hot.work()
    assert hot.has_probe_on_return(name)
    report, truth = hot.finish()
    check_exact(report[name], truth["calls"])
