"""Generated code gets its names from a perf map, if the process could have written that."""

from pathlib import Path

import pytest

from builds import UNKNOWN, own_cpu_ns
from support import EXACT, SOURCES, build, only_child, run, wait_until

NAMELESS = ["[JIT code]", "[unknown code]", "[not observed]"]
SAMPLES_ONLY = ["-x", "*"]


def named_share(report):
    nameless = sum(own_cpu_ns(node) for node in report.tree if node["name"] in NAMELESS)
    return 1 - nameless / report.total("cpu_ns")


def remove_map_later(lab, target):
    lab.cleanups.append(lambda: Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True))


def test_node_with_its_flag(lab):
    target = lab.start("node", "--perf-basic-prof", SOURCES / "busy.js", cwd=lab.folder)
    remove_map_later(lab, target)
    report = lab.attach(target.pid, "-T", 1.5).report()
    assert named_share(report) >= 0.95 and "JIT" not in report.messages
    row = report["fibonacci"]
    assert (row["language"], row["file"], row["line"]) == ("jit", str(SOURCES / "busy.js"), 2)
    whole = [node for node in report.nodes("fibonacci")
             if "node::Start" in node["path"] and UNKNOWN not in node["path"]]
    assert sum(node["cpu_ns"] for node in whole) > 0.9 * row["cpu_ns"] > 0


def test_node_without_its_flag(lab):
    report = lab.attach(lab.start("node", SOURCES / "busy.js").pid, "-T", 1.5).report()
    assert report.messages.count("start node with --perf-basic-prof") == 1


def test_java_gets_names_by_the_command_that_is_advised(lab):
    run("javac", "-d", lab.folder, SOURCES / "Busy.java").check_returncode()
    target = lab.start("java", "-XX:+PreserveFramePointer", "-Xbatch", "-cp", lab.folder, "Busy")
    remove_map_later(lab, target)
    proftop = lab.attach(target.pid, *SAMPLES_ONLY)
    advice = proftop.expect("proftop: JIT code")
    assert "-XX:+PreserveFramePointer" in advice
    assert advice.split("run: ")[1].split() == ["jcmd", str(target.pid), "Compiler.perfmap"]
    proftop.stop()
    run("jcmd", target.pid, "Compiler.perfmap").check_returncode()
    report = lab.attach(target.pid, "-T", 1.5).report()
    assert named_share(report) >= 0.95
    assert report["Busy.round"]["symbol"] == "long Busy.round(long)"
    whole = [node for node in report.nodes("Busy.round") if "JavaMain" in node["path"]]
    assert sum(node["cpu_ns"] for node in whole) > 0.8 * report.total("cpu_ns")


def count_intervals(recording):
    return int(run("sqlite3", "-readonly", recording, "SELECT count(*) FROM intervals").stdout or 0)


def trace_jit(lab, mode, phases=1, prefix=()):
    """Each phase is in the recording before the map changes or the process ends."""
    target, recording = lab.start(*prefix, build("jit.c"), mode), lab.folder / "run.db"
    proftop = lab.attach(only_child(target.pid) if prefix else target.pid, "-f", "leaf", *EXACT,
                         "-d", "100ms", "-w", recording)
    for _ in range(phases):
        target.go()
        target.expect("ready")
        before = count_intervals(recording)
        wait_until(lambda: count_intervals(recording) > before + 1, "the phase to be recorded")
    target.finish()
    return proftop.report()


@pytest.mark.parametrize("mode", ["append", "rewrite"])
def test_an_address_that_is_used_again_in_a_container(lab, mode):
    report = trace_jit(lab, mode, 2, ["unshare", "--pid", "--kill-child"])
    for name in ("first", "other"):
        assert report.calls("main", "run", name, "leaf") == 10
        assert report[name]["cpu_ns"] == pytest.approx(250e6, rel=0.35)
    assert not report.all("[JIT code]")


def test_a_name_stays_text(lab):
    assert trace_jit(lab, "escape").calls(r"\x1b[2J\xff", "leaf") == 10


@pytest.mark.parametrize("mode, warning", [
    ("symlink", "is a link"), ("hard-link", "is a link"), ("fifo", "or a special file"),
    ("owner", "belongs to another user"), ("huge", "is over 1 GiB"),
    ("stale", "have its compiler write /tmp/perf-PID.map")])
def test_a_map_that_is_not_the_processs_own_is_not_used(lab, mode, warning):
    report = trace_jit(lab, mode)
    assert report.calls("run", "[JIT code]", "leaf") == 10
    assert report.messages.count(warning) == 1
