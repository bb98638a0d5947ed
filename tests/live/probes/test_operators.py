"""Counters, splits, groups, phases, sample columns and slow calls."""

import pytest

from support import EXACT, PROFTOP, build, functions, run

EVERYTHING = [
    "--counter", "bytes=transfer:arg1", "--counter", "moved=transfer:ret",
    "--counter", "ops=multiply:1", "--counter", "ops=transfer:1",
    "--split", "multiply:str(arg2+8)", "--op", "io=load", "--op", "io=flush",
    "--phase", "loading=load", "--phase", "computing=compute", "--phase", "flushing=flush",
    *functions("shared", "varied", "mixed"), *EXACT,
]


def splits(report):
    return {row["name"]: row["calls"] for row in report.operators if row["kind"] == "split"}


def test_counters_groups_and_overlaps_are_exact(lab):
    report, _ = lab.launch(EVERYTHING, build("operators.c"))
    assert report["transfer"]["counters"] == {
        "bytes": {"sum": 300_000_000_000, "errors": 0},
        "moved": {"sum": 135_000_000_000, "errors": 10},
        "ops": {"sum": 100, "errors": 0}}
    assert report.nodes("main")[0]["counters"]["ops"]["sum"] == 300
    assert report["multiply"]["counters"]["ops"]["sum"] == report["multiply"]["calls"] == 200
    assert splits(report) == {"multiply[query]": 150, "multiply[key]": 50}
    assert (report["shared"]["single"]["calls"], report["shared"]["multi"]["calls"]) == (7, 20)
    assert (report["io"]["kind"], report["io"]["calls"], report["io"]["exact"]) == (
        "group", 8, True)


def test_phases_keep_their_order_and_a_long_call_is_always_slow(lab):
    report, _ = lab.launch(EVERYTHING, build("operators.c"))
    assert [phase["name"] for phase in report.data["phases"]] == [
        "loading", "computing", "flushing"]
    load, compute, flush = (report.nodes(name)[0]["total_ns"]
                            for name in ("load", "compute", "flush"))
    assert [phase["total_ns"] for phase in report.data["phases"]] == [load, compute - flush, flush]
    assert report["varied"]["slow_calls"] >= 10


def test_integer_splits_stop_at_64(lab):
    report, _ = lab.launch(["--split", "multiply:arg1/i32", *EXACT], build("operators.c"))
    rows = splits(report)
    assert (len(rows), rows["multiply[-1]"], rows["multiply[other]"]) == (65, 25, 40)


def test_strings_are_made_safe_and_an_unreadable_one_is_marked(lab):
    report, _ = lab.launch(["--split", "multiply:str(arg3)", *EXACT], build("operators.c"))
    assert splits(report) == {"multiply[a\\x1b[31m;b]": 80, "multiply[unreadable]": 20,
                              "multiply[]": 100}


def test_the_slowest_calls_say_what_ran_inside(lab):
    report, _ = lab.launch(EVERYTHING, build("operators.c"))
    slowest = report.data["slowest"]
    lengths = [call["duration_ns"] for call in slowest]
    assert lengths == sorted(lengths, reverse=True)
    call = next(call for call in slowest if call["name"] == "compute")
    assert call["path"][-2:] == ["main", "compute"] and call["tid"] == report.data["target"]["pid"]
    [flush] = [callee for callee in call["callees"] if callee["name"] == "flush"]
    assert flush["calls"] == 1 and 10e6 <= flush["total_ns"] <= call["duration_ns"] - 19e6


@pytest.mark.parametrize("delay", ["10ms", pytest.param("250ms", marks=pytest.mark.full)])
def test_columns_add_up_to_the_totals(lab, delay):
    report, _ = lab.launch(EVERYTHING + ["-d", delay, "--history", 5000], build("operators.c"))
    intervals = report.data["intervals"]
    assert sum(intervals["length_ns"]) == report.data["elapsed_ns"]
    assert len(intervals["start_ns"]) > 1
    for row in report.operators:
        samples = row["samples"]
        assert len(samples["total_ns"]) == len(intervals["start_ns"])
        assert sum(filter(None, samples["total_ns"])) == row["total_ns"], row["name"]
        assert sum(filter(None, samples["calls"])) == (row["calls"] or 0), row["name"]
        for name, counter in row["counters"].items():
            assert sum(filter(None, samples["counters"][name])) == counter["sum"]


def test_wrapped_columns_hold_the_newest_rows(lab):
    report, _ = lab.launch(EVERYTHING + ["-d", "10ms", "--history", 5], build("operators.c"))
    intervals = report.data["intervals"]
    assert len(intervals["start_ns"]) == 5
    assert intervals["start_ns"][-1] + intervals["length_ns"][-1] == report.data["elapsed_ns"]
    assert report["transfer"]["samples"]["calls"] == [0] * 5 and report["transfer"]["calls"] == 100


def test_the_text_report_holds_it_all(lab):
    text = run(PROFTOP, *EVERYTHING, "-s", "bytes", "--unit", "US", "--",
               build("operators.c")).stdout
    operators = text.split("Operators, by bytes\n")[1].splitlines()
    assert "bytes/busy" in operators[0] and "279 GiB" in operators[1]
    for part in ("multiply[query]", "single: 7 in", "multi: 20 in", "Phases", "%  flushing",
                 "took 10000 us or more"):
        assert part in text


def test_named_operators_are_ranked_among_themselves(lab):
    options = [*functions("compute", "flush", "load"), *EXACT]
    report, _ = lab.launch(options, build("operators.c"))
    own = {row["name"]: row["named_self_ns"] for row in report.operators if row["named_self_ns"]}
    assert set(own) == {"compute", "flush", "load"}
    assert own["compute"] + own["flush"] == report["compute"]["total_ns"]
    assert own["load"] == report["load"]["total_ns"]
    text = run(PROFTOP, *options, "--", build("operators.c")).stdout
    named, others = text.split("Operators, by self\n")[1].split("All functions, by self\n")
    assert sorted(line.split()[-1] for line in named.splitlines()[1:4]) == sorted(own)
    assert "varied" in others and "varied" not in named and "TEAM" not in text
