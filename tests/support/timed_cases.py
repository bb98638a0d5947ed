"""
Runs whose figures depend on the machine's speed or on chance, each with the check of its target.

`make bench` runs each case live. `make test` applies the same check to the fixture of the case's
name, if there is one, and `make fixtures` tapes those again.
"""

import shutil
from dataclasses import dataclass
from typing import Callable

from pytest import approx

from support import EXACT, Lab, Report, Row, build, functions, run, source_of, wait_until
from workloads import counting, cpu_seconds, service

Truth = dict[str, int]
Outcome = tuple[Report, Truth]

SHAPE = functions("left", "right", "leaf", "sleeper")
SAMPLES_ONLY = ["-f", "no_such_function"]
QUARTER = 0.25  # how far off a figure with ~ may be


@dataclass
class Case:
    target: str
    run: Callable[[Lab], Outcome]
    check: Callable[[Report, Truth], None]


def traced(source: str, words: list[object], *options: object) -> Callable[[Lab], Outcome]:
    """For a program that waits for proftop, and says its own figures at its end."""
    return lambda lab: lab.trace(lab.start(build(source), *words), *options)


def watched(source: str, words: list[object], *options: object) -> Callable[[Lab], Outcome]:
    """For a program that runs until it is killed. The options must end the run."""
    def watch(lab: Lab) -> Outcome:
        target = lab.start(build(source), *words)
        target.go()
        return lab.attach(target.pid, *options).report(), {}

    return watch


def use_cpu(pid: int) -> None:
    """Waits until a process has run for many of the longest sampling periods."""
    enough = cpu_seconds(pid) + 0.3
    wait_until(lambda: cpu_seconds(pid) > enough, "the target to run")


def check_shape(report: Report) -> None:
    assert report.calls("work", "left") == report.calls("work", "right") == 200
    assert report.calls("left", "middle", "leaf") == 400
    assert report.calls("right", "middle", "leaf") == 600
    assert report.calls("main", "work", "sleeper") == 100
    assert report["leaf"]["calls"] == 1000
    assert report["middle"]["calls"] is None
    assert all(report[name]["exact"] for name in ("left", "right", "leaf", "sleeper"))
    assert report.data["lost_events"] == 0


def check_latencies(report: Report, truth: Truth) -> None:
    check_shape(report)
    assert report["leaf"]["p50_ns"] == approx(truth["ns_leaf_median"], rel=0.03)
    # The parents' own clocks include what the probes in leaf() cost, which proftop takes out.
    for name in ("left", "right"):
        row = report[name]
        assert row["total_ns"] + row["subtracted_ns"] == approx(truth[f"ns_{name}"], rel=0.03)
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.03)
    assert report["sleeper"]["wait_ns"] > 0.9 * report["sleeper"]["total_ns"]


def check_sampled_shape(report: Report, truth: Truth) -> None:
    assert report["leaf"]["state"] == "sampled"
    assert report["leaf"]["estimated_ns"] == report["leaf"]["total_ns"]
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.1)
    busy = report["left"]["total_ns"] + report["right"]["total_ns"]
    assert busy == approx(truth["ns_left"] + truth["ns_right"], rel=0.15)


def check_halves(report: Report, _: Truth) -> None:
    ticks, tocks = (report[name]["samples"]["total_ns"][1:] for name in ("tick", "tock"))
    assert [tick / (tick + tock) for tick, tock in zip(ticks, tocks)] == approx([0.5] * 5, abs=0.2)


def check_quiet_thread(report: Report, _: Truth) -> None:
    assert sum(row["cpu_ns"] for name in ("tick", "tock") for row in report.all(name)) > 0


def run_stripped(lab: Lab, seconds: int = 4) -> Outcome:
    target = lab.start(build("demo.c", "-s", "-fomit-frame-pointer"))
    return lab.attach(target.pid, "-T", seconds).report(), {}


def check_stripped(report: Report, _: Truth) -> None:
    timed = [row for row in report.operators if row["name"].startswith("demo+0x") and row["p50_ns"]]
    assert len(timed) >= 4
    assert report.nodes("main")
    assert not report.all("[unknown callers]")


def run_until_parked(lab: Lab, *options: object) -> Outcome:
    recording = lab.folder / "run.db"
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-x", "resize_image", "-w", recording,
                         *options)
    query = ("SELECT count(DISTINCT name) + min(3, (SELECT count(*) FROM intervals)) "
             "FROM observations JOIN functions ON functions.id = function WHERE (name, state) "
             "IN (VALUES ('hash_byte', 'parked'), ('handle_request', 'traced'))")
    wait_until(lambda: run("sqlite3", "-readonly", recording, query).stdout == "5\n",
               "both functions' trials, and three intervals")
    return proftop.stop(), {}


