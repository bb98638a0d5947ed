"""The times of a network's layers, beside its own clock."""

import os
from collections import Counter
from pathlib import Path

from exports import read_csv
from support import Lab, functions, source_of

LAYERS = ["normalise", "attend", "widen", "activate"]


def widest_gap(ours: dict[str, int], theirs: dict[str, int]) -> float:
    """Between the layers' shares, in points."""
    return 100 * max(abs(ours[name] / sum(ours.values()) - theirs[name] / sum(theirs.values()))
                     for name in LAYERS)


def compare_layers(lab: Lab, python: Path, library: str) -> tuple[float, list[float]]:
    """Returns the widest gap in the table of operators, and that in each whole interval."""
    columns = lab.folder / "history.csv"
    target = lab.start(python, source_of("python_layers.py"), library, 16,
                       env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
    proftop = lab.attach(target.pid, *functions(*(f"{name}@python_layers" for name in LAYERS)),
                         "-d", "4s", "-o", columns)
    calls = [(name, int(start), int(ns))
             for name, start, ns in map(str.split, target.finish().splitlines()[1:])]
    report = proftop.report()

    def clock_between(start: float, end: float) -> dict[str, int]:
        times: Counter[str] = Counter()
        for name, began, ns in calls:
            times[name] += ns * (start <= began - report.data["started_unix_ns"] < end)
        return times

    table = {name: report[name]["named_self_ns"] for name in LAYERS}
    return widest_gap(table, clock_between(0, float("inf"))), [
        widest_gap({name: int(row[f"{name}:total_ns"]) for name in LAYERS},
                   clock_between(start := int(row["start_ns"]), start + int(row["length_ns"])))
        for row in read_csv(columns)[:-1]]
