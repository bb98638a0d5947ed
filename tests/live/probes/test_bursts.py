"""Bursts in the debug registers: their limits, and their effect on a target and its debugger."""

import os
import sqlite3
import subprocess
from contextlib import closing

from debuggers import GDB
from support import build, run, truth_of, wait_until

MOST_HITS = 162  # that any plan gives a register
# Stops hold up the budget's income too, so this one is large.
FREEZING = ["-f", "leaf", "--overhead", 30]


def check_frozen(report, truth, recording):
    assert 0 < truth["most_hits"] <= MOST_HITS
    assert report["leaf"]["method"] == "bursts"
    assert report.calls("main", "request", "leaf") == report["leaf"]["calls"] < truth["leaf"]
    with closing(sqlite3.connect(recording)) as database:
        ratios = database.execute(
            "SELECT 1.0 * amount / base FROM evidence JOIN functions ON functions.id = anchor "
            "WHERE evidence.kind = 'anchor' AND name = 'request' AND base > 1000").fetchall()
    assert {round(ratio, 1) for ratio, in ratios} == {truth["leaf"] / truth["request"]}


def test_no_burst_outlasts_its_limit_while_proftop_is_stopped(lab):
    recording = lab.folder / "run.db"
    target = lab.start(build("freezer.c"), 100)
    proftop = lab.attach(target.pid, *FREEZING, "-w", recording)
    target.process.stdin.write(f"{proftop.pid}\n".encode())
    truth = truth_of(target.finish())
    check_frozen(proftop.report(), truth, recording)


def count_events(proftop):
    return run("ls", "-l", f"/proc/{proftop.pid}/fd").stdout.count("[perf_event]")


def has_seen_calls(recording):
    query = "SELECT 1 FROM evidence WHERE kind = 'length'"
    return run("sqlite3", "-readonly", recording, query).stdout


def test_a_debugger_gets_all_four_hardware_watchpoints(lab):
    recording = lab.folder / "run.db"
    target = lab.start(build("rates.c", "-g"), "steady", 600_000)
    target.go()
    proftop = lab.attach(target.pid, "-w", recording, "-d", "200ms")
    wait_until(lambda: has_seen_calls(recording), "bursts")
    gdb = lab.spawn(*GDB, "-p", target.pid, stderr=subprocess.STDOUT)
    proftop.expect("proftop: a debugger is attached")
    wait_until(lambda: count_events(proftop) <= os.cpu_count() + 1, "the last burst to end")
    gdb.process.stdin.write("".join(f"watch calls[{i}]\n" for i in range(4)).encode()
                            + b"continue\n")
    heard = gdb.finish()
    assert "Hardware watchpoint 4" in heard and "New value" in heard, heard
    assert "Could not insert" not in heard
    assert target.process.poll() is None


def test_a_process_that_lacks_a_function_counts_as_making_no_calls(lab):
    recording = lab.folder / "run.db"
    caller = lab.start(build("rates.c", "-g"), "steady", 600_000)
    caller.go()
    other = lab.spawn("sha256sum", "/dev/zero")
    lab.attach(f"{caller.pid},{other.pid}", "-f", "tiny", "-w", recording, "-d", "200ms")

    def count_bursts(condition):
        query = ("SELECT count(*) FROM evidence JOIN threads ON threads.id = thread "
                 f"WHERE kind = 'rate' AND {condition}")
        return int(run("sqlite3", "-readonly", recording, query).stdout or 0)

    wait_until(lambda: count_bursts(f"tid = {other.pid}") >= 3, "bursts in the other process")
    before = count_bursts(f"tid = {caller.pid} AND amount > 0")
    wait_until(lambda: count_bursts(f"tid = {caller.pid} AND amount > 0") > before, "more bursts")
    assert count_bursts(f"tid = {other.pid} AND amount > 0") == 0


def test_without_debug_registers_the_lack_of_figures_is_explained(lab):
    report, truth = lab.trace(lab.start(build("rates.c"), "steady", 1000), "-f", "tiny",
                              "--overhead", 1, env={**os.environ, "PROFTOP_NO_BURSTS": "1"})
    assert (report["tiny"]["state"], report["tiny"]["calls_estimate"]) == ("parked", None)
    assert report["tiny"]["calls"] < truth["tiny"]
    assert "no call figures" in report.messages and "debug registers" in report.messages
