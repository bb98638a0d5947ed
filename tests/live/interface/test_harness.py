"""The tests' and the benchmark's own machinery: what it leaves behind, and what it refuses."""

import os
import select
import signal
import sys
from contextlib import suppress

import pytest

from support import PATIENCE, PROFTOP, ROOT, run

ENVIRONMENT = {**os.environ, "PYTHONPATH": ":".join(
    str(ROOT / folder) for folder in ("tests", "tests/support", "tests/bench"))}
PYTEST = [sys.executable, "-m", "pytest", "-c", ROOT / "tests/pytest.ini", "-p", "conftest"]

# A driver that ignores the hang-up which an orphaned, stopped process group gets, and a server
# that has lost its parent, and has another user and session. Both only sleep.
HARD_TO_REACH = '''
def start_workload(lab):
    server = "setpriv --reuid=65534 setsid --fork sh -c 'echo $$; exec sleep 1000'"
    driver = lab.spawn("sh", "-c", f"trap '' HUP TERM; {server}; exec sleep 1000", process_group=0)
    return int(driver.read_line()), driver.pid
'''
BENCH = HARD_TO_REACH + '''
import sys, pathlib, rows, support, twins, workloads
rows.Row.pin = lambda *_, **__: None  # no real-time priority
lab = support.Lab(pathlib.Path.cwd())
pair = twins.Twins(lab, rows.Row(lambda lab: workloads.Workload(*start_workload(lab), int), None))
print(pair.traced.pid, pair.traced.driver, pair.twin.pid, pair.twin.driver, flush=True)
sys.stdin.readline()
twins.GRACE = 0
workloads.Workload.progress = lambda _: sys.stdin.readline()  # it hangs in a spell
pair.speed(0.01)
'''
LIVE_TEST = HARD_TO_REACH + '''
import os, signal
def test_that_hangs(lab):
    with open("pids", "w") as pids:
        print(*start_workload(lab), os.getpid(), file=pids)
    signal.pause()
'''


def watch(lab, line):
    """Returns pidfds of the PIDs in a line, whose processes are alive."""
    pidfds = [os.pidfd_open(int(word)) for word in line.split()]

    def end():
        for pidfd in pidfds:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            os.close(pidfd)

    lab.cleanups.append(end)
    assert pidfds and not select.select(pidfds, [], [], 0)[0]
    return pidfds


def all_exit(pidfds):
    return all(select.select([pidfd], [], [], PATIENCE / 4)[0] for pidfd in pidfds)


def start_twins(lab):
    bench = lab.spawn(sys.executable, "-c", BENCH, env=ENVIRONMENT, process_group=0)
    return bench, watch(lab, bench.read_line())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_twins_die_with_the_bench_and_nothing_else_does(lab, number):
    bystander = lab.spawn("cat")
    bench, twins = start_twins(lab)
    os.killpg(bench.pid, number)
    assert all_exit(twins)
    bystander.go()
    assert bystander.read_line() == "\n"


def test_the_twins_of_a_bench_that_hangs_die_at_their_time_limit(lab):
    bench, twins = start_twins(lab)
    bench.go()
    assert all_exit(twins) and bench.process.poll() is None


def test_a_family_ends_the_families_inside_it(lab):
    script = ("import family, subprocess, sys; outer = family.Family(); "
              "subprocess.run([sys.executable, '-c', sys.argv[1]])")
    outer = lab.spawn(sys.executable, "-c", script, BENCH, env=ENVIRONMENT)
    twins = watch(lab, outer.read_line())
    outer.kill()
    assert all_exit(twins)


def test_closing_a_family_spares_an_owner_with_other_threads(lab):
    script = ("import family, signal, threading; own = family.Family(); "
              "threading.Thread(target=signal.pause, daemon=True).start(); own.close()")
    assert run(sys.executable, "-c", script, env=ENVIRONMENT).returncode == 0


def test_a_killed_pytest_leaves_no_process(lab):
    (lab.folder / "test_hanging.py").write_text(LIVE_TEST)
    os.mkfifo(lab.folder / "pids")
    tests = lab.spawn(*PYTEST, "-n", 1, "test_hanging.py", cwd=lab.folder, env=ENVIRONMENT)
    children = watch(lab, run("cat", lab.folder / "pids").stdout)
    tests.kill()
    assert all_exit(children)


