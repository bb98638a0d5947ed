"""A function that ends in a jump has its callee's time, or says that it lacks it."""

import csv
import json

import pytest

from support import EXACT, PROFTOP, build, functions, run, wait_until

BUILDS = [
    pytest.param([], id="pie"),
    pytest.param(["-fno-pie", "-no-pie"], id="fixed"),
    pytest.param(["-rdynamic"], id="exported"),
    pytest.param(["-Wl,-z,pack-relative-relocs"], id="packed", marks=pytest.mark.full),
    pytest.param(["-mindirect-branch=thunk"], id="thunk", marks=pytest.mark.full),
    pytest.param(["-static"], id="static", marks=pytest.mark.full),
]
SAMPLES_ONLY = ["-x", "*"]


def profile_last_call(lab, program, command, *options):
    """Stops while the command's last call waits, once an interval has found it there."""
    target = lab.start(program, command)
    proftop = lab.attach(target.pid, "-d", "20ms", *options)
    target.go()
    target.expect("ready")
    wakes = proftop.count_wakes()
    wait_until(lambda: proftop.count_wakes() > wakes + 50, "scans")
    return proftop.stop()


def paths_below(report, top, bottom):
    return {tuple(node["path"][node["path"].index(top) + 1:]) for node in report.nodes(bottom)}


@pytest.mark.parametrize("flags", BUILDS)
def test_samples_give_a_row_to_the_only_function_that_can_have_been_called(lab, flags):
    report = profile_last_call(lab, build("tail_calls.c", *flags), "get", *SAMPLES_ONLY)
    assert paths_below(report, "dispatch", "get_any") == {("get_command", "get_any")}
    assert report["get_command"]["total_ns"] >= report["get_any"]["total_ns"] > 0


def test_a_probed_callee_has_the_same_path(lab):
    report, truth = lab.launch(["-f", "get_any", *EXACT], build("tail_calls.c"), "get")
    assert report.calls("dispatch", "get_command", "get_any") == truth["calls"]


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("command, callee", [("ping", "ping"), ("echo", "echo"),
                                             ("right", "push_any")])
def test_no_caller_is_guessed(lab, flags, command, callee):
    report, truth = lab.launch(["-f", callee, *EXACT], build("tail_calls.c", *flags), command)
    assert report.calls("dispatch", callee) == truth["calls"]


def test_a_call_through_the_plt_names_its_function(lab):
    report = profile_last_call(lab, build("tail_calls.c"), "join", *SAMPLES_ONLY)
    [caller] = report.nodes("join_by_stub")
    [joining] = [child for child in caller["children"] if "create" not in child["name"]]
    assert joining["name"] == "pthread_join" and joining["children"]


def cells_of(text, name):
    [line] = [line for line in text.split("Operators, by")[1].split("All functions")[0].splitlines()
              if f" {name}  (" in line]
    return line.split()


@pytest.mark.parametrize("command, name, callee", [("left", "push_left", "push_any"),
                                                   ("forward", "forward", "ping")])
def test_a_row_that_may_lack_its_callees_time_shows_none(lab, command, name, callee):
    recording, sheet = lab.folder / "run.db", lab.folder / "run.csv"
    report = profile_last_call(lab, build("tail_calls.c"), command, "-f", name, "-x", callee,
                               "-w", recording, "-o", sheet, *EXACT)
    row = report[name]
    assert (row["calls"], row["cut"], row["timed_calls"]) == (20, 20, 0)
    assert row["missing_ns"] == report[callee]["total_ns"] > 0
    assert not report.all("[tail calls]")
    assert cells_of(run(PROFTOP, "-r", recording).stdout, name)[0][0] in "->"
    with sheet.open() as lines:
        assert not any(line[f"{name}:total_ns"] for line in csv.DictReader(lines))


def test_a_cut_call_keeps_its_row_whole_and_is_in_no_latency(lab):
    trace = lab.folder / "run.trace"
    report = profile_last_call(lab, build("tail_calls.c"), "get", "-f", "get_command",
                               "-x", "get_checked", "-o", trace, *EXACT)
    row = report["get_command"]
    assert (row["calls"], row["cut"], row["timed_calls"], row["missing_ns"]) == (20, 20, 0, 0)
    assert row["total_ns"] >= report["get_any"]["total_ns"] > 0
    for field in ("min_ns", "mean_ns", "mean_estimate_ns", "p50_ns", "p50_at_most_ns", "p99_ns",
                  "p99_at_most_ns", "max_ns", "max_at_least_ns"):
        assert row[field] is None, field
    assert not any(row["samples"]["p99_ns"]) and not report.data["slowest"]
    events = json.loads(trace.read_text())["traceEvents"]
    assert not any(event["name"] == "get_command" for event in events if event["ph"] == "X")


def test_a_named_function_keeps_the_exits_of_a_callee_that_is_parked(lab):
    report, truth = lab.trace(lab.start(build("tail_calls.c"), "drain"),
                              *functions("drain", "count_down"), "--overhead", 2)
    assert report["count_down"]["state"] == "parked"
    row = report["drain"]
    assert (row["calls"], row["timed_calls"], row["cut"]) == (truth["calls"], truth["calls"], 0)
