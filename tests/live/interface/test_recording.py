"""Recording, replaying, comparing and exporting, each read by a real consumer."""

import gzip
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from pytest import approx

from exports import (BRISK, NO_PROBES, RECORDINGS, VERSION_1, VERSION_2, VERSION_3, calls_in,
                     count_intervals, export, pprof, read_boxes, read_csv, read_folded, replay,
                     start_recording, wait_for_intervals, wait_for_message, wait_for_replay)
from odd_names import ESCAPED, build_names
from support import EXACT, PROFTOP, Report, build, functions, run
from test_command_line import check_error, manual
from test_operators import EVERYTHING

# A report lists only the intervals that are kept, and a slow machine makes a run long.
ALL_HISTORY = ["--history", 10000]


@pytest.fixture
def expected(tmp_path):
    return Report(export(VERSION_1, tmp_path / "expected.json"))


@pytest.mark.parametrize("options, viewing", [
    (EVERYTHING + ["-d", "50ms"], []),
    pytest.param(["-d", "10ms", "--history", 7, "-H"], ["-H"], marks=pytest.mark.full),
])
def test_a_replay_gives_the_runs_own_report(lab, options, viewing):
    recording = lab.folder / "run.db"
    lab.launch([*options, "-w", recording], build("operators.c"))
    again = export(recording, lab.folder / "again.json", *viewing)
    assert again.read_text() == (lab.folder / "report1.json").read_text()


