"""Calls that do not simply return, and code that a probe could break."""

import pytest

from exports import start_recording, wait_for_intervals
from support import EXACT, PROFTOP, build, functions, run

LONGJMP_BUILDS = [[], ["-D_FORTIFY_SOURCE=2"]]
GO_BUILDS = [[], ["-ldflags=-s -w"], ["-buildmode=pie"]]
TAIL_BUILDS = [("gcc", []), ("gcc", ["-no-pie", "-fno-pie"]),
               ("gcc", ["-fno-plt", "-fcf-protection"]), ("clang", [])]


def endings(row):
    return row["calls"], row["unwound"], row["cut"], row["running"]


def test_exceptions_and_cancellation(lab):
    report, _ = lab.launch(functions("db::*") + EXACT, build("throws.cc"))
    assert endings(report["db::thrower"]) == (200, 100, 0, 0)
    assert endings(report["db::Table<long>::insert"]) == (200, 100, 0, 0)
    assert endings(report["db::catcher"]) == (1, 0, 0, 0)
    assert endings(report["db::blocked"]) == (1, 1, 0, 0)
    assert report.calls("main", "db::catcher", "db::after") == report["db::after"]["calls"] == 50
    assert report.calls("db::Table<long>::insert", "db::Guard::~Guard") == 200


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["-C", "symbol-mangling-version=v0"]])
def test_rust_panics(lab, flags):
    report, _ = lab.launch(functions("panics::store::*") + EXACT, build("panics.rs", *flags))
    assert endings(report["panics::store::check"]) == (100, 25, 0, 0)
    assert report.calls("panics::store::insert", "panics::store::check") == 100


@pytest.mark.parametrize("flags", LONGJMP_BUILDS)
def test_longjmp(lab, flags):
    options = functions("jumper", "passed_through", "step@exe") + EXACT
    report, _ = lab.launch(options, build("stacks.c", *flags), "longjmp")
    assert endings(report["jumper"]) == endings(report["passed_through"]) == (60, 40, 0, 0)
    assert report.calls("run_jumps", "step") == report["step"]["calls"] == 10


@pytest.mark.full
@pytest.mark.parametrize("flags", GO_BUILDS)
def test_goroutines(lab, flags):
    options = functions("main.serve", "main.leaf", "main.grow", "main.fail", "main.guarded")
    options += ["--counter", "size=main.leaf:arg1"]
    report, truth = lab.launch(options + EXACT, build("goroutines.go", *flags))
    assert endings(report["main.serve"]) == endings(report["main.guarded"]) == (80, 0, 0, 0)
    assert endings(report["main.grow"]) == (80 * 201, 0, 0, 0)
    assert endings(report["main.fail"]) == (80, 80, 0, 0)
    assert report.calls("main.serve", "main.leaf") == truth["leaf"] == 160
    assert report["main.leaf"]["counters"]["size"]["sum"] == 80 * 8
    assert len(report.nodes("main.serve")) == 1


@pytest.mark.parametrize("kind", ["ucontext", "by_hand"])
def test_fibers(lab, kind):
    options = functions("task", "step@exe", "resume", "run_fibers") + EXACT
    report, _ = lab.launch(options, build("stacks.c"), kind)
    assert endings(report["task"]) == (60, 0, 0, 0)
    assert endings(report["resume"]) == (63, 0, 0, 0)
    assert [node["path"] for node in report.nodes("step")] == [["fiber", "task", "step"]]
    assert report.calls("task", "step") == 120


@pytest.mark.parametrize("stack", ["signal", "sigaltstack"])
def test_signal_handlers(lab, stack):
    options = functions("interrupted", "handler", "step@exe") + EXACT
    report, _ = lab.launch(options, build("stacks.c"), stack)
    assert endings(report["interrupted"]) == endings(report["handler"]) == (20, 0, 0, 0)
    assert report.calls("[signal handler]", "handler", "step") == 20
    assert report.calls("interrupted", "step") == 20
    [handler] = report.nodes("handler")
    assert "interrupted" in handler["path"]


