"""The kernel's frames, inlined functions and lines."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from exports import (BRISK, NO_PROBES, export, pprof, read_folded, record_until, replay,
                     select_number, start_recording, wait_for_message, wait_for_replay)
from support import EXACT, PROFTOP, build, run, source_of, truth_of, wait_until
from terminal import Terminal

SCRAMBLE = "geometry::Hasher::scramble"
HIDDEN_KERNEL = "[kernel, names hidden]"
EVALUATOR = "_PyEval_EvalFrameDefault"
ENDLESS_MS = 60000  # longer than a test waits
# Functions of system_time.c, each with the one that does most of its work in the kernel.
KERNEL_WORK = {"touch_pages": "handle_mm_fault", "read_file": "vfs_read",
               "send_messages": "unix_stream_sendmsg"}
BUILDS = pytest.mark.parametrize("source, flag, compiler", [
    ("inlining.cc", "-g", "g++"),
    pytest.param("inlining.cc", "-gdwarf-4", "clang++", marks=pytest.mark.full),
    pytest.param("inlining.rs", "-g", None, marks=pytest.mark.full),
])
TRACINGS = pytest.mark.parametrize("options", [
    pytest.param([], marks=pytest.mark.full, id="automatic"),
    pytest.param([*EXACT, "-f", "shared_work", "-f", "process"], id="named"),
])


def line_of(source, mark):
    lines = (source_of(source)).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))


HOTTEST = line_of("inlining.cc", "hottest")
CALLING = line_of("inlining.cc", "calls digest")


def keep_busy(lab, program):
    (target := lab.start(program, ENDLESS_MS)).go()
    return target


def copy_of(lab, program):
    return Path(shutil.copy(program, lab.folder))


def find_line(rows, source="inlining.cc"):
    """The entry for the source's hottest line among the rows' lines, or None."""
    place = (str(source_of(source)), line_of(source, "hottest"))
    return next((line for row in rows for line in row["lines"]
                 if (line["file"], line["line"]) == place), None)


def has_hottest_line(report):
    return find_line(report.all("process"))


def cpu_under(report, caller, inner):
    return sum(node["cpu_ns"] for node in report.nodes(inner) if caller in node["path"])


def test_the_kernels_frames_go_under_their_callers_and_change_no_total(lab):
    def has_kernel_work(report):
        return all(cpu_under(report, *pair) for pair in KERNEL_WORK.items())

    plain, recording = record_until(lab, keep_busy(lab, build("system_time.c")).pid,
                                    has_kernel_work, *NO_PROBES, frames="kernel")
    assert {row["language"] for row in plain.tree} == {"native"}
    report = replay(recording, "--frames", "kernel")
    for caller, inner in KERNEL_WORK.items():
        assert 0 < cpu_under(report, caller, inner) and plain[caller]["kernel_ns"] > 0
    for row in plain.operators:
        assert [other["total_ns"] for other in report.all(row["name"])
                if other["symbol"] == row["symbol"] and other["module"] == row["module"] and
                other["offset"] == row["offset"]] == [row["total_ns"]]
    folded = export(recording, lab.folder / "out.folded", "--frames", "kernel").read_text()
    assert re.search(r";touch_pages;\w+_\[k\];", folded)
    assert select_number(recording, "SELECT max(locations.file_offset) FROM locations JOIN "
                         "functions f ON f.id = function WHERE language = 'kernel'") == 0


def hiding_kernel_names(lab):
    """A prefix for a command. Some kernels hide nothing, so it also gets a list that does."""
    hidden = lab.folder / "kallsyms"
    hidden.write_text(re.sub(r"(?m)^\w+", "0" * 16, run("head", "-n1000", "/proc/kallsyms").stdout))
    return ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /proc/kallsyms; exec "$@"',
            hidden, "setpriv", "--bounding-set=-syslog", "--inh-caps=-syslog"]


@pytest.mark.full
def test_a_kernel_that_hides_its_names_is_one_row_that_says_so(lab):
    report, _ = record_until(lab, keep_busy(lab, build("system_time.c")).pid,
                             lambda report: report.total("kernel_ns"), "--frames", "kernel",
                             prefix=hiding_kernel_names(lab))
    assert re.search("hides the names of its functions.*kptr_restrict", report.messages)
    assert {node["name"] for node in report.tree if node["language"] == "kernel"} == {HIDDEN_KERNEL}
    assert report[HIDDEN_KERNEL]["cpu_ns"] > 0


@BUILDS
def test_an_inlined_function_has_its_lines(lab, source, flag, compiler):
    target = keep_busy(lab, build(source, flag, compiler=compiler))
    plain, recording = record_until(lab, target.pid,
                                    lambda report: find_line(report.operators, source), *NO_PROBES)
    [row] = [row for row in replay(recording, "--frames", "inline").operators
             if row["name"].endswith("::Hasher::scramble")]
    hottest = find_line([row], source)
    assert row["language"] == "inline" and row["offset"] is None
    assert 0 < hottest["line"] - row["line"] < 5
    assert find_line(plain.operators, source) == hottest


def has_both_callers(report):
    return report.nodes(SCRAMBLE) and all(
        report.nodes("process", f"{size}_caller", "shared_work") for size in ("major", "minor"))


@TRACINGS
def test_a_callee_is_divided_among_its_inlined_callers(lab, options):
    target = lab.start(build("inlining.cc", "-g"), ENDLESS_MS)
    proftop, recording = start_recording(lab, target.pid, *options)
    target.go()
    wait_for_replay(recording, has_both_callers, "--frames", "inline")
    target.process.send_signal(signal.SIGUSR1)
    truth, plain = truth_of(target.finish()), proftop.report()
    report = replay(recording, "--frames", "inline")
    assert not plain.all(SCRAMBLE) and report.nodes("process", "geometry::Hasher::digest", SCRAMBLE)
    for size in ("major", "minor"):
        [node] = report.nodes("process", f"{size}_caller", "shared_work")
        assert node["calls"] is None and node["calls_estimate"] is None
    for name in ("process", "shared_work"):
        for field in ("calls", "total_ns", "p99_ns"):
            assert report[name][field] == plain[name][field]
    if options:
        assert report["shared_work"]["calls"] == 2 * truth["rounds"]
        assert report.calls("main", "process") == truth["rounds"]


def record_a_deleted_program(lab):
    """Returns the path of the run's own report, and its recording."""
    program = copy_of(lab, build("inlining.cc", "-g"))
    target = keep_busy(lab, program)
    proftop, recording = start_recording(lab, target.pid, "--frames", "inline,kernel")
    wait_for_replay(recording, has_hottest_line)
    program.unlink()
    target.kill()
    assert proftop.report()[SCRAMBLE]["lines"]
    return proftop.path, recording


