"""Real services and jobs, each given by its main process."""

import re
import signal
import sys

import pytest
from pytest import approx

from servers import Nginx, Postgres
from support import EXACT, PROFTOP, Report, run, wait_until
from workloads import family_cpu_seconds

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


def test_postgres_inserts_through_old_and_new_connections(lab):
    server = Postgres(lab)
    early = server.connect()
    before = server.inserts()
    proftop = lab.attach(server.server.pid, "--children", "-f", "heap_insert", *EXACT)
    server.pgbench("-c", 3, "-t", 200).finish()
    early.process.stdin.write(b"insert into pgbench_history(tid) select generate_series(1, 77);\n")
    early.finish()
    wait_until(lambda: server.inserts() - before >= 677, "the statistics")
    report = proftop.stop()
    assert report["heap_insert"]["calls"] == server.inserts() - before
    assert any(row["command"].startswith("postgres: ") for row in report.data["processes"])


def test_postgres_with_a_connection_for_each_transaction(lab):
    server = Postgres(lab)
    proftop = lab.attach(server.server.pid, "--children")
    before = family_cpu_seconds(server.server.pid)
    server.pgbench("-C", "-t", 400).finish()
    spent = family_cpu_seconds(server.server.pid) - before
    report = proftop.stop()
    assert (report.total("cpu_ns") + report.data["subtracted_ns"]) / 1e9 == approx(spent, rel=0.1)
    assert report["PostgresMain"]["cpu_ns"] > 0.4 * report.total("cpu_ns")


def test_nginx_is_reloaded_under_load(lab):
    server = Nginx(lab, workers=4)
    old = server.workers()
    proftop = lab.attach(server.pid, "--children", "-f", "ngx_http_process_request", *EXACT)
    load = server.load()
    wait_until(lambda: server.logged() > 5000, "requests")
    server.server.process.send_signal(signal.SIGHUP)
    new = wait_until(lambda: not old & server.workers() and server.workers(), "the reload")
    at_reload = server.logged()
    wait_until(lambda: server.logged() > at_reload + 20000, "more requests")
    load.process.send_signal(signal.SIGINT)
    assert not re.search("Socket errors|Non-2xx", load.finish())
    report = proftop.stop()
    assert old | new < {row["pid"] for row in report.data["processes"]}
    assert report["ngx_http_process_request"]["calls"] == approx(server.logged(), rel=0.02)


def test_a_build_by_program(lab):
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
    report = Report(path)
    for name in ("cc1", "as", "ld"):
        nodes = [node for node in report.tree if node["path"][0] == name]
        timed = sum(float(user) + float(system) for user, system in
                    re.findall(rf"^took {name} (\S+) (\S+)$", result.stderr, re.M))
        assert nodes[0]["cpu_ns"] / 1e9 == approx(timed, rel=0.1)
        named = sum(node["cpu_ns"] for node in nodes if node["name"] == "__libc_start_main")
        assert named > 0.5 * nodes[0]["cpu_ns"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_python_workers(lab, method):
    (lab.folder / "job.py").write_text(WORKERS)
    path = lab.report_path()
    result = run(PROFTOP, "-c", "-o", path, "--", sys.executable, lab.folder / "job.py", method)
    assert Report(path)["deflate"]["cpu_ns"] == approx(int(result.stdout), rel=0.1)