def test_deep_recursion_counts_every_call(lab):
    target = lab.start(build("stacks.c"), "stepwise")
    proftop, recording = start_recording(lab, target.pid, *functions("descend", "ping", "pong"),
                                         *EXACT)
    for _ in [*range(5000, -1, -500), *range(4000, -1, -500)]:
        target.go()
        target.expect("ready")
        wait_for_intervals(recording, 2)
    target.finish()
    report = proftop.report()
    assert endings(report["descend"]) == (5001, 0, 0, 0)
    assert len(report.nodes("descend")) == 1
    assert (report["ping"]["calls"], report["pong"]["calls"]) == (2001, 2000)
    assert report.nodes("[deeper calls]", "ping")


@pytest.mark.parametrize("compiler, flags", TAIL_BUILDS)
def test_tail_calls_and_jump_tables(lab, compiler, flags):
    program = build("shapes_of_code.c", "-Wl,-z,now", *flags, compiler=compiler)
    options = functions("*_tail", "is_even", "is_odd", "table") + EXACT
    report, _ = lab.launch(options, program)
    for name in ("direct_tail", "plt_tail", "self_tail", "table"):
        assert endings(report[name]) == (30, 0, 0, 0), name
    assert report["plt_tail"]["min_ns"] > 900_000
    assert endings(report["pointer_tail"]) == (30, 0, 30, 0)
    assert not report["pointer_tail"]["exact"]
    assert endings(report["is_even"]) == (180, 0, 0, 0)
    assert endings(report["is_odd"]) == (150, 0, 0, 0)


def test_a_tail_callee_sits_under_its_caller(lab):
    report, _ = lab.launch(functions("direct_tail", "callee") + EXACT, build("shapes_of_code.c"))
    assert report.calls("main", "direct_tail", "callee") == 30


def test_a_tail_call_to_an_excluded_function_is_cut(lab):
    options = ["-f", "direct_tail", "-x", "callee"] + EXACT
    report, _ = lab.launch(options, build("shapes_of_code.c"))
    assert endings(report["direct_tail"]) == (30, 0, 30, 0)


def test_cold_parts_clones_and_inlining(lab):
    program = build("shapes_of_code.c")
    symbols = run("nm", program).stdout
    assert "with_cold_part.cold" in symbols and " cloned." in symbols
    options = functions("with_cold_part*", "cloned", "rarely", "only_inlined") + EXACT
    report, _ = lab.launch(options, program)
    assert endings(report["with_cold_part"]) == (30, 0, 0, 0)
    assert report.calls("main", "with_cold_part", "rarely") == 20
    assert not report.all("with_cold_part.cold")
    assert report["cloned"]["calls"] == 30
    assert report["only_inlined"]["calls"] == 0
    assert "inlined" in run(PROFTOP, "-f", "only_inlined", "--", program).stdout.split("\n")[-2]


@pytest.mark.parametrize("binding", ["-Wl,-z,now", "-Wl,-z,lazy"])
def test_odd_instructions_are_traced_rightly_or_skipped(lab, binding):
    report, truth = lab.launch(functions("odd_*") + EXACT, build("odd_code.c", binding))
    skipped = report.skipped()
    assert set(skipped) == {"odd_syscall", "odd_pushf"}
    assert "cannot be probed safely" in skipped["odd_syscall"]
    assert "data" in report["odd_table_data"]["reason"]
    assert endings(report["odd_table_data"]) == (20, 0, 20, 0)
    for name in ("lock", "loop_head", "repeat", "long_nop", "data", "lock_skip", "only_return"):
        assert endings(report[f"odd_{name}"]) == (20, 0, 0, 0), name
    assert endings(report["odd_fresh_page"]) == (400, 0, 0, 0)
    assert report["odd_avx"]["calls"] == report["odd_vzeroupper"]["calls"] == 20 * truth["avx"]
    assert endings(report["odd_conditional_exit"]) == (20, 0, 0, 0)


def test_code_that_looks_at_itself_sees_no_change(lab):
    options = functions("outer", "inner", "handler", "find_next", "confined", "dlsym", "backtrace")
    report, truth = lab.launch(options + EXACT, build("introspect.c"))
    assert truth["confined"] == truth["next"] == 1 and truth["depth"] > 5
    assert report["confined"]["calls"] == 100
    assert report.calls("outer", "inner") == report.calls("find_next", "dlsym") == 1
