"""The calls of Python's functions, as the debug registers see them."""

import json
import os
import re
import subprocess

import pytest

from exports import (calls_in, export, read_csv, replay, start_recording, wait_for_intervals,
                     wait_for_replay, wait_until_traced)
from pythons import KINDS, VERSIONS, find_python, script_paths, sums_by_path
from support import EXACT, PROFTOP, ROOT, Report, functions, run, source_of, wait_until
from test_python import each_python
from test_serving import Served

SCRIPT = "python_calls.py"
ROUNDS = 42
MAIN = "<module> > main"
# By kind: functions that fit in the registers together, with their callers and calls in a round.
CASES = {
    "plain": {"plain": {"run_plain": 1}, "tiny": {"run_plain": 2}},
    "errors": {name: {"run_errors": 1} for name in ("raises", "stores", "logs")},
    "wrappers:1": {"recurses": {"run_wrappers": 3}, "wrapper": {"run_wrappers": 1},
                   "decorated": {"run_wrappers > wrapper": 1}},
    "wrappers:2": {"__init__": {"run_wrappers": 1}, "size": {"run_wrappers": 1}},
    "closures": {"closure": {"run_closures": 1}, "<lambda>": {"run_closures": 2}, "unused": {}},
    "generators": {"produces": {"run_generators": 1}, "loops": {"run_generators": 1}},
    "coroutines:1": {"awaited": {"run_coroutines > serve": 1}, "gathered": {"run_coroutines": 3}},
    "coroutines:2": {"tasked": {"run_coroutines": 1}},
    "coroutines:3": {"cancelled": {"run_coroutines": 1}},
}


def named(*names):
    return functions(*(f"{name}@python_calls" for name in names))


def start(lab, *kinds, version="debian", rounds=ROUNDS):
    return lab.start(find_python(version), source_of(SCRIPT), rounds, *kinds)


def row_of(report, name):
    """From 3.11 a name has its class, or the function that it is in, before it."""
    row, = [row for row in report.operators
            if row["module"] == SCRIPT and row["name"].split(".")[-1] == name]
    return row


def calls_by_caller(report, name):
    counts = sums_by_path(report, SCRIPT, row_of(report, name)["name"], "calls")
    return {re.sub(r"\S+\.", "", path).removeprefix(f"{MAIN} > ").rpartition(" > ")[0]: calls
            for path, calls in counts.items() if calls}


@each_python(VERSIONS)
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_call_is_counted_exactly_under_its_callers(lab, version, case):
    target = start(lab, case.split(":")[0], version=version)
    report, _ = lab.trace(target, *named(*CASES[case]), *EXACT)
    for name, callers in CASES[case].items():
        assert calls_by_caller(report, name) == {
            caller: calls * ROUNDS for caller, calls in callers.items()}, name
        assert row_of(report, name)["method"] == "timed"


@each_python(VERSIONS)
def test_a_call_that_raises_has_no_latency(lab, version):
    report, truth = lab.trace(start(lab, "errors", version=version), *named("raises"), *EXACT)
    row = report["raises"]
    assert (row["calls"], row["unwound"]) == (ROUNDS, truth["raised_raises"])
    assert row["p50_ns"] > 0
    # Up to 3.11 a traceback keeps the frame, and a sample that chances on that ends exactness.
    assert row["exact"] or version in VERSIONS[:4]


@each_python(KINDS)
def test_threads_that_start_later_are_watched(lab, version):
    report, _ = lab.trace(start(lab, "threads", version=version), *named("threaded"), *EXACT)
    assert report["threaded"]["calls"] == ROUNDS


def test_followed_children_are_watched_and_others_are_left_alone(lab):
    for options, processes in ((["-c"], 2), ([], 1)):
        report, _ = lab.trace(start(lab, "forks"), *named("plain"), *EXACT, *options)
        assert report["plain"]["calls"] == processes * ROUNDS


