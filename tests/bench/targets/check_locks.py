"""Waits for locks against the waiter's own clock."""

import pytest
from pytest import approx

from holdups import waits_in
from support import build, only_child


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--kill-child"]],
                         ids=["plain", "in a PID namespace"])
def test_four_fifths_of_a_wait_for_a_mutex_are_charged_to_its_holder(lab, prefix):
    target = lab.start(*prefix, build("locks.c"))
    report, truth = lab.trace(target, pid=only_child(target.pid) if prefix else None)
    waits = waits_in(report, "lookup")
    waited = sum(row["wait_ns"] for row in waits)
    assert sum(row["wait_ns"] for row in waits if "rebuild_index" in row["holder"]) > 0.8 * waited
    assert waited == approx(report["lookup"]["total_ns"], rel=0.1)
    assert report["lookup"]["wait_ns"] == approx(truth["ns_waited"], rel=0.2)


@pytest.mark.parametrize("held_us, free_us, asleep_us", [
    (25, 70, 50), (100, 100, 20), (300, 900, 50), (1000, 1000, 1000)])
def test_short_waits_for_a_lock_are_within_a_quarter(lab, held_us, free_us, asleep_us):
    report, truth = lab.trace(lab.start(build("short_locks.c"), held_us, free_us, asleep_us))
    waits = waits_in(report, "take_lock")
    waited = sum(row["wait_ns"] for row in waits)
    assert report["take_lock"]["total_ns"] == approx(truth["ns_waited"], rel=0.25)
    assert waited == approx(truth["ns_waited"], rel=0.25)
    assert sum(row["wait_ns"] for row in waits if "never_holds_lock" in row["holder"]) < waited / 20
