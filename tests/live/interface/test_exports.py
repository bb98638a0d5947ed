"""What other tools make of an export: whose calls they are, and what a spreadsheet would run."""

import csv
import gzip
import json
from collections import Counter

from obedient import order
from support import EXACT, PROFTOP, build, run


def calls_and_names(path):
    events = json.loads(path.read_text())["traceEvents"]
    calls = [event for event in events if event["ph"] == "X"]
    names = {(event["name"], event["pid"], event["tid"]): event["args"]["name"]
             for event in events if event["ph"] == "M"}
    return Counter((call["pid"], call["tid"]) for call in calls), names


def test_each_process_in_a_trace_has_its_own_pid_and_name(lab):
    trace, recording, kept = (lab.folder / name for name in ("a.trace", "a.db", "kept.trace"))
    other = build("obedient.c", name="other")
    target, second = lab.start(build("obedient.c")), lab.start(other)
    child = order(second, "fork")
    proftop = lab.attach(f"{target.pid},{second.pid}", "--children", "-f", "worked", *EXACT,
                         "-o", trace, "-w", recording)
    for process in (target, second):
        order(process, "work")
        process.finish()
    proftop.report()
    assert run(PROFTOP, "-r", recording, "-o", kept).returncode == 0
    assert calls_and_names(trace)[0] == {(target.pid, target.pid): 10, (child, child): 10}
    for calls, names in map(calls_and_names, (trace, kept)):
        assert set(calls) == {(target.pid, target.pid), (child, child)}
        assert names["process_name", target.pid, target.pid] == "obedient"
        assert "other" in names["process_name", child, child]
        assert names["thread_name", child, child] == "other"


def test_a_trace_has_the_pid_of_threads_too_many_to_list(lab):
    trace = lab.folder / "a.trace"
    first, second = (lab.start(build("obedient.c")) for _ in range(2))
    proftop = lab.attach(f"{first.pid},{second.pid}", "-f", "worked", *EXACT, "-o", trace)
    order(second, "threads")
    proftop.stop()
    calls, _ = calls_and_names(trace)
    assert Counter(pid for pid, _ in calls.elements()) == {second.pid: 1100}


def test_pprof_gives_no_pid_to_merged_processes(lab):
    first, second = (lab.start(build("obedient.c")) for _ in range(2))
    recording, path = lab.folder / "a.db", lab.folder / "a.pb.gz"
    lab.attach(f"{first.pid},{second.pid}", "-T", "0.2", "-w", recording).report()
    for options, is_labelled in (([], False), (["--by", "process"], True)):
        assert run(PROFTOP, "-r", recording, "-o", path, *options).returncode == 0
        for process in (first, second):
            label = str(process.pid).encode()
            # As the table of strings has it.
            entry = b"\x32" + bytes([len(label)]) + label
            assert (entry in gzip.decompress(path.read_bytes())) == is_labelled


FORMULAS = ["x;=1+1;y", "x; +1", 'x;"-1', "x|@SUM(1)", "x\t=1", "x;\uff1d1", 'x",=1']


def test_no_cell_is_a_formula_whatever_the_separator(lab):
    sheet = lab.folder / "out.csv"
    target = lab.start(build("obedient.c"))
    proftop = lab.attach(target.pid, "--split", "labelled:str(arg1)", *EXACT, "-o", sheet)
    for text in (*FORMULAS, "a = b; c - d"):
        order(target, f"label {text}")
    target.finish()
    proftop.report()
    heading = sheet.read_text(encoding="utf-8").splitlines()[0]
    for separator in ",;|\t":
        [cells] = csv.reader([heading], delimiter=separator)
        assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@\uff1d"))] == []
    assert "x;'=1+1;y" in heading and "a = b; c - d" in heading


def test_a_duration_can_have_parts_and_long_units(lab):
    target = lab.start(build("obedient.c"))
    report = lab.attach(target.pid, "-T", "0.1sec", "-d", "1h30m").report()
    assert report.data["elapsed_ns"] >= 100_000_000
    refusal = run(PROFTOP, "-p", target.pid, "-T", "1h30")
    assert refusal.returncode == 2 and "a unit on each part" in refusal.stderr
