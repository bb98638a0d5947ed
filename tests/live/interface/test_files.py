"""Outputs that stall, collide or move, and options that are given twice."""

import fcntl
import json
import os
import re
import signal
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from support import (EXACT, PROFTOP, Report, breakpoints, build, count_links, functions, run,
                     wait_until)
from terminal import Terminal
from test_command_line import check_error
from test_recording import VERSION_1, VERSION_2, VERSION_3, calls_in, count_intervals, export
from tiers import full


@pytest.fixture
def demo(lab):
    return lab.start(build("demo.c"))


def make_pipe(lab, name):
    os.mkfifo(lab.folder / name)
    return lab.folder / name


def open_without_reading(lab, pipe):
    fd = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    lab.cleanups.append(lambda: os.close(fd))
    fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, 4096)


def start_batch(lab, target, *options):
    proftop = lab.spawn(PROFTOP, "-p", target.pid, "-f", "handle_request", *options,
                        talks_on="stderr")
    proftop.expect("proftop: tracing")
    return proftop


@pytest.mark.parametrize("name, has_reader, number", [
    ("out.json", True, signal.SIGTERM),
    *full(("out.json", False, signal.SIGINT), ("out.trace", False, signal.SIGHUP)),
])
def test_a_stalled_pipe_keeps_neither_the_probes_nor_proftop(lab, demo, name, has_reader, number):
    pipe = make_pipe(lab, name)
    if has_reader:
        open_without_reading(lab, pipe)
    proftop = start_batch(lab, demo, "-T", "0.5", "-o", pipe)
    wait_until(lambda: not count_links(proftop) and not breakpoints(demo.pid, "demo"), "the end")
    assert proftop.process.poll() is None
    proftop.process.send_signal(number)
    assert f"nothing is reading '{pipe}'" in proftop.finish(timeout=20)
    assert proftop.process.returncode == 1


@pytest.mark.full
def test_one_signal_ends_a_run_whose_periodic_reports_have_stalled(lab, demo):
    pipe, recording = make_pipe(lab, "out"), lab.folder / "run.db"
    open_without_reading(lab, pipe)
    proftop = start_batch(lab, demo, "-n", 100000, "-d", "10ms", "-o", pipe, "-w", recording)
    wait_until(lambda: count_intervals(recording) > 50, "the recording to get ahead")
    proftop.process.terminate()
    assert "nothing is reading" in proftop.finish(timeout=20)


def test_a_late_reader_gets_the_whole_report(lab, demo):
    pipe = make_pipe(lab, "out.json")
    proftop = start_batch(lab, demo, "-T", "0.2", "-o", pipe)
    wait_until(lambda: not count_links(proftop), "the end")
    assert Report(pipe).data["elapsed_ns"] > 0
    proftop.finish()
    assert proftop.process.returncode == 0


def seconds_shown(terminal):
    return float(terminal.wait_for(r"all ([\d.]+) s").group(1))


@pytest.mark.full
def test_neither_a_query_nor_a_stalled_trace_holds_up_the_screen(lab, demo):
    pipe, recording = make_pipe(lab, "out.trace"), lab.folder / "run.db"
    terminal = Terminal(lab, PROFTOP, "-p", demo.pid, "-d", "100ms", "-w", recording, "-o", pipe,
                        "-o", lab.folder / "live.json", "-f", "handle_request")
    terminal.wait_for("handle_request")
    terminal.type("w")
    with closing(sqlite3.connect(recording, timeout=30)) as database:
        database.execute("BEGIN")
        [(locked_at,)] = database.execute("SELECT max(start_ns) / 1e9 FROM intervals")
        wait_until(lambda: terminal.watch(0.05) or seconds_shown(terminal) > (locked_at or 0) + 1.5,
                   "the screen to go on")
    terminal.type("q")
    assert calls_in(pipe) and terminal.wait_for_exit() == 0
    again = export(recording, lab.folder / "again.json")
    assert again.read_text() == (lab.folder / "live.json").read_text()


def test_a_recording_that_is_being_written_is_refused(lab, demo):
    recording, link = lab.folder / "run.db", lab.folder / "link.db"
    first = lab.attach(demo.pid, "-w", recording, "-d", "100ms")
    link.symlink_to(recording)
    for path in (recording, link):
        check_error(run(PROFTOP, "-w", path, "--", "true"), 1, "another proftop is recording")
    first.stop()
    assert export(recording, lab.folder / "again.json").read_text() == first.path.read_text()
    assert run(PROFTOP, "-w", recording, "--", "true").returncode == 0


@pytest.mark.parametrize("missing", [1, 7, 4095, 4096])
@pytest.mark.parametrize("recording", [VERSION_1, VERSION_2, VERSION_3], ids=["1", "2", "3"])
def test_a_recording_that_lacks_its_last_bytes_is_refused(tmp_path, recording, missing):
    (tmp_path / "cut.db").write_bytes(recording.read_bytes()[:-missing])
    check_error(run(PROFTOP, "-r", tmp_path / "cut.db"), 1, "damaged")


def test_a_renamed_recording_is_called_that(lab, demo):
    recording, moved = lab.folder / "run.db", lab.folder / "moved.db"
    proftop = lab.attach(demo.pid, "-w", recording, "-d", "50ms")
    wait_until(lambda: count_intervals(recording), "an interval")
    recording.rename(moved)
    warning = proftop.expect(f"proftop: {recording}: the recording stops at")
    assert "renamed or deleted" in warning and "space" not in warning
    proftop.process.send_signal(signal.SIGINT)
    assert proftop.process.wait() == 1 and run(PROFTOP, "-r", moved).returncode == 0


