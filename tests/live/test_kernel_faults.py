"""What proftop does to stay clear of faults in some kernels."""

import pytest

from support import EXACT, build, functions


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
