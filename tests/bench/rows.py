"""The workloads whose speed is measured."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable, Optional

from servers import Postgres, Redis
from support import ROOT, Lab, children_of, source_of
from workloads import Workload, busy_backend, busy_postgres, busy_redis, counting, service

LOADS = ROOT / "build" / "tests" / "bench" / "loads"


@dataclass
class Row:
    start: Callable[[Lab], Workload]
    function: Optional[str]  # for the peers that time one function
    # A client that waits for each answer would measure how long an idle CPU takes to wake.
    shares_cpu: bool = False
    is_paced: bool = False  # it sleeps between requests, so only its CPU time can tell
    is_python: bool = False

    def pin(self, workload: Workload, is_real_time: bool = False) -> None:
        cpus = sorted(os.sched_getaffinity(0))
        places = {workload.driver: cpus[-1 if self.shares_cpu else 0], workload.pid: cpus[-1]}
        if workload.is_family:
            places.update(dict.fromkeys(children_of(workload.pid), cpus[-1]))
        for pid, cpu in places.items():
            with suppress(FileNotFoundError, ProcessLookupError):  # a child may have ended
                for tid in map(int, os.listdir(f"/proc/{pid}/task")):
                    os.sched_setaffinity(tid, {cpu})
                    if is_real_time:
                        os.sched_setscheduler(tid, os.SCHED_FIFO, os.sched_param(1))


def python_row(load: str, function: str = "PyDict_SetItem") -> Row:
    return Row(lambda lab: counting(lab, "/usr/bin/python3", source_of("python_loads.py"), load),
               function, is_python=True)


ROWS = {
    "redis": Row(lambda lab: busy_redis(Redis(lab)), "setCommand"),
    "redis-unpipelined": Row(lambda lab: busy_redis(Redis(lab), 1), "setCommand"),
    "postgres": Row(lambda lab: busy_backend(Postgres(lab)), "heap_insert", shares_cpu=True),
    "postgres-connecting": Row(lambda lab: busy_postgres(Postgres(lab), 1, "-C"), None,
                               shares_cpu=True),
    "postgres-50": Row(lambda lab: busy_postgres(Postgres(lab), 50), None, shares_cpu=True),
    "python3": python_row("json"),
    "python-puzzles": python_row("puzzles", "PyObject_Hash"),
    "django": python_row("django"),
    "switching": Row(lambda lab: service(lab, "switching"), "serve"),
    "fork-per-job": Row(lambda lab: service(lab, "fork_per_job"), None),
    "thread-pool": Row(lambda lab: service(lab, "pool", 300), "serve", is_paced=True),
    "shifting": Row(lambda lab: counting(lab, LOADS, "shifting"), None),
}
TINY = Row(lambda lab: counting(lab, LOADS, "tiny"), "tiny")
