"""Time adds up on real services: against the kernel's clocks, and the targets' own."""

import os
from pathlib import Path

import pytest

from invariants import CPU_SLACK_NS
from servers import Postgres, Redis
from support import EXACT, build, only_child
from timed_cases import (SAMPLES_ONLY, check_outer_counts_once, check_task_counts, run_tasks,
                         use_cpu)
from workloads import busy_backend, busy_redis, cpu_seconds, resident_megabytes, service

# Each with the operations that it does in about three seconds.
TARGETS = {
    "redis": lambda lab: (busy_redis(Redis(lab)), 1_000_000),
    "postgres": lambda lab: (busy_backend(Postgres(lab)), 4000),
    "pool": lambda lab: (service(lab, "pool", 300), 12_000),
    "thread_per_task": lambda lab: (service(lab, "thread_per_task", 15), 120),
    "sleepers": lambda lab: (service(lab, "sleepers", 1000), 2000),
}


def bracket_cpu(lab, workload, operations):
    """Returns the report, and bounds on its CPU time: each end lies between two readings."""
    before_attach = cpu_seconds(workload.pid)
    proftop = lab.attach(workload.pid)
    after_attach = cpu_seconds(workload.pid)
    workload.work(operations)
    before_end = cpu_seconds(workload.pid)
    report = proftop.stop()
    most = cpu_seconds(workload.pid) - before_attach
    return report, 1e9 * (before_end - after_attach), 1e9 * most


@pytest.mark.parametrize("name", [
    "redis", "thread_per_task",
    *(pytest.param(name, marks=pytest.mark.full) for name in ("postgres", "pool", "sleepers"))])
def test_the_cpu_time_is_the_kernels(lab, name):
    workload, operations = TARGETS[name](lab)
    report, least, most = bracket_cpu(lab, workload, operations // 4)
    assert 0.95 * least - CPU_SLACK_NS <= report.data["cpu_ns"] <= most + CPU_SLACK_NS


def test_a_thread_for_each_task(lab):
    check_task_counts(*run_tasks(lab))


@pytest.mark.parametrize("mode", ["huge_frame", "no_tables"])
def test_a_broken_stack_in_a_traced_call_counts_once(lab, mode):
    report, _ = lab.trace(lab.start(build("known_mix.c"), mode), "-f", "outer", *EXACT)
    check_outer_counts_once(report)
    assert all("outer" in node["path"] for node in report.nodes("compute"))


def test_tracing_a_wrapper_leaves_its_callees_path_alone(lab):
    target = lab.start(build("known_mix.c"), "wrapper")
    target.go()
    proftop = lab.attach(target.pid, "-f", "wrapper", *EXACT)
    use_cpu(target.pid)
    report = proftop.stop()
    assert report["wrapper"]["calls"] > 0
    assert [node["path"][-3:] for node in report.nodes("compute")] == [
        ["main", "wrapper", "compute"]]


def test_another_namespace_with_the_same_pids_is_not_seen(lab):
    isolated = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    path = lab.folder / "progress"
    path.write_bytes(bytes(16))
    other = lab.start(*isolated, build("services.c"), "thread_per_task", 1, path)
    ours = lab.start(*isolated, build("metronome.c"))
    inside = ["nsenter", "--pid", "--mount", "--no-fork", "--target", only_child(ours.pid), "sh",
              "-c", '"$@"; exit', "sh"]
    for outer in (other, ours):
        assert Path(f"/proc/{only_child(outer.pid)}/status").read_text().split(
            "NSpid:")[1].splitlines()[0].endswith("\t1")
    report = lab.attach(1, "-H", "-T", 1, prefix=inside).report()
    assert [(node["name"], node["tid"]) for node in report.tree if node["kind"] == "thread"] == [
        ("metronome", 1)]
    assert {row["module"] for row in report.operators} <= {"metronome", "libc.so.6", "[vdso]", None}
    assert not report.all("[unknown code]")
    assert report["tick"]["cpu_ns"] > 0 and report.data["cpu_ns"] <= report.data["elapsed_ns"]


def watch_sleepers(lab, operations):
    workload = service(lab, "sleepers", 2000)
    proftop = lab.attach(workload.pid, *SAMPLES_ONLY, "-H", prefix=["prlimit", "--nofile=256:256"])
    workload.work(operations)
    descriptors = len(os.listdir(f"/proc/{proftop.pid}/fd"))
    return proftop.stop(), descriptors


def test_threads_take_no_descriptors(lab):
    report, descriptors = watch_sleepers(lab, 1000)
    assert descriptors < 100 + os.cpu_count()
    assert sum(node["kind"] == "thread" for node in report.tree) == 2001


@pytest.mark.full
def test_threads_that_have_ended_take_no_memory(lab):
    workload = service(lab, "thread_per_task", 0)
    proftop = lab.attach(workload.pid, "-d", "100ms")
    # By now the records have been all round the ring, whose pages count once they are read.
    for _ in range(70):
        workload.work(1000)
    before = resident_megabytes(proftop.pid)
    for _ in range(100):
        workload.work(1000)
    assert resident_megabytes(proftop.pid) - before < 4
    assert proftop.stop().data["cpu_ns"] > 0