def test_a_recording_reads_the_same_without_its_binary(lab):
    own, recording = record_a_deleted_program(lab)
    again = export(recording, lab.folder / "again.json", "--frames", "kernel", "--frames", "inline")
    assert again.read_text() == own.read_text()
    same = replay(recording, "--frames", "inline,kernel", "--diff", recording)
    assert same[SCRAMBLE]["baseline"] and same.nodes(SCRAMBLE)
    assert all(row["baseline"]["total_ns"] == row["total_ns"] for row in same.tree)


def lines_in_pprof(recording, *options):
    """Functions with their lines, the busiest first."""
    top = pprof("-top", "-lines", "-nodefraction=0",
                export(recording, recording.with_suffix(".pb.gz"), *options))
    return [line.split(None, 5)[5] for line in top.split("cum%\n")[1].splitlines()]


INLINED_LINE = f"{SCRAMBLE} {source_of('inlining.cc')}:{HOTTEST} (inline)"
CALLING_LINE = f"process {source_of('inlining.cc')}:{CALLING}"


@pytest.mark.full
def test_pprof_has_lines_from_a_recording_without_its_binary(lab):
    _, recording = record_a_deleted_program(lab)
    assert INLINED_LINE in lines_in_pprof(recording, "--frames", "inline")
    assert CALLING_LINE in lines_in_pprof(recording)


