"""The sampled times of Python's functions, beside the program's own clock and py-spy."""

import collections
import re

import pytest

from exports import NO_PROBES
from pythons import GIL, VERSIONS, conda_program, find_python, sums_by_path
from support import source_of, truth_of
from test_python import (MAIN, TIMES, burning_paths, burnt_by_path, held_by_hog_ns, trace_case,
                         wait_for_gil_ns)

# So that a spell in which the hypervisor takes the CPU does not fall on one function alone.
ROUNDS = 5
# A thread that has to share its CPU gets a random share of the samples.
UNDISTURBED = ["chrt", "--fifo", 1]
# On a loaded machine samples seem dear, and the usual budget buys too few for so short a run.
FULL_RATE = [*NO_PROBES, "--overhead", 50]


@pytest.mark.parametrize("version", VERSIONS)
def test_each_functions_share_is_within_3_points(lab, version):
    target = lab.start(*UNDISTURBED, find_python(version), source_of(TIMES), ROUNDS, 20, 200)
    report, truth = lab.trace(target, *FULL_RATE)
    burnt, paths = burnt_by_path(report, version), burning_paths(version)
    assert set(burnt) == set(paths.values())
    spent = sum(ns for name, ns in truth.items() if name.startswith("ns_"))
    for name, path in paths.items():
        assert abs(burnt[path] - truth[name]) <= 0.03 * spent, path
    assert sums_by_path(report, TIMES, "rest", "wait_ns")[f"{MAIN} > rest"] > 50e6


@pytest.mark.parametrize("version", VERSIONS)
def test_most_of_a_wait_for_the_gil_is_in_its_row_and_has_its_holder(lab, version):
    report, truth = trace_case(lab, find_python(version), "compete 100")
    waited = wait_for_gil_ns(report)
    blocked = report["respond"]["wait_ns"] - report["respond"]["runqueue_ns"]
    assert waited > 0.7 * blocked and blocked > 0.5 * truth["ns_respond"]
    assert held_by_hog_ns(report) >= 0.8 * (waited - report[GIL]["runqueue_ns"])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_childs_time_is_within_a_fifth(lab, method):
    report, _ = trace_case(lab, find_python("debian"), f"workers {method} 0.2", "--children")
    for job in ("first_job", "second_job"):
        assert report[job]["cpu_ns"] == pytest.approx(0.2e9, rel=0.2)
    assert report["idle_job"]["wait_ns"] == pytest.approx(0.4e9, rel=0.2)


def test_the_top_ten_are_those_of_py_spy(lab):
    """
    py-spy samples at random. The tenth has twice the time of the eleventh: five deviations. The
    recursion is shallow, because py-spy falls behind on a deep stack, and then gives the samples
    that it missed to the next function.
    """
    spy, folded = conda_program("py-spy", "py-spy"), lab.folder / "folded"
    target = lab.start(*UNDISTURBED, find_python("3.12"), source_of(TIMES), ROUNDS, 30, 2)
    proftop = lab.attach(target.pid, *FULL_RATE)
    watcher = lab.spawn(*UNDISTURBED, spy, "record", "-p", target.pid, "-r", 400, "-f", "raw",
                        "-o", folded, "--nonblocking", "--function")
    watcher.expect("py-spy> Sampling")
    assert truth_of(target.finish())
    watcher.finish()
    theirs, ours = collections.Counter(), collections.Counter()
    for line in folded.read_text().splitlines():
        for name in set(re.findall(rf"([^; ]+) \({TIMES}", line)):
            theirs[name] += int(line.rsplit(" ", 1)[1])
    for row in proftop.report().operators:
        if row["module"] == TIMES:
            ours[row["name"].split(".")[-1]] = row["cpu_ns"]
    assert set(dict(ours.most_common(10))) == set(dict(theirs.most_common(10))), (ours, theirs)
