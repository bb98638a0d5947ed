"""--diff with --per, parts of a run, and --time."""

import json
import os
import re
import time

import pytest
from pytest import approx

from exports import (VERSION_1, calls_in, export, pprof, read_boxes, read_csv, read_folded,
                     record_until, replay)
from made_service import write_service
from support import EXACT, PROFTOP, Report, build, functions, run
from terminal import Terminal
from test_command_line import check_error

TRACED = [*functions("handle_request", "parse", "lookup", "render"), *EXACT,
          "--counter", "bytes=handle_request:arg1"]
# The program's work is fixed in CPU time. Its wall time depends on what else the machine does.
PER_REQUEST = ["--per", "handle_request", "--time", "cpu"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """
    Two runs of one build, and one of another, under another name, with a slower render(). They
    are made up. The benchmark puts real ones through the same tests.
    """
    folder = tmp_path_factory.mktemp("runs")
    return {"before": write_service(folder / "before.db", seed=1),
            "again": write_service(folder / "again.db", seed=2),
            "after": write_service(folder / "after.db", seed=3, program="service-2", render_us=390)}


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


def check_lookup_has_doubled(recording, first, second):
    """It doubled between the starts of two intervals."""
    starts = replay(recording).data["intervals"]["start_ns"]
    report = replay(recording, "--from", f"{starts[second]}ns", "--diff", recording,
                    "--diff-to", f"{starts[first]}ns", *PER_REQUEST)
    assert report.data["baseline"]["elapsed_ns"] == starts[first]
    assert significant(report)[0] == "lookup"
    assert report["lookup"]["change"]["percent"] == approx(100, abs=10)


def test_a_recording_is_compared_with_itself(tmp_path):
    check_lookup_has_doubled(write_service(tmp_path / "run.db", seed=4, lookup_doubles_at=9), 8, 10)


def intervals_with_calls(report):
    return [i for row in report.all("render") for i, calls in enumerate(row["samples"]["calls"])
            if calls]


def record_service(lab):
    """Returns a real run's report and its recording, with calls in six intervals or more."""
    target = lab.start(build("service.c"))
    made = record_until(lab, target.pid, lambda report: len(intervals_with_calls(report)) >= 6,
                        *TRACED)
    target.kill()
    return made


def choose_part(everything):
    """Returns the indexes of some intervals, and options that miss their edges by under half."""
    intervals, busy = everything.data["intervals"], intervals_with_calls(everything)
    start, end = ((intervals["start_ns"][i] + 0.4 * intervals["length_ns"][i]) / 1e9
                  for i in (busy[1], busy[4]))
    return range(busy[1], busy[4]), ["--from", f"{start:.6f}", "--to", f"{end:.6f}s"]


def test_every_output_takes_a_part(lab):
    everything, recording = record_service(lab)
    inside, part = choose_part(everything)
    report = replay(recording, *part)
    total, starts = report.total("total_ns"), [everything.data["intervals"]["start_ns"][i]
                                               for i in inside]
    assert report.data["intervals"]["start_ns"] == starts
    assert report["render"]["calls"] == sum(everything["render"]["samples"]["calls"][i]
                                            for i in inside)
    assert report["render"]["traced_ns"] == report.data["elapsed_ns"]

    def made(name):
        return export(recording, lab.folder / name, *part)

    assert [int(row["start_ns"]) for row in read_csv(made("part.csv"))] == starts
    assert int(read_boxes(made("part.svg"))["all"].get("data-total-ns")) == total
    assert folded_us(made("part.folded")) == approx(total / 1000, abs=1)
    ends = [(call["ts"] + call["dur"]) * 1000 for call in calls_in(made("part.trace"))]
    assert starts[0] - 1e6 < min(ends) < max(ends) < starts[0] + report.data["elapsed_ns"] + 1e6
    for name, size in (("handle_request", 1), ("bytes", 100)):
        units = replay(recording, *part, "--diff", recording, "--per", name).data["comparison"]
        assert units["units"] == size * report["handle_request"]["calls"]


def test_a_text_report_says_where_its_part_starts(runs):
    text = run(PROFTOP, "-r", runs["before"], "--from", "0.5", "--to", "1s").stdout
    assert "  from 0:00.5" in text


@pytest.mark.full
def test_pprof_takes_a_part(lab):
    everything, recording = record_service(lab)
    _, part = choose_part(everything)
    assert f"of {replay(recording, *part).total('total_ns')}ns total" in pprof(
        "-top", "-unit=ns", export(recording, lab.folder / "part.pb.gz", *part))


def folded_us(path):
    return sum(read_folded(path).values())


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
    total = expected.total(f"{kind}_ns")

    def made(name):
        return export(VERSION_1, lab.folder / name, "--time", kind)

    assert 0 < total < expected.total("total_ns")
    assert folded_us(made("out.folded")) == approx(total / 1000, abs=1)
    assert int(read_boxes(made("out.svg"))["all"].get("data-total-ns")) == total
    mixed = expected["mixed"][f"{kind}_ns"]
    row = rf"^ *~?{mixed} ns .* mixed"
    assert re.search(row, run(PROFTOP, "-r", VERSION_1, "--time", kind, "--unit", "ns").stdout,
                     re.M)
    terminal = Terminal(lab, PROFTOP, "-r", VERSION_1, "--time", kind, "--unit", "ns")
    terminal.wait_for(rf"{mixed} ns .*mixed|mixed.* ~?{mixed} ns")


@pytest.mark.full
@pytest.mark.parametrize("kind", ["cpu", "wait"])
def test_time_chooses_what_pprof_shows(tmp_path, kind):
    total = Report(export(VERSION_1, tmp_path / "all.json")).total(f"{kind}_ns")
    top = pprof("-top", "-unit=ns", export(VERSION_1, tmp_path / "out.pb.gz", "--time", kind))
    assert f"Type: {kind}" in top and f"of {total}ns total" in top
