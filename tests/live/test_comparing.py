"""--diff with --per, parts of a run, and --time."""

import json
import os
import re
import signal
import time

import pytest
from pytest import approx

from support import EXACT, PROFTOP, Lab, Report, build, functions, run, wait_until
from terminal import Terminal
from test_command_line import check_error
from test_recording import (VERSION_1, calls_in, count_intervals, export, pprof, read_boxes,
                            read_csv, whole)

TRACED = [*functions("handle_request", "parse", "lookup", "render"), *EXACT, "-d", "100ms",
          "--counter", "bytes=handle_request:arg1"]
# The program's work is fixed in CPU time. Its wall time depends on what else the machine does.
PER_REQUEST = ["--per", "handle_request", "--time", "cpu"]


@pytest.fixture(scope="module")
def runs(obstacle, tmp_path_factory):
    """Two runs of one build, and one of another, under another name, with a slower render()."""
    if obstacle:
        pytest.skip(obstacle)
    lab, paths = Lab(tmp_path_factory.mktemp("runs")), {}
    for name, program in (("before", build("service.c")), ("again", build("service.c")),
                          ("after", build("service.c", "-DRENDER_US=390", name="service-2"))):
        paths[name] = lab.folder / f"{name}.db"
        try:
            # Long enough to outweigh the CPU time that a hypervisor's pause moves between calls.
            lab.attach(lab.start(program).pid, *TRACED, "-T", 4.5, "-w", paths[name]).report()
        finally:
            lab.close()
    return paths


def significant(report):
    return [row["name"] for row in report.operators if row["change"]["significant"]]


@pytest.mark.parametrize("per, size", [("handle_request", 1), ("bytes", 100)])
def test_a_saturated_servers_slower_function_is_first(runs, tmp_path, per, size):
    options = ["--diff", runs["before"], "--per", per, "--time", "cpu"]
    report = Report(export(runs["after"], tmp_path / "diff.json", *options))
    first = report.operators[0]
    assert first["name"] == "render" and first["change"]["significant"]
    assert first["change"]["percent"] == approx(30, abs=5)
    assert first["change"]["ns"] == approx(90_000 / size, rel=0.15)
    assert not {"parse", "lookup", "wait_for_ever"} & set(significant(report))
    assert report.data["comparison"]["units"] == size * report["handle_request"]["calls"]
    text = run(PROFTOP, "-r", runs["after"], *options).stdout.splitlines()
    assert f"cpu time per {per} (" in text[2] and re.search(r" \+[23]\d% .* render$", text[4])


def test_idle_threads_do_not_wait_longer_per_request(runs, tmp_path):
    report = Report(export(runs["after"], tmp_path / "diff.json", "--diff", runs["before"],
                           "--per", "handle_request"))
    assert report["wait_for_ever"]["total_ns"] > report["render"]["total_ns"]
    assert report["wait_for_ever"]["change"]["ns"] == 0


def test_two_runs_of_one_build_have_no_change(runs, tmp_path):
    options = ["--diff", runs["before"], *PER_REQUEST]
    report = Report(export(runs["again"], tmp_path / "diff.json", *options))
    assert not any(row["change"]["significant"] for row in report.operators + report.tree)
    assert re.search(r"No change stands out .* The largest is \S+%, with a noise of \S+%, in ",
                     run(PROFTOP, "-r", runs["again"], *options).stdout)


def test_a_differential_flame_graph(runs, tmp_path):
    def colours(newer, earlier):
        boxes = read_boxes(export(runs[newer], tmp_path / "diff.svg", "--diff", runs[earlier],
                                  *PER_REQUEST))
        assert re.search(r"\nchange-time [+-]\d+%", boxes["render"][0].text)
        return [tuple(map(int, re.findall(r"\d+", boxes[name][1].get("fill"))))
                for name in ("render", "parse")]

    (red, _, blue), grey = colours("after", "before")
    assert red > blue and len(set(grey)) == 1
    (red, _, blue), _ = colours("before", "after")
    assert red < blue


def test_the_screen_compares_per_unit(lab, runs):
    terminal = Terminal(lab, PROFTOP, "-r", runs["after"], "--diff", runs["before"], *PER_REQUEST)
    terminal.wait_for("CHANGE")
    terminal.type("2")
    terminal.wait_for(r"\[2 Operators\].*\n.*CHANGE.*\n.* us +\+[23]\d% .* render")
    assert terminal.quit() == 0


def test_a_unit_that_was_not_counted_is_refused(runs):
    for name, cause in (("handle_requests", "no calls or counts"), ("main", "not counted")):
        check_error(run(PROFTOP, "-r", runs["after"], "--diff", runs["before"], "--per", name), 2,
                    f"'{name}'", cause)


