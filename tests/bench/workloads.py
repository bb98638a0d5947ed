"""
The benchmark's targets. Each has a PID, a function for the peers, and a count of work done.

Each runs its own copy of its program, because bpftrace 0.17 probes every process that runs a
file, whatever -p says.
"""

import os
import shutil
import socket
import struct
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from servers import Postgres, Redis
from support import ROOT, Lab

LOADS = ROOT / "build" / "tests" / "bench" / "loads"

PYTHON_SCRIPT = """
import json, mmap, os, re, struct, sys
progress = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 8)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
print("ready", flush=True)
for done in range(1 << 60):
    text = json.dumps({str(i): [i, fibonacci(i % 8)] for i in range(100)})
    sorted(re.findall(r"\\d+", text), key=int), json.loads(text)
    progress[:] = struct.pack("q", done)
"""


@dataclass
class Workload:
    pid: int
    driver: int  # stopping this process stops the work
    function: str
    count: Callable[[], int]
    # A client that waits for each answer would measure how long an idle CPU takes to wake.
    shares_cpu: bool = False

    def threads(self) -> list[tuple[int, int]]:
        """Each with the CPU for it."""
        cpus = sorted(os.sched_getaffinity(0))
        places = {self.driver: cpus[-1 if self.shares_cpu else 0], self.pid: cpus[-1]}
        return [(int(tid), cpu) for pid, cpu in places.items()
                for tid in os.listdir(f"/proc/{pid}/task")]

    def pin(self) -> "Workload":
        for tid, cpu in self.threads():
            os.sched_setaffinity(tid, {cpu})
        return self

    def cpu_time(self) -> float:
        """The kernel makes the ID of a process's CPU clock from its PID."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def rate(self, seconds: float) -> float:
        start, before = time.monotonic(), self.count()
        time.sleep(seconds)
        after, end = self.count(), time.monotonic()
        return (after - before) / (end - start)


def own_copy(lab: Lab, program: object) -> Path:
    original = shutil.which(str(program))
    assert original, f"there is no {program}"
    return Path(shutil.copy(original, tempfile.mkdtemp(dir=lab.folder)))


def counting(lab: Lab, function: str, program: object, *arguments: object) -> Workload:
    path: Path = lab.report_path().with_suffix(".progress")
    path.write_bytes(bytes(8))
    child = lab.start(own_copy(lab, program), *arguments, path)
    return Workload(child.pid, child.pid, function,
                    lambda: int(struct.unpack("q", path.read_bytes())[0]))


def redis(lab: Lab, pipeline: int = 16) -> Workload:
    server = Redis(lab, own_copy(lab, "redis-server"))
    client = server.benchmark("-t", "set", "-P", pipeline, "-n", 2_000_000_000)
    connection = socket.create_connection(("127.0.0.1", server.port))

    def count() -> int:
        connection.sendall(b"info stats\r\n")
        return int(connection.recv(65536).split(b"total_commands_processed:")[1].split()[0])

    return Workload(server.pid, client.pid, "setCommand", count)


def postgres(lab: Lab) -> Workload:
    server = Postgres(lab, copied=True)
    client = server.pgbench("-T", 3600)
    return Workload(server.find_backend(), client.pid, "heap_insert", server.transactions,
                    shares_cpu=True)


WORKLOADS: dict[str, Callable[[Lab], Workload]] = {
    "redis": redis,
    "redis-unpipelined": lambda lab: redis(lab, 1),
    "python3": lambda lab: counting(lab, "PyDict_SetItem", "/usr/bin/python3", "-c", PYTHON_SCRIPT),
    "postgres": postgres,
    "switching": lambda lab: counting(lab, "take_turn", LOADS, "switching"),
    "tiny": lambda lab: counting(lab, "tiny", LOADS, "tiny"),
    "shifting": lambda lab: counting(lab, "stage_0", LOADS, "shifting"),
}