def check_automatic_choice(report: Report, _: Truth) -> None:
    assert report["handle_request"]["state"] == "traced"
    assert report["handle_request"]["calls"] > 0
    assert not report["handle_request"]["exact"]
    assert 0 < report["handle_request"]["traced_ns"] < report.data["elapsed_ns"]
    assert report["hash_byte"]["state"] == "parked"
    assert report["resize_image"]["calls"] is None


def run_tasks(lab: Lab) -> Outcome:
    workload = service(lab, "thread_per_task", 5)
    proftop = lab.attach(workload.pid, "-f", "task", "-f", "run_task", *EXACT)
    done = workload.work(100)
    return proftop.stop(), {"task": int(done.operations)}


def check_task_counts(report: Report, truth: Truth) -> None:
    assert report.calls("task", "run_task") >= truth["task"] - 1
    assert report["task"]["unwound"] == report["run_task"]["unwound"] == 0


def check_tasks(report: Report, truth: Truth) -> None:
    check_task_counts(report, truth)
    assert report["run_task"]["cpu_ns"] > 0.5 * report.total("cpu_ns")


def check_mix(report: Report, truth: Truth) -> None:
    names = ("compute", "wait_briefly", "wait_long")
    whole = sum(truth[f"ns_{name}"] for name in names)
    for name in names:
        assert report[name]["total_ns"] / whole == approx(truth[f"ns_{name}"] / whole, abs=0.1)


def check_outer_counts_once(report: Report) -> None:
    assert (report["outer"]["calls"], report["outer"]["unwound"]) == (40, 0)
    assert report.total("total_ns") <= report.data["elapsed_ns"]


def check_broken_stacks(report: Report, truth: Truth) -> None:
    outer = report["outer"]
    check_outer_counts_once(report)
    assert outer["total_ns"] + outer["subtracted_ns"] == approx(truth["ns_outer"], rel=0.03)
    assert sum(node["total_ns"] for node in report.nodes("compute") if "outer" in node["path"]) \
        == approx(outer["total_ns"], rel=0.1)


def check_wrapper(report: Report, _: Truth) -> None:
    assert report["wrapper"]["calls"] > 0 and report["wrapper"]["estimated_ns"] > 0
    assert [node["path"][-3:] for node in report.nodes("compute")] == [
        ["main", "wrapper", "compute"]]


def brief_processes(count: int) -> Callable[[Lab], Outcome]:
    def run_them(lab: Lab) -> Outcome:
        brief = shutil.copy(build("family.c"), lab.folder / "brief")
        parent = lab.start(build("family.c"), "short", brief, "brief")
        proftop = lab.attach(parent.pid, "--children")
        assert parent.process.stdin
        parent.process.stdin.write(f"{count}\n".encode())
        parent.expect("done")
        return proftop.stop(), {"ns_first_work": count * 2_000_000}

    return run_them


def check_brief_processes(report: Report, truth: Truth) -> None:
    spent = truth["ns_first_work"]
    named = sum(node["cpu_ns"] for node in report.nodes("main", "first_work"))
    # A process that ends between two samples has no stack at all.
    unsampled = sum(row["cpu_ns"] for row in report.all("[not observed]"))
    assert 0.5 * spent < named < 1.2 * spent and named + unsampled > 0.85 * spent
    assert sum(row["cpu_ns"] for row in report.all("[unknown code]")) < 0.05 * named


def run_orphan(lab: Lab) -> Outcome:
    parent = lab.start(build("family.c"), "leaver")
    proftop = lab.attach(parent.pid, "--children", "-f", "stride", *EXACT)
    parent.go()
    parent.expect("ready")
    assert parent.process.stdin
    parent.process.stdin.write(b"1\n")
    spent = int(parent.read_line().split()[1])
    parent.finish()
    return proftop.report(), {"ns_first_work": spent}


def check_first_work(report: Report, truth: Truth) -> None:
    assert report["first_work"]["cpu_ns"] == approx(truth["ns_first_work"], rel=0.1)


def check_estimate(row: Row, truth: float) -> None:
    assert row["method"] == "bursts" and row["state"] == "parked" and not row["exact"]
    assert row["calls"] < truth / 2 and row["calls_at_least"] is None
    assert row["calls_estimate"] is not None
    assert row["calls_estimate"] == approx(truth, rel=min(QUARTER, 2 * row["calls_error"]))
    assert row["mean_estimate_ns"] == approx(row["total_ns"] / truth, rel=QUARTER, abs=1)
    assert row["max_ns"] is None


SCALED = ["--counter", "bytes=copy_out:arg2", "--counter", "result=copy_out:ret",
          "--split", "copy_out:arg1"]


