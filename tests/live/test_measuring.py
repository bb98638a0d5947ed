"""Counts, paths and times on programs that know their own."""

import pytest
from pytest import approx

from support import EXACT, PROFTOP, build, functions, run, wait_until

SHAPE = functions("left", "right", "leaf", "sleeper")


def check_shape(report):
    assert report.calls("work", "left") == report.calls("work", "right") == 200
    assert report.calls("left", "middle", "leaf") == 400
    assert report.calls("right", "middle", "leaf") == 600
    assert report.calls("main", "work", "sleeper") == 100
    assert report["leaf"]["calls"] == 1000
    assert report["middle"]["calls"] is None
    assert all(report[name]["exact"] for name in ("left", "right", "leaf", "sleeper"))
    assert report.data["lost_events"] == 0


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-pie", "-fPIE"]),
    ("gcc", ["-no-pie", "-fno-pie"]),
    ("gcc", ["-static"]),
    ("gcc", ["-static-pie"]),
    ("gcc", ["-O0"]),
    ("gcc", ["-fcf-protection"]),
    ("gcc", ["-fno-plt"]),
    ("clang", []),
    ("clang", ["-fuse-ld=lld"]),
])
def test_every_build_gives_the_same_counts(lab, compiler, flags):
    report, _ = lab.launch(SHAPE + EXACT, build("shape.c", *flags, compiler=compiler))
    check_shape(report)


def test_times_agree_with_the_programs_clock(lab):
    report, truth = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT)
    check_shape(report)
    assert report["leaf"]["p50_ns"] == approx(truth["ns_leaf_median"], rel=0.03)
    # The parents' own clocks include what the probes in leaf() cost, which proftop takes out.
    for name in ("left", "right"):
        row = report[name]
        assert row["total_ns"] + row["subtracted_ns"] == approx(truth[f"ns_{name}"], rel=0.03)
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.03)
    assert report["sleeper"]["wait_ns"] > 0.9 * report["sleeper"]["total_ns"]


def test_perf_event_probes_count_the_same(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", "1")
    report, _ = lab.launch(SHAPE + EXACT, build("shape.c"))
    check_shape(report)


def test_threads_get_their_own_trees(lab):
    target = lab.start(build("shape.c"))
    report, _ = lab.trace(target, "-H", *SHAPE, *EXACT)
    threads = [node for node in report.tree if node["parent"] is None]
    assert [node["kind"] for node in threads] == ["thread", "thread"]
    assert target.pid in [node["tid"] for node in threads]
    assert sorted(node["calls"] for node in report.nodes("leaf")) == [200, 200, 300, 300]


def test_samples_alone_give_the_shape(lab):
    report, truth = lab.trace(lab.start(build("shape.c")), "-f", "no_such_function", *EXACT)
    assert "no function matches 'no_such_function'" in report.messages
    assert report["leaf"]["state"] == "sampled"
    assert report["leaf"]["estimated_ns"] == report["leaf"]["total_ns"]
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.1)
    busy = report["left"]["total_ns"] + report["right"]["total_ns"]
    assert busy == approx(truth["ns_left"] + truth["ns_right"], rel=0.15)


def test_samples_do_not_keep_step_with_a_periodic_program(lab):
    """With so large a budget the mean sampling period is the shortest, which is 1,009 us."""
    target = lab.start(build("metronome.c"), 1009)
    report = lab.attach(target.pid, "-f", "no_such_function", "--overhead", 50, "-d", "500ms",
                        "-n", 6).report()
    ticks, tocks = (report[name]["samples"]["total_ns"][1:] for name in ("tick", "tock"))
    for tick, tock in zip(ticks, tocks):
        assert tick / (tick + tock) == approx(0.5, abs=0.2)


def test_a_quiet_thread_is_sampled_while_it_runs(lab):
    """It runs for less than one sampling period at a time."""
    target = lab.start(build("metronome.c"), 400, 100)
    report = lab.attach(target.pid, "-f", "no_such_function", "--overhead", 50, "-T", 8).report()
    assert sum(row["cpu_ns"] for name in ("tick", "tock") for row in report.all(name)) > 0


def test_a_stripped_program_needs_only_its_pid(lab):
    target = lab.start(build("demo.c", "-s", "-fomit-frame-pointer"))
    report = lab.attach(target.pid, "-T", "4").report()
    timed = [row for row in report.operators if row["name"].startswith("demo+0x") and row["p50_ns"]]
    assert len(timed) >= 4
    assert report.nodes("main")
    assert not report.all("[unknown callers]")


def test_the_automatic_choice_traces_the_cheap_and_parks_the_hot(lab):
    recording = lab.folder / "run.db"
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-x", "resize_image", "-w", recording)

    def has_parked():
        query = ("SELECT count(*) FROM observations JOIN functions ON functions.id = function "
                 "WHERE name = 'hash_byte' AND state = 'parked' "
                 "AND (SELECT count(*) FROM intervals) >= 3")
        return int(run("sqlite3", "-readonly", recording, query).stdout or 0)

    wait_until(has_parked, "the hot function's trial")
    report = proftop.stop()
    assert report["handle_request"]["state"] == "traced"
    assert report["handle_request"]["calls"] > 0
    assert not report["handle_request"]["exact"]
    assert 0 < report["handle_request"]["traced_ns"] < report.data["elapsed_ns"]
    assert report["hash_byte"]["state"] == "parked"
    assert report["resize_image"]["calls"] is None


@pytest.mark.parametrize("mode", ["endless", "relay"])
def test_a_hot_named_function_is_parked_and_keeps_its_row(lab, mode):
    target = lab.start(build("flood.c"), mode)
    proftop = lab.attach(target.pid, "-f", "tiny", "-f", "run_endless", "-d", "10ms")

    def is_unprobed():
        target.go()
        return target.expect("probed") == "probed 0\n"

    wait_until(is_unprobed, "the probes to come off")
    report = proftop.stop()
    assert report["tiny"]["state"] == "parked"
    assert "budget" in report["tiny"]["reason"]
    assert not report["tiny"]["exact"]
    assert report["run_endless"]["state"] == "traced"


def test_the_text_report_shows_the_tree_and_explains_silence(lab):
    result = run(PROFTOP, *SHAPE, "-f", "nap_never", "-f", "abort@libc", *EXACT, "--",
                 build("shape.c"))
    lines = result.stdout.splitlines()
    assert sum(line.endswith("leaf") and " 300 " in line for line in lines) == 2
    assert any(line.startswith("abort: Traced, but no calls") for line in lines)
    assert result.stdout.isascii()


def test_iterations_print_a_report_each(lab):
    result = run(PROFTOP, "-b", "-n", "3", "-d", "100ms", "-p", lab.start(build("demo.c")).pid)
    assert result.returncode == 0
    assert result.stdout.count("proftop  demo ") == 3


@pytest.mark.parametrize("key, field", [("total", "total_ns"), ("SELF", "self_ns"),
                                        ("calls", "calls"), ("p99", "p99_ns"), ("wait", "wait_ns")])
def test_rows_come_in_sort_order(lab, key, field):
    report, _ = lab.launch(SHAPE + EXACT + ["-s", key], build("shape.c"))
    for rows in [report.operators] + [node["children"] for node in report.tree]:
        values = [-1 if row[field] is None else row[field] for row in rows]
        assert values == sorted(values, reverse=True)
