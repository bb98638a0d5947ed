"""Stalls, found with no names given. `make bench` checks their lengths."""

import os
import signal
import time

from holdups import STALL_KINDS, blocked, stall_in
from support import EXACT, PROFTOP, Report, build, functions, run, wait_until


def test_each_kind_of_stall_in_a_traced_call_is_listed_once_and_in_order(lab):
    target = lab.start(build("stalls.c"))
    report, _ = lab.trace(target, *functions("handle", *STALL_KINDS), *EXACT)
    stalls = [stall_in(report, kind) for kind in STALL_KINDS]
    assert all(stall["pid"] == stall["tid"] == target.pid for stall in stalls)
    assert not any(stall["estimated"] for stall in stalls)
    assert stalls == sorted(stalls, key=lambda stall: stall["start_ns"])


def test_a_stop_is_one_stall_of_each_thread_even_if_all_wait_for_work(lab):
    target = lab.start(build("stalls.c"))
    proftop = lab.attach(target.pid, "-x", "*")

    def let_scans_pass():
        before = proftop.count_wakes()
        wait_until(lambda: proftop.count_wakes() > before + 30, "scans")

    let_scans_pass()
    target.process.send_signal(signal.SIGSTOP)
    let_scans_pass()
    target.process.send_signal(signal.SIGCONT)
    let_scans_pass()
    stops = [stall for stall in proftop.stop().data["stalls"] if blocked(stall)]
    assert sorted(stall["tid"] for stall in stops) == sorted(
        int(tid) for tid in os.listdir(f"/proc/{target.pid}/task"))


def test_a_recording_and_the_text_report_have_the_stalls(lab):
    recording, replayed = lab.folder / "run.db", lab.folder / "replayed.json"
    report, _ = lab.trace(lab.start(build("stalls.c")), "-w", recording, "-f", "handle", *EXACT)
    assert run(PROFTOP, "-r", recording, "-o", replayed).returncode == 0
    assert Report(replayed).data["stalls"] == report.data["stalls"]
    text = run(PROFTOP, "-r", recording).stdout
    stalls, slow_calls = text.split("\nStalls: ")[1].split("\nSlow calls: ")
    began = (report.data["started_unix_ns"] + stall_in(report, "sleeps")["start_ns"]) // 10**9
    [line] = [line for line in stalls.splitlines() if "handle > sleeps > " in line]
    assert time.strftime("%H:%M:%S.", time.localtime(began)) in line
    assert "in sleeps" not in slow_calls
    trees = run("sqlite3", recording, "SELECT sum(cpu_ns + wait_ns) FROM stall_times").stdout
    assert int(trees) == sum(stall["duration_ns"] for stall in report.data["stalls"])
