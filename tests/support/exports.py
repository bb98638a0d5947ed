"""Reading recordings and their exports, and waiting until a recording shows something."""

import csv
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Callable, Optional
from xml.etree import ElementTree

from support import BUILT, PROFTOP, ROOT, Attached, Lab, Report, Row, run, wait_until

RECORDINGS = ROOT / "tests" / "recordings"
VERSION_1 = RECORDINGS / "version1.db"
# These two were made up by tests/unit/outputs/test_store.c, to fill every table.
VERSION_2 = RECORDINGS / "version2.db"
VERSION_3 = RECORDINGS / "version3.db"
NO_PROBES = ["-x", "*"]
# A recording grows by whole intervals, so a test that waits on one wants them short.
BRISK = ["-d", "50ms"]

Condition = Callable[[Report], object]


def export(recording: Path, path: Path, *options: object) -> Path:
    result = run(PROFTOP, "-r", recording, "-o", path, *options)
    assert result.returncode == 0, result.stderr
    return path


def replay(recording: Path, *options: object) -> Report:
    return Report(export(recording, recording.with_suffix(".json"), *options))


def select_number(recording: Path, query: str, *values: object) -> int:
    with closing(sqlite3.connect(f"file:{recording}?mode=ro", uri=True, timeout=30)) as database:
        return int(database.execute(query, values).fetchone()[0])


def count_intervals(recording: Path) -> int:
    return select_number(recording, "SELECT count(*) FROM intervals")


def wait_for_intervals(recording: Path, more: int) -> None:
    enough = count_intervals(recording) + more
    wait_until(lambda: count_intervals(recording) >= enough, "intervals")


def wait_for_replay(recording: Path, condition: Condition, *options: object) -> Report:
    """Replays the recording whenever it has grown. Returns the report that met the condition."""
    seen = 0

    def look() -> Optional[Report]:
        nonlocal seen
        before, seen = seen, count_intervals(recording)
        if seen > before and condition(report := replay(recording, *options)):
            return report
        return None

    found = wait_until(look, f"{condition.__qualname__} to hold in {recording}")
    assert found
    return found


def wait_until_traced(recording: Path, name: str, times: int = 1) -> None:
    """Returns once the function's probes have been put on so many times."""
    query = ("SELECT count(*) FROM changes JOIN functions ON function = functions.id "
             "WHERE name = ? AND changes.kind = 'traced'")
    wait_until(lambda: select_number(recording, query, name) >= times, f"{name} to be traced")


def wait_until_counting(recording: Path, name: str) -> None:
    """For probes that come and go. A breakpoint shows a moment before its hits are counted."""
    query = ("SELECT coalesce((SELECT changes.kind = 'traced' FROM changes JOIN functions "
             "ON function = functions.id WHERE name = ? AND changes.kind != 'loss' "
             "ORDER BY changes.rowid DESC), 0)")
    wait_for_intervals(recording, 2)
    wait_until(lambda: select_number(recording, query, name), f"{name} to be counted")


def start_recording(lab: Lab, pid: int, *options: object, **more: Any) -> tuple[Attached, Path]:
    recording = lab.report_path().with_name(f"run{lab.reports}.db")
    return lab.attach(pid, *BRISK, "-w", recording, *options, **more), recording


def record_until(lab: Lab, pid: int, condition: Condition, *options: object,
                 frames: str = "", **more: Any) -> tuple[Report, Path]:
    """Profiles for as long as samples take to show something. Returns the run's own report."""
    proftop, recording = start_recording(lab, pid, *options, **more)
    wait_for_replay(recording, condition, *(["--frames", frames] if frames else []))
    return proftop.stop(), recording


def wait_for_message(proftop: Attached, text: str) -> None:
    while text not in proftop.heard:
        proftop.read_line()


def read_csv(path: Path) -> list[Row]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def read_folded(path: Path) -> dict[str, int]:
    """Microseconds by path."""
    times: dict[str, int] = {}
    for line in path.read_text().splitlines():
        steps, time_us = line.rsplit(" ", 1)
        times[steps] = times.get(steps, 0) + int(time_us)
    return times


def read_boxes(path: Path) -> dict[str, ElementTree.Element]:
    root = ElementTree.parse(path).getroot()
    assert {element.tag.split("}")[1] for element in root.iter()} == {
        "svg", "style", "g", "title", "rect", "text"}
    return {str(box[0].text).split("\n")[0]: box for box in root.iterfind("{*}g")}


def calls_in(path: Path) -> list[Row]:
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]


def pprof(*words: object, **settings: str) -> str:
    result = run("go", "tool", "pprof", "-symbolize=none", *words,
                 env={**os.environ, "GOCACHE": str(BUILT / "go-cache"), **settings})
    assert result.returncode == 0, result.stderr
    return result.stdout