def test_a_recording_is_compared_with_itself(lab):
    target, recording = lab.start(build("service.c")), lab.folder / "run.db"
    proftop = lab.attach(target.pid, *TRACED, "-w", recording)
    first = wait_until(lambda: (count := count_intervals(recording)) >= 8 and count, "intervals")
    target.process.send_signal(signal.SIGUSR1)
    second = count_intervals(recording) + 2
    wait_until(lambda: count_intervals(recording) >= second + 8, "intervals")
    starts = proftop.stop().data["intervals"]["start_ns"]
    report = Report(export(recording, lab.folder / "diff.json", "--from", f"{starts[second]}ns",
                           "--diff", recording, "--diff-to", f"{starts[first]}ns", *PER_REQUEST))
    assert report.data["baseline"]["elapsed_ns"] == starts[first]
    assert significant(report)[0] == "lookup"
    assert report["lookup"]["change"]["percent"] == approx(100, abs=10)


def test_every_output_takes_a_part(runs, tmp_path):
    recording, part = runs["before"], ["--from", "0.5", "--to", "1s"]
    everything = Report(export(recording, tmp_path / "all.json"))
    intervals = everything.data["intervals"]
    inside = [i for i, start in enumerate(intervals["start_ns"])
              if 0.5e9 <= start + intervals["length_ns"][i] // 2 < 1e9]
    report = Report(export(recording, tmp_path / "part.json", *part))
    starts = [intervals["start_ns"][i] for i in inside]
    assert report.data["intervals"]["start_ns"] == starts
    assert report["render"]["calls"] == sum(everything["render"]["samples"]["calls"][i]
                                            for i in inside)
    assert report["render"]["traced_ns"] == report.data["elapsed_ns"]
    assert [int(row["start_ns"])
            for row in read_csv(export(recording, tmp_path / "part.csv", *part))] == starts
    assert f"of {whole(report)}ns total" in pprof(
        "-top", "-unit=ns", export(recording, tmp_path / "part.pb.gz", *part))
    boxes = read_boxes(export(recording, tmp_path / "part.svg", *part))
    assert int(boxes["all"].get("data-total-ns")) == whole(report)
    assert folded_us(export(recording, tmp_path / "part.folded", *part)) == approx(
        whole(report) / 1000, abs=1)
    ends = [(call["ts"] + call["dur"]) * 1000
            for call in calls_in(export(recording, tmp_path / "part.trace", *part))]
    assert starts[0] - 1e6 < min(ends) < max(ends) < starts[0] + report.data["elapsed_ns"] + 1e6
    assert re.search(r"  from 0:00\.[45]", run(PROFTOP, "-r", recording, *part).stdout)


def folded_us(path):
    return sum(int(line.split()[-1]) for line in path.read_text().splitlines())


def test_a_time_of_day_is_local(runs):
    def starts(*options):
        result = run(PROFTOP, "-r", runs["before"], "--format", "json", *options,
                     env={**os.environ, "TZ": "XXX-5:30"})
        data = json.loads(result.stdout)
        return data["started_unix_ns"], data["intervals"]["start_ns"]

    began, everything = starts()
    seconds, fraction = divmod(began + everything[7], 10**9)
    local = time.gmtime(seconds + 5 * 3600 + 1800)
    for shape in ("%H:%M:%S", "%Y-%m-%d %H:%M:%S"):
        moment = f"{time.strftime(shape, local)}.{fraction:09}"
        assert starts("--from", moment)[1] == everything[7:]
        assert starts("--to", moment)[1] == everything[:7]
    check_error(run(PROFTOP, "-r", runs["before"], "--from", "1h"), 1, "no interval", "4.5")


@pytest.mark.parametrize("kind", ["cpu", "wait"])
def test_time_chooses_what_everything_is_sized_by(lab, kind):
    expected = Report(export(VERSION_1, lab.folder / "all.json"))
    total = whole(expected, f"{kind}_ns")

    def made(name):
        return export(VERSION_1, lab.folder / name, "--time", kind)

    assert 0 < total < whole(expected)
    assert folded_us(made("out.folded")) == approx(total / 1000, abs=1)
    assert int(read_boxes(made("out.svg"))["all"].get("data-total-ns")) == total
    top = pprof("-top", "-unit=ns", made("out.pb.gz"))
    assert f"Type: {kind}" in top and f"of {total}ns total" in top
    mixed = expected["mixed"][f"{kind}_ns"]
    row = rf"^ *~?{mixed} ns .* mixed"
    assert re.search(row, run(PROFTOP, "-r", VERSION_1, "--time", kind, "--unit", "ns").stdout,
                     re.M)
    terminal = Terminal(lab, PROFTOP, "-r", VERSION_1, "--time", kind, "--unit", "ns")
    terminal.wait_for(rf"{mixed} ns .*mixed|mixed.* ~?{mixed} ns")
