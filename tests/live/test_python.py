"""Python's frames, read from outside: their times, their callers, and native calls below them."""

import collections
import json
import re
from pathlib import Path

import pytest

from builds import UNKNOWN
from pythons import GIL, KINDS, VERSIONS, conda_program, find_python, script_paths, sums_by_path
from support import EXACT, PROFTOP, SOURCES, Report, build, functions, only_child, run, truth_of

TIMES, CASES = "known_times.py", "python_cases.py"
CALLS = 20
MAIN = "<module> > main"
CALLERS = {"Loader.__init__": MAIN, "Loader.read": MAIN, "consume": MAIN,
           "produce": f"{MAIN} > consume", "fetch": f"{MAIN} > serve",
           "compare": f"{MAIN} > sort > qsort_r", "descend": MAIN, "größe": "work", "計算": "work"}
# A thread that has to share its CPU gets a random share of the samples.
UNDISTURBED = ["chrt", "--fifo", 1]
# On a loaded machine samples seem dear, and the usual budget buys too few for so short a run.
FULL_RATE = ["-x", "*", "--overhead", 50]
ASK = ["-f", "getppid@libc", *EXACT]


def trace_case(lab, python, case, *options):
    return lab.trace(lab.start(python, SOURCES / CASES, *case.split()), *options)


def calls_by_path(report, name="getppid", *others):
    return sums_by_path(report, CASES, name, "calls", *others)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_function_has_its_own_time_under_its_callers(lab, version):
    target = lab.start(*UNDISTURBED, find_python(version), SOURCES / TIMES, 100, 200)
    report, truth = lab.trace(target, *FULL_RATE)
    burnt = sums_by_path(report, TIMES, "burn", "cpu_ns", "qsort_r")
    spent = sum(ns for name, ns in truth.items() if name.startswith("ns_"))
    paths = set()
    for name, callers in CALLERS.items():
        plain = name.split(".")[-1]
        path = f"{callers} > {plain if version in VERSIONS[:3] else name} > burn"
        # Each level has native frames there, and 200 levels can be more than is copied.
        if name == "descend" and version in VERSIONS[:3]:
            burnt[path] = burnt.get(path, 0) + burnt.pop(f"{UNKNOWN} > {path}", 0)
        assert abs(burnt[path] - truth[f"ns_{plain}"]) <= 0.03 * spent, path
        paths.add(path)
    assert set(burnt) == paths
    waited = sums_by_path(report, TIMES, "rest", "wait_ns")
    assert list(waited) == [f"{MAIN} > rest"] and waited[f"{MAIN} > rest"] > 50e6
    row = report["burn"]
    assert (row["language"], row["file"]) == ("python", str(SOURCES / TIMES))
    assert (SOURCES / TIMES).read_text().splitlines()[row["line"] - 1].startswith("def burn(")


def check_callbacks(report):
    assert calls_by_path(report, "getppid", "qsort") == {
        "<module> > callbacks > sort > qsort > compare > getppid": CALLS,
        "<module> > callbacks > ask > getppid": CALLS}
    below = {path.split("qsort > ")[1] for path, _ in script_paths(report, CASES, "qsort")
             if "qsort > " in path}
    assert "compare" in below and below <= {"compare", "compare > tiny"}


@pytest.mark.parametrize("version", VERSIONS)
def test_traced_calls_have_their_python_callers_and_callees(lab, version):
    report, _ = trace_case(lab, find_python(version), "callbacks", "-f", "qsort@libc", *ASK)
    check_callbacks(report)


@pytest.mark.parametrize("version", VERSIONS)
def test_waiting_for_the_gil_is_a_row_and_has_its_holder(lab, version):
    report, truth = trace_case(lab, find_python(version), "compete")
    waited = sums_by_path(report, CASES, GIL, "wait_ns")[f"<module> > compete > respond > {GIL}"]
    blocked = report["respond"]["wait_ns"] - report["respond"]["runqueue_ns"]
    assert waited > 0.7 * blocked and blocked > 0.5 * truth["ns_respond"]
    held = [row for row in report.data["blockers"] if "respond" in row["waiter"]
            and row["waiter"][-1] == GIL and "hog" in (row["holder"] or [])]
    assert sum(row["wait_ns"] for row in held) >= 0.8 * (waited - report[GIL]["runqueue_ns"])


