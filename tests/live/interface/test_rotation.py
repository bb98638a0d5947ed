"""--rotate and --keep: a flight recorder."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from support import EXACT, PROFTOP, build, run, wait_until
from test_command_line import check_error
from test_journals import UNMERGED
from test_operators import EVERYTHING
from test_recording import VERSION_1, export


def files_of(lab):
    return sorted(lab.folder.glob("run-????????T??????.???Z.db"))


def read_all(lab, files, *options):
    return [json.loads(export(file, lab.folder / "piece.json", *options).read_text())
            for file in files]


def intervals_of(*reports):
    return [(report["started_unix_ns"] + start, length) for report in reports for start, length
            in zip(report["intervals"]["start_ns"], report["intervals"]["length_ns"])]


def figures_of(*reports):
    """Sums by thread and path."""
    sums = {}
    for report in reports:
        paths = {None: ()}
        for node in report["tree"]:
            path = paths[node["id"]] = (*paths[node["parent"]], node["name"], node["tid"])
            figures = {field: node[field] for field in ("self_ns", "cpu_ns", "calls", "slow_calls")}
            figures.update({name: count["sum"] for name, count in node["counters"].items()})
            for field, value in figures.items():
                sums[path, field] = sums.get((path, field), 0) + (value or 0)
    return sums


@pytest.mark.threads
def test_the_files_each_stand_alone_and_add_up_to_the_run(lab):
    report, _ = lab.launch([*EVERYTHING, "-H", "-d", "20ms", "--rotate", "100ms", "-w",
                            lab.folder / "run.db", *UNMERGED], build("operators.c"))
    pieces = read_all(lab, files_of(lab), "-H")
    assert len(pieces) >= 4 and not (lab.folder / "run.db").exists()
    assert intervals_of(*pieces) == intervals_of(report.data)
    assert figures_of(*pieces) == figures_of(report.data)
    for name in ("multiply", "mixed", "io"):
        rows = [row for piece in pieces for row in piece["operators"] if row["name"] == name]
        assert [row["state"] for row in rows] == ["traced"] * len(pieces)
        assert sum(row["traced_ns"] for row in rows) == report[name]["traced_ns"]
    assert sum(piece["life_ns"] for piece in pieces) == report.data["life_ns"]


def start_rotating(lab, target, *options):
    return lab.attach(target.pid, "-d", "10ms", "--rotate", "30ms", "-w", lab.folder / "run.db",
                      "-f", "handle_request", *EXACT, *UNMERGED, *options)


def wait_for_new_files(lab, count):
    old, seen = set(files_of(lab)), set()
    wait_until(lambda: seen.update(files_of(lab)) or len(seen - old) >= count, "new files")


def test_only_its_own_oldest_files_are_deleted(lab):
    target = lab.start(build("demo.c"))
    earlier = start_rotating(lab, target)
    wait_for_new_files(lab, 4)
    earlier.stop()
    first_run = files_of(lab)
    others = [lab.folder / f"run-20200101T00000{i}.000Z.db" for i in range(5)]
    others[0].write_text("precious")
    shutil.copy(VERSION_1, others[1])
    shutil.copy(first_run[0], others[2])
    saved = first_run.pop().rename(lab.folder / "saved.db")
    others[3].symlink_to(saved)
    os.mkfifo(others[4])
    shutil.copy(VERSION_1, lab.folder / "run.db")

    proftop = start_rotating(lab, target, "--keep", 3)
    check_error(run(PROFTOP, "-w", lab.folder / "run.db", "--rotate", 1, "--", "true"), 1,
                "another proftop is recording")
    wait_for_new_files(lab, 6)
    whole = intervals_of(proftop.stop().data)
    assert files_of(lab)[:5] == others and len(files_of(lab)) == 5 + 3
    assert saved.exists() and (lab.folder / "run.db").read_bytes() == VERSION_1.read_bytes()
    kept = intervals_of(*read_all(lab, files_of(lab)[5:]))
    assert kept == whole[-len(kept):]


@pytest.mark.full
def test_after_a_kill_every_file_opens(lab):
    target = lab.start(build("demo.c"))
    for _ in range(5):
        proftop = start_rotating(lab, target, "--keep", 4)
        wait_for_new_files(lab, 2)
        proftop.kill()
        assert 2 <= len(read_all(lab, files_of(lab))) <= 5


def test_moving_the_newest_file_away_loses_nothing(lab):
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-d", "200ms", "--rotate", "1h", "-w",
                         lab.folder / "run.db")
    [first] = files_of(lab)
    wait_until(lambda: intervals_of(*read_all(lab, [first])), "an interval")
    # This lock holds the next commit up, so that the move always comes at the same point.
    with closing(sqlite3.connect(first, timeout=30)) as database:
        database.execute("BEGIN")
        database.execute("SELECT count(*) FROM intervals").fetchall()
        journal = first.with_name(f"{first.name}-journal")
        wait_until(lambda: journal.exists() and journal.stat().st_size, "a commit")
        saved = first.rename(lab.folder / "saved.db")
    wait_until(lambda: files_of(lab), "the next file")
    whole = intervals_of(proftop.stop().data)
    assert intervals_of(*read_all(lab, [saved, *files_of(lab)])) == whole


@pytest.mark.full
def test_recording_resumes_once_there_is_space_again(lab):
    (lab.folder / "small").mkdir()
    script = ("mount -t tmpfs -o size=2m none small; echo ready; read -r _; "
              "cat /dev/zero >small/filler 2>/dev/null; read -r _; rm small/filler; read -r _")
    shell = lab.start("unshare", "--mount", "sh", "-c", script, cwd=lab.folder)
    folder = f"/proc/{shell.pid}/root{lab.folder}/small"
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-d", "20ms", "--rotate", "100ms",
                         "--keep", 3, "-w", lab.folder / "small" / "run.db", *UNMERGED,
                         prefix=["nsenter", f"--mount=/proc/{shell.pid}/ns/mnt"])
    shell.go()
    assert "free some space" in proftop.expect("proftop: ")
    shell.go()
    wait_until(lambda: "filler" not in os.listdir(folder), "space")
    before = set(os.listdir(folder))
    wait_until(lambda: len({name for name in os.listdir(folder)
                            if name.endswith(".db")} - before) >= 3, "new files")
    proftop.process.send_signal(signal.SIGINT)
    proftop.finish()
    assert proftop.process.returncode == 1
    copies = [shutil.copy(f"{folder}/{name}", lab.folder) for name in sorted(os.listdir(folder))]
    kept = intervals_of(*read_all(lab, copies))
    whole = intervals_of(json.loads(proftop.path.read_text()))
    assert len(copies) == 3 and kept == whole[-len(kept):]
