"""proftop's own speed and size. Each measure yields lines of results."""

import os
import select
import signal
import sqlite3
import time
from contextlib import closing
from statistics import median
from typing import Iterator

import tracers
from rows import LOADS, TINY
from servers import Postgres, Redis
from support import EXACT, PROFTOP, Attached, Lab, breakpoints, build, run, truth_of
from terminal import Terminal
from twins import Twins
from workloads import busy_redis, counting, cpu_seconds, resident_megabytes

NODE_SCRIPT = """
console.log("ready");
(function work() {
    const text = JSON.stringify(Array.from({length: 5000}, (_, i) => ({i, root: Math.sqrt(i)})));
    require("zlib").deflateSync(text), JSON.parse(text), setImmediate(work);
})();
"""


def parking(lab: Lab, rounds: int) -> Iterator[str]:
    twins = Twins(lab, TINY)
    workload = twins.traced
    times, ratios = [], []
    for _ in range(rounds):
        before = twins.speed(0.5).wall
        os.kill(workload.pid, signal.SIGCONT)
        proftop = Attached(workload.pid, ["-f", "tiny"], lab.report_path())
        lab.children.append(proftop)
        while not breakpoints(workload.pid, "loads"):
            time.sleep(0.001)
        start = time.monotonic()
        while breakpoints(workload.pid, "loads"):
            time.sleep(0.001)
        times.append(time.monotonic() - start)
        ratios.append(twins.speed(1).wall / before)
        assert proftop.stop()["tiny"]["state"] == "parked"
    yield f"probes gone after {median(times) * 1e3:.0f} ms, then {median(ratios):.1%} of untraced"


def cost_of_call(lab: Lab, rounds: int, function: str, push_at: int) -> str:
    workload = counting(lab, LOADS, function)
    push = lab.attach(workload.pid, "-f", function).stop()[function]["offset"] + push_at
    # Its push and its ret, which are where proftop's two probes are until it is seen to be hot.
    empty = tracers.peer(lambda *_: [LOADS.with_name("empty_probes"), workload.pid,
                                     push, push + 6], "ready")
    rivals = {"proftop": tracers.proftop("-f", function, *EXACT), "empty": empty,
              "funclatency": tracers.funclatency}
    costs: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, tracer in rivals.items():
            with tracer(lab, workload, function):
                workload.work(1000)
                done = workload.work(1000)
                costs[name].append(1e6 / 100 * done.cpu_per_operation())
    os.kill(workload.pid, signal.SIGKILL)
    ours = median(costs["proftop"])
    return (f"{ours:.1f} us of CPU: {ours / median(costs['empty']):.2f} times empty probes on its "
            f"push and ret, {ours / median(costs['funclatency']):.2f} times funclatency")


def call_cost(lab: Lab, rounds: int) -> Iterator[str]:
    yield f"starting with push, {cost_of_call(lab, rounds, 'pushing', 0)} (target 1.2)"
    yield f"starting with endbr64, {cost_of_call(lab, rounds, 'tiny', 4)} (target 0.8)"


def parent_time(lab: Lab, rounds: int) -> Iterator[str]:
    ratios = []
    for _ in range(rounds):
        target = lab.start(LOADS, "parents")
        untraced = truth_of(target.heard)["ns_parent"]
        report, _ = lab.trace(target, "-f", "parent", "-f", "child", *EXACT)
        ratios.append(report["parent"]["p50_ns"] / untraced)
    yield (f"a parent of 200 traced 10 us children shows {median(ratios):.1%} of its untraced time "
           f"(rounds from {min(ratios):.0%} to {max(ratios):.0%})")


def losses(lab: Lab, rounds: int) -> Iterator[str]:
    workload = counting(lab, LOADS, "two_threads")
    report = lab.attach(workload.pid, "-f", "tiny", *EXACT, "-T", rounds).report().data
    yield f"{report['lost_events']} of {report['events']} events lost with two threads flat out"


def watch_screen(lab: Lab, pid: int, rounds: int, *options: str) -> Iterator[str]:
    waits = []
    for _ in range(rounds):
        start = time.monotonic()
        terminal = Terminal(lab, PROFTOP, "-p", pid, *options)
        terminal.wait_for("▾")
        waits.append(time.monotonic() - start)
        terminal.quit()
    terminal = Terminal(lab, PROFTOP, "-p", pid, *options)
    terminal.watch(2)
    before = cpu_seconds(terminal.pid)
    terminal.watch(10)
    share, size = (cpu_seconds(terminal.pid) - before) / 10, resident_megabytes(terminal.pid)
    terminal.quit()
    yield f"first tree after {median(waits):.2f} s, then {share:.1%} of a core and {size:.0f} MB"


def screen_redis(lab: Lab, rounds: int) -> Iterator[str]:
    return watch_screen(lab, busy_redis(Redis(lab)).pid, rounds)


def screen_node(lab: Lab, rounds: int) -> Iterator[str]:
    return watch_screen(lab, lab.start("node", "-e", NODE_SCRIPT).pid, rounds)


def screen_backends(lab: Lab, rounds: int) -> Iterator[str]:
    server = Postgres(lab, "-c", "max_connections=210")
    for _ in range(200):
        server.connect()
    return watch_screen(lab, server.server.pid, rounds, "--children")