@pytest.mark.parametrize("version", KINDS)
def test_code_that_keeps_being_replaced_has_no_wrong_name(lab, version):
    report, truth = trace_case(lab, find_python(version), "churn", *ASK)
    assert truth["addresses"] < 200
    made = {(row["name"], row["file"]) for row in report.operators
            if re.fullmatch(r"f\d+", row["name"])}
    assert made == {(f"f{number}", f"<{number}>") for number in range(1000, 3000)}
    callers = collections.Counter()
    for node in report.nodes("getppid"):
        callers[next(name for name in node["path"] if re.fullmatch(r"f\d+", name))] += node["calls"]
    assert set(callers.values()) == {1} and len(callers) == 2000


@pytest.mark.parametrize("version", KINDS)
def test_odd_names_stay_text(lab, version):
    report, _ = trace_case(lab, find_python(version), "odd_names", *ASK)
    names = {row["name"] for row in report.operators if row["language"] == "python"}
    assert names >= {r"\x1b[2J;\x0a<b>", "..." + "x" * 509 + "end", "\U0001f40d", "sub",
                     r"lone\xed\xb2\x80"}


@pytest.mark.parametrize("harm, path", [("cycle", f"{UNKNOWN} > damaged"),
                                        ("wild", f"{UNKNOWN} > damaged"),
                                        ("length", "<module> > damage > [Python code]")])
def test_damaged_memory_gives_a_cut_stack(lab, harm, path):
    report, _ = trace_case(lab, find_python("3.9"), f"damage {harm}", *ASK)
    assert calls_by_path(report, "getppid", "[Python code]") == {f"{path} > getppid": 1}


@pytest.mark.parametrize("version", KINDS)
def test_a_deep_stack_keeps_every_python_frame(lab, version):
    report, _ = trace_case(lab, find_python(version), "deep 120", *ASK)
    assert calls_by_path(report) == {f"<module> > deep > {'zig > zag > ' * 60}zig > getppid": 1}


def test_a_stack_past_the_limit_is_cut_at_its_outer_end(lab):
    report, _ = trace_case(lab, find_python("debian"), "deep 800", *ASK)
    [path] = calls_by_path(report)
    assert path.startswith(f"{UNKNOWN} > zag > zig > ") and path.endswith("getppid")


@pytest.mark.parametrize("version", KINDS)
def test_new_threads_have_frames_from_their_first_call(lab, version):
    report, _ = trace_case(lab, find_python(version), "brief_threads", *ASK)
    assert calls_by_path(report) == {"brief_task > getppid": CALLS}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_child_has_its_own_frames(lab, method):
    report, _ = trace_case(lab, find_python("debian"), f"workers {method}", "--children")
    for job in ("first_job", "second_job"):
        assert report[job]["cpu_ns"] == pytest.approx(0.2e9, rel=0.2)
    assert report["idle_job"]["wait_ns"] == pytest.approx(0.4e9, rel=0.2)


