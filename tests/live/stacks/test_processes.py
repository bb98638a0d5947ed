"""Targets that load, fork, exec, hide or stop, and a proftop that is killed or starved."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from exports import record_until, start_recording, wait_until_traced
from support import (EXACT, PROFTOP, breakpoints, build, child_named, count_links, functions,
                     only_child, run, wait_until)

COUNTED = ["-f", "counted", *EXACT]


def own_copy(lab, source):
    """The kernel keeps one probe for each place in a file, whichever tests have asked for it."""
    return shutil.copy(build(source), lab.folder)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


@pytest.mark.parametrize("replacement", [pytest.param(None, marks=pytest.mark.full), "/bin/true"])
def test_a_deleted_or_replaced_binary_with_a_space_in_its_path(lab, replacement):
    program = lab.folder / "my program"
    shutil.copy(build("lifecycle.c"), program)
    target = lab.start(program)
    program.unlink()
    if replacement:
        shutil.copy(replacement, program)
    report, _ = lab.trace(target, *COUNTED)
    assert (report["counted"]["calls"], report["counted"]["module"]) == (25, "my program")


def test_a_container_on_overlayfs(lab):
    for name in ("lower", "work", "merged"):
        (lab.folder / name).mkdir()
    shutil.copy(build("lifecycle.c", "-static"), lab.folder / "lower")
    script = ("mount -t tmpfs none work && mkdir work/u work/w && mount -t overlay none "
              "-o lowerdir=lower,upperdir=work/u,workdir=work/w merged && "
              "exec chroot merged /lifecycle threads")
    outer = lab.start("unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script,
                      cwd=lab.folder)
    report, _ = lab.trace(outer, *COUNTED, pid=only_child(outer.pid))
    assert report["counted"]["calls"] == 2000


@pytest.mark.full
def test_proftop_itself_in_a_pid_namespace(lab):
    result = run("unshare", "--pid", "--fork", "--mount-proc", PROFTOP, "-H", *COUNTED, "--",
                 build("lifecycle.c"))
    assert any(line.endswith("counted") and " 25 " in line for line in result.stdout.splitlines())
    pid = result.stderr.split("(")[-1].split(")")[0]
    assert int(pid) < 100 and f"  lifecycle {pid}\n" in result.stdout


@pytest.mark.parametrize("second_build", [pytest.param("-O2", marks=pytest.mark.full), "-O0"])
def test_dlopen_dlclose_and_a_new_build_in_the_same_file(lab, second_build):
    library = lab.folder / "libplugin.so"
    shutil.copy(build("library.c", "-shared", "-fPIC", "-O2"), library)
    target = lab.start(build("lifecycle.c"), "dlopen", library)
    proftop, recording = start_recording(lab, target.pid, "-f", "twin", *EXACT)
    for loads in (1, 2):
        before = count_links(proftop)
        target.go()
        target.expect("ready")
        wait_until(lambda: count_links(proftop) > before, "the library's probes")
        wait_until_traced(recording, "twin", loads)
        target.go()
        assert target.expect("sum") == "sum 55\n"
        target.expect("ready")
        wait_until(lambda: count_links(proftop) == before, "the library's probes to go")
        if second_build != "-O2":
            library.write_bytes(build("library.c", "-shared", "-fPIC", second_build).read_bytes())
    target.finish()
    report = proftop.report()
    assert report.calls("library_entry", "twin") == 20
    assert all(row["traced_ns"] < report.data["elapsed_ns"] for row in report.all("twin"))


def test_exec(lab):
    target = lab.start(build("lifecycle.c"), "exec", own_copy(lab, "shape.c"))
    proftop, recording = start_recording(lab, target.pid, *COUNTED, "-f", "leaf", "-f", "execv")
    target.go()
    target.expect("ready")
    wait_until(lambda: breakpoints(target.pid, "shape") == 2, "the probes")
    wait_until_traced(recording, "leaf")
    target.finish()
    report = proftop.report()
    assert report["counted"]["calls"] == 25
    assert report.calls("work", "left", "middle", "leaf") == 400
    assert (report["execv"]["calls"], report["execv"]["running"]) == (1, 0)


@pytest.mark.parametrize("features", [pytest.param("", marks=pytest.mark.full), "shstk"])
def test_no_call_is_probed_under_a_shadow_stack(lab, features):
    """Few machines have them, so proftop is shown a status file that says so."""
    target = lab.start(own_copy(lab, "lifecycle.c"), "call")
    real, fake = Path(f"/proc/{target.pid}/status"), lab.folder / "status"
    fake.write_text(f"{real.read_text()}x86_Thread_features:\t{features}\n")
    prefix = ["unshare", "--mount", "sh", "-ec", f'mount --bind {fake} {real}; exec "$@"', "sh"]
    report, truth = lab.trace(target, "-f", "opens_with_call", *EXACT, prefix=prefix)
    assert truth["call_is_probed"] == (not features)
    assert report["opens_with_call"]["calls"] == 1


def test_short_lived_threads(lab):
    report, _ = lab.trace(lab.start(build("lifecycle.c"), "threads"), *COUNTED, "-H")
    assert [node["calls"] for node in report.nodes("count", "counted")] == [10] * 200


@pytest.mark.parametrize("perf_uprobes", ["0", pytest.param("1", marks=pytest.mark.full)])
def test_children_are_not_counted_and_not_left_slow(lab, monkeypatch, perf_uprobes):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", perf_uprobes)
    report, truth = lab.trace(lab.start(own_copy(lab, "lifecycle.c"), "fork"), *COUNTED)
    assert report["counted"]["calls"] == 7
    assert truth["child_left_slow"] == 0


def test_a_process_whose_main_thread_has_exited(lab):
    target = lab.start(build("lifecycle.c"), "main_exits")
    target.go()
    target.expect("ready")
    wait_until(lambda: state_of(target.pid) == "Z", "the main thread to exit")
    report, _ = lab.trace(target, *COUNTED)
    assert report["counted"]["calls"] == 25


@pytest.mark.full
def test_a_main_thread_that_exits_after_the_attach(lab):
    report, _ = lab.trace(lab.start(build("lifecycle.c"), "main_exits"), *COUNTED)
    assert report["counted"]["calls"] == 25


@pytest.mark.full
def test_text_in_anonymous_memory_is_explained(lab):
    report, _ = lab.trace(lab.start(build("lifecycle.c"), "moved_text"), *COUNTED)
    assert "copied its code to anonymous memory" in report.messages


def test_a_stopped_process_stays_stopped_and_is_traced_once_resumed(lab):
    target = lab.start(build("lifecycle.c"))
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(target.pid) == "T", "it to stop")
    proftop = lab.attach(target.pid, *COUNTED)
    assert "is stopped" in proftop.heard and state_of(target.pid) == "T"
    target.process.send_signal(signal.SIGCONT)
    target.finish()
    assert proftop.report()["counted"]["calls"] == 25


@pytest.mark.full
def test_a_thread_id_means_its_process(lab):
    target = lab.start(build("lifecycle.c"), "idle_threads", "1")
    [tid] = set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid}
    report, _ = lab.trace(target, *COUNTED, pid=tid)
    assert f"{tid} is a thread" in report.messages
    assert report.data["target"]["pid"] == target.pid and report["counted"]["calls"] == 25


def start_sleepers(lab, count):
    target = lab.start(build("lifecycle.c", "-O0"), "idle_threads", count)
    tids = os.listdir(f"/proc/{target.pid}/task")
    wait_until(lambda: all(state_of(tid) == "S" for tid in tids), "the threads to sleep")
    return target


def test_threads_that_were_asleep_at_the_attach_have_stacks(lab):
    report, _ = record_until(lab, start_sleepers(lab, 5).pid,
                             lambda report: report.nodes("sleep_for_ever", "pause"), "-H")
    sleepers = report.nodes("sleep_for_ever", "pause")
    assert len(sleepers) == 5 and all(node["wait_ns"] and not node["cpu_ns"] for node in sleepers)
    assert not report.all("[unknown callers]")


def test_attaching_in_mid_call_and_a_call_that_never_returns(lab):
    target = lab.start(build("lifecycle.c"), "mid_call")
    proftop = lab.attach(target.pid, *functions("entered_early", "never_returns"), *COUNTED)
    target.go()
    target.expect("ready")
    report = proftop.stop()
    assert report.calls("entered_early", "count", "counted") == 5
    assert report.calls("never_returns", "count", "counted") == 3
    assert report["counted"]["calls"] == 10
    assert (report["entered_early"]["calls"], report["entered_early"]["exact"]) == (0, False)
    running = report["never_returns"]
    assert (running["calls"], running["running"], running["p50_ns"]) == (1, 1, None)
    assert running["total_ns"] > 0


def flood_a_stopped_reader(lab, *options):
    target = lab.start(build("flood.c"), "count", "200000", "2")
    proftop = lab.attach(target.pid, "-f", "tiny", "-f", "run_counted", *options)
    proftop.process.send_signal(signal.SIGSTOP)
    target.go()
    target.expect("ready")
    proftop.process.send_signal(signal.SIGCONT)
    return target, proftop


@pytest.mark.full
def test_a_starved_reader_counts_its_losses(lab):
    def lost_calls():
        return int(run("sqlite3", "-readonly", recording, "SELECT sum(lost_calls) FROM observations"
                       " JOIN functions ON id = function WHERE name = 'tiny'").stdout.strip() or 0)

    recording = lab.folder / "run.db"
    target, proftop = flood_a_stopped_reader(lab, *EXACT, "-w", recording)
    wait_until(lost_calls, "an interval with the gap")
    target.finish()
    report = proftop.report()
    assert report["tiny"]["calls"] + lost_calls() == 400000
    assert report["tiny"]["calls_estimate"] is None
    assert report.data["lost_events"] >= 400000 - report["tiny"]["calls"] > 0
    assert not report["tiny"]["exact"] and not report["run_counted"]["exact"]
    assert report["tiny"]["unwound"] == 0
    assert len(report.nodes("tiny")) == 1


@pytest.mark.full
def test_lost_hits_count_against_the_budget_of_their_own_function(lab):
    def parked():
        return run("sqlite3", "-readonly", recording, "SELECT DISTINCT name FROM changes JOIN "
                   "functions ON id = function WHERE changes.kind = 'parked'").stdout.split()

    # The hits that the ring holds cost less than a named function may overspend.
    recording = lab.folder / "run.db"
    target, proftop = flood_a_stopped_reader(lab, "-w", recording)
    wait_until(parked, "the flood to be charged")
    target.finish()
    proftop.report()
    assert parked() == ["tiny"]


@pytest.mark.full
def test_two_proftops_are_both_right(lab):
    target = lab.start(build("flood.c"), "count", "5000", "2")
    both = [lab.attach(target.pid, "-f", "tiny", *EXACT) for _ in range(2)]
    target.finish()
    assert [proftop.report()["tiny"]["calls"] for proftop in both] == [10000, 10000]


def test_a_held_command_goes_on_if_proftop_dies(lab):
    # While every function of libc is planned, the command is held. A later kill must do no harm
    # either, so the test needs no luck.
    proftop = lab.spawn(PROFTOP, "-f", "*", "--", build("lifecycle.c"))
    child_named(proftop.pid, "lifecycle")
    proftop.kill()
    assert proftop.finish().splitlines() == ["ready 1", "sum 325"]


def test_suspending_proftop_takes_the_probes_off(lab):
    target = lab.start(own_copy(lab, "lifecycle.c"))
    proftop, recording = start_recording(lab, target.pid, *COUNTED, process_group=0)
    proftop.process.send_signal(signal.SIGTSTP)
    wait_until(lambda: state_of(proftop.pid) == "T", "proftop to stop")
    assert breakpoints(target.pid, "lifecycle") == 0
    proftop.process.send_signal(signal.SIGCONT)
    wait_until(lambda: breakpoints(target.pid, "lifecycle") == 2, "the probes to come back")
    wait_until_traced(recording, "counted", 2)
    target.finish()
    row = proftop.report()["counted"]
    assert (row["calls"], row["exact"]) == (25, False)
