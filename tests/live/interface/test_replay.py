"""The analysis is a function of its inputs: the deck tapes a live run, and plays it back."""

import json
import os
import shutil
import sys

import pytest

from invariants import check_lives, check_marks, check_report, check_rows
from support import EXACT, PROFTOP, ROOT, build, run
from tapes import DECK, make_fixture, play
from test_operators import EVERYTHING
from timed_cases import SHAPE

SCRIPT = """
import time
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
while time.process_time() < 0.4:
    fibonacci(12)
"""
# Each gives proftop's options, and the command.
RUNS = {
    "paths": lambda: ([*SHAPE, *EXACT, "-H", "--frames", "kernel"], [build("shape.c", "-g")]),
    "exceptions": lambda: (["-f", "db::*", *EXACT], [build("throws.cc")]),
    "arguments": lambda: (EVERYTHING, [build("operators.c")]),
    "automatic": lambda: (["-T", 2], [build("demo.c")]),
    "children": lambda: (["--children", "-f", "take_step", "-T", 1],
                         [build("comings_and_goings.c"), "family"]),
    "python": lambda: (["-x", "*", "--overhead", 50], [sys.executable, "-c", SCRIPT]),
    "perf_map": lambda: (["-f", "leaf", *EXACT], [build("jit.c"), "append"]),
}
SLOW = ("exceptions", "automatic", "children")


def record(folder, options, command):
    """Returns the tape and the live report."""
    tape, path = folder / "tape", folder / "live.json"
    result = run(DECK, "record", tape, "-b", "-o", path, "-d", "100ms", *options, "--", *command)
    assert result.returncode == 0, result.stderr
    data = json.loads(path.read_text())
    check_report(data)
    return tape, data


def replay(tape, checks=(check_report,), **how):
    data = json.loads(play(tape, tape.with_name("played.json"), **how).read_text())
    for check in checks:
        check(data)
    return data


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.full] * (name in SLOW))
                                  for name in RUNS])
def test_a_tape_gives_the_live_report_and_a_damaged_one_still_adds_up(lab, name):
    tape, live = record(lab.folder, *RUNS[name]())
    assert live["events"] > 20
    assert replay(tape) == live
    # The deck compares a new fixture's report with the tape's.
    assert replay(make_fixture(tape, lab.folder / "fixture"))["events"] == live["events"]

    # A short run may happen to escape the damage. test_fixtures.py shows that it is done.
    assert replay(tape, way="drop")["events"] <= live["events"]
    # Without a thread's last record, the kernel's count of its CPU time is not known.
    unchecked_cpu = replay(tape, (check_rows, check_marks, check_lives), way="drop_any")
    assert unchecked_cpu["events"] <= live["events"]
    for way in ("cut", "junk"):
        damaged = replay(tape, way=way)
        assert [damaged[field] for field in ("events", "life_ns", "cpu_ns")] == [
            live[field] for field in ("events", "life_ns", "cpu_ns")]


def test_a_tape_plays_without_root_or_any_file_but_itself(lab):
    program = shutil.copy(build("shape.c", "-g"), lab.folder)
    tape, live = record(lab.folder, [*SHAPE, *EXACT, "--frames", "kernel"], [program])
    os.remove(program)
    lab.folder.chmod(0o777)
    # Descriptors get past the folders that nobody may not enter.
    with open(DECK, "rb") as deck, open(tape, "rb") as given:
        result = run("unshare", "--mount", "sh", "-ec", f"""
                     [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
                     mount --bind /dev/null /proc/kallsyms
                     exec setpriv --reuid=65534 --regid=65534 --clear-groups \
                         /proc/self/fd/{deck.fileno()} play /dev/stdin played.json""",
                     stdin=given, pass_fds=[deck.fileno()], cwd=lab.folder)
    assert result.returncode == 0, result.stderr
    assert json.loads((lab.folder / "played.json").read_text()) == live


def test_the_tapes_of_a_failed_test_are_kept_and_make_fixtures(lab):
    built = lab.folder / "build"
    (built / "tests" / "replay").mkdir(parents=True)
    (built / "tests" / "replay" / "deck").symlink_to(DECK)
    (lab.folder / "test_made_up.py").write_text(
        "import pytest, support\n"
        "@pytest.mark.parametrize('status', [0, 1])\n"
        "def test_it(status):\n"
        "    assert support.run(support.PROFTOP, '-b', '--', 'true').returncode == status\n")
    settings = {name: value for name, value in os.environ.items() if name != "DECK"}
    settings.update(PROFTOP=str(built / os.path.basename(PROFTOP)), PYTEST_PLUGINS="taping",
                    PYTHONPATH=f"{ROOT}/tests/support")
    result = run(sys.executable, "-m", "pytest", "-q", cwd=lab.folder, env=settings)
    [tape] = built.glob("tapes/*/*")
    assert "1 failed, 1 passed" in result.stdout and f"kept in {tape.parent}\n" in result.stdout
    assert tape.parent.name == "test_made_up.test_it-1"
    assert replay(make_fixture(tape, lab.folder / "fixture"))["target"]["command"] == "true"


# In each file, text that a changed proftop has in its place.
GROWTH = {
    "bpf/records.h": {
        "enum record_kind {": "enum record_kind { RECORD_NEW,",
        "enum record_activity {": "enum record_activity { RECORD_IS_NEW,",
        "struct record {": "struct record { __u64 new_field;",
        "struct stack_extras {": "struct stack_extras { __u64 new_field;",
    },
    "src/analysis/analysis.h": {"enum input_kind {": "enum input_kind { INPUT_NEW,"},
    "src/analysis/inputs.h": {"struct hindrances {": "struct hindrances { const char *new_field;"},
    "src/probes/order.h": {"\tuint32_t site;": "\tuint16_t new_field; uint64_t site;"},
    "src/process/space.h": {"\tenum region_kind kind;": "\tbool is_new; enum region_kind kind;"},
}


@pytest.mark.full
def test_tapes_play_the_same_in_another_build_whose_structs_have_grown(lab):
    copy = lab.folder / "copy"
    for folder in ("bpf", "src", "ui", "tests"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "Makefile", copy)
    for name, changes in GROWTH.items():
        text = (copy / name).read_text()
        for old, new in changes.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        (copy / name).write_text(text)
    deck = "build/sanitize/tests/replay/deck"
    make = lab.spawn("make", "-C", copy, deck, "CC=clang", "SANITIZE=1", "CFLAGS=-O0 -fno-pie",
                     "LDFLAGS=-no-pie", env={"PATH": os.environ["PATH"]})
    make.finish(timeout=1200)
    assert make.process.returncode == 0
    for name in RUNS:
        tape, live = record(lab.folder, *RUNS[name]())
        assert replay(tape, deck=copy / deck) == live, name
        fixture = make_fixture(tape, lab.folder / "fixture")
        assert replay(fixture, deck=copy / deck) == replay(fixture), name