def memory(lab: Lab, _rounds: int) -> Iterator[str]:
    """The history holds ten minutes, and is watched for fifteen more."""
    pids = {"redis": busy_redis(Redis(lab)).pid,
            "node": lab.start("node", "-e", NODE_SCRIPT).pid}
    terminals = {name: Terminal(lab, PROFTOP, "-p", pid) for name, pid in pids.items()}
    start = time.monotonic()
    for minutes in (1, 5, 10, 15, 20, 25):
        while time.monotonic() < start + minutes * 60:
            for terminal in terminals.values():
                terminal.watch(0.5)
        yield f"after {minutes} min: " + ", ".join(
            f"{name} {resident_megabytes(terminal.pid):.1f} MB"
            for name, terminal in terminals.items())
    assert [terminal.quit() for terminal in terminals.values()] == [0, 0]


def time_key(terminal: Terminal, key: str) -> tuple[float, float]:
    """Until the redraw, and until the figures that it asked for are there."""
    terminal.watch(0.1)
    start = time.monotonic()
    terminal.type(key)
    assert select.select([terminal.fd], [], [], 5)[0], f"{key!r} changed nothing"
    redrawn = complete = time.monotonic()
    terminal.watch(0.03)
    while "working" in terminal.screen.display[1]:
        select.select([terminal.fd], [], [])
        complete = time.monotonic()
        terminal.watch(0)
    return redrawn - start, complete - start


def keys(lab: Lab, rounds: int) -> Iterator[str]:
    """Live, on a terminal, while the target and the capture thread keep both CPUs busy."""
    workload = counting(lab, LOADS, "paths")
    terminal = Terminal(lab, PROFTOP, "-p", workload.pid, "-f", "branch_*", *EXACT,
                        "-o", path := lab.report_path().with_suffix(".folded"))
    terminal.resize(200, 50)
    terminal.wait_for(r"last (9\.\d+|10\.\d) s")
    end, page_up, erase = "\033[4~", "\033[5~", "\x15"
    script = [*"Ej", end, page_up, *">Id/e7\nnN\\9", erase, *"\n23451d<www[[ZHH"]
    times = [[time_key(terminal, key) for key in script] for _ in range(rounds)]
    terminal.quit()
    assert len(path.read_text().splitlines()) >= 100_000
    by_key = [[median(column) for column in zip(*tries)] for tries in zip(*times)]
    yield (f"with 111,110 nodes the slowest key takes {max(key[0] for key in by_key) * 1e3:.0f} ms "
           f"(the worst of all {len(script) * rounds} presses "
           f"{max(key[0] for keys in times for key in keys) * 1e3:.0f} ms), and a new window's "
           f"figures come after at most {max(key[1] for key in by_key) * 1e3:.0f} ms")


def quitting(lab: Lab, rounds: int) -> Iterator[str]:
    target = lab.start(build("demo.c"))
    waits = []
    for _ in range(rounds):
        terminal = Terminal(lab, PROFTOP, "-p", target.pid, "-f", "[a-g]*@libc")
        traced = int(terminal.wait_for(r"traced (\d+)").group(1))
        start = time.monotonic()
        terminal.quit()
        waits.append(time.monotonic() - start)
    yield f"q takes {median(waits):.2f} s with {traced} functions traced"


def recording(lab: Lab, rounds: int) -> Iterator[str]:
    """The hour is the minute's intervals sixty times over."""
    path = lab.folder / "run.db"
    lab.attach(busy_redis(Redis(lab)).pid, "-n", 60, "-w", path).report()
    size = path.stat().st_size
    with closing(sqlite3.connect(path)) as database:
        for table, shifts in (("intervals", "id = id + 60, start_ns = start_ns + "
                               "(SELECT sum(length_ns) FROM minute)"),
                              *((name, "interval = interval + 60") for name in
                                ("times", "line_times", "calls", "concurrency", "slow_calls",
                                 "slow_callees"))):
            database.executescript(
                f"CREATE TEMP TABLE minute AS SELECT * FROM {table};" +
                f"UPDATE minute SET {shifts}; INSERT INTO {table} SELECT * FROM minute;" * 59 +
                "DROP TABLE minute")
    waits = []
    for _ in range(rounds):
        start = time.monotonic()
        terminal = Terminal(lab, PROFTOP, "-r", path)
        terminal.wait_for("all 60.0 min")
        waits.append(time.monotonic() - start)
        terminal.quit()
    yield f"a minute of redis takes {size / 1e6:.2f} MB, and an hour opens in {median(waits):.2f} s"


def model(_lab: Lab, rounds: int) -> Iterator[str]:
    def measure(*shape: int) -> dict[str, float]:
        runs = [truth_of(run(LOADS.with_name("model"), *shape).stdout) for _ in range(rounds)]
        return {name: median(result[name] for result in runs) for name in runs[0]}

    for nodes in (1000, 100_000):
        speed = measure(4, nodes, 100)["events_per_second"]
        yield f"the aggregator takes {speed / 1e6:.1f} M events/s over {nodes} nodes"
    slowest = measure(4, 100_000, 100_000)["slowest_key_ns"]
    yield f"the slowest key takes {slowest / 1e6:.0f} ms among 100,000 functions"
    for name, one, ten in (("threads", (100, 10_000, 100), (1000, 10_000, 100)),
                           ("nodes", (4, 10_000, 100), (4, 100_000, 100)),
                           ("functions", (4, 10_000, 1000), (4, 10_000, 10_000))):
        less, more = measure(*one), measure(*ten)
        yield (f"ten times the {name}: {more['run_ns'] / less['run_ns']:.1f} times the time, "
               f"{more['peak_kib'] / less['peak_kib']:.1f} times the memory")


MEASURES = [parking, call_cost, parent_time, losses, screen_redis, screen_node, screen_backends,
            keys, quitting, recording, model, memory]
