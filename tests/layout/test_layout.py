"""The layout check, on small trees that keep or break each of its rules."""

import subprocess

import pytest

from layout import MAY_USE, check_includes, check_table, main

HEADERS = ["bpf/records.h", "src/base/map.h", "src/model/frame.h", "src/view/rows.h",
           "src/arch/arch.h", "src/arch/x86_64/walk.h", "ui/ui.h", "tests/unit/support/support.h"]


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
    ("src/engine/a.c", '"ui/ui.h"', ":2: src/engine may not use ui (ui.h)"),
    ("src/unwind/a.c", '"bpf/records.h"', ":2: src/unwind may not use bpf (records.h)"),
    ("ui/a.c", '"probes.skel.h"', ":2: ui may not use bpf (probes.skel.h)"),
    ("ui/a.c", '"tests/unit/support/support.h"', ":2: ui may not use tests/unit (support.h)"),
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
