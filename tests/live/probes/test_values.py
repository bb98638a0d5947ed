"""Pointers, products, tuples and SQL as the VALUE of --counter and --split."""

import csv
import re
import sys

import pytest

from servers import Postgres
from support import EXACT, PROFTOP, Report, build, run


def splits(report, function):
    return {row["name"]: row["calls"] for row in report.operators
            if row["kind"] == "split" and row["name"].startswith(function)}


def trace_values(lab, *options):
    """The target stays alive, so that what BPF could not read can still be."""
    target = lab.start(build("values.c"))
    proftop = lab.attach(target.pid, *options, "-x", "*@libc", *EXACT)
    target.go()
    target.expect("ready")
    return proftop.stop()


def test_what_arguments_point_to_is_read_at_the_call(lab):
    report = trace_values(lab, "--split", "scale:*arg1/i32,*arg2/i32,arg3",
                          "--counter", "cells=scale:4**arg1/i32**arg2/i32*arg3")
    assert splits(report, "scale") == {
        "scale[1,100,2]": 10, "scale[2,100,2]": 10, "scale[3,100,2]": 10, "scale[7,9,1]": 1,
        "scale[unreadable]": 1}
    assert report["scale"]["counters"]["cells"] == {"sum": 4 * (60 * 100 * 2 + 63), "errors": 1}


def test_statements_that_differ_in_their_literals_share_a_row(lab):
    report = trace_values(lab, "--split", "execute:sql(*(arg1+16))")
    assert splits(report, "execute") == {
        "execute[SELECT name FROM t2 WHERE id = ? AND note = ? LIMIT ?]": 20, "execute[COMMIT]": 1}


def test_a_heavy_value_that_comes_late_gets_a_row_which_is_not_called_exact(lab):
    recording, replayed = lab.folder / "run.db", lab.folder / "replayed.json"
    live = trace_values(lab, "--split", "fetch:arg1", "-w", recording)
    assert run(PROFTOP, "-r", recording, "-o", replayed).returncode == 0
    for report in (live, Report(replayed)):
        assert (report["fetch[-1]"]["calls"], report["fetch[-1]"]["exact"]) == (19, False)
        assert sum(splits(report, "fetch").values()) == report["fetch"]["calls"] == 220
        assert sum(not row["exact"] for row in report.operators if row["kind"] == "split") == 2


def test_the_values_of_a_parked_function_have_no_time_in_any_format(lab):
    recording, sheet, folded = (lab.folder / f"run.{kind}" for kind in ("db", "csv", "folded"))
    report, _ = lab.trace(lab.start(build("values.c"), "parked"), "--split", "receive:arg1",
                          "-w", recording, "-o", sheet, "-o", folded)
    assert report["receive"]["method"] != "timed" and report["receive"]["total_ns"] > 0
    for name in ("receive[0]", "receive[1]"):
        assert report[name]["calls"] > 0
        assert (report[name]["total_ns"], report[name]["mean_estimate_ns"]) == (None, None)
        with sheet.open() as lines:
            assert not any(line[f"{name}:total_ns"] for line in csv.DictReader(lines))
        tree = run(PROFTOP, "-r", recording).stdout.splitlines()
        assert next(line for line in tree if name in line).split()[:4] == ["-"] * 4
    assert "receive" in folded.read_text() and "receive[" not in folded.read_text()


FORTRAN_BLAS = """
import ctypes, sys, time
blas = ctypes.CDLL("libopenblas.so.0")
print("ready 1", flush=True)
sys.stdin.read()
def gemm(m, n, k):
    a, b, c = ((ctypes.c_float * size)() for size in (m * k, k * n, m * n))
    m, n, k = (ctypes.byref(ctypes.c_int(size)) for size in (m, n, k))
    one = ctypes.byref(ctypes.c_float(1))
    start = time.monotonic_ns()
    blas.sgemm_(b"N", b"N", m, n, k, one, a, m, b, k, one, c, m)
    return time.monotonic_ns() - start
print("ns_large", sum(gemm(64, 256, 1024) for _ in range(40)))
print("ns_small", sum(gemm(32, 8, 16) for _ in range(10)))
"""


def trace_blas(lab, *options):
    target = lab.start(sys.executable, "-c", FORTRAN_BLAS)
    return lab.trace(target, "--split", "sgemm_:*arg3/i32,*arg4/i32,*arg5/i32",
                     "--counter", "flop=sgemm_:2**arg3/i32**arg4/i32**arg5/i32", *options)


@pytest.mark.full
def test_matrix_sizes_and_flops_of_a_fortran_blas(lab):
    report, _ = trace_blas(lab, *EXACT)
    large = report["sgemm_[64,256,1024]"]
    assert splits(report, "sgemm_") == {"sgemm_[64,256,1024]": 40, "sgemm_[32,8,16]": 10}
    assert large["counters"]["flop"] == {"sum": 40 * 2 * 64 * 256 * 1024, "errors": 0}


# Debian's build is stripped, but exports this. Its argument's third word points to the statement.
STATEMENTS = ["--children", "-f", "standard_ExecutorRun",
              "--split", "standard_ExecutorRun:sql(*(arg1+16))"]


def trace_statements(lab, *options):
    """Returns each statement's row, and its time by pg_stat_statements."""
    server = Postgres(lab, "-c", "shared_preload_libraries=pg_stat_statements")
    server.ask("create extension pg_stat_statements")
    proftop = lab.attach(server.server.pid, *STATEMENTS, *options)
    server.pgbench("-c", 2, "-t", 1500).finish()
    report = proftop.stop()
    lines = server.ask("select query, calls, total_exec_time * 1e6 from pg_stat_statements "
                       "where calls = 3000 and query ~ 'pgbench_'").splitlines()
    truth = {re.sub(r"\$\d", "?", query): float(ns)
             for query, _, ns in (line.split("|") for line in lines)}
    assert len(truth) == 5
    return {query: report[f"standard_ExecutorRun[{query}]"] for query in truth}, truth


@pytest.mark.full
def test_postgres_statements_have_the_texts_that_pg_stat_statements_gives_them(lab):
    rows, _ = trace_statements(lab, *EXACT)
    assert all(0 < row["calls"] <= 3000 for row in rows.values())
