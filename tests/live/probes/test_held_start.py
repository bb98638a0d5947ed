"""The main thread can lose its CPU, or wait for a disk, at any point of the start."""

import os

import pytest

from support import EXACT, Attached, breakpoints, build, wait_until
from test_recording import export
from tiers import full

pytestmark = pytest.mark.parametrize("thread", ["capture", *full("recorder")])


def start_held(lab, thread, target, *options):
    library = build("held_start.c", "-shared", "-fPIC")
    proftop = Attached(target.pid, ["-d", "10ms", "-w", lab.folder / "run.db", *options],
                       lab.report_path(),
                       env={**os.environ, "LD_PRELOAD": str(library), "HOLD_AFTER": thread})
    lab.children.append(proftop)
    proftop.expect("held")
    return proftop


def wait_for_removal(target):
    wait_until(lambda: not breakpoints(target.pid, "flood"), "the probes to come off")


def check_recording(lab, proftop):
    again = export(lab.folder / "run.db", lab.folder / "again.json")
    assert again.read_text() == proftop.path.read_text()


def test_a_hot_function_is_parked_meanwhile(lab, thread):
    target = lab.start(build("flood.c"))
    proftop = start_held(lab, thread, target, "-f", "tiny")
    wait_for_removal(target)
    proftop.go()
    proftop.expect("proftop: tracing 1 function")
    assert proftop.stop()["tiny"]["state"] == "parked"
    check_recording(lab, proftop)


def test_a_run_that_ends_meanwhile_is_whole(lab, thread):
    target = lab.start(build("flood.c"), "slow")
    proftop = start_held(lab, thread, target, "-f", "tiny", "-T", "0.2", *EXACT)
    wait_for_removal(target)
    report = proftop.report()
    assert report.data["elapsed_ns"] >= 0.2e9
    assert report["tiny"]["calls"] > 0
    check_recording(lab, proftop)
