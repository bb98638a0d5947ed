"""
Functions whose cost hides from any one thread's account are parked. Each would slow its target many
times over, so no speed of the machine changes that.
tests/bench/targets/check_budget.py measures the cost.
"""

from support import breakpoints
from workloads import service


def test_a_fork_for_each_job(lab):
    workload = service(lab, "fork_per_job")
    proftop = lab.attach(workload.pid)
    workload.work(300)
    assert proftop.stop()["digest"]["state"] != "traced"


def test_a_named_function_that_is_hot_only_in_children(lab):
    workload = service(lab, "fork_per_job")
    proftop = lab.attach(workload.pid, "-f", "digest", "--overhead", 1)
    workload.work(300)
    assert proftop.stop()["digest"]["state"] == "parked"


def test_many_busy_threads_on_one_core(lab):
    workload = service(lab, "busy", 64)
    proftop = lab.attach(workload.pid, "-f", "serve", "--overhead", 1)
    workload.work(100_000)
    assert proftop.stop()["serve"]["state"] == "parked"


def delete_large_set(lab, redis, size):
    """Commands end in tail calls, whose exits are probed too. This DEL frees so many strings."""
    redis.ask("eval", f"for i = 1, {size} do redis.call('sadd', 'large', 'm' .. i) end", 0)
    proftop = lab.attach(redis.pid, "-f", "*Command")
    assert breakpoints(redis.pid, "redis-check-rdb")
    redis.ask("del", "large")
    return proftop.stop()["delCommand"], redis.statistics("del")["usec"] * 1000


def test_one_long_command_is_whole_or_marked(lab, redis):
    row, truth = delete_large_set(lab, redis, 200_000)
    assert row["calls"] + row["cut"] > 0
    assert not row["exact"] or row["total_ns"] + row["subtracted_ns"] <= truth + 1000
