"""The files beside a recording: reading changes none, and writing follows none to another file."""

import os
import shutil
import signal
import sqlite3
import struct
import sys
from contextlib import closing

import pytest

from support import PROFTOP, Report, build, run, wait_until
from test_command_line import check_error
from test_recording import VERSION_1, count_intervals, export
from tiers import full

JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
PAGE = 4096
NOBODY = 65534
# A report has only as many intervals as the history, whose default is 6 s of those in these tests.
UNMERGED = ["--history", 100000]


def beside(recording, ending):
    return recording.with_name(recording.name + ending)


def state_of(folder):
    def describe(path):
        status = path.lstat()
        return status.st_ino, status.st_ctime_ns, path.is_file() and path.read_bytes()
    return folder.stat().st_mtime_ns, {path.name: describe(path) for path in folder.iterdir()}


def forged_journal(named):
    """It has no pages to restore, and gives a file as its super-journal."""
    name = bytes(named)
    header = JOURNAL_MAGIC + struct.pack(">5I", 0, 0, VERSION_1.stat().st_size // PAGE, 512, PAGE)
    trailer = name + struct.pack(">2I", len(name), sum(name)) + JOURNAL_MAGIC
    return header.ljust(512, b"\0") + struct.pack(">I", 2**30 // PAGE + 1) + trailer


def die_after(recording, script):
    code = ("import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); "
            "database.executescript(sys.argv[2]); os._exit(0)")
    assert run(sys.executable, "-c", code, recording, script).returncode == 0


def interrupt_a_change(recording):
    """With so small a cache, the half-made change reaches the file."""
    die_after(recording, "PRAGMA synchronous = OFF; PRAGMA cache_size = 1; BEGIN; "
              "DELETE FROM times; DELETE FROM nodes; CREATE TABLE big AS SELECT zeroblob(500000)")
    assert beside(recording, "-journal").exists()
    assert recording.read_bytes()[:VERSION_1.stat().st_size] != VERSION_1.read_bytes()


def name_another_file(recording):
    beside(recording, "-journal").write_bytes(forged_journal(recording.with_name("precious")))


def leave_a_change_in_a_wal(recording):
    """The recording is whole only with the -wal file."""
    die_after(recording, "ALTER TABLE times RENAME TO saved; CREATE TABLE kept AS SELECT * FROM "
              "saved; DELETE FROM saved; PRAGMA journal_mode = WAL")
    schema = run("sqlite3", "-readonly", VERSION_1, ".schema times").stdout
    die_after(recording, f"DROP TABLE saved; {schema} INSERT INTO times SELECT * FROM kept")
    assert beside(recording, "-wal").stat().st_size


def switch_to_wal(recording):
    assert run("sqlite3", recording, "PRAGMA journal_mode = WAL").stdout == "wal\n"


def link_to_another_file(recording):
    for ending in ("-journal", "-wal", "-shm"):
        os.link(recording.with_name("precious"), beside(recording, ending))


def make_pipes(recording):
    for ending in ("-journal", "-wal"):
        os.mkfifo(beside(recording, ending))


LEFTOVERS = [interrupt_a_change, name_another_file, leave_a_change_in_a_wal, switch_to_wal,
             link_to_another_file, make_pipes]


@pytest.fixture
def recording(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "precious").write_text("precious")
    return shutil.copyfile(VERSION_1, folder / "run.db")


@pytest.mark.parametrize("prepare", LEFTOVERS)
def test_reading_changes_no_file(recording, prepare):
    prepare(recording)
    before = state_of(recording.parent)
    for words in (["-r"], ["-r", VERSION_1, "--diff"]):
        result = run(PROFTOP, *words, recording, "--format", "json")
        assert state_of(recording.parent) == before
        assert result.returncode == 0, result.stderr
        assert result.stdout == run(PROFTOP, *words, VERSION_1, "--format", "json").stdout


@pytest.mark.parametrize("prepare", [interrupt_a_change, leave_a_change_in_a_wal, switch_to_wal])
def test_reading_needs_no_right_to_write(lab, recording, prepare):
    prepare(recording)
    script = 'mount --bind -o ro folder folder && exec "$0" -r folder/run.db'
    result = run("unshare", "--mount", "sh", "-c", script, PROFTOP, cwd=lab.folder)
    assert result.returncode == 0, result.stderr
    assert result.stdout == run(PROFTOP, "-r", VERSION_1).stdout


def test_a_journal_that_cannot_be_opened_is_not_ignored(recording):
    interrupt_a_change(recording)
    journal = beside(recording, "-journal")
    journal.symlink_to(journal.rename(recording.with_name("moved")))
    check_error(run(PROFTOP, "-r", recording), 1, "-journal")


def test_a_run_killed_in_a_commit_opens_up_to_the_one_before(lab, recording):
    target, journal = lab.start(build("demo.c")), beside(recording, "-journal")
    proftop = lab.attach(target.pid, "-w", recording, "-d", "10ms", *UNMERGED)
    wait_until(lambda: count_intervals(recording) >= 5, "intervals")
    # This lock holds the next commit up, with its journal written.
    with closing(sqlite3.connect(recording, timeout=30)) as database:
        database.execute("BEGIN")
        [(committed,)] = database.execute("SELECT count(*) FROM intervals")
        wait_until(lambda: journal.exists() and journal.stat().st_size > PAGE, "a journal")
        proftop.kill()
    before = state_of(recording.parent)
    report = Report(export(recording, lab.folder / "after.json"))
    assert state_of(recording.parent) == before
    assert len(report.data["intervals"]["start_ns"]) == committed


@pytest.mark.parametrize("reads", [3, *full(20)])
def test_a_recording_can_be_read_while_it_grows(lab, recording, reads):
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-w", recording, "-d", "10ms", *UNMERGED)
    seen = [[]]

    def has_grown():
        report = Report(export(recording, lab.folder / "now.json"))
        seen.append(report.data["intervals"]["length_ns"])
        return len(seen[-1]) > len(seen[-2])

    for _ in range(reads):
        wait_until(has_grown, "intervals")
    whole = proftop.stop().data["intervals"]["length_ns"]
    assert all(lengths == whole[:len(lengths)] for lengths in seen)


@pytest.mark.parametrize("prepare", [*LEFTOVERS[:2], *full(*LEFTOVERS[2:])])
def test_writing_over_leftovers_changes_no_other_file(lab, recording, prepare):
    prepare(recording)
    result = run(PROFTOP, "-w", recording, "--", "true")
    assert result.returncode == 0, result.stderr
    assert recording.with_name("precious").read_text() == "precious"
    assert run(PROFTOP, "-r", recording).stdout.startswith("proftop  true ")
    assert run("sqlite3", recording, "PRAGMA journal_mode").stdout == "delete\n"


@pytest.mark.parametrize("ending, content", [
    ("-journal", None), *full(("-journal", b"\0precious"), ("-wal", b"precious")),
], ids=["naming", "linked-journal", "linked-wal"])
def test_a_journal_that_turns_up_in_a_run_changes_no_other_file(lab, recording, ending, content):
    precious = recording.with_name("precious")
    precious.write_bytes(content or b"precious")
    os.chown(precious, NOBODY, NOBODY)
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-w", recording, "-d", "10ms")
    # This lock keeps the recorder between two transactions.
    with closing(sqlite3.connect(recording, timeout=30)) as database:
        database.execute("BEGIN EXCLUSIVE")
        if content:
            os.link(precious, beside(recording, ending))
        else:
            name_another_file(recording)
    proftop.process.send_signal(signal.SIGINT)
    messages = proftop.finish()
    assert proftop.process.returncode == ("the recording stops at" in messages)
    assert (precious.read_bytes(), precious.stat().st_uid) == (content or b"precious", NOBODY)
