"""Targets that run until they are killed, each with a count of its work and a CPU clock."""

import contextlib
import os
import socket
import struct
import time
from dataclasses import dataclass
from typing import Callable, NamedTuple

from servers import Postgres, Redis
from support import Lab, build, children_of, wait_until


def cpu_seconds(pid: int) -> float:
    """The kernel makes the ID of a process's CPU clock from its PID."""
    return time.clock_gettime(~pid << 3 | 2)


def reaped_cpu_seconds(pid: int) -> float:
    with open(f"/proc/{pid}/stat", encoding="ascii") as file:
        return sum(map(int, file.read().rsplit(")")[-1].split()[13:15])) / os.sysconf("SC_CLK_TCK")


def family_cpu_seconds(pid: int) -> float:
    """With its children's, alive or not. If one ends meanwhile, it counts again."""
    while True:
        children = children_of(pid)
        with contextlib.suppress(OSError):
            seconds = reaped_cpu_seconds(pid) + sum(map(cpu_seconds, [pid, *children]))
            if set(children) <= set(children_of(pid)):
                return seconds


def resident_megabytes(pid: int) -> float:
    with open(f"/proc/{pid}/statm", encoding="ascii") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Progress(NamedTuple):
    operations: float
    cpu_seconds: float  # with those of its children
    seconds: float

    def since(self, before: "Progress") -> "Progress":
        return Progress(*(now - then for now, then in zip(self, before)))

    def cpu_per_operation(self) -> float:
        return self.cpu_seconds / self.operations


@dataclass
class Workload:
    pid: int
    driver: int  # stopping this process group stops the work
    count: Callable[[], int]
    children_seconds: Callable[[], float] = lambda: 0
    is_family: bool = False  # its children do the work, and are to be profiled too

    def progress(self) -> Progress:
        return Progress(self.count(), cpu_seconds(self.pid) + self.children_seconds(),
                        time.monotonic())

    def work(self, operations: int) -> Progress:
        """Waits until it has done this many more."""
        before = self.progress()
        wait_until(lambda: self.count() >= before.operations + operations, "the target's work")
        return self.progress().since(before)


def counting(lab: Lab, *command: object) -> Workload:
    """For a program whose last argument is a file, in which it keeps what services.c does."""
    path = lab.report_path().with_suffix(".progress")
    path.write_bytes(bytes(16))
    child = lab.start(*command, path, process_group=0)
    return Workload(child.pid, child.pid, lambda: int(struct.unpack("qq", path.read_bytes())[0]),
                    lambda: int(struct.unpack("qq", path.read_bytes())[1]) / 1e9)


def service(lab: Lab, mode: str, count: int = 0) -> Workload:
    return counting(lab, build("services.c"), mode, count)


def busy_redis(server: Redis, pipeline: int = 16) -> Workload:
    client = server.benchmark("-t", "set", "-P", pipeline, "-n", 2_000_000_000)
    connection = socket.create_connection(("127.0.0.1", server.port))
    server.lab.cleanups.append(connection.close)

    def count() -> int:
        connection.sendall(b"info stats\r\n")
        return int(connection.recv(65536).split(b"total_commands_processed:")[1].split()[0])

    wait_until(lambda: server.statistics("set")["calls"], "the load")
    return Workload(server.pid, client.pid, count)


def busy_backend(server: Postgres) -> Workload:
    client = server.pgbench("-T", 3600)
    return Workload(server.find_backend(), client.pid, server.transactions)


def busy_postgres(server: Postgres, clients: int, *options: str) -> Workload:
    pid, before = server.server.pid, server.transactions()
    client = server.pgbench("-T", 3600, "-c", clients, *options)
    wait_until(lambda: server.transactions() > before + 200, "the load")
    return Workload(pid, client.pid, server.transactions,
                    lambda: family_cpu_seconds(pid) - cpu_seconds(pid), is_family=True)