def run_tests(folder, text, *options, **environment):
    (folder / "test_inner.py").write_text(text)
    return run(*PYTEST, *options, "test_inner.py", cwd=folder, env={**ENVIRONMENT, **environment})


def test_where_nothing_can_be_traced_the_tests_fail_once_and_say_why(lab):
    powerless = lab.folder / "proftop"
    powerless.write_text("#!/bin/sh\n"
                         f'exec setpriv --bounding-set=-all --inh-caps=-all {PROFTOP} "$@"\n')
    powerless.chmod(0o755)
    result = run_tests(lab.folder, "def test_a(lab): pass\ndef test_b(lab): pass\n",
                       PROFTOP=str(powerless))
    assert result.returncode == 1 and "privileged container" in result.stdout
    assert " 1 error in " in result.stdout.splitlines()[-1]


@pytest.mark.full
def test_make_test_refuses_the_programs_of_test_full(tmp_path):
    commands = {"gcc": '"gcc", "--version"', "go": '"go", "version"',
                "wrapped": '"sh", "-c", "wrk --version; [ $? != 127 ]"',
                "nginx": '"env", "/usr/sbin/nginx", "-v"',
                "conda": f'"{ROOT}/build/conda/python-3.9/bin/python", "-V"'}
    text = "from support import run\n" + "".join(
        f"def test_{name}(): assert run({words}).returncode == 0\n"
        for name, words in commands.items())
    assert " 5 passed " in run_tests(tmp_path, text).stdout
    limited = run_tests(tmp_path, text, "--only-test-packages", "-rp").stdout
    assert " 4 failed, 1 passed " in limited and "::test_gcc" in limited


CHECKS = """
import os, pytest, support
def test_a_bound_that_holds(): share = 0.25; assert share < 0.5
def test_a_bound_that_fails(): share = 0.75; assert share < 0.5
def test_a_wait_in_vain(): support.PATIENCE = 0; support.wait_until(bool, "parking")
def test_an_exception(): {}["row"]
def test_a_target_that_ends_early(tmp_path): support.Lab(tmp_path).start("true")
@pytest.fixture
def broken(): assert 2 < 1
def test_a_broken_fixture(broken): pass
def test_the_end_of_pytest(): os._exit(9)
"""
MEASURES = """
import pathlib, sys, bench, verdicts
def measure(lab, rounds):
    yield verdicts.at_most("cost", 4, 5, "{}%")
    yield verdicts.at_least("speed", 94, 95, "{}%")
    yield verdicts.near_truth("count", 130, 100, 0.25)
    yield verdicts.near_truth("count", None, 100, 0.25)
    yield "no target"
    raise OSError("broken")
bench.MEASURES, bench.ROWS = {"mine": measure}, {}
bench.CHECKS = {"check-mine": pathlib.Path("check_mine.py")}
sys.exit(bench.main())
"""


@pytest.mark.full
def test_the_bench_tells_met_from_missed_from_crashed(lab):
    def bench(*words):
        result = run(sys.executable, "-c", MEASURES, *words, cwd=lab.folder, env=ENVIRONMENT)
        return result.returncode, " ".join(result.stdout.split())

    (lab.folder / "check_mine.py").write_text(CHECKS)
    status, text = bench()
    for part in ("met a bound that holds share < 0.5: 0.25 < 0.5", "missed a bound that fails",
                 "share < 0.5: 0.75 < 0.5", "missed a wait in vain", "gave up waiting for parking",
                 "crashed an exception", "crashed a target that ends early",
                 "crashed a broken fixture", "crashed pytest ended with status 9",
                 "met cost 4% (target: at most 5%)", "missed speed 94% (target: at least 95%)",
                 "missed count is 1.300 of the truth", "missed count is not given",
                 "mine no target", "OSError: broken"):
        assert part in text
    assert status == 1 and text.endswith("2 met, 5 missed, 5 crashed")
    status, text = bench("checks", "-k", "bound")
    assert status == 0 and text.endswith("1 met, 1 missed, 0 crashed")
