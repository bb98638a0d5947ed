"""Made-up recordings of tests/programs/service.c, in format 1, which will never change."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from exports import VERSION_1

INTERVALS = 45
INTERVAL_NS = 100_000_000
IDLE_THREADS = (2, 3, 4)
REQUEST_BYTES = 100
NOISE = 0.05  # the most by which a step's time in one interval differs from its usual time
STEPS = ("parse", "lookup", "render")
TRACED = ("handle_request", *STEPS)
PATHS = [("main",), ("main", "handle_request"),
         *(("main", "handle_request", step, *more) for step in STEPS for more in ((), ("work",))),
         ("wait_for_ever",)]
NODES = {path: number for number, path in enumerate([(), *PATHS])}
# Lower IDs are those of the rows in brackets.
FUNCTIONS = {name: number for number, name in enumerate(sorted({path[-1] for path in PATHS}), 100)}


def insert(database: sqlite3.Connection, table: str, *values: object) -> None:
    database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + leb128(number // 128)


def add_calls(database: sqlite3.Connection, interval: int, path: tuple[str, ...], calls: int,
              ns: int) -> None:
    """All take the same time, so the histogram has one bucket. proftop(5) has its layout."""
    shift = ns.bit_length() - 6
    histogram = leb128(32 * shift + (ns >> shift)) + leb128(calls)
    insert(database, "calls", interval, NODES[path], 1, calls, calls, 0, 0, 0, 0, calls * ns, 0,
           calls * ns, ns, ns, histogram)


def add_interval(database: sqlite3.Connection, interval: int, steps_ns: dict[str, int]) -> None:
    """The server is saturated: slower steps make for fewer requests."""
    request, request_ns = ("main", "handle_request"), sum(steps_ns.values())
    calls = INTERVAL_NS // request_ns
    insert(database, "intervals", interval, interval * INTERVAL_NS, INTERVAL_NS, 8 * calls, 0,
           calls * request_ns, 0, 1 + len(IDLE_THREADS))
    add_calls(database, interval, request, calls, request_ns)
    insert(database, "counts", interval, NODES[request], 1, 0, calls * REQUEST_BYTES, 0)
    for step, ns in steps_ns.items():
        add_calls(database, interval, (*request, step), calls, ns)
        insert(database, "times", interval, NODES[(*request, step, "work")], 1, calls * ns, 0)
    for thread in IDLE_THREADS:
        insert(database, "times", interval, NODES[("wait_for_ever",)], thread, 0, INTERVAL_NS)


def add_definitions(database: sqlite3.Connection, program: str) -> None:
    database.execute("UPDATE run SET command = ?, program = ?", (program, program))
    insert(database, "counters", 0, "bytes")
    for name, number in FUNCTIONS.items():
        insert(database, "functions", number, "function", name, name, program, name, 64 * number,
               0, 0)
    for name in TRACED:
        insert(database, "changes", 0, FUNCTIONS[name], "traced", 0, True, None)
    for path in PATHS:
        insert(database, "nodes", NODES[path], NODES[path[:-1]], FUNCTIONS[path[-1]])
    for thread in (1, *IDLE_THREADS):
        insert(database, "threads", thread, 1000 + thread, program)


def write_service(path: Path, seed: int, program: str = "service", render_us: int = 300,
                  lookup_doubles_at: int = INTERVALS) -> Path:
    chance = random.Random(seed)
    shutil.copyfile(VERSION_1, path)
    with closing(sqlite3.connect(path)) as database, database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE name != 'run'").fetchall()
        for table, in tables:
            database.execute(f"DELETE FROM {table}")
        add_definitions(database, program)
        for interval in range(INTERVALS):
            usual_us = (300, 400 if interval < lookup_doubles_at else 800, render_us)
            add_interval(database, interval, {
                step: round(1000 * us * chance.uniform(1 - NOISE, 1 + NOISE))
                for step, us in zip(STEPS, usual_us)})
    return path
