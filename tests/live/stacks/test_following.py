"""Sets of processes: children, lists of PIDs and cgroups, on programs that know the answer."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from debuggers import frozen
from exports import start_recording, wait_until_traced
from support import EXACT, PROFTOP, Report, breakpoints, build, run, wait_until
from timed_cases import SAMPLES_ONLY, brief_processes
from workloads import resident_megabytes


def tell(child, line):
    child.process.stdin.write(f"{line}\n".encode())
    return int(child.read_line().split()[1])


def next_ready(child):
    """Lets a parent fork, and returns the new process's PID."""
    child.go()
    return int(child.expect("ready").split()[1])


def cpu_of(report, pid):
    [process] = [row for row in report.data["processes"] if row["pid"] == pid]
    return process["cpu_ns"]


def pids_of(report):
    return {process["pid"] for process in report.data["processes"]}


@pytest.mark.parametrize("spelling", ["{},{}", "{} {}", "{}\n{}\n"])
def test_a_list_of_pids(lab, spelling):
    first, second, bystander = (lab.start(build("family.c")) for _ in range(3))
    proftop = lab.attach(spelling.format(first.pid, second.pid), "-f", "stride", *EXACT)
    assert not breakpoints(bystander.pid, "family")
    for child in (first, second, bystander):
        tell(child, "s")
    first.finish()
    tell(second, "s")
    second.finish()
    report = proftop.report()
    assert (report["stride"]["calls"], report["stride"]["exact"]) == (300, True)
    assert pids_of(report) == {first.pid, second.pid}


def test_a_child_that_outlives_its_parent_stays_in(lab):
    parent = lab.start(build("family.c"), "leaver")
    proftop = lab.attach(parent.pid, "--children", "-f", "stride", *EXACT)
    orphan = next_ready(parent)
    parent.process.wait()
    spent = tell(parent, 1)
    tell(parent, "s")
    assert proftop.process.poll() is None
    parent.finish()
    report = proftop.report()
    assert {(row["pid"], row["parent"]) for row in report.data["processes"]} == {
        (parent.pid, os.getpid()), (orphan, parent.pid)}
    assert report["stride"]["calls"] == 100
    assert cpu_of(report, orphan) >= spent and report["first_work"]["cpu_ns"] > 0


def test_a_name_that_only_a_later_program_has(lab):
    shell = lab.start("sh", "-c", f"echo ready; read line; {build('family.c')}; true")
    proftop, recording = start_recording(lab, shell.pid, "--children", "-f", "stride", *EXACT)
    child = next_ready(shell)
    wait_until_traced(recording, "stride")
    assert breakpoints(child, "family")
    tell(shell, 1)
    tell(shell, "s")
    shell.finish()
    assert proftop.report()["stride"]["calls"] == 100


def test_calls_before_a_childs_probes_are_counted_or_marked(lab):
    report, truth = lab.trace(lab.start(build("family.c"), "hasty"), "-c", "-f", "stride", *EXACT)
    row = report["stride"]
    assert row["calls"] == truth["stride"] or (row["calls"] < truth["stride"] and not row["exact"])


def test_batch_mode_names_the_busy_children_that_it_leaves_out(lab):
    parent = lab.start(build("family.c"), "parent")
    proftop = lab.attach(parent.pid)
    child = next_ready(parent)
    tell(parent, 1)
    report = proftop.stop()
    assert pids_of(report) == {parent.pid} and not report.all("first_work")
    assert f"family {child}" in report.messages and "--children" in report.messages


def test_processes_that_are_gone_before_they_can_be_read_have_names(lab):
    report, truth = brief_processes(150)(lab)
    assert report.nodes("main", "first_work")
    assert report.data["cpu_ns"] >= truth["ns_first_work"]


@pytest.mark.parametrize("mounts", [0, 1, 2])
def test_a_process_that_is_gone_has_names_whatever_mounts_lead_to_its_program(lab, mounts):
    folder = lab.folder
    for _ in range(mounts):
        folder = lab.mount_disk(folder / "disk", "6M")
    program = shutil.copy(build("comings_and_goings.c"), folder / "brief")
    parent = lab.start(build("comings_and_goings.c"), "brief", program)
    proftop = lab.attach(parent.pid, "--children", *SAMPLES_ONLY)
    with frozen(proftop):
        parent.finish()
    assert proftop.report()["work_briefly"]["module"] == "brief"


@pytest.mark.full
def test_short_processes_take_no_memory(lab):
    parent = lab.start(build("family.c"), "short", shutil.which("true"))
    proftop = lab.attach(parent.pid, "--children", "-d", "0.2")
    tell(parent, 1500)
    before, descriptors = resident_megabytes(proftop.pid), os.listdir(f"/proc/{proftop.pid}/fd")
    tell(parent, 2500)
    assert resident_megabytes(proftop.pid) < before + 2
    assert len(os.listdir(f"/proc/{proftop.pid}/fd")) < len(descriptors) + 200
    proftop.stop()


def run_past_the_limit(lab):
    children = [lab.start(build("family.c")) for _ in range(66)]
    proftop = lab.attach(",".join(str(child.pid) for child in children), "-f", "stride", *EXACT)
    assert sum(bool(breakpoints(child.pid, "family")) for child in children) <= 64
    for child in children:
        tell(child, "s")
    spent = tell(children[-1], 1)
    return proftop.stop(), {"ns_first_work": spent}


