"""Estimated calls against the targets' own counts, given only a PID. Each measure yields lines."""

import os
import signal
import time
from typing import Iterator

from rows import ROWS
from servers import Redis
from support import Lab, Report, build, truth_of
from tracers import judge_accuracy
from verdicts import Line, Verdict, at_most, judge, near_truth
from workloads import busy_redis

SECONDS = 10
WORKERS = ("tiny", "small", "large")
LOADS = [("steady", 10), ("step", 10), ("phases", 1), ("phases", 10), ("phases", 100)]


def judge_estimates(label: str, report: Report, name: str, calls: float,
                    mean_ns: float) -> Iterator[Verdict]:
    row = report[name]
    yield near_truth(f"{label}: the count of {name}, stated as +-{row['calls_error'] or 0:.0%},",
                     row["calls_estimate"], calls, 0.15)
    yield near_truth(f"{label}: the mean of {name}", row["mean_estimate_ns"], mean_ns, 0.2)


def judge_coverage(label: str, report: Report) -> Verdict:
    figures = judge_accuracy(report, 1)
    return judge(figures["with calls"] >= 0.9 * figures["busy rows"] > 0,
                 f"{label}: {figures['with calls']} of {figures['busy rows']} busy rows have "
                 f"calls, overhead shown {report.data['target_overhead_percent']:.1f}%",
                 "nine rows in ten")


def estimates_redis(lab: Lab, _rounds: int) -> Iterator[Line]:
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
        yield from judge_estimates(f"-P {pipeline}", report, "setCommand", done, mean_ns)
        yield judge_coverage(f"-P {pipeline}", report)


def trace_shapes(lab: Lab, mode: str, period: int) -> tuple[Report, dict[str, int]]:
    return lab.trace(lab.start(build("rates.c"), mode, SECONDS * 1000, period))


def estimates_shapes(lab: Lab, _rounds: int) -> Iterator[Line]:
    """Functions of 50 ns to 5 us, under a load that is steady, changes tenfold, or is periodic."""
    for mode, period in LOADS:
        report, truth = trace_shapes(lab, mode, period)
        label = f"{mode} of {period} ms" if mode == "phases" else mode
        for name in WORKERS:
            yield from judge_estimates(label, report, name, truth[name], truth[f"ns_{name}"])


def count_lookups(redis: Redis) -> int:
    return int(redis.ask("info", "stats").split("keyspace_hits:")[1].split()[0])


def estimates_mget(lab: Lab, _rounds: int) -> Iterator[Line]:
    """Large MGETs take a tenth of the time, and make most of the lookups."""
    redis = Redis(lab)
    redis.ask("set", "key", "value")
    redis.benchmark("-n", 2_000_000_000, "-c", 4, "get", "key")
    tracer = lab.attach(redis.pid)
    before = count_lookups(redis)
    for _ in range(SECONDS):
        redis.benchmark("-n", 1000, "-c", 1, "mget", *["key"] * 1000).finish()
        time.sleep(0.8)
    lookups = count_lookups(redis) - before
    row = tracer.stop()["lookupKey"]
    if row["calls_estimate"] is not None:
        yield near_truth("the count of lookupKey", row["calls_estimate"], lookups, 0.25)
    else:
        yield at_most("lookupKey has no count, and a bound of",
                      (row["calls_at_least"] or 0) / lookups, 1, "{:.2f} of the truth")


def estimates_python(lab: Lab, _rounds: int) -> Iterator[Line]:
    workload = ROWS["python3"].start(lab)
    yield judge_coverage("python3", lab.attach(workload.pid, "-T", SECONDS).report())


def own_handlers(lab: Lab, _rounds: int) -> Iterator[Line]:
    """Go handlers that mostly wait, with nothing but the PID, against their own clocks."""
    for rate in (5, 15, 50):
        target = lab.start(build("routes.go"), rate)
        report = lab.attach(target.pid, "-T", 10).report()
        for name, truth in truth_of(target.finish()).items():
            if name.startswith("ns_"):
                row = report[f"main.{name[3:]}"]
                yield near_truth(f"at {rate} a second, of {row['calls']} calls of {name[3:]} the "
                                 "median", row["p50_ns"], truth, 0.15)


MEASURES = [estimates_redis, estimates_shapes, estimates_mget, estimates_python, own_handlers]