@pytest.mark.full
def test_greenlets_that_interleave_their_calls(lab):
    report, truth = lab.trace(start(lab, "greenlets"), *named("switches"), *EXACT)
    assert report["switches"]["calls"] == truth["calls_switches"] == 2 * ROUNDS


def test_calls_for_each_call_of_the_caller(lab):
    report, _ = lab.trace(start(lab, "items"), *named("run_items", "decorated", "plain"), *EXACT)
    ratios = {node["name"]: node["calls_per_caller"]
              for _, node in script_paths(report, SCRIPT) if node["calls"]}
    assert (ratios["decorated"], ratios["plain"]) == (10, 1)


def test_more_names_than_registers_take_turns_and_say_so(lab):
    names = ["plain", "raises", "stores", "logs", "decorated", "closure"]
    (target := start(lab, rounds=1_000_000)).go()
    proftop, recording = start_recording(lab, target.pid, *named(*names), *EXACT)
    wait_for_replay(recording, lambda report: all(
        any(row["name"].endswith(name) and row["calls_estimate"] for row in report.operators)
        for name in names))
    report = proftop.stop()
    rows = [row for name in names if (row := row_of(report, name))["method"] == "bursts"]
    assert len(rows) >= 3
    assert all("takes turns" in row["reason"] and not row["exact"] for row in rows)


def test_the_automatic_choice_takes_own_code_and_leaves_what_is_excluded(lab):
    (target := start(lab, "plain", "wrappers", rounds=1_000_000)).go()
    proftop, recording = start_recording(lab, target.pid, "-x", "decorated", *EXACT)
    wait_for_replay(recording, lambda report: all(
        any(row["calls"] for row in report.all(name)) for name in ("plain", "recurses", "tiny")))
    assert not proftop.stop()["decorated"]["calls"]


@each_python(VERSIONS)
def test_a_suspended_call_waits_under_its_await(lab, version):
    (target := start(lab, "sleeping", version=version, rounds=1_000_000)).go()
    proftop, recording = start_recording(lab, target.pid, *named("sleeps"), *EXACT)
    wait_for_replay(recording, lambda report: report.nodes("[awaiting]") and
                    report["sleeps"]["p50_ns"])
    report = proftop.stop()
    assert {tuple(node["path"][-4:]) for node in report.nodes("sleep", "[awaiting]")} == {
        ("sleeps", "naps", "sleep", "[awaiting]")}
    assert report["sleeps"]["p50_ns"] > 19e6


def tell(target, statement):
    target.process.stdin.write(statement.encode() + b"\n")
    target.expect("done")


@each_python(KINDS)
def test_code_that_is_loaded_later_is_found_and_code_in_its_place_is_not_counted(lab, version):
    target = lab.start(find_python(version), source_of("python_loading.py"))
    proftop, recording = start_recording(lab, target.pid, "-f", "late", *EXACT)
    tell(target, "late = load('late')")
    wait_until_traced(recording, "late")
    tell(target, "call(late, 7); del late; [call(load('other'), 5) for _ in range(50)]")
    wait_for_intervals(recording, 2)
    assert proftop.stop()["late"]["calls"] == 7


def test_the_list_has_functions_that_have_never_run(lab):
    listed = run(PROFTOP, "-l", "-p", start(lab).pid, "-f", "*@python_calls").stdout
    assert {"Thing.__init__", "gathered", "run_closures.<locals>.unused"} <= set(listed.split())


def test_a_misspelt_name_gets_a_suggestion(lab):
    target = start(lab)
    assert "recurses" in lab.attach(target.pid, "-f", "recursed").stop().messages


def test_a_name_from_the_heap_stays_text(lab):
    target = lab.start(find_python("debian"), source_of("python_loading.py"))
    tell(target, r"odd = load('odd').__code__.replace(co_qualname='odd\033name', co_name='odd')")
    listed = run(PROFTOP, "-l", "-p", target.pid, "-f", "odd*name").stdout
    suggested = lab.attach(target.pid, "-f", "oddname").stop().messages
    for text in (listed, suggested):
        assert re.search(r"odd.+name", text) and "\033" not in text


