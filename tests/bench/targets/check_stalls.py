"""Stalls against the program's own clock, and steady loads that must have none."""

import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from holdups import STALL_KINDS, blocked, in_calls, stall_in
from support import EXACT, build, functions, wait_until
from workloads import busy_redis

LUA_LOOP = "local sum = 0 for i = 1, 20000000 do sum = sum + i end return sum"
LUA_SPIN = ("local function now() local t = redis.call('time') return t[1] + t[2] / 1e6 end "
            "local stop = now() + ARGV[1] while now() < stop do for i = 1, 1e4 do end end")
FILL_SET = "for i = 1, ARGV[1] do redis.call('sadd', KEYS[1], 'member' .. i) end"
FILL_LIST = "for i = 1, ARGV[1] do redis.call('rpush', KEYS[1], i * 7919 % 1000003) end"


@pytest.mark.parametrize("options", [[], ["-x", "*"],
                                     [*functions("handle", *STALL_KINDS), *EXACT]],
                         ids=["automatic", "samples", "probes"])
def test_each_kind_of_stall_is_listed_once_and_a_wait_for_work_is_not(lab, options):
    target = lab.start(build("stalls.c"))
    report, truth = lab.trace(target, *options)
    stalls = {kind: stall_in(report, kind) for kind in STALL_KINDS}
    for kind, stall in stalls.items():
        assert stall["duration_ns"] == approx(truth[f"ns_{kind}"], rel=0.2), kind
        assert stall["pid"] == stall["tid"] == target.pid
        assert (blocked(stall) > stall["cpu_ns"]) == (kind != "computes")
    assert "main/handle/computes/second_half" in "/".join(stalls["computes"]["path"])
    assert [stall["start_ns"] for stall in stalls.values()] == sorted(
        stall["start_ns"] for stall in stalls.values())
    assert [stall for stall in in_calls(report) if stall not in stalls.values()
            and stall["duration_ns"] > 1.5 * truth["ns_longest_quick"]] == []
    if "handle" in options:
        assert not any(stall["estimated"] for stall in stalls.values())


def test_all_twelve_stalls_of_a_loop_that_never_idles_are_listed_within_a_fifth(lab):
    report, truth = lab.trace(lab.start(build("busy_loop.c")))
    listed = []
    for number in range(12):
        length = truth[f"ns_length_{number}"]
        middle = truth[f"ns_start_{number}"] + length // 2 - report.data["started_unix_ns"]
        found = [stall for stall in report.data["stalls"]
                 if 0 <= middle - stall["start_ns"] < stall["duration_ns"]]
        assert [stall["duration_ns"] for stall in found] == [approx(length, rel=0.2)], number
        assert ["rebuild", "back_off", "look_up"][number % 3] in found[0]["path"]
        listed += found
    assert [stall for stall in in_calls(report) if stall not in listed] == []


def test_a_loop_that_goes_on_in_one_short_function_has_no_stall(lab):
    report, _ = lab.trace(lab.start(build("busy_loop.c"), "shift"))
    assert in_calls(report) == []


def test_a_script_of_45_ms_in_redis_is_listed_after_one_of_11(lab, redis):
    load = busy_redis(redis)
    proftop = lab.attach(redis.pid)
    for milliseconds in (11, 45):
        load.work(500_000)
        redis.ask("eval", LUA_SPIN, 0, milliseconds / 1000)
    load.work(100_000)
    lengths = [stall["duration_ns"] for stall in proftop.stop().data["stalls"]
               if "evalGenericCommand" in stall["path"]]
    assert max(lengths, default=0) == approx(redis.slow_log("eval"), rel=0.2)


@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "busy"])
def test_a_stop_of_redis_for_half_a_second_is_listed_within_a_fifth(lab, redis, is_busy):
    if is_busy:
        busy_redis(redis)
    proftop = lab.attach(redis.pid)
    time.sleep(1.5)
    began = time.monotonic_ns()
    os.kill(redis.pid, signal.SIGSTOP)
    time.sleep(0.5)
    os.kill(redis.pid, signal.SIGCONT)
    stopped = time.monotonic_ns() - began
    time.sleep(0.5)
    stalls = [stall for stall in in_calls(proftop.stop()) if stall["tid"] == redis.pid]
    assert [blocked(stall) for stall in stalls] == [approx(stopped, rel=0.2)]


