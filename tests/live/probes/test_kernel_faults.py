"""What proftop does to stay clear of faults in some kernels."""

from pathlib import Path

import pytest

from loaded_bpf import bpftool, loaded
from support import EXACT, build, functions, wait_until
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
    report, _ = lab.trace(lab.start(build("shape.c")), *SHAPE, *EXACT)
    check_registers_only(report)
    # A waiting thread's stack is not read in an interrupt, so it is whole.
    assert report.nodes("sleeper", "nanosleep", "clock_nanosleep")


def test_samples_without_a_stack_name_the_innermost_function(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "1")
    target = lab.start(build("two_loops.c"))
    report, _ = lab.trace(target, "-f", "no_such_function", *EXACT)
    for name in ("longer", "shorter"):
        assert [node["path"] for node in report.nodes(name)] == [["[unknown callers]", name]]


def programs_that_call(helper, pid):
    """Those of a process's BPF programs that call such a helper, as the kernel has loaded them."""
    return {program["name"] for program in loaded(pid, "prog")
            if f"call {helper}" in bpftool("prog", "dump", "xlated", "id", program["id"])}


def test_probes_stay_on_the_threads_own_stack(lab):
    """A tail call that survives the compiler and the verifier is what rules out a shared one."""
    proftop = lab.attach(lab.start(build("shape.c")).pid)
    assert programs_that_call("bpf_tail_call", proftop.pid) == {"on_probe"}


@pytest.mark.parametrize("max_stack, max_contexts", [(127, 8), (96, 1), (655360, 1000)])
def test_the_kernels_longest_stack_fits(lab, max_stack, max_contexts):
    """proftop is shown other settings than the host's, in a mount namespace of its own."""
    mounts = ""
    for name, value in (("max_stack", max_stack), ("max_contexts_per_stack", max_contexts)):
        (lab.folder / name).write_text(f"{value}\n")
        mounts += f"mount --bind {lab.folder / name} /proc/sys/kernel/perf_event_{name} && "
    target = lab.start(build("shape.c"))
    wait_until(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text(), "its pause")
    proftop = lab.attach(target.pid, "--frames", "kernel",
                         prefix=["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh"])
    [room] = (item for item in loaded(proftop.pid, "map") if item["name"] == "kernel_frames")
    assert room["max_entries"] * room["bytes_value"] >= 8 * (max_stack + max_contexts)
    assert any(node["name"].endswith("pipe_read") for node in proftop.stop().tree)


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
    assert programs_that_call("bpf_probe_read_user", proftop.pid) == {"on_probe"}
    target.finish()
    check_registers_only(proftop.report())


def test_a_sound_kernel_samples_stacks(lab, monkeypatch):
    monkeypatch.setenv("PROFTOP_REGISTERS_ONLY", "0")
    target = lab.start(build("shape.c"))
    proftop = lab.attach(target.pid, *SHAPE, *EXACT)
    assert programs_that_call("bpf_probe_read_user", proftop.pid) == {"on_probe", "on_timer"}
    target.finish()
    report = proftop.report()
    assert WARNING not in report.messages
    check_shape(report)
