"""What grows with the size of a recording, and with the length of a run. Each yields lines."""

import os
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Iterator, NamedTuple

from figures import time_key
from made_service import insert, leb128, write_service
from support import PROFTOP, Lab, build, run
from terminal import Terminal
from verdicts import Line, at_most, judge
from workloads import resident_megabytes

SECOND = 1_000_000_000
EXPORTS = ("txt", "json", "csv", "folded", "svg", "pb.gz")
KEYS = [*"Ej>I/f77\n2>3451"]
NEW_FUNCTIONS = """
import sys, time
print("ready", flush=True)
end, number = time.time() + int(sys.argv[1]), 0
while time.time() < end:
    number += 1
    exec(f"def f{number}_0():\\n for _ in range(60000): pass\\n" + "".join(
        f"def f{number}_{k}(): f{number}_{k - 1}()\\n" for k in range(1, 100)) + f"f{number}_99()",
        {})
def lasting():
    while True: pass
lasting()
"""


class Shape(NamedTuple):
    paths: int = 10_000  # a fifth as many functions, and a twentieth of the paths in each interval
    intervals: int = 60
    threads: int = 20


def write_recording(path: Path, shape: Shape, seed: int) -> Path:
    """The seed varies the figures, and the tree stays the same."""
    tree, chance = random.Random(0), random.Random(seed)
    histogram = leb128(32 * 4 + 62) + leb128(10)  # ten calls of 1,000 ns
    write_service(path, seed)
    with closing(sqlite3.connect(path)) as database, database:
        for table in ("functions", "nodes", "threads", "intervals", "changes", "times", "calls",
                      "counts"):
            database.execute(f"DELETE FROM {table}")
        for number in range(100, 100 + shape.paths // 5):
            insert(database, "functions", number, "function", *[f"f{number}"] * 2, "service",
                   f"f{number}", 64 * number, 0, 0)
        nodes: dict[tuple[int, int], None] = {}
        while len(nodes) < shape.paths:
            nodes[tree.randint(0, len(nodes)), 100 + tree.randrange(shape.paths // 5)] = None
        for number, node in enumerate(nodes, 1):
            insert(database, "nodes", number, *node)
        for number in range(1, shape.threads + 1):
            insert(database, "threads", number, 1000 + number, f"worker{number}")
        for interval in range(shape.intervals):
            insert(database, "intervals", interval, interval * SECOND, SECOND, 0, 0, SECOND, 0,
                   shape.threads)
            for number in chance.sample(range(1, shape.paths + 1), shape.paths // 20):
                thread = chance.randint(1, shape.threads)
                insert(database, "times", interval, number, thread, chance.randint(10**4, 10**6), 0)
                if number % 10 == 0:
                    insert(database, "calls", interval, number, thread, 10, 10, 0, 0, 0, 0, 10_000,
                           0, 10_000, 1000, 1000, histogram)
    return path


def time_command(rounds: int, *options: object) -> float:
    times = []
    for _ in range(rounds):
        start = time.monotonic()
        assert (done := run(PROFTOP, "-b", *options)).returncode == 0, done.stderr
        times.append(time.monotonic() - start)
    return min(times)


def time_jobs(lab: Lab, shape: Shape, rounds: int) -> dict[str, float]:
    first, second = (write_recording(lab.folder / f"{seed}.db", shape, seed) for seed in (1, 2))
    times = {f"exporting {ending}": time_command(rounds, "-r", first, "-o",
                                                 lab.folder / f"out.{ending}")
             for ending in EXPORTS}
    times["comparing"] = time_command(rounds, "-r", first, "--diff", second)
    tries = []
    for _ in range(rounds):
        start = time.monotonic()
        terminal = Terminal(lab, PROFTOP, "-r", first)
        terminal.wait_for(r"f\d+")
        tries.append([time.monotonic() - start, *(time_key(terminal, key)[0] for key in KEYS)])
        terminal.quit()
    best = [min(column) for column in zip(*tries)]
    return {"opening": best[0], **times, "the slowest key": max(best[1:])}


def recording_sizes(lab: Lab, rounds: int) -> Iterator[Line]:
    usual = time_jobs(lab, Shape(), rounds)
    for name, size in Shape()._asdict().items():
        for job, seconds in time_jobs(lab, Shape(**{name: 10 * size}), rounds).items():
            yield at_most(f"with {10 * size} {name}, not {size}, {job} takes {seconds * 1e3:.0f} "
                          f"ms, not {usual[job] * 1e3:.0f}:", seconds / usual[job], 10,
                          "{:.1f} times")


def long_runs(lab: Lab, rounds: int) -> Iterator[Line]:
    """Each target makes new things without pause, and then stays in one new function."""
    seconds, places = 24 * rounds, build("odd_places.c")
    library = build("library.c", "-shared", "-fPIC")
    for label, last, command in (
            ("paths", "hot", [places, "new_paths", seconds]),
            ("functions", "lasting", ["/usr/bin/python3", "-c", NEW_FUNCTIONS, seconds]),
            ("libraries", "library_entry", [places, "brief_libraries", library, seconds])):
        target = lab.start(*command, cwd=lab.folder)
        proftop = lab.attach(target.pid, "-T", seconds + 5)
        target.go()
        sizes, files = [], []
        for _ in range(10):
            time.sleep(seconds / 10)
            sizes.append(resident_megabytes(proftop.pid))
            files.append(len(os.listdir(f"/proc/{proftop.pid}/fd")))
        report = proftop.report()
        target.kill()
        yield at_most(f"with endless new {label}, memory:", max(sizes), 300, "{:.0f} MB")
        yield at_most(f"descriptors, from {max(files[:5])} in the first half:", max(files[5:]),
                      1.2 * max(files[:5]), "{:.0f}")
        yield at_most("overhead:", report.data["target_overhead_percent"], 5, "{:.1f}%")
        named_ns = max((row["total_ns"] for row in report.all(last)
                        if not row["module"].startswith("brief")), default=0)
        yield judge(named_ns > SECOND, f"the last function has {named_ns / SECOND:.1f} s",
                    "named")


MEASURES = [recording_sizes, long_runs]
