"""Counts, paths and times on programs that know their own."""

import pytest

from support import EXACT, PROFTOP, build, run, wait_until
from timed_cases import (SAMPLES_ONLY, SHAPE, check_automatic_choice, check_shape,
                         run_until_parked, use_cpu)

BUCKET = 1 / 32  # of a value: the width of a histogram's bucket


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-pie", "-fPIE"]),
    pytest.param("gcc", ["-no-pie", "-fno-pie"], marks=pytest.mark.full),
    ("gcc", ["-static"]),
    pytest.param("gcc", ["-static-pie"], marks=pytest.mark.full),
    pytest.param("gcc", ["-O0"], marks=pytest.mark.full),
    pytest.param("gcc", ["-fcf-protection"], marks=pytest.mark.full),
    pytest.param("gcc", ["-fno-plt"], marks=pytest.mark.full),
    pytest.param("clang", [], marks=pytest.mark.full),
    ("clang", ["-fuse-ld=lld"]),
])
def test_every_build_gives_the_same_counts(lab, compiler, flags):
    report, _ = lab.launch(SHAPE + EXACT, build("shape.c", *flags, compiler=compiler))
    check_shape(report)


def test_a_running_program_gets_its_tree_and_exact_counts(lab):
    report, _ = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT)
    check_shape(report)


def test_latencies_lie_between_the_clocks_inside_and_outside_the_call(lab):
    report, truth = lab.trace(lab.start(build("bracketed.c")), "-f", "nap_for", *EXACT)
    row = report["nap_for"]
    inner, outer = (sorted(truth[f"ns_{side}_{i}"] for i in range(200))
                    for side in ("inner", "outer"))
    assert (report.calls("main", "nap_for"), row["exact"]) == (200, True)
    assert sum(inner) <= row["total_ns"] + row["subtracted_ns"] <= sum(outer)
    # No call can have had more of the probes' cost taken out than all of them together.
    for field, rank, rounding in (("min_ns", 1, 0), ("p50_ns", 100, BUCKET),
                                  ("p99_ns", 198, BUCKET), ("max_ns", 200, 0)):
        least = (inner[rank - 1] - row["subtracted_ns"]) * (1 - rounding)
        assert least <= row[field] <= outer[rank - 1] * (1 + rounding), field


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


def test_with_no_match_all_is_sampled_and_marked(lab):
    target = lab.start(build("metronome.c"))
    proftop = lab.attach(target.pid, *SAMPLES_ONLY, *EXACT)
    use_cpu(target.pid)
    report = proftop.stop()
    assert "no function matches 'no_such_function'" in report.messages
    assert report["main"]["state"] == "sampled"
    assert report["main"]["estimated_ns"] == report["main"]["total_ns"] > 0


def test_a_stripped_program_needs_only_its_pid(lab):
    target = lab.start(build("demo.c", "-s", "-fomit-frame-pointer"))
    proftop = lab.attach(target.pid)
    use_cpu(target.pid)
    report = proftop.stop()
    assert any(row["name"].startswith("demo+0x") and row["cpu_ns"] for row in report.operators)
    assert report.nodes("main")
    assert not report.all("[unknown callers]")


@pytest.mark.threads
def test_the_automatic_choice_traces_the_cheap_and_parks_the_hot(lab):
    """The budget has room for whatever proftop itself costs on a crowded machine."""
    check_automatic_choice(*run_until_parked(lab, "--overhead", 50))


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


def test_the_sort_key_orders_a_live_report(lab):
    report, _ = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT, "-s", "calls")
    assert [row["calls"] for row in report.operators[:5]] == [1000, 200, 200, 200, None]
