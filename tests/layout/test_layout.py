"""The layout check, on small trees that keep or break each of its rules."""

import subprocess

import pytest

from layout import (MAY_USE, MOST_FILES, check_includes, check_sizes, check_table, check_words,
                    main)

HEADERS = ["bpf/records.h", "src/base/map.h", "src/model/frame.h", "src/view/rows.h",
           "src/arch/arch.h", "src/arch/x86_64/walk.h", "ui/ui.h", "tests/unit/support.h",
           "src/arch/abi.h", "src/live/session.h", "src/runtimes/lua/frames.h"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("source, include, problem", [
    ("src/model/a.c", '"base/map.h"', None),
    ("ui/a.c", '"model/frame.h"', None),
    ("src/kernel/a.c", '"bpf/records.h"', None),
    ("src/view/a.c", "<bpf/libbpf.h>", None),
    ("src/probes/a.c", '"arch/arch.h"', None),
    ("src/arch/x86_64/a.c", '"arch/x86_64/walk.h"', None),
    ("src/model/a.h", '"view/rows.h"', ":2: src/model may not use src/view (rows.h)"),
    ("src/model/a.c", '"../view/rows.h"', ":2: src/model may not use src/view (rows.h)"),
    ("src/model/a.c", "<view/rows.h>", ":2: src/model may not use src/view (rows.h)"),
    ("src/base/a.c", '"model/frame.h"', ":2: src/base may not use src/model (frame.h)"),
    ("src/live/a.c", '"ui/ui.h"', ":2: src/live may not use ui (ui.h)"),
    ("src/aggregate/a.c", '"bpf/records.h"', ":2: src/aggregate may not use bpf (records.h)"),
    ("src/binary/a.c", '"arch/abi.h"', None),
    ("src/analysis/tracing/a.c", '"live/session.h"',
     ":2: src/analysis may not use src/live (session.h)"),
    ("src/analysis/extras/a.c", "<stdio.h>",
     ": src/analysis/extras is not in the table of folders"),
    ("src/runtimes/lua/a.c", '"runtimes/lua/frames.h"', None),
    ("src/runtimes/ruby/a.c", '"runtimes/lua/frames.h"',
     ":2: src/runtimes/* may not use src/runtimes/* (frames.h)"),
    ("src/analysis/a.c", '"runtimes/lua/frames.h"',
     ":2: src/analysis may not use src/runtimes/* (frames.h)"),
    ("ui/a.c", '"probes.skel.h"', ":2: ui may not use bpf (probes.skel.h)"),
    ("ui/a.c", '"tests/unit/support.h"', ":2: ui may not use tests/unit (support.h)"),
    ("src/app/a.c", '"arch/x86_64/walk.h"', ":2: outside src/arch, include only src/arch/arch.h"),
    ("src/extras/a.c", "<stdio.h>", ": src/extras is not in the table of folders"),
])
def test_includes(tmp_path, source, include, problem):
    for header in HEADERS:
        write(tmp_path / header, "")
    write(tmp_path / source, f"\n#include {include}\n")
    assert check_includes(tmp_path, MAY_USE) == ([source + problem] if problem else [])


@pytest.mark.parametrize("change, problem", [
    ({"src/model": ["ui"]}, "the table has a circle"),
    ({"src/base": ["src/model"]}, "the table has a circle"),
    ({"ui": ["src/veiw"]}, "the table lets ui use src/veiw"),
])
def test_a_faulty_table(change, problem):
    [found] = check_table({**MAY_USE, **change})
    assert found.startswith(problem)


@pytest.mark.parametrize("source, code, problem", [
    ("bpf/a.h", "x = regs->rsp;", "only arch/ may know the CPU (rsp)"),
    ("src/binary/a.c", "x = R_X86_64_64;", "only arch/ may know the CPU (X86)"),
    ("src/runtimes/lua/a.c", "x = CPU_R14;", "only arch/ may know the CPU (CPU_R14)"),
    ("src/runtimes/lua/x86_64.h", "x = CPU_R14;", None),
    ("src/arch/x86_64/a.c", "x = CPU_R14;", None),
    ("src/view/a.c", "/* as in rdi, or Lua's */", None),
    ("src/view/a.c", "evaluate();", None),
    ("src/view/a.c", "is_lua_frame();", "only runtimes/lua may name it (lua)"),
    ("ui/a.c", 'say("/* Lua */");', "only runtimes/lua may name it (Lua)"),
    ("src/runtimes/table.c", "ROW(lua)", None),
])
def test_words(tmp_path, source, code, problem):
    write(tmp_path / "src/runtimes/lua/lua.c", "int lua;")
    write(tmp_path / source, f"/*\n */\n{code}\n")
    assert list(check_words(tmp_path)) == ([f"{source}:3: {problem}"] if problem else [])


def test_a_folder_with_too_many_files(tmp_path):
    for number in range(MOST_FILES):
        write(tmp_path / f"tests/unit/{number}.c", "")
    assert not list(check_sizes(tmp_path))
    write(tmp_path / "tests/unit/last.c", "")
    assert list(check_sizes(tmp_path)) == ["tests/unit has over 40 files; split it"]


@pytest.mark.parametrize("folder, status", [("src/analysis/tracing", 1), ("src/live", 0)])
def test_only_some_folders_may_read_a_clock(tmp_path, monkeypatch, capsys, folder, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build" / folder).mkdir(parents=True)
    write(tmp_path / folder / "a.c", "int clock_gettime(); int a() { return clock_gettime(); }")
    subprocess.run(["cc", "-c", "-o", f"build/{folder}/a.o", f"{folder}/a.c"], check=True)
    assert main(["build", f"build/{folder}/a.o"]) == status
    assert capsys.readouterr().err.count("no clock, thread or I/O (clock_gettime)") == status


def check_calls(root, calls):
    """Checks a tree that has a file for each function. `calls` gives each one's callee."""
    (root / "build" / "ui").mkdir(parents=True)
    for name, callee in calls.items():
        write(root / "ui" / f"{name}.c", f"int {callee}(); int {name}() {{ return {callee}(); }}")
        subprocess.run(["cc", "-c", "-o", f"build/ui/{name}.o", f"ui/{name}.c"], check=True)
    return main(["build", *(f"build/ui/{name}.o" for name in calls)])


def test_a_chain_of_files_passes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert check_calls(tmp_path, {"a": "b", "b": "c", "c": "getpid"}) == 0
    assert capsys.readouterr().err == ""


def test_every_circle_of_files_is_printed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    circles = {"a": "b", "b": "c", "c": "a", "x": "y", "y": "x"}
    assert check_calls(tmp_path, {**circles, "outside": "a"}) == 1
    assert sorted(capsys.readouterr().err.splitlines()) == [
        *(f"  ui/{user}.c uses ui/{used}.c: {used}" for user, used in circles.items()),
        *["these files form a circle:"] * 2]
