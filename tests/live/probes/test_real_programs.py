"""Real programs, against their own ground truth."""

import os

import pytest

from exports import record_until
from servers import Postgres, Redis
from support import EXACT, PROFTOP, functions, run, wait_until

PYTHON = "/usr/bin/python3"


def under_load(redis, *options):
    redis.benchmark("-n", 2_000_000_000, *options)
    wait_until(lambda: redis.statistics(options[1])["calls"], "the load")


def test_redis_needs_only_its_pid(lab, redis):
    under_load(redis, "-t", "set", "-P", 16)
    path = "processInputBuffer", "processCommand"
    report, _ = record_until(lab, redis.pid, lambda report: report.nodes(*path))
    nodes = report.nodes(*path)
    assert nodes and all("main" in node["path"] for node in nodes)
    assert not report["processCommand"]["exact"]


def test_redis_counts_equal_its_own(lab, redis):
    proftop = lab.attach(redis.pid, *functions("setCommand", "getCommand"), *EXACT)
    redis.benchmark("-t", "set,get", "-n", 20000, "-P", 7).finish()
    report = proftop.stop()
    for command in ("set", "get"):
        row = report[f"{command}Command"]
        assert row["calls"] == redis.statistics(command)["calls"] >= 20000
        assert row["exact"]


def trace_slow_commands(lab, redis, *options):
    """Returns the slow calls of a command that sleeps for 100 ms, and of one that computes."""
    proftop = lab.attach(redis.pid, "-f", "*Command", *options)
    redis.ask("debug", "sleep", "0.1")
    redis.ask("keys", "no*such*key")
    slowest = {call["name"]: call for call in reversed(proftop.stop().data["slowest"])}
    for name in ("debugCommand", "keysCommand"):
        assert slowest[name]["path"][-2:] == ["call", name]
    assert slowest["debugCommand"]["duration_ns"] >= 100e6
    return slowest["debugCommand"], slowest["keysCommand"]


def test_redis_slow_commands_are_listed_with_their_paths(lab, redis):
    redis.ask("debug", "populate", 10_000)
    sleep, keys = trace_slow_commands(lab, redis, *EXACT)
    assert sleep["wait_ns"] > 0
    # redis starts its clock before the call, stops it after, and rounds each reading down.
    assert 0 < keys["duration_ns"] <= (redis.statistics("keys")["usec"] + 1) * 1000


@pytest.mark.full
def test_an_inlined_redis_function_is_explained(lab, redis):
    result = run(PROFTOP, "-p", redis.pid, "-f", "aeProcessEvents", "-T", "0.3")
    assert "aeProcessEvents: Traced, but no calls" in result.stdout and "inlined" in result.stdout


@pytest.mark.full
def test_postgres(lab):
    postgres = Postgres(lab)
    # The backend waits in a shell command while proftop attaches, and again until it is done.
    gate = lab.folder / "gate"
    os.mkfifo(gate)
    script = lab.folder / "script.sql"
    transaction = run(postgres.tools / "pgbench", "--show-script=tpcb-like").stderr
    script.write_text(f"SELECT 'waiting';\n\\shell cat {gate}\n{transaction * 50}"
                      f"\\shell cat {gate}\n")
    postgres.pgbench("-t", 1, "-s", 1, "-f", script)
    query = "select pid from pg_stat_activity where query ~ '^SELECT .waiting' and state = 'idle'"
    backend = int(wait_until(lambda: postgres.ask(query), "the backend"))
    proftop = lab.attach(backend, *functions("heap_insert", "pg_plan_query", "PortalRun"), *EXACT)
    gate.write_text("")
    wait_until(lambda: postgres.ask("select count(*) from pgbench_history") == "50", "pgbench")
    report = proftop.stop()
    gate.write_text("")
    assert [report[name]["calls"] for name in ("heap_insert", "pg_plan_query", "PortalRun")] == [
        50, 250, 350]


