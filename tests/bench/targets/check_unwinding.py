"""Nearly all sampled time has a path that reaches its thread's root."""

import os
import subprocess
from pathlib import Path

import pytest

from builds import share_with_root
from support import EXACT, PROFTOP, Report, build, build_go, functions, run, wait_until
from test_go_builds import go  # noqa: F401
from test_unwinding import (FFMPEG, FULL_RATE, NUMPY, OPENSSL, SAMPLES_ONLY,  # noqa: F401
                            STATIC_MUSL, STEPPED_PROGRAMS, check_steps_in_windows, stepper)

GO_ROOTS = ["runtime.goexit", "runtime.mstart0", "runtime.mcall", "runtime.morestack",
            "runtime.rt0_go", "_start"]


@pytest.mark.parametrize("name", STEPPED_PROGRAMS)
def test_99_percent_of_steps_in_real_programs_reach_the_root(stepper, name):  # noqa: F811
    whole, unfinished = check_steps_in_windows(stepper, name)
    assert whole >= 0.99, unfinished


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("command", [
    [*FFMPEG, "-f", "null", "-"],
    ["/usr/bin/python3", "-c", NUMPY.format(500)],
    *(["openssl", "speed", "-seconds", 100, "-bytes", 8192, *kind] for kind in OPENSSL.values()),
], ids=["ffmpeg", "numpy", *OPENSSL])
def test_99_percent_of_samples_of_real_programs_reach_the_root(lab, command):
    target = lab.spawn(*command, stderr=subprocess.DEVNULL)
    wait_until(lambda: cpu_seconds(target.pid) > (0.1 if command[0] == "openssl" else 1), "work")
    # The first few samples in each of OpenBLAS's huge frames only show where that frame ends.
    skipped = 1 if "-c" in command else 0
    recording, path = lab.folder / "run.db", lab.report_path()
    lab.attach(target.pid, *SAMPLES_ONLY, *FULL_RATE, "-T", skipped + 1.2, "-w", recording).report()
    run(PROFTOP, "-r", recording, "--from", f"{skipped}s", "-o", path).check_returncode()
    report = Report(path)
    threads = {node["name"] for node in report.tree if node["parent"] is None
               and (node["module"] or "").startswith("libc.so")}
    assert share_with_root(report, "__libc_start_main", *threads) >= 0.99


def test_99_percent_of_samples_of_a_static_musl_program_reach_the_root(lab):
    target = lab.start(STATIC_MUSL.build("demo.c"))
    report = lab.attach(target.pid, *SAMPLES_ONLY, "-T", 1.5).report()
    assert share_with_root(report, "__clone", "_start") >= 0.99


def test_a_traced_frame_whose_callers_are_not_copied_keeps_90_percent_of_its_time(lab):
    report, _ = lab.trace(lab.start(build("assembly.c"), "deep"), "-f", "huge", *EXACT)
    [node] = report.nodes("huge")
    assert node["self_ns"] > 0.9 * node["total_ns"]


@pytest.mark.parametrize("traced", [[], ["main.request", "work_in_c"]], ids=["sampled", "traced"])
def test_99_percent_of_go_on_the_system_stack_reaches_the_root(lab, go, traced):  # noqa: F811
    options = functions(*traced) + EXACT if traced else SAMPLES_ONLY + FULL_RATE
    report, _ = lab.launch(options, build_go(["system_stack.go"], go=go))
    assert share_with_root(report, *GO_ROOTS) >= 0.99


def test_99_percent_of_go_in_its_signal_handler_reaches_the_root(lab, go):  # noqa: F811
    report, _ = lab.launch(SAMPLES_ONLY + FULL_RATE, build_go(["signals.go"], go=go), "profile")
    assert report["[signal handler]"]["cpu_ns"] > 0.2 * report.total("cpu_ns")
    assert share_with_root(report, *GO_ROOTS) >= 0.99
