"""Files as the linker leaves them and the loader sees them."""

import subprocess

import pytest

from builds import MUSL_LOADER, Recipe, without_section_table
from support import EXACT, PROFTOP, Report, build, functions, run
from terminal import Terminal
from tiers import full

LOADERS = {"glibc": "/lib64/ld-linux-x86-64.so.2", "musl": MUSL_LOADER}


@pytest.mark.parametrize("layout", ["pie", *full("fixed")])
@pytest.mark.parametrize("libc", LOADERS)
def test_a_program_that_is_started_through_the_loader(lab, libc, layout):
    program = Recipe("gcc", "O2", "bfd", "lazy", libc, layout, "eh_frame").build("loading.c")
    report, truth = lab.launch(["-f", "query@exe", *EXACT], LOADERS[libc], program)
    assert report.calls("main", "query") == truth["calls"] and report["query"]["exact"]
    assert "warning" not in report.messages and "no function" not in report.messages


def test_attaching_to_a_program_that_the_loader_started(lab):
    target = lab.start(LOADERS["glibc"], build("assembly.c"), "brief")
    report, truth = lab.trace(target, "-f", "request@exe", *EXACT)
    assert report.calls("main", "request") == truth["calls"]


@pytest.mark.parametrize("hash_style", ["gnu", *full("sysv")])
def test_exported_names_need_no_section_table(lab, hash_style):
    original = build("loading.c", "-rdynamic", f"-Wl,--hash-style={hash_style}")
    program = without_section_table(original, lab.folder)
    listed = {line.split()[0] for line in run(PROFTOP, "-l", "-f", "*@exe", "--",
                                              program).stdout.splitlines()}
    assert {"main", "query", "wait_for_work"} <= listed
    report, truth = lab.launch(["-f", "query", *EXACT], program)
    assert report.calls("main", "query") == truth["calls"]


def test_a_wait_just_after_an_exec_is_named(lab):
    path = lab.report_path()
    terminal = Terminal(lab, PROFTOP, "-d", "50ms", "-o", path, "--", "env", build("loading.c"),
                        "wait", 1000)
    terminal.type("2")
    terminal.wait_for("wait_for_work")
    assert terminal.quit() == 0
    assert Report(path).nodes("main", "wait_for_work", "nanosleep")


@pytest.mark.parametrize("name, alias", [("hash_user", "hash_order"),
                                         *full(("hash_order", "hash_user"))])
def test_folded_functions_show_their_aliases(lab, name, alias):
    program = build("loading.c", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                    compiler="clang")
    recording = lab.folder / "run.db"
    report, truth = lab.launch(["-f", name, "-w", recording, *EXACT], program)
    assert (report[name]["calls"], report[name]["aliases"]) == (truth["calls"] + 1, [alias])
    assert report["main"]["aliases"] == []
    assert f"are also those of {alias}." in run(PROFTOP, "-b", "-r", recording).stdout


@pytest.mark.full
def test_a_very_long_name_is_demangled(lab):
    report, truth = lab.launch(functions("engine::scan<*") + EXACT, build("long_names.cc"))
    rows = sorted((len(row["symbol"]) > 3000, row["calls"]) for row in report.operators
                  if row["name"].startswith("engine::scan<Column<0>"))
    assert rows == [(False, truth["calls"]), (True, truth["calls"])]


@pytest.mark.parametrize("pattern, warns", [
    ("engine::scan*", True), *full(("engine::sort*", False), ("_ZN6engine4scan*", False))])
def test_a_pattern_warns_of_a_name_that_stays_mangled(lab, pattern, warns):
    report, _ = lab.launch(["-f", pattern], build("loading.c"))
    assert ("cannot be demangled" in report.messages) == warns


def test_a_string_on_an_untouched_page(lab):
    report, _ = lab.launch(["--split", "query:str(arg1)", *EXACT], build("loading.c"))
    rows = {row["name"]: row["calls"] for row in report.operators if row["kind"] == "split"}
    assert rows == {"query[get]": 20, "query[put]": 10}


def show_details(lab, program):
    terminal = Terminal(lab, PROFTOP, "-p", lab.start(program).pid, "-f", "handle_request")
    terminal.wait_for("handle_request")
    terminal.type("/handle_req\rd")
    return terminal


def test_lines_come_from_a_debug_link_when_the_symbols_were_kept(lab):
    original, program, debug = build("demo.c", "-g"), lab.folder / "demo", lab.folder / "demo.debug"
    subprocess.run(["objcopy", "--only-keep-debug", original, debug], check=True)
    subprocess.run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", original, program],
                   check=True)
    show_details(lab, program).wait_for(r"source demo\.c:\d+")


@pytest.mark.full
def test_zstd_sections_give_lines_or_the_reason(lab):
    program = build("demo.c", "-g", "-Wl,--compress-debug-sections=zstd")
    show_details(lab, program).wait_for(r"source (demo\.c:\d+|unknown: .* cannot unpack zstd)")