def test_past_the_limit_processes_are_sampled_and_counts_are_marked(lab):
    report, _ = run_past_the_limit(lab)
    assert "the rest are sampled" in report.messages
    assert 0 < report["stride"]["calls"] < 6600 and not report["stride"]["exact"]
    assert report["first_work"]["cpu_ns"] > 0


def test_a_reused_pid_is_another_process(lab):
    """In a PID namespace of its own, the script can choose the next PID."""
    path, family = lab.report_path(), build("family.c")
    script = f"""
        mkfifo old keeper said; printf 's\\n2\\n' >orders
        {family} <keeper >/dev/null & keeper=$!
        exec 3>keeper
        {family} <old >/dev/null & old=$!
        exec 4>old
        until [ "$(cat /proc/$old/comm /proc/$keeper/comm | uniq)" = family ]; do sleep 0.01; done
        {PROFTOP} -b -p $old,$keeper -f stride --overhead off -o {path} 2>said 3>&- 4>&- &
        exec 5<said
        read -r line <&5
        printf 's\\n1\\n' >&4; exec 4>&-; wait $old
        echo $((old - 1)) >/proc/sys/kernel/ns_last_pid
        {family} <orders >/dev/null 3>&- & new=$!
        wait $new; exec 3>&-; wait; [ $new = $old ]"""
    result = run("unshare", "-pf", "--mount-proc", "sh", "-ec", script, cwd=lab.folder)
    assert result.returncode == 0, result.stderr
    report = Report(path)
    assert report["stride"]["calls"] == 100
    assert report.all("first_work") and not report.all("second_work")


def run_in_a_container(lab):
    container = lab.start("unshare", "-pf", "--mount-proc", "--kill-child", build("family.c"),
                          "parent")
    proftop = lab.attach(container.pid, "--children", "-f", "stride", *EXACT)
    assert next_ready(container) == 2
    spent = tell(container, 1)
    tell(container, "s")
    return proftop.stop(), {"ns_first_work": spent}


def test_children_in_a_container_from_the_host(lab):
    report, _ = run_in_a_container(lab)
    assert len(pids_of(report)) == 3 and 2 not in pids_of(report)
    assert report["stride"]["calls"] == 100
    assert report["first_work"]["cpu_ns"] > 0


def find_mount(kind):
    lines = map(str.split, Path("/proc/self/mounts").read_text().splitlines())
    return next((Path(line[1]) for line in lines if line[2] == kind), None)


@pytest.fixture
def cgroups(lab):
    """A unit with a cgroup inside it, and one beside it. They are removed after the processes."""
    mount = find_mount("cgroup2")
    if not mount or not os.access(mount, os.W_OK):
        pytest.skip("no cgroup v2 can be made here")
    top = mount / f"proftop-test-{os.getpid()}"
    unit = top / f"tested{os.getpid()}.service"
    folders = [top, unit, unit / "inner", top / "beside"]
    for folder in folders:
        folder.mkdir()
    yield folders[1:]
    for child in lab.children:
        child.kill()
    for folder in reversed(folders):
        folder.rmdir()


def move(child, cgroup):
    (cgroup / "cgroup.procs").write_text(str(child.pid))


def run_through_cgroups(lab, cgroups):
    """Returns the report, the PIDs that were inside, and the CPU time that they used there."""
    unit, inner, beside = cgroups
    leaver, joiner, keeper = (lab.start(build("family.c")) for _ in range(3))
    move(leaver, unit)
    move(keeper, unit)
    proftop = lab.attach(None, "--cgroup", unit.stem)
    inside = tell(leaver, 1)
    tell(joiner, 2)
    move(leaver, beside)
    move(joiner, inner)
    tell(leaver, 2)
    inside += tell(joiner, 1)
    wait_until(lambda: not breakpoints(leaver.pid, "family"), "the leaver's probes to go")
    return proftop.stop(), {leaver.pid, joiner.pid, keeper.pid}, inside


def test_only_the_time_inside_a_cgroup_counts(lab, cgroups):
    report, pids, _ = run_through_cgroups(lab, cgroups)
    assert pids_of(report) == pids
    assert report.all("first_work") and not report.all("second_work")


@pytest.mark.parametrize("kind", ["missing", "empty", "v1"])
def test_a_cgroup_that_cannot_be_profiled(cgroups, kind):
    version_1 = find_mount("cgroup")
    if kind == "v1" and not version_1:
        pytest.skip("no cgroup v1 is mounted here")
    name, cause = {"missing": (cgroups[0] / "none", "there is no cgroup"),
                   "empty": (cgroups[0].stem, "has no processes"),
                   "v1": (version_1 and version_1 / cgroups[0].name, "v1")}[kind]
    if kind == "v1":
        name.mkdir()
    result = run(PROFTOP, "-b", "--cgroup", name)
    if kind == "v1":
        name.rmdir()
    assert result.returncode == 1 and cause in result.stderr and ";" in result.stderr


def test_killing_proftop_leaves_no_probe_in_any_process(lab):
    parent = lab.start(build("family.c"), "parent")
    proftop = lab.attach(parent.pid, "--children", "-f", "stride", *EXACT)
    child = next_ready(parent)
    tell(parent, 1)
    assert breakpoints(parent.pid, "family") and breakpoints(child, "family")
    proftop.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not breakpoints(parent.pid, "family") + breakpoints(child, "family"),
               "the probes to go")
    tell(parent, "s")
