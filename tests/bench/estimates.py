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
WORKERS = ("tiny", "small", "large")
LOADS = [("steady", 10), ("step", 10), ("phases", 1), ("phases", 10), ("phases", 100)]


def judge(report: Report, name: str, truth: float) -> str:
    row = report[name]
    if row["calls_estimate"] is None:
        return f"{name} none"
    return f"{name} {row['calls_estimate'] / truth:.2f} +-{row['calls_error'] or 0:.2f}"


def judge_mean(report: Report, name: str, truth_ns: float) -> str:
    return f"mean {(report[name]['mean_estimate_ns'] or 0) / truth_ns:.2f}"


def describe_coverage(report: Report) -> str:
    figures = judge_accuracy(report, 1)
    return (f"{figures['with calls']} of {figures['busy rows']} busy rows have calls, "
            f"overhead shown {report.data['target_overhead_percent']:.1f}%")


def estimates_redis(lab: Lab, _rounds: int) -> Iterator[str]:
    redis = Redis(lab)
    for pipeline in (1, 16, 64):
        workload = busy_redis(redis, pipeline)
        tracer = lab.attach(workload.pid)
        start, before = workload.progress(), redis.statistics("set")["usec"]
        time.sleep(SECONDS)
        done = workload.progress().since(start).operations
        mean_ns = 1000 * (redis.statistics("set")["usec"] - before) / done
        report = tracer.stop()
        os.kill(workload.driver, signal.SIGKILL)
        yield (f"-P {pipeline}: {judge(report, 'setCommand', done)}, "
               f"{judge_mean(report, 'setCommand', mean_ns)}; {describe_coverage(report)}")


def trace_shapes(lab: Lab, mode: str, period: int) -> tuple[Report, dict[str, int]]:
    return lab.trace(lab.start(build("rates.c"), mode, SECONDS * 1000, period))


def estimates_shapes(lab: Lab, _rounds: int) -> Iterator[str]:
    """Functions of 50 ns to 5 us, under a load that is steady, changes tenfold, or is periodic."""
    for mode, period in LOADS:
        report, truth = trace_shapes(lab, mode, period)
        label = f"{mode} of {period} ms" if mode == "phases" else mode
        yield f"{label}: " + ", ".join(
            f"{judge(report, name, truth[name])} {judge_mean(report, name, truth[f'ns_{name}'])}"
            for name in WORKERS)


def estimates_intervals(lab: Lab, rounds: int) -> Iterator[str]:
    """How often the stated 95% interval holds the truth. A round gives about 30 estimates."""
    misses: list[tuple[float, float]] = []
    for mode, period in LOADS * rounds:
        report, truth = trace_shapes(lab, mode, period)
        misses += [(abs(truth[row["name"]] / row["calls_estimate"] - 1), row["calls_error"])
                   for row in report.operators if row["method"] == "bursts"
                   and row["name"] in truth and row["calls_estimate"]]
    yield (f"of {len(misses)} estimates, {sum(miss <= error for miss, error in misses)} hold the "
           f"truth in their interval, and {sum(miss <= 0.15 for miss, _ in misses)} are within 15%")


def estimates_coverage(lab: Lab, _rounds: int) -> Iterator[str]:
    for name in ("postgres", "python3"):
        workload = ROWS[name].start(lab)
        report = lab.attach(workload.pid, "-T", SECONDS).report()
        os.killpg(workload.driver, signal.SIGSTOP)
        yield f"{name}: {describe_coverage(report)}"


MEASURES = [estimates_redis, estimates_shapes, estimates_intervals, estimates_coverage]
