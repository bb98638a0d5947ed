"""Figures and costs beside other processes that get in the way of probes."""

import shutil
import time

from debuggers import TINY, Gdb
from support import build

BUDGET = 5


def test_the_budget_holds_and_quitting_is_quick_beside_a_locked_memory_map(lab):
    program = shutil.copy(build("flood.c", "-static"), lab.folder)
    lab.start(build("populating.c", "-static"), program)
    proftop = lab.attach(lab.start(program).pid)
    time.sleep(10)
    asked_at = time.monotonic()
    report = proftop.stop()
    assert time.monotonic() - asked_at < 1
    assert report.data["target_overhead_percent"] < BUDGET


def test_sampling_goes_on_under_a_debugger(lab):
    target = lab.start(build("flood.c"), "slow")
    Gdb(lab, target.pid)
    assert lab.attach(target.pid, *TINY, "-T", "0.3").report()["run_slowly"]["total_ns"] > 0.2e9
