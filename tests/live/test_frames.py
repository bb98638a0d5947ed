"""The kernel's frames, inlined functions and lines, beside the programs' own clocks and perf."""

import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from support import EXACT, PROFTOP, SOURCES, Report, build, run, truth_of, wait_until
from terminal import Terminal
from test_recording import export, pprof

SCRAMBLE = "geometry::Hasher::scramble"
NO_PROBES = ["-x", "*"]


def line_of(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))


HOTTEST = line_of("inlining.cc", "hottest")


def record(lab, program, milliseconds, *options):
    """Returns the run's own report, the program's truth and a recording."""
    recording = lab.folder / "run.db"
    return *lab.trace(lab.start(program, milliseconds), "-w", recording, *options), recording


def replay(recording, frames, *options):
    return Report(export(recording, recording.with_suffix(".json"), "--frames", frames, *options))


def busiest(report, language):
    """By CPU time in the function itself."""
    times = {}
    for node in report.tree:
        if node["language"] == language:
            own = node["cpu_ns"] - sum(child["cpu_ns"] for child in node["children"])
            times[node["name"]] = times.get(node["name"], 0) + own
    return {name: times[name] / report.total("cpu_ns")
            for name in sorted(times, key=times.get, reverse=True)}


def record_beside_perf(lab, program, milliseconds, *perf_options):
    """Returns what record() does, and a function that runs perf report."""
    target = lab.start(program, milliseconds)
    data, recording = lab.folder / "perf.data", lab.folder / "run.db"
    perf = lab.spawn("perf", "record", "-N", "-q", "-e", "cpu-clock", "-F", 997, *perf_options,
                     "-o", data, "-p", target.pid, env={**os.environ, "DEBUGINFOD_URLS": ""})
    wait_until(lambda: data.exists() and data.stat().st_size, "perf to start")
    proftop = lab.attach(target.pid, "-w", recording, *NO_PROBES)
    truth = truth_of(target.finish())
    perf.process.send_signal(signal.SIGINT)
    perf.finish()

    def report(*options):
        result = run("perf", "report", "--stdio", "-q", "-g", "none", "-i", data, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout
    return proftop.report(), truth, recording, report


def test_time_in_the_kernel_is_its_own_count_and_perfs_functions(lab):
    plain, truth, recording, perf = record_beside_perf(lab, build("system_time.c"), 4000)
    assert plain.total("kernel_ns") == approx(truth["ns_system"], rel=0.1)
    assert plain["touch_pages"]["kernel_ns"] > 0.6 * plain["touch_pages"]["cpu_ns"]
    assert plain["compute"]["kernel_ns"] < 0.1 * plain["compute"]["cpu_ns"]
    assert {row["language"] for row in plain.tree} == {"native"}

    report = replay(recording, "kernel")
    ours, theirs = busiest(report, "kernel"), {}
    for share, name in re.findall(r"([\d.]+)% +\[k\] ([^.\s]+)", perf("-s", "sym")):
        theirs[name] = theirs.get(name, 0) + float(share) / 100
    assert list(ours)[0] == list(theirs)[0]
    for name in [*list(ours)[:5], *list(theirs)[:5]]:
        assert ours.get(name, 0) == approx(theirs.get(name, 0), abs=0.04), name

    for row in plain.operators:
        assert [other["total_ns"] for other in report.all(row["name"])
                if other["symbol"] == row["symbol"] and other["module"] == row["module"] and
                other["offset"] == row["offset"]] == [row["total_ns"]]
    for caller, inner in [("touch_pages", "handle_mm_fault"), ("read_file", "vfs_read"),
                          ("send_messages", "unix_stream_sendmsg")]:
        under = sum(node["cpu_ns"] for node in report.nodes(inner) if caller in node["path"])
        assert under > 0.15 * report[caller]["cpu_ns"]
    waited = [node for node in report.nodes("do_sys_poll") if "wait_for_input" in node["path"]]
    assert sum(node["wait_ns"] for node in waited) == approx(200e6, rel=0.25)
    folded = export(recording, lab.folder / "out.folded", "--frames", "kernel").read_text()
    assert re.search(r";touch_pages;\w+_\[k\];", folded)
    with closing(sqlite3.connect(recording)) as database:
        assert database.execute("SELECT max(locations.file_offset) FROM locations JOIN functions f "
                                "ON f.id = function WHERE language = 'kernel'").fetchone() == (0,)


def test_a_kernel_that_hides_its_names_is_one_row_that_says_so(lab):
    limited = ["setpriv", "--bounding-set=-syslog", "--inh-caps=-syslog"]
    if int(run(*limited, "head", "-n", 1000, "/proc/kallsyms").stdout.split()[-3], 16):
        pytest.skip("this kernel shows its addresses to everyone")
    report, _ = lab.trace(lab.start(build("system_time.c"), 400), "--frames", "kernel",
                          prefix=limited)
    assert re.search("hides the names of its functions.*kptr_restrict", report.messages)
    assert list(busiest(report, "kernel")) == ["[kernel, names hidden]"]
    assert report["[kernel, names hidden]"]["cpu_ns"] > 0.5 * report.total("cpu_ns")


@pytest.mark.parametrize("source, flags, compiler", [
    ("inlining.cc", ["-g"], "g++"), ("inlining.cc", ["-gdwarf-4"], "clang++"),
    ("inlining.rs", ["-g"], None),
])
def test_the_top_inlined_function_and_line_are_perfs(lab, source, flags, compiler):
    program = build(source, *flags, compiler=compiler)
    plain, _, recording, perf = record_beside_perf(lab, program, 1000, "--call-graph",
                                                   "dwarf,1024")
    report = replay(recording, "inline")
    name = list(busiest(report, "inline"))[0]
    assert name.endswith("::Hasher::scramble")
    # perf gives an inlined function only a total, so it ties with those that it was inlined into.
    inlined = re.findall(r"^ *([\d.]+)%.* \[\.\] (\S+) \(inlined\)", perf("-s", "sym"), re.M)
    share = sum(float(total) / 100 for total, theirs in inlined if "scramble" in theirs)
    assert share == approx(busiest(report, "inline")[name], abs=0.06) and share > 0.5

    hottest = report[name]["lines"][0]
    assert (hottest["file"], hottest["line"]) == (str(SOURCES / source), line_of(source, "hottest"))
    assert perf("--no-children", "-s", "srcline").split()[1] == f"{source}:{hottest['line']}"
    assert max(plain.operators, key=lambda row: row["self_ns"])["lines"][0] == hottest
    assert 0 < hottest["line"] - report[name]["line"] < 5 and report[name]["offset"] is None


@pytest.mark.parametrize("options", [[], [*EXACT, "-f", "shared_work", "-f", "process"]])
def test_a_callee_is_divided_among_its_inlined_callers(lab, options):
    plain, truth, recording = record(lab, build("inlining.cc", "-g"), 2000, *options)
    report = replay(recording, "inline")
    assert not plain.all(SCRAMBLE) and report.nodes("process", "geometry::Hasher::digest", SCRAMBLE)
    for size in ("major", "minor"):
        [node] = report.nodes("process", f"{size}_caller", "shared_work")
        assert node["cpu_ns"] == approx(truth[f"ns_{size}"], abs=0.04 * report.total("cpu_ns"))
        assert node["calls"] is None and node["calls_estimate"] is None
    for name in ("process", "shared_work"):
        for field in ("calls", "total_ns", "p99_ns"):
            assert report[name][field] == plain[name][field]
    if options:
        assert report["shared_work"]["calls"] == 2 * truth["rounds"]
        assert report.calls("main", "process") == truth["rounds"]


def copy_of(lab, program):
    return shutil.copy(program, lab.folder / program.name)


def test_a_recording_reads_the_same_without_its_binary(lab):
    program, recording = copy_of(lab, build("inlining.cc", "-g")), lab.folder / "run.db"
    target = lab.start(program, 500)
    proftop = lab.attach(target.pid, "-w", recording, "--frames", "inline,kernel")
    program.unlink()
    target.finish()
    assert proftop.report()[SCRAMBLE]["lines"]
    again = export(recording, lab.folder / "again.json", "--frames", "kernel", "--frames", "inline")
    assert again.read_text() == proftop.path.read_text()

    inlined = export(recording, lab.folder / "inlined.pb.gz", "--frames", "inline")
    top = pprof("-top", "-lines", inlined).split("cum%\n")[1].splitlines()[0]
    assert top.endswith(f"{SCRAMBLE} {SOURCES}/inlining.cc:{HOTTEST} (inline)")
    top = pprof("-top", "-lines", export(recording, lab.folder / "plain.pb.gz"))
    assert re.search(rf"cum%\n.* process \S+:{line_of('inlining.cc', 'calls digest')}$", top, re.M)

    same = replay(recording, "inline,kernel", "--diff", recording)
    assert same[SCRAMBLE]["baseline"] and same.nodes(SCRAMBLE)
    assert all(row["baseline"]["total_ns"] == row["total_ns"] for row in same.tree)


def test_each_rotated_file_has_its_own_lines(lab):
    program = copy_of(lab, build("inlining.cc", "-g"))
    lab.trace(lab.start(program, 900), "-w", lab.folder / "part.db", "--rotate", "300ms", "-d",
              "100ms")
    program.unlink()
    parts = sorted(lab.folder.glob("part*.db"), key=lambda path: path.stat().st_mtime_ns)
    assert len(parts) >= 3
    for part in parts[:-1]:
        top = pprof("-top", "-lines", "-sample_index=cpu",
                    export(part, lab.folder / "part.pb.gz", "--frames", "inline"))
        assert re.search(rf" {SCRAMBLE} \S+/inlining\.cc:{HOTTEST} ", top), top
        lines = re.findall(r" process \S+:(\d+)", top)
        assert len(lines) == top.count(" process"), top


def test_a_killed_runs_lines_come_from_the_same_build_only(lab):
    program, recording = copy_of(lab, build("inlining.cc", "-g")), lab.folder / "run.db"
    proftop = lab.attach((target := lab.start(program, 60000)).pid, "-w", recording, "-d", "100ms")
    target.go()
    wait_until(lambda: replay(recording, "kernel").total("cpu_ns") > 200e6, "some samples")
    proftop.kill()
    target.kill()
    assert replay(recording, "inline")[SCRAMBLE]["lines"]
    shutil.copy(build("inlining.cc", "-gdwarf-4", compiler="clang++"), program)
    stale = replay(recording, "inline")
    assert not stale.all(SCRAMBLE) and stale["process"]["lines"] == []


@pytest.mark.parametrize("is_installed", [True, False])
def test_names_in_a_shared_debug_file_are_read_or_left_out(lab, is_installed):
    first, shared = copy_of(lab, build("inlining.cc", "-gdwarf-4")), lab.folder / "debug" / ".dwz"
    shared.mkdir(parents=True)
    assert run("dwz", "-m", shared / "common", "-M", "/usr/lib/debug/.dwz/common", first,
               shutil.copy(first, lab.folder / "twin")).returncode == 0
    installing = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"',
                  shared.parent]
    report, _ = lab.trace(lab.start(first, 300), "--frames", "inline",
                          prefix=installing if is_installed else ())
    own = [row for row in report.operators if row["module"] == "inlining" and row["self_ns"]]
    top = max(own, key=lambda row: min(row["self_ns"], row["cpu_ns"]))
    assert top["name"] == (SCRAMBLE if is_installed else "process") and top["lines"]
    assert all(row["name"].replace("::", "").isidentifier() for row in own)


