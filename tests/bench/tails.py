"""What bursts add to the latency of single requests, which throughput does not show."""

import os
import time
from collections import defaultdict
from statistics import median
from typing import Iterator

from servers import Redis
from support import Lab, build, truth_of
from throughput import PERF_LINGERS
from tracers import TRACERS
from verdicts import Line, at_most
from workloads import Workload

SECONDS = 5
# A tracer's start takes a core, and whatever shares that core waits for milliseconds at a time.
STARTING_SECONDS = 1


def measure_latencies(lab: Lab, rounds: int, rate: int, depth: int) -> dict[str, dict[str, float]]:
    """By tracer, the median of each percentile over the rounds, in microseconds."""
    socket, cpu = lab.report_path().with_suffix(".socket"), {max(os.sched_getaffinity(0))}
    redis = Redis(lab, "--unixsocket", socket)
    workload = Workload(redis.pid, redis.pid, lambda: 0)
    spells: dict[str, list[dict[str, int]]] = defaultdict(list)
    os.sched_setaffinity(redis.pid, cpu)
    for label in ("none", "proftop", "perf") * rounds:
        client = lab.start(build("paced_client.c"), socket, 1000 * SECONDS, rate, depth)
        os.sched_setaffinity(client.pid, cpu)
        with TRACERS[label](lab, workload, None):
            time.sleep(STARTING_SECONDS)
            spells[label].append(truth_of(client.finish()))
        time.sleep(PERF_LINGERS if label == "perf" else 0)
    return {label: {"worst p99.9": max(spell["p99.9"] for spell in values) / 1000,
                    **{name: median(spell[name] for spell in values) / 1000
                       for name in ("p50", "p99", "p99.9")}} for label, values in spells.items()}


def describe(figures: dict[str, dict[str, float]]) -> Iterator[Line]:
    for label, percentiles in figures.items():
        yield f"{label:8} " + ", ".join(f"{name} {us:.0f} us" for name, us in percentiles.items())


def tail_latency(lab: Lab, rounds: int) -> Iterator[Line]:
    """20,000 batches of 16 commands a second, from a client on redis's own CPU."""
    figures = measure_latencies(lab, rounds, 20_000, 16)
    yield from describe(figures)
    yield at_most("p99.9 under proftop is", figures["proftop"]["p99.9"], 300, "{:.0f} us")
    yield at_most("p99 rises by", figures["proftop"]["p99"] - figures["none"]["p99"], 200,
                  "{:.0f} us")


def quiet_latency(lab: Lab, rounds: int) -> Iterator[Line]:
    """200 commands a second."""
    figures = measure_latencies(lab, rounds, 200, 1)
    yield from describe(figures)
    yield at_most("the median rises by", figures["proftop"]["p50"] - figures["none"]["p50"], 20,
                  "{:.0f} us")


MEASURES = [tail_latency, quiet_latency]