@pytest.mark.full
def test_each_rotated_file_has_its_own_lines(lab):
    program, hot = copy_of(lab, build("inlining.cc", "-g")), set()
    target = keep_busy(lab, program)
    proftop = lab.attach(target.pid, "-w", lab.folder / "part.db", "--rotate", "300ms", *BRISK)

    def has_three_hot_parts():
        closed = set(sorted(lab.folder.glob("part-*.db"))[:-1])
        hot.update(part for part in closed - hot if has_hottest_line(replay(part)))
        return len(hot) >= 3

    wait_until(has_three_hot_parts, "three files with samples")
    target.kill()
    proftop.report()
    program.unlink()
    for part in lab.folder.glob("part-*.db"):
        lines = lines_in_pprof(part, "--frames", "inline", "--time", "cpu")
        assert INLINED_LINE in lines or part not in hot, lines
        assert all(re.fullmatch(r"process \S+:\d+", line) for line in lines
                   if line.startswith("process")), lines


@pytest.mark.full
def test_a_killed_runs_lines_come_from_the_same_build_only(lab):
    program = copy_of(lab, build("inlining.cc", "-g"))
    target = keep_busy(lab, program)
    proftop, recording = start_recording(lab, target.pid)
    wait_for_replay(recording, has_hottest_line)
    proftop.kill()
    target.kill()
    assert replay(recording, "--frames", "inline")[SCRAMBLE]["lines"]
    shutil.copy(build("inlining.cc", "-gdwarf-4", compiler="clang++"), program)
    stale = replay(recording, "--frames", "inline")
    assert not stale.all(SCRAMBLE) and stale["process"]["lines"] == []


def share_debug_info(lab, is_installed):
    """Returns a program whose names are in a file of dwz's, and a prefix for proftop."""
    first, shared = copy_of(lab, build("inlining.cc", "-gdwarf-4")), lab.folder / "debug" / ".dwz"
    shared.mkdir(parents=True)
    assert run("dwz", "-m", shared / "common", "-M", "/usr/lib/debug/.dwz/common", first,
               shutil.copy(first, lab.folder / "twin")).returncode == 0
    installing = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"',
                  shared.parent]
    return first, installing if is_installed else ()


def own_rows(report):
    return [row for row in report.operators if row["module"] == "inlining" and row["self_ns"]]


@pytest.mark.full
@pytest.mark.parametrize("is_installed", [True, False])
def test_names_in_a_shared_debug_file_are_read_or_left_out(lab, is_installed):
    def has_inlined_work(report):
        """A replay lacks the shared file, so it gives inlined code the line that calls it."""
        return any(line["line"] == CALLING and line["self_ns"] > 50e6
                   for row in report.all("process") for line in row["lines"])

    program, prefix = share_debug_info(lab, is_installed)
    report, _ = record_until(lab, keep_busy(lab, program).pid, has_inlined_work,
                             "--frames", "inline", prefix=prefix)
    assert bool(report.all(SCRAMBLE)) == is_installed
    assert report[SCRAMBLE if is_installed else "process"]["lines"]
    assert all(row["name"].replace("::", "").isidentifier() for row in own_rows(report))


@pytest.mark.parametrize("pattern", ["major_caller", *(
    pytest.param(pattern, marks=pytest.mark.full) for pattern in ("*::scramble", "scramble"))])
def test_a_name_that_exists_only_inlined_is_traced_to_its_caller(lab, pattern):
    target = lab.start(build("inlining.cc", "-g"), 1)
    told = f"'{pattern}' exists only inlined, in process, so its calls cannot be counted"
    wait_for_message(proftop := lab.attach(target.pid, "-f", pattern), told)
    assert proftop.stop().messages.count(told) == 1
    assert told in run(PROFTOP, "-l", "-p", target.pid, "-f", pattern).stderr
    assert "only inlined" not in run(PROFTOP, "-l", "-p", target.pid, "-f", "absent").stderr