@pytest.mark.parametrize("pattern", ["major_caller", "*::scramble", "scramble"])
def test_a_name_that_exists_only_inlined_is_traced_to_its_caller(lab, pattern):
    target = lab.start(build("inlining.cc", "-g"), 1)
    told = f"'{pattern}' exists only inlined, in process, so its calls cannot be counted"
    assert told in lab.attach(target.pid, "-f", pattern, "-T", "20ms").report().messages
    assert told in run(PROFTOP, "-l", "-p", target.pid, "-f", pattern).stderr
    assert "only inlined" not in run(PROFTOP, "-l", "-p", target.pid, "-f", "absent").stderr


def test_a_busy_module_without_symbols_gets_advice(lab):
    advised = r"proftop: {} is busy, but has no symbols; {}"
    (target := lab.start(build("inlining.cc", "-s"), 60000)).go()
    own = lab.attach(target.pid)
    assert re.match(advised.format("inlining", ".*--debug-dir.*DEBUGINFOD_URLS"), own.read_line())
    own.stop()
    target.kill()
    packaged = lab.attach(lab.spawn("/usr/bin/sha256sum", "/dev/zero").pid)
    assert re.match(advised.format("sha256sum", "install coreutils-dbgsym, or set "
                                   "DEBUGINFOD_URLS=https://"), packaged.read_line())
    assert packaged.stop().messages.count("no symbols") == 1


