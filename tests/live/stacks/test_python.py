"""Python's frames, read from outside: their times, their callers, and native calls below them."""

import collections
import json
import os
import re
import signal
import sysconfig

import pytest

from builds import UNKNOWN
from exports import NO_PROBES, record_until, start_recording, wait_for_replay
from pythons import GIL, KINDS, VERSIONS, find_python, script_paths, sums_by_path
from support import EXACT, PROFTOP, Report, build, functions, only_child, run, source_of

TIMES, CASES = "known_times.py", "python_cases.py"
CALLS = 20
MAIN = "<module> > main"
CALLERS = {"Loader.__init__": MAIN, "Loader.read": MAIN, "consume": MAIN,
           "produce": f"{MAIN} > consume", "fetch": f"{MAIN} > serve",
           "compare": f"{MAIN} > sort > qsort_r", "descend": MAIN, "größe": "work", "計算": "work"}
ASK = ["-f", "getppid@libc", *EXACT]
ENDLESS = 10_000  # rounds or calls, which take longer than a test waits
LIBPYTHON = f"python{sysconfig.get_python_version()}"


def each_python(versions):
    """All but Debian's come from conda-forge."""
    return pytest.mark.parametrize("version", [
        pytest.param(version, marks=[] if version == "debian" else [pytest.mark.full])
        for version in versions])


def start_case(lab, python, case, **options):
    return lab.start(python, source_of(CASES), *case.split(), **options)


def trace_case(lab, python, case, *options):
    return lab.trace(start_case(lab, python, case), *options)


def calls_by_path(report, name="getppid", *others):
    return sums_by_path(report, CASES, name, "calls", *others)


def burning_paths(version):
    """By the name that the program gives to each one's time."""
    return {f"ns_{(plain := name.split('.')[-1])}":
            f"{callers} > {plain if version in VERSIONS[:3] else name} > burn"
            for name, callers in CALLERS.items()}


def burnt_by_path(report, version):
    burnt = sums_by_path(report, TIMES, "burn", "cpu_ns", "qsort_r")
    deep = burning_paths(version)["ns_descend"]
    # Each level has native frames there, and 200 levels can be more than is copied.
    if version in VERSIONS[:3] and f"{UNKNOWN} > {deep}" in burnt:
        burnt[deep] = burnt.get(deep, 0) + burnt.pop(f"{UNKNOWN} > {deep}")
    return burnt


@each_python(VERSIONS)
def test_each_function_is_sampled_under_its_callers_and_no_others(lab, version):
    paths = set(burning_paths(version).values())

    def has_every_path(report):
        return (paths <= set(burnt_by_path(report, version)) and
                any(row["wait_ns"] for row in report.all("rest")))

    (target := lab.start(find_python(version), source_of(TIMES), ENDLESS, 10, 200)).go()
    report, _ = record_until(lab, target.pid, has_every_path, *NO_PROBES)
    assert set(burnt_by_path(report, version)) == paths
    assert list(sums_by_path(report, TIMES, "rest", "wait_ns")) == [f"{MAIN} > rest"]
    row = report["burn"]
    assert (row["language"], row["file"]) == ("python", str(source_of(TIMES)))
    assert (source_of(TIMES)).read_text().splitlines()[row["line"] - 1].startswith("def burn(")


def check_callbacks(report):
    assert calls_by_path(report, "getppid", "qsort") == {
        "<module> > callbacks > sort > qsort > compare > getppid": CALLS,
        "<module> > callbacks > ask > getppid": CALLS}
    below = {path.split("qsort > ")[1] for path, _ in script_paths(report, CASES, "qsort")
             if "qsort > " in path}
    assert "compare" in below and below <= {"compare", "compare > tiny"}


@each_python(VERSIONS)
def test_traced_calls_have_their_python_callers_and_callees(lab, version):
    report, _ = trace_case(lab, find_python(version), "callbacks", "-f", "qsort@libc", *ASK)
    check_callbacks(report)


