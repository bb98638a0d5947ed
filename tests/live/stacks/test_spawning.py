"""A function that takes its return address off the stack, as vfork does, keeps its callers."""

import sys

import pytest

from builds import UNKNOWN, Recipe, paths_to
from held import wait_for_scan, wait_until_held
from support import EXACT, build, functions

READERS = ["read_by_table", "read_by_code", "read_and_jump", "read_moved", "read_moved_by_table"]
WAYS = ["vfork", "clone", "posix_spawn", "system", "interrupted_vfork", *READERS]
WAITS = {"read": len(READERS) + 1, "spawn": 3, "wait": 1, "futex": 1}
CALLERS = {"run_way", *(f"by_{way}" for way in WAYS)}
MUSL = Recipe("gcc", "O2", "bfd", "lazy", "musl", "static", "none")


@pytest.fixture(params=["glibc", "musl"])
def target(request, lab):
    program = build("spawning.c") if request.param == "glibc" else MUSL.build("spawning.c")
    return lab.start(program, cwd=lab.folder)


def check_one_tree(report):
    assert not report.all(UNKNOWN)
    for way in WAYS:
        [node] = report.nodes("run_way", f"by_{way}")
        assert node["wait_ns"] > 0 and node["children"], way
    assert set(paths_to(report, "on_signal", CALLERS)) == {
        "run_way > by_interrupted_vfork > [signal handler]"}


def test_waits_are_under_their_callers(lab, target):
    target.go()
    wait_until_held(target.pid, **WAITS)
    proftop = lab.attach(target.pid, "-x", "*")
    wait_for_scan(proftop)
    check_one_tree(proftop.stop())


def test_a_wait_is_found_to_be_inside_its_traced_call(lab, target):
    traced = ["vfork", "on_signal", "read_by_table", "read_by_code", "read_moved_by_table"]
    proftop = lab.attach(target.pid, *functions(*traced), *EXACT)
    target.go()
    wait_until_held(target.pid, **WAITS)
    wait_for_scan(proftop)
    target.finish()
    report = proftop.report()
    assert paths_to(report, "vfork", CALLERS) == {"run_way > by_vfork": 1,
                                                  "run_way > by_interrupted_vfork": 1}
    assert report.calls("vfork", "[signal handler]", "on_signal") == 1
    for name in traced[2:]:
        assert paths_to(report, name, CALLERS) == {f"run_way > by_{name}": 1}
    assert [report[name]["unwound"] for name in traced] == [0] * len(traced)
    assert report.data["suspended_ns"] == 0


def test_pythons_subprocess_waits_under_the_function_that_ran_it(lab):
    """The lease holds the child's exec, and so its parent's vfork, until it is given up."""
    script = lab.folder / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    lab.start(sys.executable, "-c", """if True:
        import fcntl, signal, sys
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        fcntl.fcntl(file := open(sys.argv[1]), fcntl.F_SETLEASE, fcntl.F_WRLCK)
        print("ready", flush=True)
        input()""", script)
    target = lab.spawn(sys.executable, "-c", """if True:
        import subprocess, sys
        def convert():
            subprocess.run(sys.argv[1])
        convert()""", script)
    wait_until_held(target.pid, spawn=1)
    proftop = lab.attach(target.pid, "-x", "*")
    wait_for_scan(proftop)
    report = proftop.stop()
    assert set(paths_to(report, "vfork", {"_start", "convert"})) == {"_start > convert"}
