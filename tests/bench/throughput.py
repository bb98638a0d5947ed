"""What each tracer costs a workload, beside how true proftop's report of the same spell was."""

import time
from collections import defaultdict
from statistics import fmean, median
from typing import Iterator, Sequence

from intervals import describe_mean
from rows import Row
from support import Lab
from tracers import PEERS, PYTHON_PEERS, TRACERS, Figures, judge_time
from twins import Twins
from verdicts import Line, judge

SETTLE_SECONDS = 0.5
PERF_LINGERS = 1.1  # the kernel's hooks in the scheduler outlast a thread's perf event by a second
PEER_ROUNDS = 2
BUDGETS = {"proftop": 0.05, "overhead-1": 0.02}  # the share of its speed that a target may lose
SHOWN_POINTS = 2  # how far the overhead shown may be from that measured


def describe(label: str, spells: list[Figures], is_paced: bool) -> Iterator[Line]:
    """The measured overhead is in the terms of the one shown, so it has proftop's own CPU time."""
    def column(name: str) -> list[float]:
        return [spell[name] for spell in spells]

    speed = "" if is_paced else f"throughput {describe_mean(column('wall'))}, "
    figure = f"{label:12} {speed}CPU per operation {describe_mean(column('cpu'))} of untraced"
    if label not in BUDGETS:
        yield figure
        return
    # The budget is a share of one core at least, and a twin's turns leave part of that idle.
    busy = fmean(column("busy"))
    if is_paced:
        most = 1 + BUDGETS[label] / busy
        yield judge(fmean(column("cpu")) <= most, figure, f"at most {most:.0%}")
    else:
        least = 1 - BUDGETS[label]
        yield judge(fmean(column("wall")) >= least, figure, f"throughput at least {least:.0%}")
    own, shown = fmean(column("own%")), fmean(column("shown%"))
    measured = (100 - 100 / fmean(column("cpu"))) * busy + own
    yield judge(abs(shown - measured) <= SHOWN_POINTS,
                f"{label:12} overhead shown {shown:.1f}%, measured {measured:.1f}% "
                f"({own:.1f}% is proftop's own)", f"within {SHOWN_POINTS} points")
    medians = {name: median(column(name)) for name in spells[0]
               if name not in ("wall", "cpu", "own%", "shown%", "busy")}
    if label == "proftop":
        yield from judge_time(f"{label:12}", medians)
    yield f"{label:12} " + ", ".join(f"{name} {value:.3g}" for name, value in medians.items())


def compare(lab: Lab, row: Row, labels: Sequence[str], rounds: int,
            seconds: float) -> Iterator[Line]:
    """Each traced spell is set against the untraced spells just before and after it."""
    spells: dict[str, list[Figures]] = defaultdict(list)
    twins = Twins(lab, row)
    twins.speed(SETTLE_SECONDS)
    before = twins.speed(seconds / 3)
    for done in range(rounds):
        for label in labels:
            if label in PEERS and (done >= PEER_ROUNDS or (label != "perf" and not row.function)):
                continue
            if label in PYTHON_PEERS and not row.is_python:
                continue
            with TRACERS[label](lab, twins.traced, row.function) as figures:
                traced = twins.speed(seconds)
            time.sleep(PERF_LINGERS if label == "perf" else 0)
            after = twins.speed(seconds / 3)
            spells[label].append({**figures, "wall": 2 * traced.wall / (before.wall + after.wall),
                                  "cpu": (before.cpu + after.cpu) / 2 / traced.cpu})
            before = after
    for label, values in spells.items():
        yield from describe(label, values, row.is_paced)
