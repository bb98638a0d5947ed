"""What proftop does to stay clear of faults in some kernels."""

import re
from pathlib import Path

import pytest
from pytest import approx

from support import EXACT, build, functions, run
from test_measuring import SHAPE, check_shape

WARNING = "so samples name only the innermost function"


def check_preemption(report, truth):
    for caller, name in (("main", "steady"), ("interrupt", "urgent")):
        assert report[name]["calls"] == report.calls(caller, name) == truth[name]
        assert report[name]["exact"]
        assert report[name]["unwound"] == 0
    assert report.data["lost_events"] == 0


@pytest.mark.parametrize("perf_uprobes", ["0", "1"])
def test_probes_that_preempt_each_other(lab, monkeypatch, perf_uprobes):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", perf_uprobes)
    check_preemption(*lab.launch(functions("steady", "urgent") + EXACT, build("preemption.c")))


def check_registers_only(report):
    assert report.messages.count(WARNING) == 1
    assert report.calls("work", "left") == report.calls("work", "right") == 200
    assert report.calls("left", "middle", "leaf") == 400
    assert report.calls("right", "middle", "leaf") == 600
    for name, calls in (("left", 200), ("right", 200), ("leaf", 1000), ("sleeper", 200)):
        assert (report[name]["calls"], report[name]["unwound"]) == (calls, 0)
        assert report[name]["exact"]
    assert report.nodes("leaf", "[unknown callers]", "clock_gettime")


def test_calls_stay_exact_when_samples_have_no_stack(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "1")
    report, truth = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT)
    check_registers_only(report)
    # A waiting thread's stack is not read in an interrupt, so it is whole.
    assert report.nodes("sleeper", "nanosleep", "clock_nanosleep")
    assert report["leaf"]["p50_ns"] == approx(truth["ns_leaf_median"], rel=0.03)
    assert report["sleeper"]["total_ns"] == approx(truth["ns_sleeper"], rel=0.03)


def test_samples_without_a_stack_name_the_innermost_function(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "1")
    target = lab.start(build("two_loops.c"))
    report, truth = lab.trace(target, "-f", "no_such_function", *EXACT)
    for name in ("longer", "shorter"):
        assert [node["path"] for node in report.nodes(name)] == [["[unknown callers]", name]]
    longer, shorter = report["longer"]["cpu_ns"], report["shorter"]["cpu_ns"]
    true_sum = truth["ns_longer"] + truth["ns_shorter"]
    assert longer / (longer + shorter) == approx(truth["ns_longer"] / true_sum, abs=0.1)
    assert longer + shorter == approx(true_sum, rel=0.15)


def readers_of_user_memory(pid):
    """Those of a process's BPF programs that call such a helper, as the kernel has loaded them."""
    tools = [*Path("/usr/lib/linux-tools").glob("*/bpftool"), *Path("/usr/sbin").glob("bpftool")]
    bpftool = tools[0] if tools else "bpftool"
    listing = run("grep", "-rhs", "^prog_id:", f"/proc/{pid}/fdinfo").stdout
    names = set()
    for number in set(re.findall(r"\d+", listing)):
        if "probe_read_user" in run(bpftool, "prog", "dump", "xlated", "id", number).stdout:
            summary = run(bpftool, "prog", "show", "id", number).stdout
            names.update(re.findall(r" name (\w+)", summary))
    return names


@pytest.mark.parametrize("switch, prefix, cause", [
    ("1", [], "PROFTOP_REGISTERS_ONLY is set"),
    # A release that cannot be judged. The switch cannot overrule that.
    ("0", ["setarch", "--uname-2.6"], "can freeze Linux 2.6."),
])
def test_careful_samplers_cannot_read_user_memory(lab, monkeypatch, switch, prefix, cause):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", switch)
    target = lab.start(build("shape.c"))
    proftop = lab.attach(target.pid, *SHAPE, *EXACT, prefix=prefix)
    assert cause in proftop.heard
    assert readers_of_user_memory(proftop.pid) == {"on_probe"}
    target.finish()
    check_registers_only(proftop.report())


def test_a_sound_kernel_samples_stacks(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "0")
    target = lab.start(build("shape.c"))
    proftop = lab.attach(target.pid, *SHAPE, *EXACT)
    assert readers_of_user_memory(proftop.pid) == {"on_probe", "on_timer"}
    target.finish()
    report = proftop.report()
    assert WARNING not in report.messages
    check_shape(report)
