"""proftop holds no file that its targets have done with."""

import shutil
from pathlib import Path

from exports import start_recording, wait_until_counting
from support import EXACT, breakpoints, build, only_child, run, wait_until

# For each line, it runs that program to its end. The program waits for lines of its own.
RUNNER = 'echo ready; while read -r program; do "$program" count 5; echo ended; done'


def holds(proftop, path):
    """By a descriptor, a mapping or a link."""
    folder = Path(f"/proc/{proftop.pid}")
    return str(path) in run("sh", "-c", "ls -l fd; cat maps fdinfo/*", cwd=folder).stdout


def run_once(runner, proftop, recording, program, while_it_runs=lambda: None):
    runner.process.stdin.write(f"{program}\n".encode())
    runner.expect("ready")
    wait_until(lambda: breakpoints(only_child(runner.pid), program.name), "the probes")
    wait_until_counting(recording, "tiny")
    while_it_runs()
    runner.go()
    runner.expect("ready")
    runner.go()
    runner.expect("ended")
    wait_until(lambda: not holds(proftop, program), "proftop to let go")


def test_a_test_runner_gets_its_disk_back_and_its_rows_keep_their_names(lab):
    small_disk = lab.mount_disk(lab.folder / "disk", "6M")
    runner = lab.start("sh", "-c", RUNNER)
    proftop, recording = start_recording(lab, runner.pid, "--children", "-f", "tiny", *EXACT)
    for number in range(3):
        program = small_disk / f"test{number}"
        program.write_bytes(build("flood.c").read_bytes() + bytes(4 << 20))
        program.chmod(0o755)
        run_once(runner, proftop, recording, program, program.unlink)
        wait_until(lambda: shutil.disk_usage(small_disk).used == 0, "the space")
    run("umount", small_disk).check_returncode()
    report = proftop.stop()
    assert {(row["module"], row["calls"]) for row in report.all("tiny")} == {
        (f"test{number}", 5) for number in range(3)}


def test_a_program_that_runs_again_is_the_same_module_and_a_new_build_is_not(lab):
    program = Path(shutil.copy(build("flood.c", "-g"), lab.folder))
    runner = lab.start("sh", "-c", RUNNER)
    proftop, recording = start_recording(lab, runner.pid, "--children", "-f", "tiny", *EXACT)
    run_once(runner, proftop, recording, program)
    run_once(runner, proftop, recording, program)
    program.unlink()
    shutil.copy(build("flood.c", "-g", "-O1"), program)
    run_once(runner, proftop, recording, program)
    rows = {row["calls"]: row for row in proftop.stop().all("tiny")}
    assert sorted(rows) == [5, 10]
    # The source comes from the file at its path, and only if that is still the same one.
    assert rows[5]["file"].endswith("flood.c") and rows[10]["file"] is None


def test_a_library_is_let_go_when_it_is_unloaded(lab):
    library = Path(shutil.copy(build("library.c", "-shared", "-fPIC"), lab.folder))
    target = lab.start("/usr/bin/python3", "-c", f"""if True:
        import ctypes, _ctypes
        library = ctypes.CDLL("{library}")
        print("ready", flush=True), input(), _ctypes.dlclose(library._handle), input()""")
    proftop = lab.attach(target.pid, "-f", "twin", *EXACT)
    assert holds(proftop, library)
    target.go()
    wait_until(lambda: not holds(proftop, library), "proftop to let go")
