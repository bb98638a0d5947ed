"""Which functions are the user's own, and that the automatic choice takes them first."""

import pytest

from exports import NO_PROBES, record_until, replay, start_recording, wait_until_traced
from pythons import find_python
from support import EXACT, build, source_of

HANDLERS = ["main.slowHandler", "main.lockHandler", "main.allocHandler"]


def own_names(report):
    return {row["name"] for row in report.operators if row["is_own"]}


@pytest.mark.full
def test_go_handlers_that_only_wait_are_traced_with_nothing_but_the_pid(lab):
    def has_all(report):
        return all(any(row["p50_ns"] for row in report.all(name))
                   for name in [*HANDLERS, "main.callBackend"])

    report, recording = record_until(lab, lab.start(build("routes.go"), 5).pid, has_all)
    assert report["main.callBackend"]["min_ns"] >= 199_000_000
    assert report.calls("main.slowHandler", "main.callBackend") > 0
    assert own_names(report) == {row["name"] for row in report.operators
                                 if row["name"].startswith("main.")}
    assert report["main.slowHandler"]["runtime"] == "go"
    assert own_names(replay(recording)) == own_names(report)


def test_an_own_function_that_is_tried_and_never_called_has_no_row(lab):
    (target := lab.start(build("odd_places.c"), "new_paths", 0)).go()
    proftop, recording = start_recording(lab, target.pid)
    wait_until_traced(recording, "apply")
    assert not proftop.stop().all("apply")


@pytest.mark.full
def test_of_a_rust_program_only_its_own_crate_is_own(lab):
    target = lab.spawn(build("inlining.rs"), 60_000)
    report, _ = record_until(lab, target.pid, own_names, *NO_PROBES)
    assert any(row["name"].startswith("std::") for row in report.operators)
    assert all(name == "main" or name.startswith("inlining::") for name in own_names(report))


@pytest.mark.parametrize("patterns, more", [
    ([], set()), (["getppid"], {"getppid"}), (["getp*@libc"], {"getppid"}),
    (["base_events.py"], {"BaseEventLoop.run_forever"}),
    (["asyncio/"], {"BaseEventLoop.run_forever", "Handle._run"})])
def test_a_script_is_own_and_so_is_what_a_name_a_module_or_a_folder_adds(lab, patterns, more):
    target = lab.start(find_python("debian"), source_of("python_paths.py"), "cancelled")
    report, _ = lab.trace(target, "-f", "getppid@libc", *EXACT,
                          *(word for pattern in patterns for word in ("--own", pattern)))
    asked = {"ask", "getppid", "BaseEventLoop.run_forever", "Handle._run", "Py_BytesMain"}
    assert own_names(report) & asked == {"ask", *more}
    assert (report["ask"]["runtime"], report["getppid"]["runtime"]) == ("cpython", None)
