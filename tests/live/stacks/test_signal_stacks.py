"""A handler on an alternate stack is under the function that it interrupted, and time adds up."""

import os

import pytest

from builds import UNKNOWN, paths_to
from held import wait_for_scan, wait_until_held
from support import EXACT, build, build_go, functions
from test_go_builds import go  # noqa: F401

PLACES = ["below", "above", "inside", "disarming"]
AMONG = {*PLACES, "job", "handler", "in_handler", "in_nested", "after_jump"}
IN_HANDLER = "job > [signal handler] > handler > in_handler"


def in_each_place(path, calls):
    return {f"{place} > {path}": calls for place in PLACES}


def trace(lab, way, *names):
    report, truth = lab.trace(lab.start(build("handlers.c"), way), *functions(*names), *EXACT)
    # A call that is taken for suspended has its time a second time, beside its thread's.
    assert report.data["suspended_ns"] == 0
    return report, truth["rounds"]


@pytest.mark.parametrize("way", ["returns", "large"])
def test_a_traced_handler_is_inside_the_traced_call(lab, way):
    report, rounds = trace(lab, way, "job", "in_handler")
    assert paths_to(report, "in_handler", AMONG) == in_each_place(IN_HANDLER, rounds)
    assert paths_to(report, "job", AMONG) == in_each_place("job", rounds)
    assert report["job"]["unwound"] == report["in_handler"]["unwound"] == 0


@pytest.mark.parametrize("way", ["returns", "large"])
def test_a_traced_handler_has_its_untraced_callers(lab, way):
    """A stack that disarms is known once its thread has been seen outside the handler."""
    report, rounds = trace(lab, way, "in_handler", "timer_settime")
    assert paths_to(report, "in_handler", AMONG) == in_each_place(IN_HANDLER, rounds)


def test_the_samples_of_an_untraced_handler_are_inside_the_traced_call(lab):
    report, _ = trace(lab, "returns", "job")
    paths = paths_to(report, "in_handler", AMONG)
    assert paths and set(paths) <= set(in_each_place(IN_HANDLER, 0))


def test_nested_handlers(lab):
    report, rounds = trace(lab, "nests", "job", "in_nested")
    assert paths_to(report, "in_nested", AMONG) == in_each_place(
        f"{IN_HANDLER} > [signal handler] > in_nested", rounds)


def test_a_jump_out_of_a_handler_ends_only_its_calls(lab):
    report, rounds = trace(lab, "jumps", "job", "in_handler", "after_jump")
    assert paths_to(report, "in_handler", AMONG) == in_each_place(IN_HANDLER, rounds)
    assert paths_to(report, "after_jump", AMONG) == in_each_place("job > after_jump", rounds)
    assert (report["in_handler"]["unwound"], report["job"]["unwound"]) == (rounds * len(PLACES), 0)


def test_a_handler_that_cannot_be_unwound_is_still_inside_the_traced_call(lab):
    report, rounds = trace(lab, "opaque", "job", "in_handler")
    assert paths_to(report, "in_handler", AMONG) == in_each_place(
        f"job > {UNKNOWN} > in_handler", rounds)


def test_a_handler_that_blocks(lab):
    """The threads were never seen outside it, so only the kernel can say where their stacks are."""
    target = lab.start(build("handlers.c"), "blocks")
    target.go()
    wait_until_held(target.pid, read=len(PLACES), futex=1)
    proftop = lab.attach(target.pid, "-x", "*")
    wait_for_scan(proftop)
    assert set(paths_to(proftop.stop(), "in_handler", AMONG)) == {
        f"{start} > {IN_HANDLER}" for start in ("below", "above", "inside", UNKNOWN)}


def test_a_handler_that_blocks_inside_a_traced_call(lab):
    target = lab.start(build("handlers.c"), "blocks")
    proftop = lab.attach(target.pid, "-f", "job", *EXACT)
    target.go()
    wait_until_held(target.pid, read=len(PLACES), futex=1)
    wait_for_scan(proftop)
    report = proftop.stop()
    assert paths_to(report, "in_handler", AMONG) == in_each_place(IN_HANDLER, 0)
    assert report.data["suspended_ns"] == 0


@pytest.mark.full
@pytest.mark.parametrize("outer", [[], ["main.request"]], ids=["alone", "in a traced call"])
def test_gos_handler_and_vfork_are_under_their_goroutine(lab, go, outer):  # noqa: F811
    options = functions("runtime.sigsend", "syscall.rawVforkSyscall", *outer) + EXACT
    report, truth = lab.launch(options, build_go(["signals.go"], go=go),
                               env={**os.environ, "GODEBUG": "asyncpreemptoff=1"})
    among = {"main.request", "main.signalInGo", "main.signalInC", "raise_in_c", "main.spawn"}
    paths = paths_to(report, "runtime.sigsend", among)
    for caller in ("main.signalInGo", "main.signalInC > raise_in_c"):
        assert paths[f"main.request > {caller} > [signal handler]"] == truth["rounds"]
    # Newer Gos also call it once from elsewhere, to see what the kernel can do.
    assert set(paths_to(report, "syscall.rawVforkSyscall", among)) == {"main.request > main.spawn"}
    assert report.calls("syscall.forkAndExecInChild1", "syscall.rawVforkSyscall") == truth["rounds"]