def test_operators_phases_recordings_diffs_and_traces(lab):
    recording, trace = lab.folder / "run.db", lab.folder / "calls.trace"
    report, _ = lab.trace(start(lab, "items"), "--op", "work=plain", "--op", "work=decorated",
                          "--phase", "round=run_items", "--slow", "1us", "-w", recording, *EXACT)
    assert report["work"]["calls"] == 11 * ROUNDS
    assert [phase["name"] for phase in report.data["phases"]] == ["round"]
    columns = read_csv(export(recording, lab.folder / "history.csv"))
    assert sum(int(row["work:calls"]) for row in columns) == 11 * ROUNDS
    assert "run_items" in {call["name"] for call in report.data["slowest"]}
    for field in ("calls", "p50_ns", "p99_ns"):
        assert replay(recording)["work"][field] == report["work"][field]
    compared = Report(export(recording, lab.folder / "diff.json", "--diff", recording, "--per",
                             "run_items"))
    assert compared.data["comparison"]["units"] == ROUNDS
    lab.trace(start(lab, "plain"), *named("plain"), *EXACT, "-o", trace)
    assert [call["name"] for call in calls_in(trace)] == ["plain"] * ROUNDS


def test_prometheus_has_a_histogram(lab):
    target = lab.start(find_python("debian"), source_of("python_loading.py"))
    served = Served(lab, target.pid, "-f", "load@python_loading", "-d", "50ms", *EXACT)
    tell(target, "call(lambda: load('any'), 9)")
    wait_until(lambda: served.count("load") == 9, "the calls")
    assert served.metrics()["proftop_call_duration_seconds_bucket", "load", "+Inf"] == 9


def test_a_debugger_gets_the_registers(lab):
    target = lab.start(find_python("debian"), source_of("python_loading.py"))
    proftop = lab.attach(target.pid, *functions("load@python_loading", "call@python_loading"))

    def count_events():
        return run("ls", "-l", f"/proc/{proftop.pid}/fd").stdout.count("perf_event")

    gdb = lab.spawn("gdb", "-q", "-nx", "-p", target.pid, stderr=subprocess.STDOUT)
    proftop.expect("proftop: a debugger is attached")
    wait_until(lambda: count_events() <= os.cpu_count() + 1, "the watches to end")
    gdb.process.stdin.write("".join(f"watch -l *(long *) ($sp - {8 * i})\n" for i in range(4))
                            .encode() + b"continue\n")
    target.go()
    heard = gdb.finish()
    assert "Hardware watchpoint 4" in heard and "Could not insert" not in heard, heard


@each_python(VERSIONS[3:])
def test_the_lengths_of_instructions_are_those_of_the_interpreter(version):
    program = """if True:
        import json, opcode, sys
        names = dict(opcode.opmap, **getattr(opcode, "_specialized_opmap", {}))
        special = getattr(opcode, "_specializations", {})
        if len(names) == len(opcode.opmap):  # they take the free numbers in turn
            free = [n for n in range(1, 256) if n not in opcode.opmap.values()]
            names.update(zip(opcode._specialized_instructions, free))
        bases = {each: base for base, family in special.items() for each in family}
        sizes = opcode._inline_cache_entries
        def size(name):
            return sizes.get(name, 0) if isinstance(sizes, dict) else sizes[opcode.opmap[name]]
        print(json.dumps([sys.version_info[1], {
            number: size(bases.get(name, name)) for name, number in names.items()
            if number < 234 and bases.get(name, name) in opcode.opmap}]))"""
    minor, sizes = json.loads(run(find_python(version), "-c", program).stdout)
    digits = "".join(re.findall(r'"([0-9a-f]{64})"',
                                (ROOT / "src/runtimes/python/bytecode.c").read_text()))
    table = digits[256 * (minor - 11):][:256]
    assert len(sizes) > 150 and sizes == {number: int(table[int(number)], 16) for number in sizes}
