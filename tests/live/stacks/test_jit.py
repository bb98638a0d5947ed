"""Generated code gets its names from a perf map, if the process could have written that."""

from pathlib import Path

import pytest

from builds import UNKNOWN
from exports import (NO_PROBES, record_until, start_recording, wait_for_intervals, wait_for_message,
                     wait_for_replay)
from support import EXACT, build, only_child, run, source_of

CALLS = 10
CONTAINED = ["unshare", "--pid", "--kill-child"]


def remove_map_later(lab, target):
    lab.cleanups.append(lambda: Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True))


def start_node_with_names(lab):
    target = lab.start("node", "--perf-basic-prof", source_of("busy.js"), cwd=lab.folder)
    remove_map_later(lab, target)
    return target


def whole_fibonacci_ns(report):
    return sum(node["cpu_ns"] for node in report.nodes("fibonacci")
               if "node::Start" in node["path"] and UNKNOWN not in node["path"])


@pytest.mark.full
def test_node_with_its_flag(lab):
    report, _ = record_until(lab, start_node_with_names(lab).pid, whole_fibonacci_ns)
    assert "JIT" not in report.messages and whole_fibonacci_ns(report) > 0
    row = report["fibonacci"]
    assert (row["language"], row["file"], row["line"]) == ("jit", str(source_of("busy.js")), 2)


def check_said_once(proftop, recording, warning):
    """The target's nameless code goes on running meanwhile. Returns the run's report."""
    wait_for_message(proftop, warning)
    wait_for_intervals(recording, 3)
    report = proftop.stop()
    assert report.messages.count(warning) == 1 and report["[JIT code]"]["self_ns"] > 0
    return report


@pytest.mark.full
def test_node_without_its_flag(lab):
    proftop, recording = start_recording(lab, lab.start("node", source_of("busy.js")).pid)
    check_said_once(proftop, recording, "start node with --perf-basic-prof")


def start_java_and_take_the_advice(lab):
    run("javac", "-d", lab.folder, source_of("Busy.java")).check_returncode()
    target = lab.start("java", "-XX:+PreserveFramePointer", "-Xbatch", "-cp", lab.folder, "Busy")
    remove_map_later(lab, target)
    proftop = lab.attach(target.pid, *NO_PROBES)
    advice = proftop.expect("proftop: JIT code")
    assert "-XX:+PreserveFramePointer" in advice
    assert advice.split("run: ")[1].split() == ["jcmd", str(target.pid), "Compiler.perfmap"]
    proftop.stop()
    run("jcmd", target.pid, "Compiler.perfmap").check_returncode()
    return target


def whole_round_ns(report):
    return sum(node["cpu_ns"] for node in report.nodes("Busy.round") if "JavaMain" in node["path"])


@pytest.mark.full
def test_java_gets_names_by_the_command_that_is_advised(lab):
    report, _ = record_until(lab, start_java_and_take_the_advice(lab).pid, whole_round_ns)
    assert report["Busy.round"]["symbol"] == "long Busy.round(long)"


def trace_jit(lab, mode, milliseconds=0, prefix=()):
    """Returns the target, proftop and its recording, which has the first phase's calls."""
    target = lab.start(*prefix, build("jit.c"), mode, milliseconds)
    proftop, recording = start_recording(lab, only_child(target.pid) if prefix else target.pid,
                                         "-f", "leaf", *EXACT)
    target.go()
    wait_for_replay(recording, lambda report: report.calls("leaf") == CALLS)
    return target, proftop, recording


def trace_both_names(lab, mode, milliseconds=0):
    """Each phase is in the recording before the map changes or the process ends."""
    target, proftop, recording = trace_jit(lab, mode, milliseconds, CONTAINED)
    target.go()
    wait_for_replay(recording, lambda report: report.calls("leaf") == 2 * CALLS)
    return proftop.stop()


@pytest.mark.parametrize("mode", [pytest.param("append", marks=pytest.mark.full), "rewrite"])
def test_an_address_that_is_used_again_in_a_container(lab, mode):
    report = trace_both_names(lab, mode)
    for name in ("first", "other"):
        assert report.calls("main", "run", name, "leaf") == CALLS
    assert not report.all("[JIT code]")


@pytest.mark.full
def test_a_name_stays_text(lab):
    _, proftop, _ = trace_jit(lab, "escape")
    assert proftop.stop().calls(r"\x1b[2J\xff", "leaf") == CALLS


@pytest.mark.parametrize("mode, warning", [
    ("symlink", "is a link"),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        ("hard-link", "is a link"), ("fifo", "or a special file"),
        ("owner", "belongs to another user"), ("huge", "is over 1 GiB"),
        ("stale", "have its compiler write /tmp/perf-PID.map")])])
def test_a_map_that_is_not_the_processs_own_is_not_used(lab, mode, warning):
    _, proftop, recording = trace_jit(lab, mode)
    assert check_said_once(proftop, recording, warning).calls("run", "[JIT code]", "leaf") == CALLS
