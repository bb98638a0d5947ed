"""Code that runs where it is not expected, and functions whose symbols say too little."""

import os

import pytest

from builds import UNKNOWN
from exports import NO_PROBES, record_until, start_recording, wait_for_replay
from support import EXACT, build


def start(lab, *words, **options):
    (target := lab.start(build("odd_places.c"), *words, **options)).go()
    return target


def test_text_that_was_copied_over_itself_is_named_and_unwound_from_its_file(lab):
    report, _ = record_until(lab, start(lab, "copied_text").pid, lambda report: report.all("hot"),
                             *NO_PROBES)
    assert [node["path"][-3:] for node in report.nodes("hot")] == [
        ["main", "run_copied_text", "hot"]]
    assert not report.all("[JIT code]") and "perf" not in report.messages


def test_copied_text_gets_no_probes_and_no_false_zero(lab):
    report = lab.attach(start(lab, "copied_text").pid, "-f", "hot", *EXACT).stop()
    assert "does not run it from its file" in report.skipped()["hot"]
    assert all(row["calls"] is None for row in report.all("hot"))


def test_a_worker_of_io_uring_says_what_it_is(lab):
    def has_worker(report):
        return any(row["cpu_ns"] for row in report.all("[io_uring worker]"))

    report, _ = record_until(lab, start(lab, "ring_worker").pid, has_worker, *NO_PROBES)
    assert [node["path"] for node in report.nodes("[io_uring worker]")] == [["[io_uring worker]"]]
    assert not report.all("[unknown code]") and not report.all(UNKNOWN)


@pytest.mark.parametrize("compiler, resume", [("g++", "actor"), ("clang++", "resume")])
def test_a_coroutines_parts_have_names_that_tell_them_apart(lab, compiler, resume):
    target = lab.start(build("coroutines.cc", "-std=c++20", compiler=compiler))
    report, _ = lab.trace(target, "-f", "produce*", *EXACT)
    assert report["produce"]["calls"] == report["produce.destroy"]["calls"] == 5
    # gcc's ramp enters the body once too, to reach the first suspension.
    assert report[f"produce.{resume}"]["calls"] == (55 if compiler == "g++" else 50)


def test_a_nameless_function_that_only_passes_on_a_system_call_is_no_row(lab):
    library = build("relays.c", "-shared", "-fPIC", "-s", name="libc.so.7")
    target = lab.start("/usr/bin/python3", "-c", f"""if True:
        import ctypes
        wait = ctypes.CDLL("{library}").wait_for_input
        print("ready", flush=True), wait()""")
    report, _ = record_until(lab, target.pid, lambda report: report.all("wait_for_input"),
                             *NO_PROBES)
    assert [node["children"] for node in report.nodes("wait_for_input")] == [[]]


@pytest.mark.full
def test_after_many_brief_libraries_the_next_is_named_and_few_are_held(lab):
    library = build("library.c", "-shared", "-fPIC")
    target = lab.start(build("odd_places.c"), "brief_libraries", library, 4, cwd=lab.folder)
    proftop, recording = start_recording(lab, target.pid, *NO_PROBES)
    before = len(os.listdir(f"/proc/{proftop.pid}/fd"))
    target.go()
    wait_for_replay(recording, lambda report: any(row["module"] == "lasting.so"
                                                  for row in report.all("library_entry")))
    assert len(os.listdir(f"/proc/{proftop.pid}/fd")) < before + 300
    assert not proftop.stop().all("[JIT code]")
