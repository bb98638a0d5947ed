"""
Measures a workload's speed against an identical twin.

A shared machine's speed swings by a tenth within a second, which hides a cost of a few percent
from any comparison of one spell with the next. So the twins take turns on the same CPUs, a few
milliseconds each, and both meet the same swings. The twin has real-time priority, or the CPU
time that a tracer takes for itself would slow both, and cancel out.
"""

import os
import random
import signal
import time
from contextlib import contextmanager
from typing import Iterator, NamedTuple

from workloads import Workload

# The mean lengths of a turn. The traced one runs most of the time, as it would by itself.
TRACED_TURN = 0.012
TWIN_TURN = 0.004


@contextmanager
def punctual() -> Iterator[None]:
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(2))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def give_turn(workload: Workload, mean: float) -> float:
    """Its length is random, so that no timer can keep step with the turns."""
    start = time.monotonic()
    os.kill(workload.driver, signal.SIGCONT)
    time.sleep(mean * random.uniform(0.5, 1.5))
    os.kill(workload.driver, signal.SIGSTOP)
    return time.monotonic() - start


class Speed(NamedTuple):
    """The traced one's work over its twin's, for each second of two clocks."""

    wall: float
    cpu: float


class Twins:
    def __init__(self, traced: Workload, twin: Workload) -> None:
        self.traced, self.twin = traced.pin(), twin.pin()
        os.kill(twin.driver, signal.SIGSTOP)
        for tid, _ in twin.threads():
            os.sched_setscheduler(tid, os.SCHED_FIFO, os.sched_param(1))

    def progress(self) -> list[float]:
        return [figure for workload in (self.traced, self.twin)
                for figure in (workload.count(), workload.cpu_time())]

    def speed(self, seconds: float) -> Speed:
        """The traced one runs on alone afterwards."""
        os.kill(self.traced.driver, signal.SIGSTOP)
        start = self.progress()
        took = twin_took = 0.0
        with punctual():
            while took + twin_took < seconds:
                took += give_turn(self.traced, TRACED_TURN)
                twin_took += give_turn(self.twin, TWIN_TURN)
        work, cpu, twin_work, twin_cpu = (now - then for now, then in zip(self.progress(), start))
        os.kill(self.traced.driver, signal.SIGCONT)
        return Speed(work / twin_work * twin_took / took, work / twin_work * twin_cpu / cpu)