def is_within(old, new):
    """Later releases may add fields, but not change or drop any."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("name", ["version1", "version2", "version2_bursts"])
def test_a_released_recording_gives_the_report_that_its_release_gave(tmp_path, name):
    saved = json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))
    now = export(RECORDINGS / f"{name}.db", tmp_path / "now.json")
    assert is_within(saved, json.loads(now.read_text()))


def test_what_version_1_did_not_measure_is_not_zero(tmp_path):
    report = Report(export(VERSION_1, tmp_path / "now.json", "-H"))
    for field in ("target_overhead_percent", "life_ns", "suspended_ns", "own_cpu_ns"):
        assert report.data[field] is None
    assert {row["runqueue_ns"] for row in report.tree} == {None}
    assert {row["life_ns"] for row in report.tree if row["kind"] == "thread"} == {None}
    assert report.data["processes"] == [
        {"pid": 18329, "parent": None, "command": "operators", "cpu_ns": report.data["cpu_ns"]}]
    lines = run(PROFTOP, "-r", VERSION_1, "--sort", "runqueue").stdout.splitlines()
    assert lines[3][:lines[2].index("RUNQ") + len("RUNQ")].endswith(" -")


def columns_of(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return {table: [row[1:3] for row in database.execute(f"PRAGMA table_info({table})")]
                for table, in database.execute("SELECT name FROM sqlite_master").fetchall()}


@pytest.mark.parametrize("earlier", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_version_3_only_adds_to_the_earlier_ones_and_is_documented(earlier):
    old, new = columns_of(earlier), columns_of(VERSION_3)
    assert all(new[table][:len(columns)] == columns for table, columns in old.items())
    # A name that two of these tables share would make a working join ambiguous.
    names = [name for table in old for name, _ in new[table]]
    assert all(names.count(name) == 1 for table in old for name, _ in new[table][len(old[table]):])
    words = set(re.findall(r"\w+", manual(5)))
    assert {*new, *(name for columns in new.values() for name, _ in columns)} <= words


def has_timed_a_request(report):
    return any(row["p50_ns"] for row in report.all("handle_request"))


@pytest.mark.parametrize("is_launched", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_function_named_from_the_start_is_unmarked(lab, is_launched):
    program, recording = build("demo.c"), lab.folder / "run.db"
    words = ["--", program] if is_launched else ["-p", lab.start(program).pid]
    proftop = lab.spawn(PROFTOP, "-f", "handle_request", *EXACT, *BRISK, "-w", recording, *words,
                        talks_on="stderr", stdout=subprocess.PIPE)
    proftop.expect("proftop: tracing")
    wait_for_replay(recording, has_timed_a_request)
    proftop.process.send_signal(signal.SIGINT)
    text, report = proftop.finish(), replay(recording)
    row = report["handle_request"]
    assert row["traced_ns"] == report.data["elapsed_ns"] and row["max_ns"] > 0
    assert report.data["counters_are_partial"] is False
    assert re.search(rf" {row['calls']} .* handle_request", text)


@pytest.mark.parametrize("kills", [1, pytest.param(5, marks=pytest.mark.full)])
def test_a_kill_loses_no_closed_interval(lab, kills):
    target, recording = lab.start(build("demo.c")), lab.folder / "run.db"
    for _ in range(kills):
        proftop = lab.attach(target.pid, "-w", recording, "-d", "10ms", *ALL_HISTORY)
        wait_for_replay(recording, lambda report: report.nodes("handle_request"))
        wait_for_intervals(recording, 20)
        seen = count_intervals(recording)
        proftop.kill()
        report = replay(recording)
        assert len(report.data["intervals"]["start_ns"]) >= seen
        assert report["handle_request"]["total_ns"] > 0


def lock_memory_map(lab):
    """Returns the target and its proftop ten intervals after it has begun to take the lock."""
    # It is static, because whoever probes a library waits for each process that maps it.
    target = lab.start("taskset", "-c", min(os.sched_getaffinity(0)),
                       build("map_lock.c", "-static"))
    proftop, recording = start_recording(lab, target.pid, *NO_PROBES)
    wait_for_intervals(recording, 6)
    target.go()
    target.expect("locking")
    wait_for_intervals(recording, 11)
    return target, proftop


@pytest.mark.full
def test_a_target_that_keeps_its_memory_map_locked_is_recorded_and_unharmed(lab):
    target, proftop = lock_memory_map(lab)
    # On a busy machine, the holder would take minutes at its own priority.
    for tid in os.listdir(f"/proc/{target.pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setscheduler(int(tid), os.SCHED_OTHER, os.sched_param(0))
    assert target.finish().endswith("unlocked 1\n")
    assert proftop.report().total("runqueue_ns") > 0


def test_a_full_disk_is_reported_and_the_run_goes_on(lab):
    target, kept = lab.start(build("demo.c")), lab.folder / "kept"
    (lab.folder / "small").mkdir()
    kept.mkdir()
    script = 'mount -t tmpfs -o size=300k none small; "$@"; ended=$?; cp small/* kept; exit $ended'
    proftop = lab.attach(target.pid, "-d", "10ms", *ALL_HISTORY, "-w", "small/run.db",
                         prefix=["unshare", "--mount", "sh", "-c", script, "sh"], cwd=lab.folder)
    wait_for_message(proftop, "the recording stops at")
    ended = time.time_ns()
    target.kill()
    proftop.finish()
    assert proftop.process.returncode == 1
    report = Report(proftop.path)
    assert report.data["started_unix_ns"] + report.data["elapsed_ns"] > ended
    live, saved = (one.data["intervals"]["length_ns"] for one in (report, replay(kept / "run.db")))
    assert 0 < len(saved) < len(live) and saved == live[:len(saved)]


def test_only_a_recording_is_overwritten(lab):
    notes, other, old = (lab.folder / name for name in ("notes.txt", "other.db", "old.db"))
    notes.write_text("precious")
    run("sqlite3", other, "CREATE TABLE precious (x)")
    shutil.copy(VERSION_1, old)
    for path in (notes, other):
        before = path.read_bytes()
        check_error(run(PROFTOP, "-w", path, "--", "true"), 1, "not a recording")
        check_error(run(PROFTOP, "-r", path), 1, "not a proftop recording")
        assert path.read_bytes() == before
    assert run(PROFTOP, "-w", old, "--", "no-such-command").returncode == 1
    check_error(run(PROFTOP, "-o", old, "--", "true"), 1, "is a recording")
    assert old.read_bytes() == VERSION_1.read_bytes()
    assert run(PROFTOP, "-w", old, "--", "true").returncode == 0
    assert run(PROFTOP, "-r", old).stdout.startswith("proftop  true ")


@pytest.mark.parametrize("change, complaint", [
    ("PRAGMA user_version = 4", "upgrade proftop"),
    ("DROP TABLE times", "damaged"),
    ("DROP TABLE times; CREATE VIEW times AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL "
     "SELECT i FROM n) SELECT i, 1, 1, 1, 1 FROM n", "damaged"),
    ("UPDATE nodes SET parent = id WHERE id = 3", "damaged"),
    ("UPDATE times SET node = 1000000", "damaged"),
    ("UPDATE times SET cpu_ns = -1", "damaged"),
    ("UPDATE calls SET histogram = x'ffffffff'", "damaged"),
    ("UPDATE counts SET counter = 9", "damaged"),
    ("UPDATE functions SET phase = 9", "damaged"),
    ("UPDATE functions SET name = NULL", "damaged"),
    ("DELETE FROM intervals WHERE id = 1", "damaged"),
    ("DELETE FROM run", "damaged"),
])
def test_an_altered_recording_is_refused(tmp_path, change, complaint):
    path = shutil.copy(VERSION_1, tmp_path)
    assert run("sqlite3", path, change).returncode == 0
    check_error(run(PROFTOP, "-r", path), 1, complaint)


@pytest.mark.parametrize("change", [
    "PRAGMA user_version = 1",
    "DROP TABLE blockers",
    "UPDATE functions SET language = NULL",
    "UPDATE functions SET module_id = 9",
    "UPDATE aliases SET function = 9",
    "UPDATE threads SET process = 9",
    "UPDATE threads SET started_ns = ended_ns + 1",
    "UPDATE threads SET ended_in = 9",
    "UPDATE times SET thread = 9",
    "UPDATE times SET runqueue_ns = wait_ns + 1",
    "UPDATE times SET kernel_ns = cpu_ns + 1",
    "UPDATE process_times SET process = 9",
    "UPDATE observations SET observed_ns = 2000000000",
    "UPDATE observations SET state = 'loss'",
    "UPDATE split_changes SET function = 16",
    "UPDATE locations SET inlined_at = id",
    "UPDATE line_times SET location = 9",
    "UPDATE line_times SET kernel = 9",
    "UPDATE line_times SET runqueue_ns = wait_ns + 1",
    "UPDATE chains SET parent = id",
    "UPDATE chains SET location = 9",
    "UPDATE estimates SET counted_calls = 99",
    "UPDATE stalls SET cpu_ns = duration_ns",
    "UPDATE stall_times SET place = 2",
    "UPDATE blockers SET holder = 9",
    "UPDATE blockers SET interval = 9",
])
def test_an_altered_version_2_recording_is_refused(tmp_path, change):
    path = shutil.copy(VERSION_3, tmp_path)
    assert run(PROFTOP, "-r", path).returncode == 0
    assert run("sqlite3", path, change).returncode == 0
    check_error(run(PROFTOP, "-r", path), 1, "damaged")


def test_a_truncated_or_missing_recording_is_refused(tmp_path):
    path = tmp_path / "cut.db"
    check_error(run(PROFTOP, "-r", path), 1, "No such file")
    path.write_bytes(VERSION_1.read_bytes()[:30000])
    check_error(run(PROFTOP, "-r", path), 1, "damaged")


def test_text_in_a_recording_stays_text(tmp_path):
    path = shutil.copy(VERSION_1, tmp_path)
    run("sqlite3", path, "UPDATE functions SET name = char(27) || '[2J' || name")
    output = run(PROFTOP, "-r", path).stdout
    assert "\\x1b[2Jmain" in output and "\033" not in output


@pytest.mark.parametrize("version", [1, pytest.param(3, marks=pytest.mark.full)])
def test_the_sqlite_shell_runs_the_manuals_queries(lab, version):
    recording = VERSION_1 if version == 1 else lab.folder / "run.db"
    if version == 3:
        lab.launch([*EVERYTHING, "-w", recording], build("operators.c"))
    expected = Report(export(recording, lab.folder / "expected.json"))
    assert run("sqlite3", "-readonly", recording, "PRAGMA user_version").stdout == f"{version}\n"
    queries = re.findall(r"^ +((?:SELECT|WITH) .*?;)$", manual(5), re.M | re.S)
    results = [run("sqlite3", "-readonly", "-json", recording, query) for query in queries]
    assert len(results) >= 3 and all(result.stdout and not result.stderr for result in results)
    self_times = {row["name"]: row["self_ns"] for row in json.loads(results[0].stdout)}
    assert self_times["mixed"] == expected["mixed"]["self_ns"]
    total = run("sqlite3", "-readonly", recording, "SELECT sum(cpu_ns + wait_ns) FROM times")
    assert int(total.stdout) == expected.total("total_ns")


def test_csv(tmp_path, expected):
    rows = read_csv(export(VERSION_1, tmp_path / "out.CSV"))
    assert [int(row["start_ns"]) for row in rows] == expected.data["intervals"]["start_ns"]
    for column, total in (("mixed:total_ns", expected["mixed"]["total_ns"]), ("varied:calls", 200),
                          ("transfer:bytes", 300_000_000_000)):
        assert sum(int(row[column] or 0) for row in rows) == total


def test_folded(tmp_path, expected):
    times = read_folded(export(VERSION_1, tmp_path / "out.folded"))
    assert sum(times.values()) == approx(expected.total("total_ns") / 1000, abs=1)
    assert sum(us for path, us in times.items() if "mixed" in path.split(";")) == approx(
        expected["mixed"]["total_ns"] / 1000, abs=2)


def test_svg(tmp_path, expected):
    boxes = read_boxes(export(VERSION_1, tmp_path / "out.svg"))
    assert int(boxes["all"].get("data-total-ns")) == expected.total("total_ns")
    share = float(boxes["mixed"][1].get("width")) / float(boxes["all"][1].get("width"))
    assert share == approx(expected["mixed"]["total_ns"] / expected.total("total_ns"), abs=0.001)
    assert "\ncalls 50\n" in boxes["mixed"][0].text


@pytest.mark.full
def test_pprof(tmp_path, expected):
    path = export(VERSION_1, tmp_path / "out.pb.gz")
    top = ["-top", "-nodefraction=0", "-unit=ns"]
    assert f"of {expected.total('total_ns')}ns total" in pprof(*top, path)
    assert f"of {2 * expected.total('total_ns')}ns total" in pprof(*top, path, path)
    assert f"of {expected.total('cpu_ns')}ns total" in pprof(*top, "-sample_index=cpu", path)
    assert re.search(r"^ +200 .* varied$", pprof(*top[:2], "-sample_index=calls", path), re.M)
    tags = pprof("-tags", path)
    assert "host:" in tags and "operators" in tags


def trace_live(lab):
    """Returns a run's recording, and the calls in the trace that it wrote meanwhile."""
    trace, recording = lab.folder / "out.trace.json", lab.folder / "run.db"
    run(PROFTOP, *functions("leaf", "left", "exit@libc"), *EXACT, "-o", trace, "-w", recording,
        "--", build("shape.c")).check_returncode()
    return recording, calls_in(trace)


