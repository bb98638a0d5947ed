"""
proftop and its peers. Each yields once attached, and proves afterwards that it really was.

funclatency stands for the tools that pair a uprobe with a return probe. Debian's bpftrace 0.17 is
not among the peers, because it probes every process that runs a file, whatever -p says.
"""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional

from pythons import conda_program
from support import Child, Lab, Report, breakpoints, run, wait_until
from verdicts import Verdict, at_most, near_truth
from workloads import Workload, cpu_seconds

Figures = dict[str, float]
Tracer = Callable[[Lab, Workload, Optional[str]], ContextManager[Figures]]

BUSY_ROW = 0.03  # of the CPU time


def wait_for_probes(workload: Workload, present: bool) -> None:
    program = os.readlink(f"/proc/{workload.pid}/exe")
    wait_until(lambda: bool(breakpoints(workload.pid, program)) == present, "probes")


def interrupt(child: Child) -> str:
    child.process.send_signal(signal.SIGINT)
    return child.finish()


def judge_accuracy(report: Report, true_cpu_seconds: float) -> Figures:
    cpu = report.total("cpu_ns")
    busy = [row for row in report.operators
            if row["kind"] == "function" and row["cpu_ns"] >= BUSY_ROW * cpu]
    return {"cpu/kernel's": cpu / 1e9 / true_cpu_seconds,
            "unobserved%": 100 * report.unobserved_share(),
            "busy rows": len(busy),
            "with calls": sum(row["calls_estimate"] is not None for row in busy),
            "lost": report.data["lost_events"]}


def judge_time(label: str, figures: Figures) -> Iterator[Verdict]:
    yield near_truth(f"{label} the tree's CPU time", figures["cpu/kernel's"], 1, 0.05)
    yield at_most(f"{label} not observed:", figures["unobserved%"], 5, "{:.1f}%")


def proftop(*options: str) -> Tracer:
    """What it showed of its own cost, and how true its report was, go into the dictionary."""

    @contextmanager
    def tracer(lab: Lab, workload: Workload, _function: Optional[str]) -> Iterator[Figures]:
        child = lab.attach(workload.pid, *options, *["--children"] * workload.is_family)
        figures: Figures = {}
        start, own, cpu = workload.progress(), cpu_seconds(child.pid), cpu_seconds(workload.pid)
        yield figures
        own, cpu = cpu_seconds(child.pid) - own, cpu_seconds(workload.pid) - cpu
        spell = workload.progress().since(start)
        cpu = spell.cpu_seconds if workload.is_family else cpu
        report = child.stop()
        figures["own%"] = 100 * own / max(spell.cpu_seconds, spell.seconds)
        figures["busy"] = min(spell.cpu_seconds / spell.seconds, 1)
        figures["shown%"] = max(report.data["overhead_percent"],
                                report.data.get("target_overhead_percent", 0))
        figures.update(judge_accuracy(report, cpu))

    return tracer


def peer(command: Callable[[Workload, Optional[str]], list[object]], proof: str) -> Tracer:
    @contextmanager
    def tracer(lab: Lab, workload: Workload, function: Optional[str]) -> Iterator[Figures]:
        child = lab.spawn(*command(workload, function), stderr=subprocess.STDOUT)
        wait_for_probes(workload, True)
        yield {}
        output = interrupt(child)
        assert re.search(proof, output), output
        wait_for_probes(workload, False)

    return tracer


@contextmanager
def perf(lab: Lab, workload: Workload, _function: Optional[str]) -> Iterator[Figures]:
    path = lab.report_path().with_suffix(".data")
    child = lab.spawn("prlimit", "--nofile=8192", "perf", "record", "--no-buildid",
                      "--no-bpf-event", "--call-graph", "dwarf", "-p", workload.pid, "-o", path,
                      stderr=subprocess.STDOUT)
    wait_until(lambda: path.exists() and path.stat().st_size, "perf to record")
    yield {}
    interrupt(child)
    assert "SAMPLE events" in run("perf", "report", "--stats", "-i", path).stdout
    path.unlink()


@contextmanager
def py_spy(lab: Lab, workload: Workload, _function: Optional[str]) -> Iterator[Figures]:
    """In its cheapest mode. By default it stops the process, which the twins' turns also do."""
    child = lab.spawn(conda_program("py-spy", "py-spy"), "record", "-p", workload.pid, "-f", "raw",
                      "--nonblocking", "-o", lab.report_path(), stderr=subprocess.STDOUT)
    child.expect("py-spy> Sampling")
    yield {}
    assert re.search(r"Samples: [1-9]", interrupt(child))


@contextmanager
def cprofile(_lab: Lab, workload: Workload, _function: Optional[str]) -> Iterator[Figures]:
    """It cannot attach, so python_loads.py starts and ends it at a signal."""
    result = Path(Path(f"/proc/{workload.pid}/cmdline").read_text().split("\0")[-2] + ".profile")
    os.kill(workload.pid, signal.SIGUSR1)
    yield {}
    os.kill(workload.pid, signal.SIGUSR1)
    os.kill(workload.pid, signal.SIGCONT)
    wait_until(lambda: result.exists() and b"work" in result.read_bytes(), "cProfile's result")
    os.kill(workload.pid, signal.SIGSTOP)
    result.unlink()


@contextmanager
def nothing(_lab: Lab, _workload: Workload, _function: Optional[str]) -> Iterator[Figures]:
    yield {}


funclatency = peer(lambda workload, function: ["funclatency", "-p", workload.pid, f":{function}"],
                   r"-> \d+\s+: [1-9]")

TRACERS = {
    "proftop": proftop(),
    "overhead-1": proftop("--overhead", "1"),
    "funclatency": funclatency,
    "perf": perf,
    "py-spy": py_spy,
    "cProfile": cprofile,
    "none": nothing,
}
PYTHON_PEERS = ["py-spy", "cProfile"]
PEERS = ["funclatency", "perf", *PYTHON_PEERS]
