"""How true the figures are where cost is not the question. Each measure yields lines."""

import os
import random
import signal
import time
from typing import Iterator

from intervals import describe_mean
from rows import LOADS
from servers import Redis
from support import Lab, build
from tracers import proftop
from workloads import busy_redis, counting, resident_megabytes, service

STALL_TRIES = 20


def idle_threads(lab: Lab, _rounds: int) -> Iterator[str]:
    for mode, count in (("thread_per_task", 15), ("sleepers", 1000)):
        workload = service(lab, mode, count)
        with proftop()(lab, workload, None) as figures:
            time.sleep(5)
        os.kill(workload.pid, signal.SIGSTOP)
        yield f"{mode}: " + ", ".join(f"{name} {value:.3g}" for name, value in figures.items())


def mix(lab: Lab, _rounds: int) -> Iterator[str]:
    report, truth = lab.trace(lab.start(build("known_mix.c"), "mix"))
    whole = sum(truth[name] for name in truth if name.startswith("ns_"))
    yield ", ".join(f"{name} {report[name]['total_ns'] / whole:.1%} for "
                    f"{truth[f'ns_{name}'] / whole:.1%}"
                    for name in ("compute", "wait_briefly", "wait_long"))


def stalls(lab: Lab, _rounds: int) -> Iterator[str]:
    """One that sleeps and one that computes in each run, of 50 to 250 ms."""
    redis = Redis(lab)
    busy_redis(redis)
    errors = []
    for _ in range(STALL_TRIES // 2):
        tracer = lab.attach(redis.pid)
        time.sleep(0.5)
        redis.ask("debug", "sleep", random.uniform(0.05, 0.25))
        redis.ask("eval", "local function now() local t = redis.call('time') "
                  "return t[1] + t[2] / 1e6 end local stop = now() + ARGV[1] "
                  "while now() < stop do for i = 1, 1e4 do end end", 0, random.uniform(0.05, 0.25))
        report = tracer.stop()
        for command, function in (("debug", "debugCommand"), ("eval", "evalGenericCommand")):
            truth = redis.slow_log(command)
            shown = sum(row["total_ns"] for row in report.all(function))
            errors.append(abs(shown - truth) / max(truth, 100e6))
    yield (f"{sum(error <= 0.15 for error in errors)} of {len(errors)} within 15% or 15 ms of "
           f"SLOWLOG; the worst is off by {max(errors):.0%} of its length or of 100 ms")


def false_stalls(lab: Lab, _rounds: int) -> Iterator[str]:
    """One in a call did not happen unless SLOWLOG has it. One in the run queue is the kernel's."""
    redis = Redis(lab)
    for name, pipeline, seconds in (("idle", 0, 10), ("steady load", 16, 60)):
        if pipeline:
            busy_redis(redis, pipeline)
        redis.ask("slowlog", "reset")
        report = lab.attach(redis.pid, "-T", seconds).report()
        listed = report.data["stalls"]
        queued = sum(2 * stall["runqueue_ns"] > stall["duration_ns"] for stall in listed)
        yield (f"{name} for {seconds} s: {len(listed) - queued} in calls, for "
               f"{redis.ask('slowlog', 'len')} in SLOWLOG, and {queued} in the run queue")


def bystander(lab: Lab, rounds: int) -> Iterator[str]:
    """
    It forks and maps the C library, in which the target has probes. Its CPU time is taken against
    a loop between its operations that is too short for most interrupts to hit.
    """
    target = counting(lab, "/usr/bin/python3", "-c", "import os, re\nprint('ready', flush=True)\n"
                      "while True: os.listdir('/usr/bin'), sorted(map(str, range(999)))")
    other = lab.start(LOADS, "bystander")
    os.sched_setaffinity(other.pid, {min(os.sched_getaffinity(0))})

    def cost() -> float:
        other.go()
        return float(other.expect("cost").split()[1])

    ratios, before = [], cost()
    for _ in range(4 * rounds):
        with proftop()(lab, target, None):
            traced = cost()
        after = cost()
        ratios.append(2 * traced / (before + after))
        before = after
    yield f"CPU per operation {describe_mean(ratios)} of that with no proftop"


def many_threads(lab: Lab, _rounds: int) -> Iterator[str]:
    for mode, count, step in (("sleepers", 2000, 10_000), ("thread_per_task", 0, 100_000)):
        workload = service(lab, mode, count)
        tracer = lab.attach(workload.pid)
        sizes = []
        for _ in range(3):
            workload.work(step)
            sizes.append(f"{resident_megabytes(tracer.pid):.1f}")
        descriptors = len(os.listdir(f"/proc/{tracer.pid}/fd"))
        tracer.stop()
        os.kill(workload.pid, signal.SIGSTOP)
        yield (f"{mode} {count}: {', '.join(sizes)} MB after each {step:,} operations, and "
               f"{descriptors} descriptors")


MEASURES = [idle_threads, mix, stalls, false_stalls, bystander, many_threads]