@pytest.mark.parametrize("library", [["-lpython3.11"], [
    "-no-pie", "-rdynamic", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"]],
    ids=["shared", "static"])
def test_only_the_interpreter_of_an_embedding_program_is_marked_as_one(lab, library):
    recording = lab.folder / "run.db"
    report, _ = trace_case(lab, build("python_host.c", *library), "callbacks", "-f", "qsort@libc",
                           *ASK, "-w", recording)
    check_callbacks(report)
    marked = run("sqlite3", recording, "SELECT name FROM functions WHERE is_interpreter").stdout
    assert "_PyEval_EvalFrameDefault" in marked.split()
    assert report["host"] and not {"host", "qsort", "sort"} & set(marked.split())


def test_a_virtual_environment_in_a_container(lab):
    run(find_python("3.13"), "-m", "venv", "--without-pip", lab.folder / "env").check_returncode()
    target = lab.start("unshare", "--pid", "--mount-proc", "--kill-child", "setpriv", "--reuid=0",
                       lab.folder / "env/bin/python", SOURCES / CASES, "callbacks")
    report, _ = lab.trace(target, "-f", "qsort@libc", *ASK, pid=only_child(target.pid))
    check_callbacks(report)


def test_a_recording_keeps_the_frames(lab):
    recording, path = lab.folder / "run.db", lab.report_path()
    report, _ = trace_case(lab, find_python("debian"), "callbacks", *ASK, "-w", recording)
    run(PROFTOP, "-r", recording, "-o", path).check_returncode()
    assert json.loads(path.read_text())["operators"] == report.data["operators"]
    assert Report(path)["compare"]["language"] == "python"


@pytest.mark.parametrize("version, flaw", [("0x03630000", "an unknown version of Python, 3.99"),
                                           ("0x030d00f0", "a free-threaded build of Python, 3.13")])
def test_an_unsupported_python_says_so_once_and_stays_native(lab, version, flaw):
    report, _ = lab.launch(["--children"], build("false_python.c", f"-DVERSION={version}"))
    assert report.messages.count(flaw) == 1
    assert report["_PyEval_EvalFrameDefault"]["cpu_ns"] > 0
    assert {row["language"] for row in report.operators} <= {"native", "kernel", "inline"}


def test_a_blas_kernel_has_exact_calls_under_its_python_callers(lab):
    report, _ = trace_case(lab, find_python("debian"), "multiply",
                           *functions("cblas_sgemm"), *EXACT)
    top, model = "<module> > multiply", "multiply.<locals>.Model"
    assert calls_by_path(report, "cblas_sgemm") == {
        f"{top} > {model}.forward > cblas_sgemm": CALLS,
        f"{top} > {model}.backward > cblas_sgemm": CALLS,
        f"{top} > {model}.backward > {model}.forward > cblas_sgemm": CALLS}


def test_the_default_tree_has_python_and_not_its_interpreter(lab):
    recording = lab.folder / "run.db"
    report, _ = trace_case(lab, find_python("debian"), "callbacks", "-w", recording)
    assert report.all("_PyEval_EvalFrameDefault")
    folded = run(PROFTOP, "-r", recording, "--format", "folded").stdout
    assert ";<module>;callbacks;sort;" in folded and ";compare;tiny " in folded
    assert not [line for line in folded.splitlines() if "<module>" in line and "_PyEval" in line]
    whole = run(PROFTOP, "-r", recording, "--format", "folded", "--frames", "interpreter").stdout
    assert ";_PyEval_EvalFrameDefault;callbacks;sort;" in whole


def test_a_pattern_says_that_it_cannot_name_a_python_function(lab):
    report, _ = trace_case(lab, find_python("debian"), "deep 2", "-f", "zig")
    assert "Python functions are sampled" in report.messages


def test_the_top_ten_are_those_of_py_spy(lab):
    """
    py-spy samples at random. The tenth has twice the time of the eleventh: five deviations. The
    recursion is shallow, because py-spy falls behind on a deep stack, and then gives the samples
    that it missed to the next function.
    """
    spy, folded = conda_program("py-spy", "py-spy"), lab.folder / "folded"
    target = lab.start(*UNDISTURBED, find_python("3.12"), SOURCES / TIMES, 150, 2)
    proftop = lab.attach(target.pid, *FULL_RATE)
    watcher = lab.spawn(*UNDISTURBED, spy, "record", "-p", target.pid, "-r", 400, "-f", "raw",
                        "-o", folded, "--nonblocking", "--function")
    watcher.expect("py-spy> Sampling")
    assert truth_of(target.finish())
    watcher.finish()
    theirs, ours = collections.Counter(), collections.Counter()
    for line in Path(folded).read_text().splitlines():
        for name in set(re.findall(rf"([^; ]+) \({TIMES}", line)):
            theirs[name] += int(line.rsplit(" ", 1)[1])
    for row in proftop.report().operators:
        if row["module"] == TIMES:
            ours[row["name"].split(".")[-1]] = row["cpu_ns"]
    assert set(dict(ours.most_common(10))) == set(dict(theirs.most_common(10))), (ours, theirs)
