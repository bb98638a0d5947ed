"""Measures proftop against its targets and its peers. Run it with `make bench`."""

import argparse
import signal
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median, stdev
from typing import Iterator

import figures
from support import Lab
from tracers import find_tracers
from twins import Speed, Twins
from workloads import WORKLOADS

SETTLE_SECONDS = 1.0
START_SHARE = 0.4  # of a traced spell: its start is its dearest part, and is also given alone
PERF_LINGERS = 1.1  # the kernel's hooks in the scheduler outlast the last perf event by a second


@contextmanager
def new_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        try:
            yield lab
        finally:
            lab.close()


def traced_spell(twins: Twins, seconds: float) -> tuple[Speed, Speed]:
    """The speed at its start, and over the whole of it."""
    start, rest = twins.speed(seconds * START_SHARE), twins.speed(seconds * (1 - START_SHARE))
    return start, Speed(*(a * START_SHARE + b * (1 - START_SHARE) for a, b in zip(start, rest)))


def describe_median(values: list[float]) -> str:
    """With its standard error, which is a quarter more than a mean's."""
    if len(values) < 2:
        return f"{values[0]:6.1%}"
    return f"{median(values):6.1%} +-{125 * stdev(values) / len(values) ** 0.5:.1f}"


def compare_throughput(name: str, options: argparse.Namespace) -> None:
    """
    Each traced spell is set against the untraced spells just before and after it. The measured
    overhead is in the terms of the one shown: the share of the target's CPU time that is lost.
    """
    tracers = find_tracers(options.tracers)
    ratios: dict[str, list[float]] = defaultdict(list)
    notes: dict[str, list[dict[str, float]]] = defaultdict(list)
    with new_lab() as lab:
        twins = Twins(WORKLOADS[name](lab), WORKLOADS[name](lab))
        twins.speed(SETTLE_SECONDS)
        before = twins.speed(options.seconds / 2)
        for _ in range(options.rounds):
            for label, tracer in tracers.items():
                with tracer(lab, twins.traced) as own:
                    start, traced = traced_spell(twins, options.seconds)
                time.sleep(0 if label == "none" else PERF_LINGERS)
                after = twins.speed(options.seconds / 2)
                ratios[label].append(2 * traced.wall / (before.wall + after.wall))
                own["start%"] = 200 * start.wall / (before.wall + after.wall)
                own["measured%"] = 100 - 200 * traced.cpu / (before.cpu + after.cpu)
                notes[label].append(own)
                before = after
    for label, values in ratios.items():
        more = "".join(f"  {key} {round(median(own[key] for own in notes[label]), 1):g}"
                       for key in notes[label][0])
        print(f"{name:18} {label:12} {describe_median(values)} of untraced{more}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*WORKLOADS, *figures.MEASURES]
    parser.add_argument("measures", nargs="*", default=known, help=" ".join(known))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--tracers", type=lambda text: text.split(","))
    options = parser.parse_args()
    # A background job ignores SIGINT, and so would the tracers, which are stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in options.measures:
        if name in WORKLOADS:
            compare_throughput(name, options)
        elif name in figures.MEASURES:
            with new_lab() as lab:
                for line in figures.MEASURES[name](lab, options.rounds):
                    print(f"{name:18} {line}", flush=True)
        else:
            parser.error(f"there is no measure '{name}'; choose from: {' '.join(known)}")


if __name__ == "__main__":
    main()