NUMPY = """
import sys, numpy
print("ready 1", flush=True)
sys.stdin.read()
for size, count in ((16, 30), (64, 20), (200, 10)):
    matrix = numpy.ones((size, size), dtype=numpy.float32)
    for _ in range(count):
        matrix @ (matrix + 1)
"""


@pytest.mark.full
def test_numpy_by_matrix_size(lab):
    target = lab.start(PYTHON, "-c", NUMPY)
    report, _ = lab.trace(target, "--split", "cblas_sgemm:arg4/i32", "-f", "cblas_sgemm", *EXACT)
    rows = {row["name"]: row["calls"] for row in report.operators if row["kind"] == "split"}
    assert rows == {"cblas_sgemm[16]": 30, "cblas_sgemm[64]": 20, "cblas_sgemm[200]": 10}
    assert sorted(row["calls"] for row in report.all("cblas_sgemm")) == [0, 60]


NODE = """
const zlib = require("zlib"), crypto = require("crypto");
let sum = 0;
for (let i = 0; i < 40; i++) {
    const text = JSON.stringify(Array.from({length: 20000}, (_, j) => ({j, name: "n" + j})));
    sum += JSON.parse(text).length + zlib.deflateSync("a short text " + i).length;
    sum += crypto.pbkdf2Sync("word", "salt" + i, 100, 16, "sha256")[0];
    for (let j = 0; j < 3e6; j++) sum = (sum * 31 + j) % 1000003;
}
console.log("sum", sum);
"""


@pytest.mark.full
def test_node(lab):
    options = functions("deflate", "PKCS5_PBKDF2_HMAC", "*Builtin_JsonParse", "Builtins_Array*")
    report, _ = lab.launch(options + EXACT, "node", "-e", NODE)
    for name in ("deflate", "PKCS5_PBKDF2_HMAC"):
        assert sum(row["calls"] for row in report.all(name)) == 40, name
    assert report["v8::internal::Builtin_JsonParse"]["calls"] >= 40
    assert any("[JIT code]" in node["path"] for node in report.nodes("deflate"))
    assert set(report.skipped().values()) == {"its runtime may copy its code, breakpoints and all"}
    assert not any(row["calls"] for row in report.operators if row["name"].startswith("Builtins_"))


def test_dd_bytes(lab):
    copy = lab.folder / "copy"
    report, _ = lab.launch(["--counter", "bytes=write@libc:ret", *EXACT], "dd", "status=none",
                           "if=/dev/zero", f"of={copy}", "bs=12345", "count=777")
    assert report["write"]["counters"]["bytes"] == {"sum": copy.stat().st_size, "errors": 0}


def trace_all_of_python(lab):
    script = ("import sys; print('ready 1', flush=True); sys.stdin.read(); import zlib; "
              "print('sum', zlib.crc32(repr(sorted(str(i * i) for i in range(3000))).encode()))")
    report, truth = lab.trace(lab.start(PYTHON, "-c", script), "-f", "*", *EXACT, "--history", 1)
    assert f"sum {truth['sum']}" in run(PYTHON, "-c", script).stdout
    return report


def trace_all_of_redis(lab, requests=30):
    redis = Redis(lab)

    def exercise():
        redis.ask("flushall")
        redis.benchmark("-t", "set,incr,lpush,sadd,hset,zadd", "-n", requests, "-c", 1).finish()
        return redis.ask("debug", "digest"), redis.ask("eval", "return pcall(error)", 0)

    untraced = exercise()
    proftop = lab.attach(redis.pid, "-f", "*", *EXACT, "--history", 1)
    assert exercise() == untraced
    return proftop.stop()


@pytest.mark.full
@pytest.mark.parametrize("trace_all", [trace_all_of_python, trace_all_of_redis])
def test_every_function_can_be_traced_and_nearly_every_call_is_closed(lab, trace_all):
    report = trace_all(lab)
    calls = sum(row["calls"] or 0 for row in report.operators)
    assert calls > 20_000
    assert sum(row["running"] or 0 for row in report.operators) <= calls / 1000
    # A missed exit would show as an unwound call, and neither program throws.
    assert sum(row["unwound"] or 0 for row in report.operators) <= calls / 1000