def test_six_slow_commands_in_a_busy_redis_agree_with_its_slow_log(lab, redis):
    redis.ask("debug", "populate", 600_000)
    for key, size in (("large", 500_000), ("one", 200_000), ("other", 200_000)):
        redis.ask("eval", FILL_SET, 1, key, size)
    redis.ask("eval", FILL_LIST, 1, "list", 300_000)
    # Where a command ends in a tail call, its callee takes its place on the stack.
    commands = {"delGenericCommand": ["del", "large"], "keysCommand": ["keys", "*no*such*key*"],
                "debugCommand": ["debug", "sleep", "0.2"],
                "sinterGenericCommand": ["sinter", "one", "other"],
                "evalGenericCommand": ["eval", LUA_LOOP, 0],
                "sortCommandGeneric": ["sort", "list", "store", "sorted"]}
    load = busy_redis(redis)
    proftop = lab.attach(redis.pid)
    load.work(1_000_000)  # in which it learns what is usual
    for command in commands.values():
        done = load.count()
        wait_until(lambda: load.count() > done + 100_000, "the load to go on")
        redis.ask(*command)
    report = proftop.stop()
    for function, command in commands.items():
        assert stall_in(report, function)["duration_ns"] == approx(redis.slow_log(command[0]),
                                                                   rel=0.2, abs=25e6)


def test_neither_steady_load_nor_its_end_nor_an_idle_server_is_a_stall(lab, redis):
    """Redis's own clock says what did happen. truth.py has a minute of this."""
    proftop = lab.attach(redis.pid)
    for pipeline in (1, 16):
        started = int(redis.statistics("set")["calls"])
        client = redis.benchmark("-t", "set", "-P", pipeline, "-n", 100_000 * pipeline)
        client.finish()
        assert redis.statistics("set")["calls"] >= started + 100_000 * pipeline
        time.sleep(0.5)
    report = proftop.stop()
    assert in_calls(report) == []


def queued_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])


def check_run_queue(report, queued):
    stalls = report.data["stalls"]
    assert stalls and in_calls(report) == []
    assert sum(stall["runqueue_ns"] for stall in stalls) == approx(queued, rel=0.25)
    assert all("main" in stall["path"] for stall in stalls)


def test_a_shortage_of_cpu_is_a_stall_in_the_run_queue(lab):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    target = lab.start(*pinned, "nice", "-n", 10, build("two_loops.c"))
    proftop = lab.attach(target.pid)
    target.go()
    before = queued_ns(target.pid)
    hogs = [lab.spawn(*pinned, "sh", "-c", "while :; do :; done") for _ in range(2)]
    wait_until(lambda: queued_ns(target.pid) > before + 10**9, "the target to starve")
    queued = queued_ns(target.pid) - before
    for child in (*hogs, target):
        child.kill()
    check_run_queue(proftop.report(), queued)


@pytest.fixture
def throttled(lab):
    """A cgroup that may run for 10 ms in every 100, in whichever version has the controller."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, mount, kind, options, *_ = line.split()
        top = Path(mount)
        if kind == "cgroup" and "cpu" in options.split(","):
            name, limit = "cpu.cfs_quota_us", "10000"
        elif kind == "cgroup2" and "cpu" in (top / "cgroup.subtree_control").read_text().split():
            name, limit = "cpu.max", "10000 100000"
        else:
            continue
        if os.access(top, os.W_OK):
            break
    else:
        pytest.skip("no cgroup with a CPU limit can be made here")
    cgroup = top / f"proftop-test-{os.getpid()}"
    cgroup.mkdir()
    (cgroup / name).write_text(limit)
    yield cgroup
    for child in lab.children:
        child.kill()
    cgroup.rmdir()


def test_throttling_is_a_stall_in_the_run_queue(lab, throttled):
    target = lab.start(build("two_loops.c"))
    (throttled / "cgroup.procs").write_text(str(target.pid))
    proftop = lab.attach(target.pid)
    target.go()
    before = queued_ns(target.pid)
    wait_until(lambda: queued_ns(target.pid) > before + 10**9, "the target to be throttled")
    queued = queued_ns(target.pid) - before
    target.kill()
    check_run_queue(proftop.report(), queued)