@pytest.mark.parametrize("is_live", [True, False])
def test_keys_switch_frames_and_details_have_hot_lines(lab, is_live):
    if is_live:
        (target := lab.start(build("inlining.cc", "-g"), 60000)).go()
        terminal = Terminal(lab, PROFTOP, "-p", target.pid, "-d", "200ms", *NO_PROBES)
    else:
        terminal = Terminal(lab, PROFTOP, "-r", record(lab, build("inlining.cc", "-g"), 500)[2])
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
    return [i * i for i in range(1000)]
print("ready", flush=True)
while True:
    square_all()
"""


def test_an_interpreter_is_hidden_but_for_json_and_on_request(lab):
    recording = lab.folder / "run.db"
    target = lab.start("/usr/bin/python3", "-c", SCRIPT)
    report = lab.attach(target.pid, "-T", 1, "-w", recording, *NO_PROBES).report()
    target.kill()
    evaluator = "_PyEval_EvalFrameDefault"
    assert report["square_all"]["language"] == "python" and report[evaluator]["total_ns"]

    def paths(*options):
        text = export(recording, lab.folder / "out.folded", *options).read_text()
        return {path: int(us) for path, us in (line.rsplit(" ", 1) for line in text.splitlines())}
    hidden, shown = paths(), paths("--frames", "interpreter")
    assert sum(hidden.values()) == sum(shown.values())
    assert max(hidden, key=hidden.get).endswith(";square_all;square_all.<locals>.<listcomp>")
    assert evaluator in max(shown, key=shown.get)

    terminal = Terminal(lab, PROFTOP, "-r", recording)
    terminal.resize(120, 100)
    terminal.type("2")
    assert evaluator not in terminal.wait_for(r"\[2 Op[\s\S]*square_all[\s\S]*Quit").string
    terminal.type("y")
    terminal.wait_for(evaluator)
