"""A sample in a stub, or in code without unwind information, ends no call."""

import pytest

from support import EXACT, build
from tiers import full

IBT = ["-fcf-protection", "-Wl,-z,ibtplt"]
LLD = ["-fuse-ld=lld"]
LLD_IBT = [*LLD, "-fcf-protection", "-Wl,-z,force-ibt"]
LINKERS = {"ld": [], "ibt": IBT, "lld": LLD, "lld-ibt": LLD_IBT}


def check_every_call_returns(report, truth, name):
    row = report[name]
    assert (row["calls"], row["unwound"], row["cut"]) == (truth["calls"], 0, 0)
    assert report.calls("main", name) == truth["calls"]


@pytest.mark.parametrize("binding", ["lazy", *full("now")])
@pytest.mark.parametrize("linker", ["ld", *full("ibt", "lld", "lld-ibt")])
def test_a_sample_in_a_plt_stub_ends_no_call(lab, linker, binding):
    # With lazy binding, the program sends every call through the dynamic linker.
    target = lab.start(build("stubs.c", *LINKERS[linker], f"-Wl,-z,{binding}"))
    report, truth = lab.trace(target, "-f", "to_stub", *EXACT)
    assert truth["rebinds"] == (binding == "lazy")
    check_every_call_returns(report, truth, "to_stub")


@pytest.mark.parametrize("name", ["to_bare", *full("over_nameless", "over_generated")])
def test_a_frame_pointer_that_skips_a_call_does_not_end_it(lab, name):
    # Only main() keeps a frame pointer, so from below the others that leads straight past them.
    report, truth = lab.trace(lab.start(build("stubs.c")), "-f", name, *EXACT)
    check_every_call_returns(report, truth, name)
