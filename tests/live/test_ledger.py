"""Time adds up on real services: against the kernel's clocks, and the targets' own."""

import os
from pathlib import Path

import pytest
from pytest import approx

from servers import Postgres, Redis
from support import EXACT, build, only_child
from workloads import busy_backend, busy_redis, cpu_seconds, resident_megabytes, service

SAMPLES_ONLY = ["-f", "no_such_function"]

TARGETS = {
    "redis": lambda lab: (busy_redis(Redis(lab)), 1_000_000),
    "postgres": lambda lab: (busy_backend(Postgres(lab)), 4000),
    "pool": lambda lab: (service(lab, "pool", 300), 12_000),
    "thread_per_task": lambda lab: (service(lab, "thread_per_task", 15), 120),
    "sleepers": lambda lab: (service(lab, "sleepers", 1000), 2000),
}


def check_cpu_against_the_kernel(lab, workload, operations):
    """The run's ends lie between two readings of the clock each."""
    before_attach = cpu_seconds(workload.pid)
    proftop = lab.attach(workload.pid)
    after_attach = cpu_seconds(workload.pid)
    workload.work(operations)
    before_end = cpu_seconds(workload.pid)
    report = proftop.stop()
    least, most = before_end - after_attach, cpu_seconds(workload.pid) - before_attach
    assert 0.95 * least <= (report.total("cpu_ns") + report.data["subtracted_ns"]) / 1e9
    assert report.total("cpu_ns") / 1e9 <= 1.05 * most
    assert report.data["lost_events"] == 0
    return report


@pytest.mark.parametrize("name", TARGETS)
def test_the_trees_cpu_time_is_the_kernels(lab, name):
    report = check_cpu_against_the_kernel(lab, *TARGETS[name](lab))
    if name in ("redis", "postgres"):
        assert report.unobserved_share() <= 0.05


def test_a_thread_for_each_task(lab):
    workload = service(lab, "thread_per_task", 5)
    proftop = lab.attach(workload.pid, "-f", "task", "-f", "run_task", *EXACT)
    done = workload.work(100)
    report = proftop.stop()
    assert report.calls("task", "run_task") >= done.operations - 1
    assert report["task"]["unwound"] == report["run_task"]["unwound"] == 0
    assert report["run_task"]["cpu_ns"] > 0.5 * report.total("cpu_ns")


def check_mix(report, truth):
    names = ("compute", "wait_briefly", "wait_long")
    whole = sum(truth[f"ns_{name}"] for name in names)
    for name in names:
        assert report[name]["total_ns"] / whole == approx(truth[f"ns_{name}"] / whole, abs=0.1)


@pytest.mark.parametrize("options", [[], SAMPLES_ONLY])
def test_a_mix_of_computing_and_of_short_and_long_waits(lab, options):
    check_mix(*lab.trace(lab.start(build("known_mix.c"), "mix"), *options))


def check_broken_stacks(report, truth):
    outer = report["outer"]
    assert (outer["calls"], outer["unwound"]) == (40, 0)
    assert outer["total_ns"] + outer["subtracted_ns"] == approx(truth["ns_outer"], rel=0.03)
    assert sum(node["total_ns"] for node in report.nodes("compute") if "outer" in node["path"]) \
        == approx(outer["total_ns"], rel=0.1)
    assert report.total("total_ns") <= report.data["elapsed_ns"]


@pytest.mark.parametrize("mode", ["huge_frame", "no_tables"])
def test_a_broken_stack_in_a_traced_call_counts_once(lab, mode):
    check_broken_stacks(*lab.trace(lab.start(build("known_mix.c"), mode), "-f", "outer", *EXACT))


def test_tracing_a_wrapper_leaves_its_callees_path_alone(lab):
    target = lab.start(build("known_mix.c"), "wrapper")
    target.go()
    report = lab.attach(target.pid, "-T", 1).report()
    assert report["wrapper"]["calls"] > 0 and report["wrapper"]["estimated_ns"] > 0
    assert [node["path"][-3:] for node in report.nodes("compute")] == [
        ["main", "wrapper", "compute"]]


def test_one_off_stalls_have_their_true_length(lab, redis):
    redis.ask("debug", "populate", 1_000_000)
    busy_redis(redis, 1)
    proftop = lab.attach(redis.pid)
    redis.ask("debug", "sleep", "0.3")
    redis.ask("keys", "*no*such*key*")
    report = proftop.stop()
    for name in ("debug", "keys"):
        assert report[f"{name}Command"]["total_ns"] == approx(redis.slow_log(name), rel=0.2,
                                                              abs=25e6)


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


def test_threads_take_no_descriptors(lab):
    workload = service(lab, "sleepers", 2000)
    proftop = lab.attach(workload.pid, *SAMPLES_ONLY, "-H", prefix=["prlimit", "--nofile=256:256"])
    workload.work(4000)
    assert len(os.listdir(f"/proc/{proftop.pid}/fd")) < 100 + os.cpu_count()
    report = proftop.stop()
    assert sum(node["kind"] == "thread" for node in report.tree) == 2001
    assert len(report.nodes("sleeper")) >= 1900


def test_threads_that_have_ended_take_no_memory(lab):
    workload = service(lab, "thread_per_task", 0)
    proftop = lab.attach(workload.pid, "-d", "100ms")
    # By now the records have been all round the ring, whose pages count once they are read.
    workload.work(70_000)
    before = resident_megabytes(proftop.pid)
    workload.work(100_000)
    assert resident_megabytes(proftop.pid) - before < 4
    assert proftop.stop().data["cpu_ns"] > 0
