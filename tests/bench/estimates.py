"""Estimated calls against the targets' own counts, given only a PID. Each measure yields lines."""

import os
import signal
import time
from typing import Iterator

from rows import ROWS
from servers import Redis
from support import Lab, Report, build
from tracers import judge_accuracy
from workloads import busy_redis

SECONDS = 10
HOT = ("tiny", "small", "large", "first_request")
LOADS = [("steady", 10), ("step", 10), ("phases", 1), ("phases", 10), ("phases", 100)]


def judge(report: Report, name: str, truth: float) -> str:
    row = report[name]
    if row["calls_estimate"] is None:
        return f"{name} none"
    return f"{name} {row['calls_estimate'] / truth:.2f} +-{row['calls_error'] or 0:.2f}"


def describe_coverage(report: Report) -> str:
    figures = judge_accuracy(report, 1)
    return (f"{figures['with calls']} of {figures['busy rows']} busy rows have calls, "
            f"overhead shown {report.data['target_overhead_percent']:.1f}%")


def estimates_redis(lab: Lab, _rounds: int) -> Iterator[str]:
    redis = Redis(lab)
    for pipeline in (1, 16, 64):
        workload = busy_redis(redis, pipeline)
        tracer = lab.attach(workload.pid)
        start = workload.progress()
        time.sleep(SECONDS)
        done = workload.progress().since(start).operations
        report = tracer.stop()
        os.kill(workload.driver, signal.SIGKILL)
        yield f"-P {pipeline}: {judge(report, 'setCommand', done)}; {describe_coverage(report)}"


def estimates_shapes(lab: Lab, _rounds: int) -> Iterator[str]:
    """Functions of 50 ns to 5 us, under a load that is steady, changes tenfold, or is periodic."""
    for mode, period in LOADS:
        report, truth = lab.trace(lab.start(build("rates.c"), mode, SECONDS * 1000, period))
        label = f"{mode} of {period} ms" if mode == "phases" else mode
        yield f"{label}: " + ", ".join(judge(report, name, truth[name]) for name in HOT)


def estimates_coverage(lab: Lab, _rounds: int) -> Iterator[str]:
    for name in ("postgres", "python3"):
        workload = ROWS[name].start(lab)
        report = lab.attach(workload.pid, "-T", SECONDS).report()
        os.killpg(workload.driver, signal.SIGSTOP)
        yield f"{name}: {describe_coverage(report)}"


MEASURES = [estimates_redis, estimates_shapes, estimates_coverage]