def wait_for_gil_ns(report):
    return sums_by_path(report, CASES, GIL, "wait_ns")[f"<module> > compete > respond > {GIL}"]


def held_by_hog_ns(report):
    return sum(row["wait_ns"] for row in report.data["blockers"] if "respond" in row["waiter"]
               and row["waiter"][-1] == GIL and "hog" in (row["holder"] or []))


@each_python(VERSIONS)
def test_waiting_for_the_gil_is_a_row_and_has_its_holder(lab, version):
    (target := start_case(lab, find_python(version), f"compete {ENDLESS}")).go()
    report, _ = record_until(lab, target.pid, held_by_hog_ns)
    assert wait_for_gil_ns(report) > 0 and held_by_hog_ns(report) > 0


@pytest.mark.full
@each_python(KINDS)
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


@each_python(KINDS)
def test_odd_names_stay_text(lab, version):
    report, _ = trace_case(lab, find_python(version), "odd_names", *ASK)
    names = {row["name"] for row in report.operators if row["language"] == "python"}
    assert names >= {r"\x1b[2J;\x0a<b>", "..." + "x" * 509 + "end", "\U0001f40d", "sub",
                     r"lone\xed\xb2\x80"}


@pytest.mark.full
@pytest.mark.parametrize("harm, path", [("cycle", f"{UNKNOWN} > damaged"),
                                        ("wild", f"{UNKNOWN} > damaged"),
                                        ("length", "<module> > damage > [Python code]")])
def test_damaged_memory_gives_a_cut_stack(lab, harm, path):
    report, _ = trace_case(lab, find_python("3.9"), f"damage {harm}", *ASK)
    assert calls_by_path(report, "getppid", "[Python code]") == {f"{path} > getppid": 1}


@each_python(KINDS)
def test_a_deep_stack_keeps_every_python_frame(lab, version):
    report, _ = trace_case(lab, find_python(version), "deep 120", *ASK)
    assert calls_by_path(report) == {f"<module> > deep > {'zig > zag > ' * 60}zig > getppid": 1}


@pytest.mark.full
def test_a_stack_past_the_limit_is_cut_at_its_outer_end(lab):
    report, _ = trace_case(lab, find_python("debian"), "deep 800", *ASK)
    [path] = calls_by_path(report)
    assert path.startswith(f"{UNKNOWN} > zag > zig > ") and path.endswith("getppid")


@each_python(KINDS)
def test_new_threads_have_frames_from_their_first_call(lab, version):
    report, _ = trace_case(lab, find_python(version), "brief_threads", *ASK)
    assert calls_by_path(report) == {"brief_task > getppid": CALLS}


def pid_of(report, node):
    """For a report by process."""
    by_id = {row["id"]: row for row in report.tree}
    while node["parent"]:
        node = by_id[node["parent"]]
    return node["pid"]


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.full)])
def test_each_child_has_its_own_frames(lab, method):
    jobs = {"first_job": "cpu_ns", "second_job": "cpu_ns", "idle_job": "wait_ns"}
    target = start_case(lab, find_python("debian"), f"workers {method} 60", process_group=0)
    lab.cleanups.append(lambda: os.killpg(target.pid, signal.SIGKILL))
    proftop, recording = start_recording(lab, target.pid, "--children", "--by", "process",
                                         *NO_PROBES)
    target.go()
    wait_for_replay(recording, lambda report: all(
        any(row[field] for row in report.all(job)) for job, field in jobs.items()))
    report = proftop.stop()
    owners = [{pid_of(report, node) for node in report.nodes(job)} for job in jobs]
    assert [len(pids) for pids in owners] == [1, 1, 1] and len(set.union(*owners)) == 3


@pytest.mark.full
@pytest.mark.parametrize("library", [[f"-l{LIBPYTHON}"], [
    "-no-pie", "-rdynamic", f"-l:lib{LIBPYTHON}.a", "-lm", "-lz", "-lexpat"]],
    ids=["shared", "static"])
