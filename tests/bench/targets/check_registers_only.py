"""Times stay right on the kernels where samples take only the registers."""

from pytest import approx

from support import EXACT, build
from test_measuring import SHAPE


def test_without_stacks_latencies_are_within_3_percent(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "1")
    report, truth = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT)
    assert report["leaf"]["p50_ns"] == approx(truth["ns_leaf_median"], rel=0.03)
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.03)


def test_without_stacks_shares_are_within_10_points_and_sums_15_percent(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "1")
    report, truth = lab.trace(lab.start(build("two_loops.c")), "-f", "no_such_function", *EXACT)
    longer, shorter = report["longer"]["cpu_ns"], report["shorter"]["cpu_ns"]
    true_sum = truth["ns_longer"] + truth["ns_shorter"]
    assert longer / (longer + shorter) == approx(truth["ns_longer"] / true_sum, abs=0.1)
    assert longer + shorter == approx(true_sum, rel=0.15)
