"""proftop and its peers. Each yields once attached, and proves afterwards that it really was."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from typing import Callable, ContextManager, Iterator, Optional

from support import Child, Lab, breakpoints, run, wait_until
from workloads import Workload

Tracer = Callable[[Lab, Workload], ContextManager[dict[str, float]]]


def program_of(workload: Workload) -> str:
    return os.readlink(f"/proc/{workload.pid}/exe")


def wait_for_probes(workload: Workload, present: bool) -> None:
    wait_until(lambda: bool(breakpoints(workload.pid, program_of(workload))) == present, "probes")


def interrupt(child: Child) -> str:
    """bpftrace can miss a signal, so it is repeated."""
    while True:
        child.process.send_signal(signal.SIGINT)
        try:
            return child.finish(timeout=5)
        except subprocess.TimeoutExpired:
            continue


def proftop(*options: str) -> Tracer:
    """Its overhead, and the functions that it had counts for, go into the dictionary."""

    @contextmanager
    def tracer(lab: Lab, workload: Workload) -> Iterator[dict[str, float]]:
        child = lab.attach(workload.pid,
                           *(word.replace("FUNCTION", workload.function) for word in options))
        figures: dict[str, float] = {}
        yield figures
        report = child.stop()
        assert report.data["events"] > 0 and report.tree
        states = [row["state"] for row in report.operators if row["calls"]]
        figures.update({"shown%": report.data["overhead_percent"],
                        "traced": states.count("traced"), "parked": states.count("parked"),
                        "lost": report.data["lost_events"]})

    return tracer


def peer(command: Callable[[Workload], list[object]], proof: str) -> Tracer:
    @contextmanager
    def tracer(lab: Lab, workload: Workload) -> Iterator[dict[str, float]]:
        child = lab.spawn(*command(workload), stderr=subprocess.STDOUT)
        wait_for_probes(workload, True)
        yield {}
        output = interrupt(child)
        assert re.search(proof, output), output
        wait_for_probes(workload, False)

    return tracer


def bpftrace_command(workload: Workload) -> list[object]:
    place = f"{program_of(workload)}:{workload.function}"
    return ["bpftrace", "-p", workload.pid, "-e",
            f"uprobe:{place} {{ @start[tid] = nsecs }} uretprobe:{place} /@start[tid]/ "
            "{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }"]


@contextmanager
def perf(lab: Lab, workload: Workload) -> Iterator[dict[str, float]]:
    path = lab.report_path().with_suffix(".data")
    child = lab.spawn("perf", "record", "--no-buildid", "--no-bpf-event", "--call-graph", "dwarf",
                      "-p", workload.pid, "-o", path, stderr=subprocess.STDOUT)
    wait_until(lambda: path.exists() and path.stat().st_size > 100_000, "perf to record")
    yield {}
    interrupt(child)
    assert "SAMPLE events" in run("perf", "report", "--stats", "-i", path).stdout
    path.unlink()


@contextmanager
def nothing(_lab: Lab, _workload: Workload) -> Iterator[dict[str, float]]:
    yield {}


bpftrace = peer(bpftrace_command, r"@ns:\s+\[")
funclatency = peer(lambda workload: ["funclatency", "-p", workload.pid, f":{workload.function}"],
                   r"-> \d+\s+: [1-9]")


def find_tracers(only: Optional[list[str]]) -> dict[str, Tracer]:
    tracers = {
        "none": nothing,
        "proftop": proftop(),
        "overhead-1": proftop("--overhead", "1"),
        "bpftrace": bpftrace,
        "funclatency": funclatency,
        "perf": perf,
    }
    return {name: tracer for name, tracer in tracers.items() if not only or name in only}