def test_only_the_interpreter_of_an_embedding_program_is_marked_as_one(lab, library):
    recording = lab.folder / "run.db"
    report, _ = trace_case(lab, build("python_host.c", *library), "callbacks", "-f", "qsort@libc",
                           *ASK, "-w", recording)
    check_callbacks(report)
    marked = run("sqlite3", recording, "SELECT name FROM functions WHERE is_interpreter").stdout
    assert "_PyEval_EvalFrameDefault" in marked.split()
    assert report["host"] and not {"host", "qsort", "sort"} & set(marked.split())


@pytest.mark.full
def test_a_virtual_environment_in_a_container(lab):
    run(find_python("3.13"), "-m", "venv", "--without-pip", lab.folder / "env").check_returncode()
    target = lab.start("unshare", "--pid", "--mount-proc", "--kill-child", "setpriv", "--reuid=0",
                       lab.folder / "env/bin/python", source_of(CASES), "callbacks")
    report, _ = lab.trace(target, "-f", "qsort@libc", *ASK, pid=only_child(target.pid))
    check_callbacks(report)


@pytest.mark.full
def test_a_recording_keeps_the_frames(lab):
    recording, path = lab.folder / "run.db", lab.report_path()
    report, _ = trace_case(lab, find_python("debian"), "callbacks", *ASK, "-w", recording)
    run(PROFTOP, "-r", recording, "-o", path).check_returncode()
    assert json.loads(path.read_text())["operators"] == report.data["operators"]
    assert Report(path)["compare"]["language"] == "python"


@pytest.mark.parametrize("version, flaw", [
    ("0x03630000", "an unknown version of Python, 3.99"),
    pytest.param("0x030d00f0", "a free-threaded build of Python, 3.13", marks=pytest.mark.full)])
def test_an_unsupported_python_says_so_once_and_stays_native(lab, version, flaw):
    report, _ = lab.launch(["--children", "-f", "_PyEval_EvalFrameDefault", *EXACT],
                           build("false_python.c", f"-DVERSION={version}"))
    assert report.messages.count(flaw) == 1
    assert report["_PyEval_EvalFrameDefault"]["cpu_ns"] > 0
    assert {row["language"] for row in report.operators} <= {"native", "kernel", "inline"}


@pytest.mark.full
def test_a_blas_kernel_has_exact_calls_under_its_python_callers(lab):
    report, _ = trace_case(lab, find_python("debian"), "multiply",
                           *functions("cblas_sgemm"), *EXACT)
    top, model = "<module> > multiply", "multiply.<locals>.Model"
    assert calls_by_path(report, "cblas_sgemm") == {
        f"{top} > {model}.forward > cblas_sgemm": CALLS,
        f"{top} > {model}.backward > cblas_sgemm": CALLS,
        f"{top} > {model}.backward > {model}.forward > cblas_sgemm": CALLS}


def test_the_default_tree_has_python_and_not_its_interpreter(lab):
    (target := start_case(lab, find_python("debian"), f"callbacks {ENDLESS}")).go()
    report, recording = record_until(lab, target.pid, lambda report: any(
        node["self_ns"] > 1000 for node in report.nodes("tiny")))
    assert report.all("_PyEval_EvalFrameDefault")
    folded = run(PROFTOP, "-r", recording, "--format", "folded").stdout
    assert ";<module>;callbacks;sort;" in folded and ";compare;tiny " in folded
    assert not [line for line in folded.splitlines() if "<module>" in line and "_PyEval" in line]
    whole = run(PROFTOP, "-r", recording, "--format", "folded", "--frames", "interpreter").stdout
    assert ";_PyEval_EvalFrameDefault;callbacks;sort;" in whole


@pytest.mark.full
def test_a_pattern_can_name_a_python_function(lab):
    report, _ = trace_case(lab, find_python("debian"), "deep 2", "-f", "zig")
    assert report["zig"]["calls"] and "no function matches" not in report.messages
