"""
The budget holds where cost hides from any one thread's account. Each of these targets is slowed
many times over if it does not, so the bounds leave room for a noisy machine. `make bench` has the
fine figures.
"""

from statistics import median

from support import breakpoints, wait_until
from workloads import Workload, reaped_cpu_seconds, service

BUDGET = 5
# A named function may cost 50 ms before it is parked, and on a crowded CPU its removal can wait for
# a whole round of the scheduler. The budget is for a run in which these are one-off costs.
SETTLING_SECONDS = 4
MOST_WAKES_PER_SECOND = 200  # for scans and for the governor


def usual_cost(workload, operations):
    return median(workload.work(operations).cpu_per_operation() for _ in range(5))


def check_cost(lab, workload, operations, *options):
    untraced = usual_cost(workload, operations)
    proftop = lab.attach(workload.pid, *options)
    start = workload.progress()
    while workload.progress().since(start).seconds < SETTLING_SECONDS:
        workload.work(operations)
    traced = usual_cost(workload, 2 * operations)
    report = proftop.stop()
    assert traced < 1.5 * max(untraced, usual_cost(workload, operations))
    assert report.data["lost_events"] == 0
    assert 0 < report.data["target_overhead_percent"] < 2 * BUDGET
    return report


def test_a_fork_for_each_job(lab):
    report = check_cost(lab, service(lab, "fork_per_job"), 100)
    assert report["digest"]["state"] != "traced"


def test_a_named_function_that_is_hot_only_in_children(lab):
    report = check_cost(lab, service(lab, "fork_per_job"), 100, "-f", "digest")
    assert report["digest"]["state"] == "parked"


def test_children_that_are_not_followed_do_not_each_wake_proftop(lab):
    workload = service(lab, "fork_per_job")
    proftop = lab.attach(workload.pid, "-f", "no_such_function")
    before = proftop.count_wakes()
    work = workload.work(1000)
    wakes = proftop.count_wakes() - before
    assert wakes < MOST_WAKES_PER_SECOND * work.seconds + work.operations / 4


def test_a_shell_loop_of_subshells(lab):
    path = lab.folder / "rounds"
    shell = lab.start("bash", "-c", "echo ready; while :; do "
                      f"(for ((i = 0; i < 300; i++)); do :; done); echo >>{path}; done")
    wait_until(path.exists, "the first round")
    check_cost(lab, Workload(shell.pid, shell.pid, lambda: path.stat().st_size,
                             lambda: reaped_cpu_seconds(shell.pid)), 100)


def test_many_threads_that_each_cost_little(lab):
    check_cost(lab, service(lab, "pool", 300), 1000)


def test_many_busy_threads_on_one_core(lab):
    report = check_cost(lab, service(lab, "busy", 64), 20_000, "-f", "serve")
    assert report["serve"]["state"] == "parked"


def test_probes_do_not_stretch_one_long_command(lab, redis):
    """Commands end in tail calls, whose exits are probed too. This DEL frees a million strings."""
    redis.ask("eval", "for i = 1, 1e6 do redis.call('sadd', 'large', 'm' .. i) end", 0)
    proftop = lab.attach(redis.pid, "-f", "*Command")
    assert breakpoints(redis.pid, "redis-check-rdb")
    redis.ask("del", "large")
    row = proftop.stop()["delCommand"]
    truth = redis.statistics("del")["usec"] * 1000
    assert row["subtracted_ns"] < max(10e6, truth * BUDGET / 100)
    assert row["total_ns"] + row["subtracted_ns"] > 0.9 * truth or not row["exact"]
