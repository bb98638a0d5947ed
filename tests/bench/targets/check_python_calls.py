"""The calls and latencies of Python's functions, beside the programs' own clocks."""

import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from layers import compare_layers
from pythons import VERSIONS, find_python
from servers import Postgres
from support import EXACT, children_of, free_port, source_of, truth_of, wait_until
from test_python_calls import named, row_of, start
from test_serving import fetch

GROUPS = ["plain raises stores logs", "decorated __init__ size closure",
          "<lambda> threaded recurses wrapper",
          "produces awaited", "gathered", "tasked"]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("group", GROUPS)
def test_named_functions_latencies_are_within_a_tenth(lab, version, group):
    """The truth is from an untraced run, because the program's clock includes the hits."""
    names = group.split()
    truth = truth_of(start(lab, version=version, rounds=400).finish())
    report, _ = lab.trace(start(lab, version=version, rounds=400), *named(*names), *EXACT)
    for name in names:
        assert row_of(report, name)["p50_ns"] == approx(truth[f"ns_p50_{name}"], rel=0.1), name
        assert row_of(report, name)["p99_ns"] == approx(truth[f"ns_p99_{name}"], rel=0.1), name


@pytest.mark.parametrize("version", VERSIONS)
def test_own_functions_calls_are_within_15_percent_in_10_seconds(lab, version):
    report, truth = lab.trace(start(lab, version=version, rounds=2600))
    ratios = {name: (row_of(report, name)["calls_estimate"] or 0) / calls
              for key, calls in truth.items() if (name := key.removeprefix("calls_")) != key}
    assert not {name: round(ratio, 2) for name, ratio in ratios.items() if abs(ratio - 1) > 0.15}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_coroutine_lasts_through_its_awaits(lab, version):
    report, _ = lab.trace(start(lab, "sleeping", version=version, rounds=500))
    assert report["sleeps"]["p50_ns"] == approx(20.5e6, rel=0.1)
    assert report["sleeps"]["total_ns"] == approx(500 * 20.5e6, rel=0.25)


def test_layers_have_their_shares_within_3_points(lab):
    table, intervals = compare_layers(lab, find_python("debian"), "numpy")
    assert table <= 3 and max(intervals) <= 3


def send_requests(url, rates, seconds):
    with ThreadPoolExecutor(8) as pool:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(random.expovariate(sum(rates.values())))
            pool.submit(fetch, url + random.choices(list(rates), list(rates.values()))[0])


def test_a_query_in_a_loop_shows_with_only_the_pid_of_gunicorns_master(lab):
    clock, port = lab.folder / "clock", free_port()
    settings = {"DATABASE": f"host={Postgres(lab).folder} user=nobody dbname=postgres",
                "CLOCK": str(clock), "PYTHONDONTWRITEBYTECODE": "1"}
    server = lab.spawn("gunicorn", "-w", 2, "-b", f"127.0.0.1:{port}", "--log-level", "error",
                       "--chdir", source_of("python_web.py").parent, "python_web:app",
                       env={**os.environ, **settings})
    lab.cleanups.insert(0, lambda: (server.process.terminate(), server.finish()))
    wait_until(lambda: clock.exists() and len(children_of(server.pid)) == 2, "the workers")
    url, rates = f"http://127.0.0.1:{port}", {"/balances": 15, "/overdrawn": 6, "/alive": 30}
    send_requests(url, rates, 1)
    proftop = lab.attach(server.pid, "-c", "--duration", 10)
    send_requests(url, rates, 10)
    report = proftop.report()
    for name in ("balances", "overdrawn"):
        lengths = [int(ns) for who, began, ns in map(str.split, clock.read_text().splitlines())
                   if who == name and 0 < int(began) - report.data["started_unix_ns"] < 10e9]
        assert report[name]["calls_estimate"] == approx(len(lengths), rel=0.15)
        assert report[name]["p50_ns"] == approx(statistics.median(lengths), rel=0.15)
    query = max(report.nodes("find_balance"), key=lambda node: node["total_ns"])
    assert query["calls_per_caller"] == approx(100, rel=0.1) and query["p99_ns"]