@pytest.mark.full
def test_each_failure_to_write_has_its_own_cause(lab, demo):
    for words in (["-p", demo.pid], ["-r", VERSION_1]):
        check_error(run("sh", "-c", '"$@" >&-', "sh", PROFTOP, *words), 1, "output is closed")
    check_error(run(PROFTOP, "-r", VERSION_1, "-o", "/dev/full"), 1, "free some space")
    path = lab.folder / "run.db"
    proftop = lab.attach(demo.pid, "-d", "10ms", "-w", path, prefix=["prlimit", "--fsize=200000"])
    message = proftop.expect(f"proftop: {path}")
    assert "File too large" in message and "ulimit -f" in message


def test_every_output_is_written(lab):
    names = ["a.json", "b.folded", "c.trace", "d.trace.json"]
    outputs = [word for name in names for word in ("-o", lab.folder / name)]
    result = run(PROFTOP, "-f", "leaf", *EXACT, *outputs, "-o", "-", "--", build("shape.c"))
    assert Report(lab.folder / "a.json")["leaf"]["calls"] == 1000
    assert ";leaf" in (lab.folder / "b.folded").read_text()
    assert len(calls_in(lab.folder / "c.trace")) == len(calls_in(lab.folder / names[3])) == 1000
    assert re.search(r" 1000 .* leaf", result.stdout) and len(result.stderr.splitlines()) == 1
    assert run(PROFTOP, "-r", VERSION_1, *outputs).returncode == 0
    assert Report(lab.folder / "a.json")["varied"]["calls"] == 200
    assert ";varied" in (lab.folder / "b.folded").read_text()


def test_nothing_is_dropped_in_silence(lab):
    page = lab.folder / "out.html"
    result = run(PROFTOP, "-r", "ignored.db", "-r", VERSION_1, "-o", page)
    assert result.returncode == 0 and page.read_text().startswith("proftop  operators")
    assert "'ignored.db' is ignored" in result.stderr and "names no format" in result.stderr
    assert not run(PROFTOP, "-r", VERSION_1, "-o", page, "--format", "text").stderr
    splits = ["--split", "multiply:str(arg2+8)", "--split", "mult*:arg1"]
    report, _ = lab.launch([*splits, *EXACT], build("operators.c"))
    assert report.messages.count("more than one --split matches multiply") == 1
    assert report["multiply[query]"]["calls"] == 150


ASKING_FOR_NAMES = pytest.mark.parametrize("words", [["-T", "0.1"], ["-l", "-f", "malloc"]],
                                           ids=["run", "list"])


def ask_a_silent_debuginfod(lab, words):
    """Returns proftop's result, the seconds that it took, and the cache's folder."""
    program, cache = lab.folder / "demo", lab.folder / "cache"
    run("objcopy", "--strip-all", build("demo.c", "-g", "-Wl,--build-id"), program)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        start = time.monotonic()
        result = run(PROFTOP, "-p", lab.start(program).pid, *words, env={
            **os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "no_proxy": "*", "DEBUGINFOD_CACHE_PATH": str(cache)})
        return result, time.monotonic() - start, cache


@pytest.mark.full
@ASKING_FOR_NAMES
def test_a_debuginfod_that_never_answers_is_given_up_on(lab, words):
    result, _, cache = ask_a_silent_debuginfod(lab, words)
    assert result.returncode == 0 and result.stderr.count("DEBUGINFOD_TIMEOUT") == 1
    # An entry in the cache would make later runs take the file for missing, with no warning.
    assert not list(cache.glob("*/debuginfo"))


def tracks_of(path):
    """Checks that the calls on each track nest, as a viewer requires."""
    tracks = {}
    for call in calls_in(path):
        start = round(call["ts"] * 1000)
        tracks.setdefault(call["tid"], []).append(
            (start, start + round(call["dur"] * 1000), call["name"]))
    for calls in tracks.values():
        ends = []
        for start, end, _ in sorted(calls, key=lambda call: (call[0], -call[1])):
            ends = [outer for outer in ends if outer > start]
            assert not ends or end <= ends[-1]
            ends.append(end)
    named = {event["tid"] for event in json.loads(path.read_text())["traceEvents"]
             if event["name"] == "thread_name"}
    assert set(tracks) <= named
    return [[name for _, _, name in calls] for calls in tracks.values()]


def test_each_fiber_has_a_track(lab):
    trace, recording = lab.folder / "out.trace", lab.folder / "run.db"
    run(PROFTOP, *functions("task", "step@exe", "resume"), *EXACT, "--slow", "1us", "-o", trace,
        "-w", recording, "--", build("stacks.c"), "ucontext")
    counts = [(names.count("resume"), names.count("task"), names.count("step"))
              for names in tracks_of(trace)]
    assert sorted(counts) == [(0, 20, 40)] * 3 + [(63, 0, 0)]
    assert len(tracks_of(export(recording, lab.folder / "kept.trace"))) > 1


@pytest.mark.full
def test_each_goroutine_has_a_track(lab):
    trace = lab.folder / "out.trace"
    run(PROFTOP, *functions("main.serve", "main.leaf"), *EXACT, "-o", trace, "--",
        build("goroutines.go"))
    tracks = tracks_of(trace)
    assert sum(names.count("main.serve") for names in tracks) == 80 and len(tracks) > 1
    assert all(names.count("main.leaf") == 2 * names.count("main.serve") for names in tracks)