def test_a_live_trace_has_every_call_on_its_thread(lab):
    recording, calls = trace_live(lab)
    leaves = [call for call in calls if call["name"] == "leaf"]
    assert len(leaves) == 1000 and len({call["tid"] for call in leaves}) == 2
    assert sum(call["args"]["net_ns"] for call in leaves) / 1000 == approx(
        replay(recording)["leaf"]["mean_ns"], abs=1)
    left = next(call for call in calls if call["name"] == "left")
    assert 2 == sum(call["tid"] == left["tid"] and 0 < call["ts"] - left["ts"] < left["dur"]
                    for call in leaves)
    assert [call["name"] for call in calls].count("exit") == 1
    kept = calls_in(export(recording, lab.folder / "kept.trace"))
    assert kept and all(call in calls for call in kept)


def record_odd_names(lab):
    """Each of the four is called once, so every call is among the slowest, which are kept."""
    recording = lab.folder / "run.db"
    run(PROFTOP, "-f", "*evil*", "-w", recording, *EXACT, "--", build_names()).check_returncode()
    return recording


def test_hostile_names_stay_text_in_every_export(lab):
    recording = record_odd_names(lab)
    names = {ESCAPED, "evil_<b>&'x';y z,w", "=evil_formula(1+1)", "evil_" + "abcdef" * 1000}
    # Waiting for a CPU could leave the others' boxes too narrow to draw.
    assert names <= set(read_boxes(export(recording, lab.folder / "out.svg", "--time", "cpu")))
    assert names == {call["name"] for call in calls_in(export(recording, lab.folder / "out.trace"))}
    headings = read_csv(export(recording, lab.folder / "out.csv"))[0]
    assert {"'=evil_formula(1+1):calls", f"{ESCAPED}:calls"} <= set(headings)
    assert not any(heading[0] in "=+-@" for heading in headings)
    lines = export(recording, lab.folder / "out.folded").read_text().splitlines()
    leaves = {re.fullmatch(r"(?:.*;)?([^;]+) \d+", line).group(1) for line in lines}
    assert {name.replace(";", ":") for name in names} <= leaves


