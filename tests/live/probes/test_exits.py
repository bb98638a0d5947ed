"""Every way out of a function: the stubs of each linker, thunks, and blocks that are split off."""

import pytest

from builds import NO_TABLES, UNKNOWN, without_section_table
from support import EXACT, PROFTOP, breakpoints, build, functions, run, truth_of, wait_until

TIMED = ["by_stub", "by_return", "by_callback", "by_case"]
LLD = ["-fuse-ld=lld"]
BUILDS = {
    "bfd": ("gcc", []),
    "bfd-ibt": ("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"]),
    "no-plt": ("gcc", ["-fno-plt"]),
    "gold": ("gcc", ["-fuse-ld=gold"]),
    "lld": ("gcc", LLD),
    "lld-retpoline": ("gcc", [*LLD, "-Wl,-z,retpolineplt"]),
    "mold": ("gcc", ["-fuse-ld=mold"]),
    "mold-now": ("gcc", ["-fuse-ld=mold", "-Wl,-z,now"]),
    "thunk": ("gcc", ["-mfunction-return=thunk", "-mindirect-branch=thunk"]),
    "inline-thunk": ("gcc", ["-mfunction-return=thunk-inline", "-mindirect-branch=thunk-inline"]),
    "clang-retpoline": ("clang", ["-mretpoline"]),
    "blocks": ("clang", [*LLD, "-fbasic-block-sections=all"]),
    "joined-blocks": ("clang", [*LLD, "-fbasic-block-sections=all", "-Wl,--optimize-bb-jumps"]),
}
# The other builds are for `make test-full`.
QUICK = ("bfd", "no-plt", "thunk")


def builds(*kinds):
    return pytest.mark.parametrize("kind", [
        pytest.param(kind, marks=[] if kind in QUICK else pytest.mark.full) for kind in kinds])


def check_timed(report, truth, name):
    row = report[name]
    assert (row["calls"], row["unwound"], row["cut"], row["running"]) == (truth["calls"], 0, 0, 0)
    assert row["exact"] and row["min_ns"] > 900_000, name


@builds(*BUILDS)
def test_every_call_ends_with_its_callee(lab, kind):
    compiler, flags = BUILDS[kind]
    program = build("exits.c", *flags, compiler=compiler)
    report, truth = lab.launch(functions(*TIMED, "by_variable", "slow") + EXACT, program)
    for name in TIMED:
        check_timed(report, truth, name)
    # The variable may point elsewhere at the next call, so no callee's exits can stand for it.
    assert (report["by_variable"]["cut"], report["by_variable"]["unwound"]) == (truth["calls"], 0)
    inside = [node for node in report.tree if "main" in node["path"] and node["module"] == "exits"]
    assert {node["name"] for node in inside} <= {"main", "slow", "other_slow", "by_variable",
                                                 *TIMED}
    for name in ("by_return", "by_callback", "by_case"):
        assert report.calls("main", name, "slow") == truth["calls"]
    assert not any(UNKNOWN in node["path"] for node in inside)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["bfd", "thunk", "inline-thunk"])
def test_samples_at_the_edges_of_calls_leave_the_rows_exact(lab, kind):
    names = ["quick_leaf", "quick_caller", "quick_tail_caller", "quick_stub_caller"]
    report, _ = lab.launch(functions(*names) + EXACT, build("exits.c", *BUILDS[kind][1]), "quick")
    for name in names:
        row = report[name]
        assert (row["exact"], row["estimated_ns"], row["unwound"]) == (True, 0, 0), name
    assert not any("main" in node["path"] for node in report.nodes("[code in exits]"))


@builds("bfd", "bfd-ibt", "lld", "mold")
def test_stubs_are_found_without_a_section_table(lab, kind):
    program = without_section_table(build("exits.c", "-rdynamic", *BUILDS[kind][1]), lab.folder)
    report, truth = lab.launch(functions(*TIMED) + EXACT, program)
    for name in TIMED:
        check_timed(report, truth, name)
    assert report.calls("main", "by_stub") == truth["calls"]


def test_a_slot_that_cannot_be_foreseen_is_followed_once_it_is_bound(lab):
    target = lab.start(build("exits.c"), "version")
    proftop = lab.attach(target.pid, "-f", "by_version", *EXACT)
    before = breakpoints(target.pid, "libc.so.6")
    target.go()
    target.expect("ready")
    wait_until(lambda: breakpoints(target.pid, "libc.so.6") > before, "probes on the callee")
    wait_until(lambda: breakpoints(target.pid, "exits") == 1, "the probe on the jump to go")
    truth = truth_of(target.finish())
    row = proftop.report()["by_version"]
    assert (row["calls"], row["cut"], row["unwound"]) == (truth["calls"], 1, 0)


def test_a_function_whose_exits_are_in_doubt_is_counted_and_says_why(lab):
    program = build("exits.c", *NO_TABLES)
    report, truth = lab.launch(functions("by_case", "slow") + EXACT, program)
    row = report["by_case"]
    assert (row["calls"], row["exact"], row["p50_ns"]) == (truth["calls"], False, None)
    assert "no unwind information" in row["reason"]
    assert report.calls("main", "by_case", "slow") == truth["calls"]
    assert "by_case: Counted, but not timed: it has no unwind information" in run(
        PROFTOP, "-b", "-f", "by_case", "--", program).stdout
    assert "counted, but not timed" in run(PROFTOP, "-l", "-f", "by_case", "--", program).stdout
