"""The kernel's frames, inlined functions and lines, beside the programs' own clocks and perf."""

import os
import re
import signal

import pytest
from pytest import approx

from builds import own_cpu_ns
from exports import NO_PROBES, replay, start_recording
from support import build, run, source_of, truth_of, wait_until
from test_frames import (BUILDS, CALLING_LINE, EVALUATOR, HIDDEN_KERNEL, INLINED_LINE, KERNEL_WORK,
                         SCRAMBLE, SQUARING, TRACINGS, cpu_under, fold_both_ways,
                         hiding_kernel_names, line_of, lines_in_pprof, own_rows, share_debug_info,
                         start_script)


def record(lab, target, *options):
    """Lets the target run to its end. Returns the run's own report, the truth and a recording."""
    proftop, recording = start_recording(lab, target.pid, "-d", "1s", *options)
    truth = truth_of(target.finish())
    return proftop.report(), truth, recording


def busiest(report, language):
    """By CPU time in the function itself."""
    times = {}
    for node in report.tree:
        if node["language"] == language:
            times[node["name"]] = times.get(node["name"], 0) + own_cpu_ns(node)
    return {name: times[name] / report.total("cpu_ns")
            for name in sorted(times, key=times.get, reverse=True)}


def record_beside_perf(lab, program, milliseconds, *perf_options):
    """Returns what record() does, and a function that runs perf report."""
    target, data = lab.start(program, milliseconds), lab.folder / "perf.data"
    perf = lab.spawn("perf", "record", "-N", "-q", "-e", "cpu-clock", "-F", 997, *perf_options,
                     "-o", data, "-p", target.pid, env={**os.environ, "DEBUGINFOD_URLS": ""})
    wait_until(lambda: data.exists() and data.stat().st_size, "perf to start")
    recorded = record(lab, target, *NO_PROBES)
    perf.process.send_signal(signal.SIGINT)
    perf.finish()

    def report(*options):
        result = run("perf", "report", "--stdio", "-q", "-g", "none", "-i", data, *options)
        result.check_returncode()
        return result.stdout
    return *recorded, report


def test_time_in_the_kernel_is_within_a_tenth_and_its_functions_are_perfs(lab):
    plain, truth, recording, perf = record_beside_perf(lab, build("system_time.c"), 4000)
    assert plain.total("kernel_ns") == approx(truth["ns_system"], rel=0.1)
    assert plain["touch_pages"]["kernel_ns"] > 0.6 * plain["touch_pages"]["cpu_ns"]
    assert plain["compute"]["kernel_ns"] < 0.1 * plain["compute"]["cpu_ns"]

    report = replay(recording, "--frames", "kernel")
    ours, theirs = busiest(report, "kernel"), {}
    for share, name in re.findall(r"([\d.]+)% +\[k\] ([^.\s]+)", perf("-s", "sym")):
        theirs[name] = theirs.get(name, 0) + float(share) / 100
    assert list(ours)[0] == list(theirs)[0]
    for name in [*list(ours)[:5], *list(theirs)[:5]]:
        assert ours.get(name, 0) == approx(theirs.get(name, 0), abs=0.04), name
    for caller, inner in KERNEL_WORK.items():
        assert cpu_under(report, caller, inner) > 0.15 * report[caller]["cpu_ns"]
    waited = [node for node in report.nodes("do_sys_poll") if "wait_for_input" in node["path"]]
    assert sum(node["wait_ns"] for node in waited) == approx(200e6, rel=0.25)


def test_the_row_of_a_kernel_that_hides_its_names_has_most_of_the_time(lab):
    report, _ = lab.trace(lab.start(build("system_time.c"), 400), "--frames", "kernel",
                          prefix=hiding_kernel_names(lab))
    assert report[HIDDEN_KERNEL]["cpu_ns"] > 0.5 * report.total("cpu_ns")


@BUILDS
def test_the_top_inlined_function_and_line_are_perfs(lab, source, flag, compiler):
    program = build(source, flag, compiler=compiler)
    plain, _, recording, perf = record_beside_perf(lab, program, 1000, "--call-graph",
                                                   "dwarf,1024")
    report = replay(recording, "--frames", "inline")
    name = list(busiest(report, "inline"))[0]
    assert name.endswith("::Hasher::scramble")
    # perf gives an inlined function only a total, so it ties with those that it was inlined into.
    inlined = re.findall(r"^ *([\d.]+)%.* \[\.\] (\S+) \(inlined\)", perf("-s", "sym"), re.M)
    share = sum(float(total) / 100 for total, theirs in inlined if "scramble" in theirs)
    assert share == approx(busiest(report, "inline")[name], abs=0.06) and share > 0.5

    hottest = report[name]["lines"][0]
    assert (hottest["file"], hottest["line"]) == (str(source_of(source)),
                                                  line_of(source, "hottest"))
    assert perf("--no-children", "-s", "srcline").split()[1] == f"{source}:{hottest['line']}"
    assert max(plain.operators, key=lambda row: row["self_ns"])["lines"][0] == hottest


@TRACINGS
def test_each_inlined_callers_share_of_a_callee_is_within_4_points(lab, options):
    _, truth, recording = record(lab, lab.start(build("inlining.cc", "-g"), 2000), *options)
    report = replay(recording, "--frames", "inline")
    for size in ("major", "minor"):
        [node] = report.nodes("process", f"{size}_caller", "shared_work")
        assert node["cpu_ns"] == approx(truth[f"ns_{size}"], abs=0.04 * report.total("cpu_ns"))


def test_the_hottest_line_is_first_in_pprof(lab):
    *_, recording = record(lab, lab.start(build("inlining.cc", "-g"), 500))
    assert lines_in_pprof(recording, "--frames", "inline")[0] == INLINED_LINE
    assert lines_in_pprof(recording)[0] == CALLING_LINE


def test_every_rotated_file_of_300_ms_has_the_hottest_line(lab):
    lab.trace(lab.start(build("inlining.cc", "-g"), 900), "-w", lab.folder / "part.db",
              "--rotate", "300ms", "-d", "100ms")
    parts = sorted(lab.folder.glob("part-*.db"))
    assert len(parts) >= 3
    for part in parts[:-1]:
        assert INLINED_LINE in lines_in_pprof(part, "--frames", "inline", "--time", "cpu")


@pytest.mark.parametrize("is_installed", [True, False])
def test_the_busiest_function_is_first_with_or_without_a_shared_debug_file(lab, is_installed):
    program, prefix = share_debug_info(lab, is_installed)
    report, _ = lab.trace(lab.start(program, 300), "--frames", "inline", prefix=prefix)
    top = max(own_rows(report), key=lambda row: min(row["self_ns"], row["cpu_ns"]))
    assert top["name"] == (SCRAMBLE if is_installed else "process") and top["lines"]


def test_a_scripts_busiest_path_is_first_with_its_interpreter_hidden_or_shown(lab):
    proftop, recording = start_recording(lab, start_script(lab).pid, "-T", 1, *NO_PROBES)
    proftop.report()
    hidden, shown = fold_both_ways(recording)
    assert max(hidden, key=hidden.get).endswith(f";square_all;{SQUARING}")
    assert EVALUATOR in max(shown, key=shown.get)
