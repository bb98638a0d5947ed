"""How much of generated code's sampled time has a name and a whole path."""

import pytest

from builds import own_cpu_ns
from test_jit import (start_java_and_take_the_advice, start_node_with_names, trace_both_names,
                      whole_fibonacci_ns, whole_round_ns)

NAMELESS = ["[JIT code]", "[unknown code]", "[not observed]"]


def named_share(report):
    nameless = sum(own_cpu_ns(node) for node in report.tree if node["name"] in NAMELESS)
    return 1 - nameless / report.total("cpu_ns")


def test_95_percent_of_nodes_time_is_named(lab):
    report = lab.attach(start_node_with_names(lab).pid, "-T", 1.5).report()
    assert named_share(report) >= 0.95
    assert whole_fibonacci_ns(report) > 0.9 * report["fibonacci"]["cpu_ns"] > 0


def test_95_percent_of_javas_time_is_named(lab):
    report = lab.attach(start_java_and_take_the_advice(lab).pid, "-T", 1.5).report()
    assert named_share(report) >= 0.95
    assert whole_round_ns(report) > 0.8 * report.total("cpu_ns")


@pytest.mark.parametrize("mode", ["append", "rewrite"])
def test_each_name_of_one_address_has_its_time_within_35_percent(lab, mode):
    report = trace_both_names(lab, mode, milliseconds=25)
    for name in ("first", "other"):
        assert report[name]["cpu_ns"] == pytest.approx(250e6, rel=0.35)
