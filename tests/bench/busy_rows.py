"""How soon the busy rows of real servers get calls and percentiles, given only a PID."""

import math
from contextlib import closing
from functools import partial
from typing import Callable, Iterator, NamedTuple

from servers import Nginx, Postgres, Redis, Settings
from support import PROFTOP, Lab, Report, Row, run
from verdicts import Line, at_least, at_most
from workloads import busy_postgres, busy_redis

SECONDS = 60
LEADING_ROWS = 20
BUSY_SHARE = 0.03
BUDGET = 5  # percent
SHORTEST_TIMED_NS = 3000


class Server(NamedTuple):
    start: Callable[[Lab, Settings], int]
    loop: str  # this function and its callers never return
    most_own_percent: float = 2.5


def start_redis(pipeline: int, lab: Lab, env: Settings) -> int:
    return busy_redis(Redis(lab, env=env), pipeline).pid


def start_postgres(backends: int, lab: Lab, env: Settings) -> int:
    return busy_postgres(Postgres(lab, env=env), backends).pid


def start_nginx(lab: Lab, env: Settings) -> int:
    nginx = Nginx(lab, 1, env)
    nginx.load()
    return nginx.workers().pop()


SERVERS = {
    "redis -P 1": Server(partial(start_redis, 1), "aeMain"),
    "redis -P 16": Server(partial(start_redis, 16), "aeMain"),
    "postgres, 2 backends": Server(partial(start_postgres, 2), "PostgresMain"),
    "postgres, 50 backends": Server(partial(start_postgres, 50), "PostgresMain", 3.5),
    "nginx": Server(start_nginx, "ngx_spawn_process"),
}


def ending_rows(report: Report, loop: str) -> list[Row]:
    """The functions whose calls end, by their CPU time."""
    endless = {name for node in report.nodes(loop) for name in node["path"]}
    # nginx's loop has no name, and is all that the function above calls.
    endless |= {child["name"] for node in report.nodes(loop) for child in node["children"]
                if child["cpu_ns"] > 0.99 * report.total("cpu_ns")}
    return sorted((row for row in report.operators
                   if row["kind"] == "function" and row["name"] not in endless),
                  key=lambda row: -int(row["cpu_ns"]))


def has_percentile(row: Row, name: str) -> bool:
    """A bound will do for a row whose calls are too short to time."""
    length = min(row[key] or math.inf for key in ("p50_ns", "p50_at_most_ns", "mean_estimate_ns"))
    return row[f"{name}_ns"] is not None or (
        row[f"{name}_at_most_ns"] is not None and length <= SHORTEST_TIMED_NS)


def judge_server(lab: Lab, label: str, server: Server) -> Iterator[Line]:
    recording = lab.report_path().with_suffix(".db")
    whole = lab.attach(server.start(lab, None), "--children", "-T", SECONDS,
                       "-w", recording).report()
    rows = ending_rows(whole, server.loop)
    leading = [row["name"] for row in rows[:LEADING_ROWS]]
    busy = [row["name"] for row in rows if row["cpu_ns"] >= BUSY_SHARE * whole.total("cpu_ns")]

    def read(start: int, end: int) -> Report:
        path = lab.report_path()
        run(PROFTOP, "-r", recording, "--from", f"{start}s", "--to", f"{end}s", "-o",
            path).check_returncode()
        return Report(path)

    def count(names: list[str], seconds: int, has_figure: Callable[[Row], bool]) -> int:
        report = read(0, seconds)
        return sum(any(map(has_figure, report.all(name))) for name in names)

    def has_any_p99(row: Row) -> bool:
        return bool(row["p99_ns"] or row["p99_at_most_ns"])

    for name, seconds in (("p50", 5), ("p99", 20)):
        yield at_least(f"{label}: of {LEADING_ROWS} leading rows, a {name} within {seconds} s on",
                       count(leading, seconds, lambda row: has_percentile(row, name)), 18, "{}")
    yield (f"{label}: a p99 or any bound on it, on {count(leading, 20, has_any_p99)} of those "
           f"within 20 s, and on {count(busy, SECONDS, has_any_p99)} busy rows within {SECONDS} s")
    yield at_least(f"{label}: of {len(busy)} busy rows, calls within 10 s on",
                   count(busy, 10, lambda row: row["calls_estimate"] is not None) / len(busy),
                   0.85, "{:.0%}")
    yield at_least(f"{label}: of those, percentiles within {SECONDS} s on",
                   count(busy, SECONDS, lambda row: has_percentile(row, "p99")) / len(busy),
                   0.9, "{:.0%}")
    yield at_most(f"{label}: proftop's own CPU time is",
                  100 * whole.data["own_cpu_ns"] / whole.data["elapsed_ns"],
                  server.most_own_percent, "{:.1f}%")
    yield at_most(f"{label}: after 2 s, the most overhead in any second is",
                  max(read(second, second + 1).data["target_overhead_percent"]
                      for second in range(2, SECONDS)), BUDGET, "{:.1f}%")


def measure_of(name: str, *labels: str) -> Callable[[Lab, int], Iterator[Line]]:
    def measure(lab: Lab, _rounds: int) -> Iterator[Line]:
        for label in labels:
            folder = lab.report_path().with_suffix("")
            folder.mkdir()
            with closing(Lab(folder)) as own:
                yield from judge_server(own, label, SERVERS[label])

    measure.__name__ = name
    return measure


MEASURES = [measure_of(f"rows_{name}", *(label for label in SERVERS if label.startswith(name)))
            for name in ("redis", "postgres", "nginx")]
