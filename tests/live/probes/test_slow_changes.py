"""A bystander that keeps its memory map locked makes every change of a probe wait."""

import os
import shutil
import time
from pathlib import Path

import pytest

from support import Attached, breakpoints, build, wait_until

NOTICEABLE_SECONDS = 0.3


def waits_for_a_lock(pid):
    return any("uprobe" in (task / "stack").read_text() and
               (task / "stat").read_text().rsplit(") ")[-1][0] == "D"
               for task in Path(f"/proc/{pid}/task").iterdir())


@pytest.mark.full
def test_no_probe_that_can_wait_goes_into_a_file_that_is_slow_to_change(lab):
    """The program is static, so that its lock holds up nobody else's probes."""
    program = shutil.copy(build("map_lock.c", "-static"), lab.folder)
    target = lab.start(program)
    bystander = lab.start("taskset", "-c", min(os.sched_getaffinity(0)), program)
    bystander.go()
    bystander.expect("locking")
    wait_until(lambda: is_locked(bystander.pid), "the lock")
    proftop = Attached(target.pid, [], lab.report_path())
    lab.children.append(proftop)
    wait_until(lambda: waits_for_a_lock(proftop.pid), "proftop to meet the lock")
    time.sleep(NOTICEABLE_SECONDS)
    bystander.finish()
    proftop.expect("proftop: a process that maps map_lock keeps its memory map locked")
    assert breakpoints(target.pid, "map_lock") == 0
    assert proftop.stop().nodes("main")


def is_locked(pid):
    """One of its threads is in mprotect(), which has taken the lock by the time it is preempted."""
    return any("change_protection" in (task / "stack").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())
