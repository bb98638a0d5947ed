"""Times and shares against the programs' own clocks and the kernel's."""

import shutil

import pytest
from pytest import approx

import test_following as following
import test_ledger as ledger
import test_services as services
from servers import Postgres
from support import EXACT, breakpoints, build, wait_until
from timed_cases import CASES, QUARTER, check_first_work
from workloads import busy_redis, family_cpu_seconds

cgroups = following.cgroups


@pytest.mark.parametrize("case", CASES.values(), ids=lambda case: case.target)
def test_case(lab, case):
    case.check(*case.run(lab))


@pytest.mark.parametrize("name", ledger.TARGETS)
def test_the_trees_cpu_time_is_within_5_percent_of_the_kernels(lab, name):
    report, least, most = ledger.bracket_cpu(lab, *ledger.TARGETS[name](lab))
    assert 0.95 * least <= report.total("cpu_ns") + report.data["subtracted_ns"]
    assert report.total("cpu_ns") <= 1.05 * most
    assert report.data["lost_events"] == 0
    if name in ("redis", "postgres"):
        assert report.unobserved_share() <= 0.05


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


def test_of_2000_sleeping_threads_1900_have_stacks_within_2_seconds(lab):
    report, _ = ledger.watch_sleepers(lab, 4000)
    assert len(report.nodes("sleeper")) >= 1900


def test_a_process_without_probes_has_its_cpu_time_within_10_percent(lab):
    check_first_work(*following.run_past_the_limit(lab))


def test_a_child_in_a_container_has_its_cpu_time_within_10_percent(lab):
    check_first_work(*following.run_in_a_container(lab))


def test_the_time_inside_a_cgroup_is_within_5_percent(lab, cgroups):
    report, _, inside = following.run_through_cgroups(lab, cgroups)
    assert report.data["cpu_ns"] == approx(inside, rel=0.05)


def test_4000_short_processes_lose_no_events(lab):
    parent = lab.start(build("family.c"), "short", shutil.which("true"))
    proftop = lab.attach(parent.pid, "--children", "-d", "0.2")
    following.tell(parent, 4000)
    assert proftop.stop().data["lost_events"] == 0


def test_a_count_that_lacks_childrens_first_calls_is_within_a_quarter_or_a_bound(lab):
    report, truth = lab.trace(lab.start(build("family.c"), "hasty"), "-c", "-f", "stride", *EXACT)
    row, calls = report["stride"], truth["stride"]
    if row["calls_estimate"] is not None:
        assert row["calls_estimate"] == approx(calls, rel=0 if row["exact"] else QUARTER)
    else:
        assert calls / 10 <= (row["calls_at_least"] or row["calls"]) <= calls


def test_children_have_their_probes_within_200_ms(lab):
    report, truth = lab.trace(lab.start(build("family.c"), "patient"), "-c", "-f", "stride", *EXACT)
    assert report["stride"]["calls"] == truth["stride"]


def test_idle_processes_get_automatic_probes_only_once_they_run(lab):
    children = [lab.start(build("family.c")) for _ in range(20)]
    proftop = lab.attach(",".join(str(child.pid) for child in children), "-d", "100ms")

    def probed():
        return [child for child in children if breakpoints(child.pid, "family")]

    def have_first_probes():
        """Among so many processes, a function is tried only once it is seen to be called."""
        following.tell(children[0], 1)
        return len(probed()) >= 8

    wait_until(have_first_probes, "the first probes")
    idle = next(child for child in children if child not in probed())
    following.tell(idle, 1)
    wait_until(lambda: idle in probed(), "probes in the one that ran")
    assert len(probed()) == 9
    proftop.stop()


def test_new_postgres_connections_have_probes_before_their_first_insert(lab):
    report, inserts = services.insert_through_old_and_new_connections(lab)
    assert report["heap_insert"]["calls"] == inserts


def test_postgres_with_a_connection_for_each_transaction_has_its_cpu_time(lab):
    server = Postgres(lab)
    proftop = lab.attach(server.server.pid, "--children")
    before = family_cpu_seconds(server.server.pid)
    server.pgbench("-C", "-t", 400).finish()
    spent = family_cpu_seconds(server.server.pid) - before
    report = proftop.stop()
    assert (report.total("cpu_ns") + report.data["subtracted_ns"]) / 1e9 == approx(spent, rel=0.1)
    assert report["PostgresMain"]["cpu_ns"] > 0.4 * report.total("cpu_ns")


def test_nginx_requests_are_within_2_percent_through_a_reload(lab):
    report, requests = services.reload_nginx_under_load(lab)
    assert report["ngx_http_process_request"]["calls"] == approx(requests, rel=0.02)


def test_each_program_of_a_build_has_its_cpu_time_within_10_percent(lab):
    report, timed = services.build_by_program(lab)
    for name, seconds in timed.items():
        nodes = [node for node in report.tree if node["path"][0] == name]
        assert nodes[0]["cpu_ns"] / 1e9 == approx(seconds, rel=0.1)
        named = sum(node["cpu_ns"] for node in nodes if node["name"] == "__libc_start_main")
        assert named > 0.5 * nodes[0]["cpu_ns"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_python_workers_have_their_cpu_time_within_10_percent(lab, method):
    report, spent = services.run_python_workers(lab, method)
    assert report["deflate"]["cpu_ns"] == approx(spent, rel=0.1)
