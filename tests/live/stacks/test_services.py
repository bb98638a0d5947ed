"""Real services and jobs, each given by its main process."""

import re
import signal
import sys

import pytest

from servers import Nginx, Postgres
from support import EXACT, PROFTOP, Report, run, wait_until

WORKERS = """
import multiprocessing, sys, time, zlib

def work(_):
    data, start = bytes(range(256)) * 4096, time.thread_time_ns()
    while time.thread_time_ns() - start < 3e8:
        zlib.compress(data)
    return time.thread_time_ns() - start

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(sum(pool.map(work, range(4))))
"""


def insert_through_old_and_new_connections(lab):
    server = Postgres(lab)
    early = server.connect()
    before = server.inserts()
    proftop = lab.attach(server.server.pid, "--children", "-f", "heap_insert", *EXACT)
    server.pgbench("-c", 3, "-t", 200).finish()
    early.process.stdin.write(b"insert into pgbench_history(tid) select generate_series(1, 77);\n")
    early.finish()
    wait_until(lambda: server.inserts() - before >= 677, "the statistics")
    return proftop.stop(), server.inserts() - before


def check_count_is_whole_or_marked(row, truth):
    """A new process may make its first calls before its probes arrive."""
    assert row["calls"] == truth if row["exact"] else 0 < row["calls"] <= truth


@pytest.mark.full
def test_postgres_inserts_through_old_and_new_connections(lab):
    report, inserts = insert_through_old_and_new_connections(lab)
    assert report["heap_insert"]["calls"] >= 77
    check_count_is_whole_or_marked(report["heap_insert"], inserts)
    assert any(row["command"].startswith("postgres: ") for row in report.data["processes"])


def wait_for_requests(server, thousands):
    """In steps, so that the limit on waiting sets no rate that a crowded machine would miss."""
    start = server.logged()
    for step in range(1, thousands + 1):
        wait_until(lambda: server.logged() > start + 1000 * step, "requests")


def reload_nginx_under_load(lab):
    """Returns the report and the count of requests, once sure that none of them failed."""
    server = Nginx(lab, workers=4)
    old = server.workers()
    proftop = lab.attach(server.pid, "--children", "-f", "ngx_http_process_request", *EXACT)
    load = server.load()
    wait_for_requests(server, 5)
    server.server.process.send_signal(signal.SIGHUP)
    new = wait_until(lambda: not old & server.workers() and server.workers(), "the reload")
    wait_for_requests(server, 20)
    load.process.send_signal(signal.SIGINT)
    assert not re.search("Socket errors|Non-2xx", load.finish())
    report = proftop.stop()
    assert old | new < {row["pid"] for row in report.data["processes"]}
    return report, server.logged()


@pytest.mark.full
def test_nginx_is_reloaded_under_load(lab):
    report, _ = reload_nginx_under_load(lab)
    assert report["ngx_http_process_request"]["calls"] > 0


def build_by_program(lab):
    """Returns the report, and the CPU seconds of each of the tools, as the shell timed them."""
    for i in range(8):
        (lab.folder / f"part{i}.c").write_text("".join(
            f"int f{i}_{n}(int x) {{ while (x % {n + 2}) x = x * 3 + {n}; return x; }}\n"
            for n in range(150)))
    # gcc runs each tool through bash's `time`.
    (lab.folder / "timed").write_text('TIMEFORMAT="took ${1##*/} %U %S"; time "$@"\n')
    (lab.folder / "Makefile").write_text(
        "TIMED = gcc -wrapper bash,timed\n"
        "all: $(patsubst %.c,%.o,$(wildcard *.c))\n"
        "\tfor i in `seq 20`; do bash timed ld -shared -o all.so $^; done\n"
        "%.o: %.c\n\t$(TIMED) -O2 -g -fPIC -c $<\n")
    path = lab.report_path()
    result = run(PROFTOP, "--children", "--by", "program", "-o", path, "--", "make", "-sj2",
                 cwd=lab.folder, env={"PATH": "/usr/bin:/bin"})
    assert result.returncode == 0, result.stderr
    return Report(path), {
        name: sum(float(user) + float(system) for user, system in
                  re.findall(rf"^took {name} (\S+) (\S+)$", result.stderr, re.M))
        for name in ("cc1", "as", "ld")}


@pytest.mark.full
def test_a_build_has_a_tree_for_each_program(lab):
    report, timed = build_by_program(lab)
    for name in timed:
        assert any(node["path"][0] == name for node in report.nodes("__libc_start_main"))


def run_python_workers(lab, method):
    """Returns the report, and the CPU time for which the workers compressed."""
    (lab.folder / "job.py").write_text(WORKERS)
    path = lab.report_path()
    result = run(PROFTOP, "-c", "-o", path, "--", sys.executable, lab.folder / "job.py", method)
    assert result.returncode == 0, result.stderr
    return Report(path), int(result.stdout)


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.full)])
def test_python_workers(lab, method):
    report, spent = run_python_workers(lab, method)
    assert report.data["cpu_ns"] >= spent and report["deflate"]["cpu_ns"] > 0
