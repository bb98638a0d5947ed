"""Debuggers and other tracers on the same process, and on the same instruction."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from debuggers import TINY, Gdb, Keeper, Ltrace, frozen, is_probed
from exports import start_recording, wait_until_traced
from support import EXACT, PROFTOP, breakpoints, build, run, wait_until
from terminal import Terminal

BOTH_TOOLS = pytest.mark.parametrize("tool", [Gdb, Ltrace])
BOTH_LINKS = pytest.mark.parametrize("perf_uprobes",
                                     ["0", pytest.param("1", marks=pytest.mark.full)])


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


def start_flood(lab):
    """A copy, because closing a link clears its breakpoint in every process that runs the file."""
    return lab.start(shutil.copy(build("flood.c", "-no-pie"), lab.folder), "slow")


def check_unharmed(target):
    wait_until(lambda: not is_probed(target), "the breakpoint to go")
    target.finish()
    assert target.process.returncode == 0


def save_a_probe(lab, target, tool):
    """The tool takes the probe's breakpoint for the program's own byte."""
    proftop = lab.attach(target.pid, *TINY)
    assert is_probed(target)
    with frozen(proftop):
        debugger = tool(lab, target.pid)
    proftop.expect("proftop: a debugger is attached")
    return proftop, debugger


@BOTH_TOOLS
@BOTH_LINKS
def test_a_debugger_puts_a_breakpoint_back_after_the_run(lab, monkeypatch, tool, perf_uprobes):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", perf_uprobes)
    target = start_flood(lab)
    proftop, debugger = save_a_probe(lab, target, tool)
    messages = proftop.stop().messages
    debugger.stop()
    check_unharmed(target)
    assert f"({debugger.child.pid}) may have saved a probe's breakpoint" in messages


@BOTH_TOOLS
@BOTH_LINKS
def test_a_debugger_puts_a_breakpoint_back_during_the_run(lab, monkeypatch, tool, perf_uprobes):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", perf_uprobes)
    target = start_flood(lab)
    proftop, debugger = save_a_probe(lab, target, tool)
    with frozen(proftop):
        debugger.stop()
        target.go()
        target.expect("probed")
    proftop.expect("proftop: the debugger has left")
    assert "proftop-keeper" not in proftop.stop().messages
    assert not is_probed(target)
    check_unharmed(target)


def test_a_debugger_that_leaves_as_the_probes_go_is_taken_for_no_patch(lab):
    """It is gone before the first look at the removal, which finds a breakpoint put back."""
    target = start_flood(lab)
    proftop = lab.attach(target.pid, *TINY)
    with frozen(proftop):
        gdb = Gdb(lab, target.pid)
        with_probes = breakpoints(target.pid, "flood")
    wait_until(lambda: breakpoints(target.pid, "flood") <= with_probes - 2, "the probes to go")
    with frozen(proftop):
        gdb.stop()
        proftop.process.send_signal(signal.SIGINT)
    assert "proftop-keeper" not in proftop.report().messages
    assert not is_probed(target)
    check_unharmed(target)


def test_the_keeper_holds_little_and_ends_with_the_debugger(lab):
    target = start_flood(lab)
    proftop, debugger = save_a_probe(lab, target, Gdb)
    keeper = Keeper(lab, proftop.stop().messages)
    folder = Path(f"/proc/{keeper.pid}")
    wait_until(lambda: (folder / "cwd").resolve() == Path("/"), "the keeper to settle")
    assert "bpf-map" not in (folder / "maps").read_text() + run("ls", "-l", folder / "fd").stdout
    assert not keeper.has_ended()
    debugger.stop()
    keeper.wait()
    assert not is_probed(target)
    gdb = Gdb(lab, target.pid)
    assert "Breakpoint 1, " in gdb.resume()
    gdb.stop()
    check_unharmed(target)


ROUNDS = 10
ORDERS = ["+tool +proftop -tool -proftop", "+tool +proftop -proftop -tool",
          "+proftop -proftop +tool -tool", "+proftop +tool -tool -proftop",
          "+proftop +tool -proftop -tool"]


@pytest.mark.full
@BOTH_TOOLS
@pytest.mark.parametrize("order", ORDERS)
def test_a_target_survives_any_order(lab, tool, order):
    target = start_flood(lab)
    starts = {"tool": lambda: tool(lab, target.pid),
              "proftop": lambda: lab.attach(target.pid, *TINY)}
    for _ in range(ROUNDS):
        tools = {}
        for step in order.split():
            if step[0] == "+":
                tools[step[1:]] = starts[step[1:]]()
            else:
                tools[step[1:]].stop()
        wait_until(lambda: not is_probed(target), "the breakpoint to go")
    check_unharmed(target)


def test_the_screen_says_why_the_probes_are_off(lab):
    target = start_flood(lab)
    terminal = Terminal(lab, PROFTOP, "-p", target.pid, *TINY)
    terminal.wait_for("traced 1")
    gdb = Gdb(lab, target.pid)
    terminal.wait_for(r"a debugger is attached \(gdb")
    terminal.wait_for("traced 0")
    gdb.stop()
    terminal.wait_for("traced 1")
    assert terminal.quit() == 0


def test_probes_wait_for_a_debugger_that_was_there_first(lab):
    target = start_flood(lab)
    gdb = Gdb(lab, target.pid)
    report = lab.attach(target.pid, *TINY, "-T", "0.3").report()
    assert "a debugger is attached (gdb" in report.messages
    assert (report["tiny"]["calls"], report["tiny"]["exact"]) == (None, False)
    assert report.nodes("run_slowly")
    assert "Breakpoint 1, " in gdb.resume()
    proftop, recording = start_recording(lab, target.pid, *TINY)
    gdb.stop()
    proftop.expect("proftop: the debugger has left")
    wait_until_traced(recording, "tiny")
    assert is_probed(target)
    assert not proftop.stop()["tiny"]["exact"]


def test_probes_stay_under_strace(lab):
    target = lab.start(build("flood.c"), "count", "1000")
    lab.spawn("strace", "-f", "-o", "/dev/null", "-p", target.pid, stderr=subprocess.DEVNULL)
    wait_until(lambda: tracer_of(target.pid), "strace")
    report, _ = lab.trace(target, *TINY)
    assert (report["tiny"]["calls"], report["tiny"]["exact"]) == (1000, True)


def start_other_tracer(lab, kind, target, program, name, base=0):
    [address] = [line.split()[0] for line in run("nm", program).stdout.splitlines()
                 if line.endswith(f" {name}")]
    return lab.start(build("other_tracer.c"), kind, target.pid, program,
                     hex(int(address, 16) - base))


@pytest.mark.full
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


def test_another_tracer_that_outlasts_the_run_keeps_its_probe(lab):
    target = start_flood(lab)
    other = start_other_tracer(lab, "uprobe", target, lab.folder / "flood", "tiny", base=0x400000)
    keeper = Keeper(lab, lab.attach(target.pid, *TINY).stop().messages)
    assert is_probed(target)
    other.finish()
    keeper.wait()
    check_unharmed(target)
