"""The default budget holds where cost hides from any one thread's account."""

from statistics import median

from rows import ROWS, Row
from support import wait_until
from test_budget import delete_large_set
from twins import Twins
from workloads import Workload, cpu_seconds, reaped_cpu_seconds, service

BUDGET = 5  # percent
# A named function may cost 50 ms before it is parked, and on a crowded CPU its removal can wait for
# a whole round of the scheduler. The budget is for a run in which these are one-off costs.
SETTLING_SECONDS = 4
SPELL_SECONDS = 1.5
SPELLS = 3
MOST_WAKES_PER_SECOND = 200  # for scans and for the governor


def usual_speed(twins, clock):
    return median(getattr(twins.speed(SPELL_SECONDS), clock) for _ in range(SPELLS))


def check_cost(lab, row, *options, clock="cpu"):
    """
    The cost is what the target loses beside its twin, plus proftop's own CPU time. That of a
    target which is mostly idle counts against one core.
    """
    twins = Twins(lab, row)
    before = usual_speed(twins, clock)
    proftop = lab.attach(twins.traced.pid, *options)
    twins.speed(SETTLING_SECONDS)
    start, own = twins.traced.progress(), cpu_seconds(proftop.pid)
    traced = usual_speed(twins, clock)
    spell, own = twins.traced.progress().since(start), cpu_seconds(proftop.pid) - own
    report = proftop.stop()
    speed = traced / ((before + usual_speed(twins, clock)) / 2)
    busy = min(spell.cpu_seconds / spell.seconds, 1) if row.is_paced else 1
    lost_percent = (100 - 100 * speed) * busy
    own_percent = 100 * own / max(spell.cpu_seconds, spell.seconds)
    assert report.data["lost_events"] == 0
    assert 0 < report.data["target_overhead_percent"] < 2 * BUDGET
    assert lost_percent + own_percent <= BUDGET
    return report


def test_a_fork_for_each_job_costs_at_most_5_percent(lab):
    assert check_cost(lab, ROWS["fork-per-job"])["digest"]["state"] != "traced"


def test_a_named_function_that_is_hot_only_in_children_costs_at_most_5_percent(lab):
    assert check_cost(lab, ROWS["fork-per-job"], "-f", "digest")["digest"]["state"] == "parked"


def shell_loop(lab):
    path = lab.report_path().with_suffix(".rounds")
    shell = lab.start("bash", "-c", "echo ready; while :; do "
                      f"(for ((i = 0; i < 300; i++)); do :; done); echo >>{path}; done",
                      process_group=0)
    wait_until(path.exists, "the first round")
    return Workload(shell.pid, shell.pid, lambda: path.stat().st_size,
                    lambda: reaped_cpu_seconds(shell.pid))


def test_a_shell_loop_of_subshells_costs_at_most_5_percent(lab):
    """The kernel gives its children's CPU time only in ticks, which are too coarse."""
    check_cost(lab, Row(shell_loop, None), clock="wall")


def test_many_threads_that_each_cost_little_cost_at_most_5_percent(lab):
    check_cost(lab, ROWS["thread-pool"])


def test_many_busy_threads_on_one_core_cost_at_most_5_percent(lab):
    report = check_cost(lab, Row(lambda lab: service(lab, "busy", 64), None), "-f", "serve")
    assert report["serve"]["state"] == "parked"


def test_children_that_are_not_followed_do_not_each_wake_proftop(lab):
    workload = service(lab, "fork_per_job")
    proftop = lab.attach(workload.pid, "-f", "no_such_function")
    before = proftop.count_wakes()
    work = workload.work(1000)
    wakes = proftop.count_wakes() - before
    assert wakes < MOST_WAKES_PER_SECOND * work.seconds + work.operations / 4


def test_probes_do_not_stretch_one_long_command(lab, redis):
    row, truth = delete_large_set(lab, redis, 1_000_000)
    assert row["subtracted_ns"] < max(10e6, truth * BUDGET / 100)
    assert row["total_ns"] + row["subtracted_ns"] > 0.9 * truth or not row["exact"]
