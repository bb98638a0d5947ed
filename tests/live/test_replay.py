"""The engine is a function of its inputs: tests/replay tapes them, and plays them back."""

import json
import os

import pytest

from invariants import check_lives, check_marks, check_report, check_rows
from support import EXACT, PROFTOP, build, functions, run
from test_operators import EVERYTHING

DECK = os.path.join(os.path.dirname(PROFTOP), "tests", "replay", "deck")

RUNS = {
    "paths": ([*functions("left", "right", "leaf", "sleeper"), *EXACT, "-H"], "shape.c"),
    "exceptions": (["-f", "db::*", *EXACT], "throws.cc"),
    "arguments": (EVERYTHING, "operators.c"),
    "automatic": (["-T", 2], "demo.c"),
    "children": (["--children", "-f", "take_step", "-T", 1], "comings_and_goings.c", "family"),
}


class Tape:
    def __init__(self, lab, name):
        options, source, *arguments = RUNS[name]
        self.lab, self.path = lab, lab.folder / "tape"
        self.words = ["-d", "100ms", *options, "--", build(source), *arguments]
        self.live = self.run("record")

    def run(self, action, checks=(check_report,)):
        path = self.lab.report_path()
        result = run(DECK, action, self.path, "-b", "-o", path, *self.words)
        assert result.returncode == 0, result.stderr
        data = json.loads(path.read_text())
        for check in checks:
            check(data)
        return data


@pytest.mark.parametrize("name", RUNS)
def test_a_tape_gives_the_live_report_and_a_damaged_one_still_adds_up(lab, name):
    tape = Tape(lab, name)
    assert tape.live["events"] > 100
    assert tape.run("play") == tape.live

    assert tape.run("drop")["events"] < tape.live["events"]
    # Without a thread's last record, the kernel's count of its CPU time is not known.
    unchecked_cpu = tape.run("drop_any", (check_rows, check_marks, check_lives))
    assert unchecked_cpu["events"] < tape.live["events"]
    for action in ("cut", "junk"):
        damaged = tape.run(action)
        assert damaged["tree"] != tape.live["tree"]
        assert [damaged[field] for field in ("events", "life_ns", "cpu_ns")] == [
            tape.live[field] for field in ("events", "life_ns", "cpu_ns")]

    os.truncate(tape.path, tape.path.stat().st_size - 3)
    assert tape.run("play")["elapsed_ns"] < tape.live["elapsed_ns"]