@pytest.mark.full
def test_hostile_names_stay_text_for_pprof(lab):
    assert ESCAPED in pprof("-raw", export(record_odd_names(lab), lab.folder / "out.pprof"))


def test_a_comparison_allows_for_run_length_and_puts_the_largest_change_first(tmp_path):
    # Twice as long, with everything doubled but mixed(), and with one function renamed and moved.
    newer = shutil.copy(VERSION_1, tmp_path)
    others = ("node NOT IN (WITH RECURSIVE under(id) AS (SELECT nodes.id FROM nodes JOIN functions "
              "ON function = functions.id WHERE name = 'mixed' UNION SELECT nodes.id FROM nodes "
              "JOIN under ON parent = under.id) SELECT id FROM under)")
    assert not run("sqlite3", newer, f"""
        UPDATE intervals SET start_ns = 2 * start_ns, length_ns = 2 * length_ns;
        UPDATE times SET cpu_ns = 2 * cpu_ns, wait_ns = 2 * wait_ns WHERE {others};
        UPDATE calls SET calls = 2 * calls WHERE {others};
        UPDATE functions SET file_offset = file_offset + 16;
        UPDATE functions SET name = 'renamed', full_name = 'renamed', symbol = 'renamed'
            WHERE name = 'transfer';""").stderr
    report = Report(export(newer, tmp_path / "diff.json", "--diff", VERSION_1))
    assert report["varied"]["calls"] == 2 * report["varied"]["baseline"]["calls"] == 400
    assert report["renamed"]["baseline"] is None
    assert (report["transfer"]["total_ns"], report["transfer"]["baseline"]["calls"]) == (0, 100)
    assert report.nodes("main")[0]["children"][0]["name"] == "mixed"
    text = run(PROFTOP, "-r", newer, "--diff", VERSION_1).stdout
    assert re.search(r"^ *-\d+ ms +-50% +-50% +\+0% .* mixed$", text, re.M)
    assert re.search(r"^ *\+0 ns +\+0% +\+0% +\+0% .* varied$", text, re.M)
