"""The lengths of calls that end in a tail callee or in a caller, against the program's clock."""

import http.client
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from builds import NO_TABLES
from servers import Postgres
from support import EXACT, build, functions, source_of
from test_caller_exits import Run, check_exact

LENGTH_NS = 20_000  # of a call in hot_calls.cc


def check_length(row):
    assert LENGTH_NS * 0.8 < row["p50_ns"] < LENGTH_NS * 1.3


def test_calls_that_end_in_their_callers_have_their_length_and_total(lab):
    hot = Run(lab, "sites", *functions("leaf", "thrice"))
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_length(report["leaf"])
    assert report["leaf"]["total_ns"] > truth["ns_inside"] * 0.8


def test_the_exits_move_under_a_budget_too(lab):
    hot = Run(lab, "paced", "-f", "leaf", budget=["--overhead", "50"])
    hot.wait_for_move("leaf")
    report, truth = hot.finish()
    check_exact(report["leaf"], truth["calls"])
    check_length(report["leaf"])


@pytest.mark.parametrize("mode, name, holder", [("recursion", "nested", "nested"),
                                                ("tail", "wrapper", "wrapped")])
def test_recursive_calls_and_tail_calls_have_their_length(lab, mode, name, holder):
    hot = Run(lab, mode, "-f", name)
    hot.wait_for_move(holder)
    check_length(hot.finish()[0][name])


@pytest.mark.parametrize("mode, name", [("join", "rarely"), ("indirect", "leaf")])
def test_calls_have_their_length_when_the_exits_move_back(lab, mode, name):
    hot = Run(lab, mode, "-f", name)
    hot.wait_for_move(name)
    hot.wait_for_move_back(name)
    check_length(hot.finish()[0][name])


def test_a_fibers_call_lasts_while_the_other_fiber_works(lab):
    hot = Run(lab, "fibers", "-f", "leaf")
    hot.wait_for_move("leaf")
    assert hot.finish()[0]["leaf"]["p50_ns"] > 2 * LENGTH_NS * 0.8


def test_samples_give_a_counted_function_90_percent_of_its_time(lab):
    report, truth = lab.launch(functions("by_case", "slow") + EXACT, build("exits.c", *NO_TABLES))
    assert report["by_case"]["total_ns"] > truth["calls"] * 900_000


def request_steadily(port, path, per_second, seconds):
    """Returns each request's length in nanoseconds."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    start, lengths = time.monotonic(), []
    for number in range(per_second * seconds):
        time.sleep(max(start + number / per_second - time.monotonic(), 0))
        began = time.monotonic_ns()
        connection.request("GET", path)
        with connection.getresponse() as response:
            assert response.status == 204
        lengths.append(time.monotonic_ns() - began)
    connection.close()
    return lengths


def test_a_scans_p50_is_within_a_tenth_of_the_clients_in_each_of_10_runs(lab):
    """libpq's PQexec ends in a jump to a function that is too busy to be traced by itself."""
    database = Postgres(lab, "-c", "max_parallel_workers_per_gather=0")
    database.pgbench("-i", "-q", "-s", 8).finish()
    ours, clients = [], []
    for _ in range(10):
        service = lab.spawn(sys.executable, source_of("accounts.py"),
                            f"host={database.folder} user=nobody dbname=postgres")
        port = int(service.expect("ready").split()[1])
        proftop = lab.attach(service.pid, "--split", "PQexec:sql(arg2)")
        with ThreadPoolExecutor() as threads:
            lookups = threads.submit(request_steadily, port, "/balances", 15, 4)
            clients.append(statistics.median_low(request_steadily(port, "/overdrawn", 6, 4)))
            lookups.result()
        scan = proftop.stop()["PQexec[select count(*) from pgbench_accounts where abalance < ?]"]
        ours.append(scan["p50_ns"])
        service.kill()
    assert ours == approx(clients, rel=0.1)