@pytest.mark.full
def test_a_busy_module_without_symbols_gets_advice(lab, monkeypatch):
    def check_advice(target, module, remedy):
        proftop = lab.attach(target.pid)
        wait_for_message(proftop, f"proftop: {module} is busy, but has no symbols; ")
        messages = proftop.stop().messages
        assert re.search(f"no symbols; {remedy}", messages) and messages.count("no symbols") == 1
        target.kill()

    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    check_advice(keep_busy(lab, build("inlining.cc", "-s")), "inlining",
                 ".*--debug-dir.*DEBUGINFOD_URLS")
    check_advice(lab.spawn("/usr/bin/sha256sum", "/dev/zero"), "sha256sum",
                 "install coreutils-dbgsym, or set DEBUGINFOD_URLS=https://")


def has_scramble_ahead(report):
    return (has_both_callers(report) and find_line([report[SCRAMBLE]]) and
            report[SCRAMBLE]["total_ns"] > report["major_caller"]["total_ns"])


@pytest.mark.parametrize("is_live", [True, pytest.param(False, marks=pytest.mark.full)])
def test_keys_switch_frames_and_details_have_hot_lines(lab, is_live):
    target = keep_busy(lab, build("inlining.cc", "-g"))
    if is_live:
        terminal = Terminal(lab, PROFTOP, "-p", target.pid, "-d", "200ms", *NO_PROBES)
    else:
        proftop, recording = start_recording(lab, target.pid, *NO_PROBES)
        part = wait_for_replay(recording, has_scramble_ahead, "--frames", "inline")
        proftop.stop()
        terminal = Terminal(lab, PROFTOP, "-r", recording, "--to", f"{part.data['elapsed_ns']}ns")
    terminal.wait_for("process")
    terminal.type("2/process\rd")
    terminal.wait_for(rf"\d+% .* inlining\.cc:{HOTTEST} +state = \(~state")
    terminal.type("di")
    terminal.wait_for(r"scramble +\[i\][\s\S]*major_caller +inlined")
    terminal.type("i")
    terminal.wait_for(r"\A(?![\s\S]*scramble)[\s\S]*Inlined functions are hidden")
    assert terminal.quit() == 0


def test_a_key_shows_where_in_the_kernel_a_thread_waits(lab):
    terminal = Terminal(lab, PROFTOP, "-p", lab.start(build("system_time.c"), 1).pid)
    terminal.wait_for("main")
    terminal.type("K2")
    terminal.wait_for(r"pipe_read +(kernel|\[k\])")
    terminal.type("/pipe_read\rt")
    terminal.wait_for("cannot be traced")


SCRIPT = """
def square_all():
    return sum(i * i for i in range(1000))
print("ready", flush=True)
while True:
    square_all()
"""
SQUARING = "square_all.<locals>.<genexpr>"


def start_script(lab):
    return lab.start("/usr/bin/python3", "-c", SCRIPT)


def fold_both_ways(recording):
    """With the interpreter hidden, and with it shown."""
    return [read_folded(export(recording, recording.with_suffix(".folded"), *options))
            for options in ([], ["--frames", "interpreter"])]


def test_an_interpreter_is_hidden_but_for_json_and_on_request(lab):
    target = start_script(lab)
    report, recording = record_until(lab, target.pid, lambda report: report.all(SQUARING),
                                     *NO_PROBES)
    target.kill()
    assert report["square_all"]["language"] == "python" and report[EVALUATOR]["total_ns"]
    hidden, shown = fold_both_ways(recording)
    assert sum(hidden.values()) == sum(shown.values())
    assert any(path.endswith(f";square_all;{SQUARING}") for path in hidden)
    assert all(EVALUATOR in path for path in shown if SQUARING in path)

    terminal = Terminal(lab, PROFTOP, "-r", recording)
    terminal.resize(120, 100)
    terminal.type("2")
    assert EVALUATOR not in terminal.wait_for(r"\[2 Op[\s\S]*square_all[\s\S]*Quit").string
    terminal.type("y")
    terminal.wait_for(EVALUATOR)