def check_scaled_counters(report: Report, truth: Truth) -> None:
    row = report["copy_out"]
    check_estimate(row, truth["copy_out"])
    for name in ("bytes", "result"):
        assert row["counter_estimates"][name] == approx(truth["bytes"], rel=QUARTER)
    assert report["copy_out[0]"]["calls_estimate"] == approx(truth["copy_out"] * 0.75, rel=QUARTER)


def run_counted_demo(lab: Lab) -> Outcome:
    workload = counting(lab, build("demo.c", str(source_of("request_counter.c")),
                                   "-Wl,--wrap=pthread_mutex_lock"))
    proftop = lab.attach(workload.pid)
    before = workload.progress()
    wait_until(lambda: workload.progress().since(before).seconds >= 10, "ten seconds")
    requests = int(workload.progress().since(before).operations)
    return proftop.stop(), {"requests": requests}


def check_crowded_out(report: Report, truth: Truth) -> None:
    """Bursts seldom see these. The demo calls each of them once for a request."""
    rows = [report[name] for name in ("handle_request", "parse_request", "checksum",
                                      "cache_lookup", "wait_for_request")]
    known = [row for row in rows if row["calls_estimate"] is not None]
    assert len(known) >= 4
    for row in known:
        allowed = min(QUARTER, 0.1 + (row["calls_error"] or 0))
        assert row["calls_estimate"] == approx(truth["requests"], rel=allowed)


CASES = {
    "shape": Case("latencies are within 3% of the program's clock",
                  traced("shape.c", [], *SHAPE, *EXACT), check_latencies),
    "sampled_shape": Case("samples alone give the shape",
                          traced("shape.c", [], *SAMPLES_ONLY, *EXACT), check_sampled_shape),
    # With so large a budget the mean sampling period is the shortest, which is 1,009 us.
    "periodic": Case("samples do not keep step with a periodic program",
                     watched("metronome.c", [1009], *SAMPLES_ONLY, "--overhead", 50,
                             "-d", "500ms", "-n", 6), check_halves),
    "quiet_thread": Case("a thread that runs for under a sampling period at a time is sampled",
                         watched("metronome.c", [400, 100], *SAMPLES_ONLY, "--overhead", 50,
                                 "-T", 8), check_quiet_thread),
    "stripped": Case("a stripped program has four timed functions within 4 s",
                     run_stripped, check_stripped),
    "automatic": Case("the automatic choice traces the cheap and parks the hot",
                      run_until_parked, check_automatic_choice),
    "tasks": Case("with a thread for each task, the tasks have most of the CPU time",
                  run_tasks, check_tasks),
    "mix": Case("computing, short waits and long waits get their shares",
                traced("known_mix.c", ["mix"]), check_mix),
    "sampled_mix": Case("computing, short waits and long waits get their shares from samples",
                        traced("known_mix.c", ["mix"], *SAMPLES_ONLY), check_mix),
    "huge_frame": Case("time under a huge frame in a traced call counts once",
                       traced("known_mix.c", ["huge_frame"], "-f", "outer", *EXACT),
                       check_broken_stacks),
    "no_tables": Case("time under code without tables in a traced call counts once",
                      traced("known_mix.c", ["no_tables"], "-f", "outer", *EXACT),
                      check_broken_stacks),
    "wrapper": Case("a wrapper is traced within 1 s, and its callee keeps its path",
                    watched("known_mix.c", ["wrapper"], "-T", 1), check_wrapper),
    "brief_processes": Case("processes that are gone before they can be read have names",
                            brief_processes(300), check_brief_processes),
    "orphan": Case("a child that outlives its parent has its CPU time within 10%",
                   run_orphan, check_first_work),
    "scaled_counters": Case("counters and splits of a hot function are within a quarter",
                            traced("rates.c", ["steady", 3000], *SCALED), check_scaled_counters),
    "crowded_out": Case("slow functions that are crowded out have calls within a quarter",
                        run_counted_demo, check_crowded_out),
}

# The cases that have fixtures, each with the run that is taped. A few are shortened, for size.
TAPED = {
    **{name: CASES[name].run for name in ("shape", "sampled_shape", "quiet_thread", "tasks",
                                          "sampled_mix", "huge_frame", "no_tables", "orphan")},
    "wrapper": watched("known_mix.c", ["wrapper"], "-T", 0.5),
    "stripped": lambda lab: run_stripped(lab, 2),
    "brief_processes": brief_processes(60),
    "scaled_counters": traced("rates.c", ["steady", 3500], *SCALED, "-f", "copy_out",
                              "--overhead", 15, "-d", "200ms"),
}
