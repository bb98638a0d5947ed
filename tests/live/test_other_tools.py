"""Debuggers and other tracers on the same process, and on the same instruction."""

import subprocess
from pathlib import Path

import pytest

from support import EXACT, build, run, wait_until

TINY = ["-f", "tiny", *EXACT]
ROUNDS = 20
GDB = ["gdb", "-nx", "-q", "-iex", "set debuginfod enabled off", "-iex", "set confirm off"]


class Debugger:
    """gdb, stopped at a breakpoint on the probed instruction. It sets that as fast as it can."""

    def __init__(self, lab, pid):
        self.child = lab.spawn(*GDB, "-p", pid, "-ex", "set breakpoint always-inserted on",
                               "-ex", "break *tiny", "-ex", "continue", "-ex", "echo stopped\\n",
                               stderr=subprocess.STDOUT)
        self.child.expect("stopped")
        assert "Breakpoint 1, " in self.child.heard

    def stop(self):
        assert "detached" in self.child.finish()


def is_probed(target):
    target.go()
    return target.expect("probed") == "probed 1\n"


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


def check_order(lab, order):
    target = lab.start(build("flood.c", "-static"), "slow")
    starts = {"gdb": lambda: Debugger(lab, target.pid),
              "proftop": lambda: lab.attach(target.pid, *TINY)}
    for _ in range(ROUNDS):
        tools = {}
        for step in order.split():
            if step[0] == "+":
                tools[step[1:]] = starts[step[1:]]()
            else:
                tools[step[1:]].stop()
        assert not is_probed(target)
    target.finish()
    assert target.process.returncode == 0


# test_debugger_race.py has the orders in which gdb comes while the probes are on.
@pytest.mark.parametrize("order", ["+gdb +proftop -gdb -proftop", "+gdb +proftop -proftop -gdb",
                                   "+proftop -proftop +gdb -gdb"])
def test_a_target_survives_gdb(lab, order):
    check_order(lab, order)


def test_probes_wait_for_a_debugger_that_was_there_first(lab):
    target = lab.start(build("flood.c", "-static"), "slow")
    gdb = Debugger(lab, target.pid)
    report = lab.attach(target.pid, *TINY, "-T", "0.3").report()
    assert "a debugger is attached (gdb" in report.messages
    assert (report["tiny"]["calls"], report["tiny"]["exact"]) == (None, False)
    assert report["run_slowly"]["total_ns"] > 0.2e9
    proftop = lab.attach(target.pid, *TINY)
    gdb.stop()
    proftop.expect("proftop: the debugger has left")
    wait_until(lambda: is_probed(target), "the probes to come on")
    assert not proftop.stop()["tiny"]["exact"]


def test_probes_stay_under_strace(lab):
    target = lab.start(build("flood.c"), "count", "1000")
    lab.spawn("strace", "-f", "-o", "/dev/null", "-p", target.pid, stderr=subprocess.DEVNULL)
    wait_until(lambda: tracer_of(target.pid), "strace")
    report, _ = lab.trace(target, *TINY)
    assert (report["tiny"]["calls"], report["tiny"]["exact"]) == (1000, True)


def start_other_tracer(lab, kind, target, program, name):
    [offset] = [line.split()[0] for line in run("nm", program).stdout.splitlines()
                if line.endswith(f" {name}")]
    return lab.start(build("other_tracer.c"), kind, target.pid, program, f"0x{offset}")


@pytest.mark.parametrize("attempt", range(4))
def test_time_in_another_tracers_trampoline_is_no_unknown_code(lab, attempt):
    """The kernel maps that page at the first hit, so only the first samples find it unknown."""
    program = build("rates.c")
    target = lab.start(program, "steady", 100)
    other = start_other_tracer(lab, "uretprobe", target, program, "tiny")
    report, truth = lab.trace(target, "-x", "*", *EXACT)
    assert f"hits {truth['tiny']}\n" in other.finish()
    assert not report.all("[unknown code]")


@pytest.mark.parametrize("kind", ["uprobe", "uretprobe"])
def test_another_tracer_on_the_same_instruction(lab, kind):
    """A return probe swaps the return address, between proftop's entry and its exit."""
    program = build("shape.c", "-O0")
    target = lab.start(program)
    others = {name: start_other_tracer(lab, kind, target, program, name)
              for name in ("left", "leaf")}
    report, truth = lab.trace(target, "-f", "left", "-f", "leaf", *EXACT)
    for name, calls in (("left", 200), ("leaf", truth["leaf"])):
        # The other tool counts the first of the two threads.
        assert f"hits {calls // 2}\n" in others[name].finish()
        row = report[name]
        assert (row["calls"], row["unwound"], row["running"]) == (calls, 0, 0)
    assert not report.nodes("[unknown callers]")
