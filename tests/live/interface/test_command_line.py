"""Errors, exit statuses, launching, the manual and installing."""

import os
import re
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from support import PROFTOP, ROOT, breakpoints, build, run

NOBODY = 65534


def check_error(result, status, *parts):
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("proftop: ") and all(part in line for part in parts), line


@pytest.mark.parametrize("words, part", [
    ("", "-p PID"), ("--bogus", "--help"), ("--overhaed 1", "--overhead?"), ("-p", "needs a value"),
    ("-Q", "-Q"), ("4121", "-p 4121"), ("-p 1 ls", "left over"), ("-p 1 --cgroup a", "--cgroup"),
    ("-p 1 -d 1ms", "10ms"), ("-p 1 -T soon", "'soon'"), ("-p 1 -T 0", "no limit"),
    ("-p 1 -n 0", "from 1"), ("-p 1 --history 1x", "from 1"), ("-p 1 --overhead 101", "'off'"),
    ("-p 1 --frames kernel,", "interpreter"), ("-p 1 --frames inlined", "use kernel, inline"),
    ("-p 1 -s size", "'size'"), ("-p 1 --unit GB", "cycles"), ("-p 1 --format xml", "pprof"),
    ("-p 1 -f @libc", "'*@libc'"), ("-p 1 -f a@", "after the @"), ("-p 1 -x a\\", "backslash"),
    ("-p 1 --op f", "NAME="), ("-p 1 --phase =f", "NAME="), ("-p 1 --counter n=f", ":VALUE"),
    ("-p 1 --counter n=db::f", ":VALUE"), ("-p 1 --counter n=f:arg7", "'arg7'"),
    ("-p 1 --counter n=f:ret/i16", "'/i16'"), ("-p 1 --counter n=f:str(arg1)", "--split"),
    ("-p 1 --split f:arg1*arg2", "commas"), ("-p 1 --counter n=f:arg1,arg2", "tuple"),
    ("-p 1 --counter n=f:ret*arg1", "apart"), ("-p 1 --split f:sql(arg7)", "inside sql()"),
    ("-p 1 --split f:ret", "'ret'"), ("-p 1 --split f:str(arg1+x)", "offset"),
    ("-p 1 --split f:str(arg1", "end in )"), ("-p 1 --debug-dir /no/such", "folder"),
    ("--format json -- true", "-o FILE"), ("-r a -f b", "--func"), ("-p 1 --diff a", "-r NEW"),
    ("-r a -o a", "overwrite"), ("-p 1 -w a -o ./a", "overwrite"),
    ("-r a --diff b --format csv", "comparison"), ("-r a -o b -o ./b", "twice"),
    ("-p 1 --from 1", "-r FILE"), ("-r a --to 25:00", "time of day"), ("-r a --per f", "--diff"),
    ("-r a --diff-to 1", "--diff FILE"), ("-r a --time idle", "wait"),
    ("-r a --listen 1", "--listen"), ("-p 1 --listen 65536", "port"),
    ("-p 1 --listen ::1:80", "[::1]"), ("-p 1 --listen 1 --listen 2", "one address"),
    ("-p 1 --rotate 1m", "-w FILE"), ("-p 1 -w a --keep 2", "--rotate TIME"),
    ("-p 1 -w a --rotate 0.5", "shorter -d"), ("-p 1 -w a --rotate 0", "no time"),
])
def test_bad_usage(words, part):
    # PID 1 stands for any; swap it for one that cannot exist, so that a slip attaches to nothing.
    check_error(run(PROFTOP, *words.replace("-p 1", "-p 99999999").split()), 2, part)


def test_no_such_process():
    check_error(run(PROFTOP, "-p", "99999999"), 1, "no process 99999999", "ps")
    check_error(run(PROFTOP, "-p", "no-such-\033name"), 1, "no-such-\\x1bname")


@pytest.fixture
def public(lab):
    """A folder that any user can write to, with proftop in it."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    shutil.copy(PROFTOP, folder)
    lab.cleanups.append(lambda: shutil.rmtree(folder))
    return folder


def test_without_root_it_asks_for_sudo_but_replays(lab, public):
    target = lab.start(build("lifecycle.c"))
    check_error(run(public / "proftop", "-p", target.pid, user=NOBODY), 1, "sudo")
    check_error(run(public / "proftop", "-l", "-p", target.pid, user=NOBODY), 1, "sudo")
    shutil.copy(ROOT / "tests" / "recordings" / "version1.db", public)
    assert "transfer" in run(public / "proftop", "-r", public / "version1.db", user=NOBODY).stdout


def test_root_without_capabilities(lab):
    result = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", PROFTOP, "--", "true")
    check_error(result, 1, "privileged container")


def with_sys_replaced(script):
    return run("unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh",
               "setpriv", "--bounding-set=-all" if "lockdown" in script else "--nnp",
               PROFTOP, "--", "true", env={**os.environ, "PROFTOP_PERF_UPROBES": "1"})


def test_kernels_that_cannot_trace_are_explained(lab):
    check_error(with_sys_replaced("mount -t tmpfs none /sys/bus/event_source/devices"),
                1, "CONFIG_UPROBE_EVENTS")
    check_error(with_sys_replaced("mount -t tmpfs none /sys/kernel"), 1, "CONFIG_DEBUG_INFO_BTF")
    check_error(with_sys_replaced("mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/security; "
                                  "echo [confidentiality] > /sys/kernel/security/lockdown"),
                1, "lockdown=integrity")


def test_targets_that_cannot_be_traced(lab):
    zombie = lab.spawn("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    check_error(run(PROFTOP, "-p", zombie.pid), 1, "has exited")
    if Path("/proc/2/comm").exists() and Path("/proc/2/comm").read_text() == "kthreadd\n":
        check_error(run(PROFTOP, "-l", "-p", 2), 1, "kernel thread")


def test_a_32_bit_program_is_refused(lab):
    program = lab.folder / "narrow"
    source = ".globl _start; _start: mov $29, %eax; int $0x80; jmp _start\n"
    run("gcc", "-m32", "-nostdlib", "-static", "-xassembler", "-o", program, "-", stdin=None,
        input=source)
    try:
        target = lab.spawn(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    check_error(run(PROFTOP, "-p", target.pid), 1, "32-bit")


def test_a_name_means_every_process_that_has_it(lab):
    program = lab.folder / f"unique{os.getpid()}"
    shutil.copy(build("lifecycle.c"), program)
    first = lab.start(program)
    assert f"({first.pid})" in run(PROFTOP, "-T", "0.1", "-p", program.name).stderr
    second = lab.start(program)
    report = lab.attach(program.name, "-T", "0.1").report()
    assert {process["pid"] for process in report.data["processes"]} == {first.pid, second.pid}


@pytest.mark.parametrize("option", ["-o", "-w"])
def test_an_unwritable_file_leaves_the_target_untouched(lab, option):
    target, marker = lab.start(build("lifecycle.c")), lab.folder / "marker"
    check_error(run(PROFTOP, "-p", target.pid, option, "/no/such/folder/x"), 1, "cannot write")
    check_error(run(PROFTOP, option, lab.folder, "--", "touch", marker), 1, str(lab.folder))
    assert not marker.exists() and not breakpoints(target.pid, "lifecycle")


def test_a_failed_export_keeps_the_old_file(lab):
    old = lab.folder / "old.json"
    old.write_text("precious")
    old.chmod(0o600)
    result = run("prlimit", "--fsize=100", PROFTOP, "-o", old, "--", "true")
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert old.read_text() == "precious" and os.listdir(lab.folder) == ["old.json"]
    assert run(PROFTOP, "-o", old, "--", "true").returncode == 0
    assert old.read_text().startswith('{"schema":1') and stat.S_IMODE(old.stat().st_mode) == 0o600


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_a_commands_status_is_passed_on(lab, script, status):
    result = run(PROFTOP, "--", "sh", "-c", f"cat; echo aside >&2; {script}",
                 stdin=None, input="in\n")
    assert result.returncode == status
    assert result.stdout.startswith("in\nproftop  sh ") and "aside" in result.stderr


def test_a_reader_that_leaves_early_is_no_failure(lab):
    proftop = lab.spawn(PROFTOP, "-n", 100000, "-d", "10ms", "-p", lab.start(build("demo.c")).pid)
    proftop.expect("proftop")
    proftop.stream.close()
    assert proftop.process.wait(timeout=30) == 0


def test_a_report_that_cannot_be_put_in_place_is_kept(lab):
    script = f"touch a b.json; mount --bind a b.json; {PROFTOP} -o b.json -- true"
    result = run("unshare", "--mount", "sh", "-c", script, cwd=lab.folder)
    [kept] = lab.folder.glob(".proftop-*")
    assert result.returncode == 1 and kept.name in result.stderr
    assert kept.read_text().startswith('{"schema":1')


def test_a_command_that_cannot_run(lab):
    check_error(run(PROFTOP, "--", "no-such-command"), 1, "'no-such-command'", "No such file")


def test_the_time_limit_ends_the_command(lab):
    script = "trap 'echo terminated; exit 3' TERM; echo ready; while :; do sleep 0.05; done"
    # On a crowded machine, a short limit can come before the shell has set its trap.
    results = (run(PROFTOP, "-T", limit, "--", "sh", "-c", script) for limit in (0.2, 2, 20))
    result = next(result for result in results if result.stdout.startswith("ready"))
    assert result.returncode == 0 and "terminated" in result.stdout


def test_sigterm_reaches_the_command_and_still_gives_a_report(lab):
    proftop = lab.start(PROFTOP, "--", build("demo.c"))
    proftop.process.send_signal(signal.SIGTERM)
    assert "proftop  demo " in proftop.finish()
    assert proftop.process.returncode == 128 + signal.SIGTERM


def test_under_sudo_the_user_runs_the_command_and_owns_the_files(lab, public):
    files = [public / "report.json", public / "run.db"]
    result = run(PROFTOP, "-o", files[0], "-w", files[1], "--",
                 "sh", "-c", "id -u; id -G; ls /dev/fd/",
                 env={**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    assert result.stdout.split() == [str(NOBODY), str(NOBODY), "0", "1", "2", "3"]
    assert [file.stat().st_uid for file in files] == [NOBODY, NOBODY]


def manual(section):
    return re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=500",
                                 ROOT / "man" / f"proftop.{section}").stdout)


def test_the_manual_and_the_completions_have_every_option():
    options = set(re.findall(r"^ {2,6}(?:-\w, )?(--[a-z-]+)", run(PROFTOP, "--help").stdout, re.M))
    assert options == set(re.findall(r"^ {5}(?:-\w, )?(--[a-z-]+)[^.]*$", manual(1), re.M))
    completions = ROOT / "ui" / "completion"
    assert options == set(re.findall(r"--[a-z][a-z-]+", (completions / "proftop.zsh").read_text()))
    script = (f"source {completions}/proftop.bash; COMP_WORDS=(proftop --); COMP_CWORD=1; "
              "_proftop; echo ${COMPREPLY[@]}")
    path = f"{Path(PROFTOP).parent}:{os.environ['PATH']}"
    assert options == set(run("bash", "-c", script, env={"PATH": path}).stdout.split())


@pytest.mark.full
def test_zsh_can_read_its_completion():
    assert run("zsh", "-n", ROOT / "ui/completion/proftop.zsh").returncode == 0


def test_the_manual_has_every_key_sort_key_and_format():
    text = manual(1)
    keys = re.findall(r'}, "((?:[^"\\]|\\.)+)", "', (ROOT / "ui" / "keys.c").read_text())
    assert len(keys) > 20
    for label in keys:
        label = label.replace("\\\\", "\\")
        assert re.search(rf"^ +{re.escape(label)}( |$)", text, re.M), label
    measures = re.findall(r'{ "([a-z][a-z0-9-]+)", "',
                          (ROOT / "src/view/measures/measures.c").read_text())
    assert len(measures) > 15
    for key in measures:
        assert re.search(rf"^ +{key}(,| |$)|, {key}( |,|$)", text, re.M), key
    for name in run(PROFTOP, "--format", "?").stderr.split("one of ")[1].strip().split(", "):
        assert re.search(rf"^ +{name}\b", manual(5), re.M), name


def test_install_and_uninstall(tmp_path):
    def make(target):
        assert run("make", "-C", ROOT, target, f"DESTDIR={tmp_path}", "PREFIX=/opt").returncode == 0
        return {path.name for path in tmp_path.glob("opt/**/*") if path.is_file()}

    assert make("install") == {"proftop", "proftop.1", "proftop.5", "proftop.7", "_proftop"}
    assert run(tmp_path / "opt/bin/proftop", "--version").stdout.startswith("proftop 0.")
    assert not make("uninstall")


def check_main_job(lab, redis, program):
    """Attaches, records, serves and replays, in a place that has nothing of the sources."""
    def hidden(*words):
        script = f'mount -t tmpfs none {ROOT}; exec "$@"'
        return run("unshare", "--mount", "sh", "-ec", script, "sh", program, *words, cwd="/")

    result = hidden("-p", redis.pid, "-T", 0.5, "-w", lab.folder / "run.db", "--listen", 0)
    assert result.returncode == 0 and "aeMain" in result.stdout, result.stderr
    assert hidden("-r", lab.folder / "run.db").stdout == result.stdout


@pytest.mark.full
def test_an_install_from_a_clone_stands_alone(lab, redis):
    if not (ROOT / ".git").exists():
        pytest.skip("these sources are not in git")
    clone = lab.folder / "clone"
    assert run("git", "-c", "safe.directory=*", "clone", "--depth=1", f"file://{ROOT}",
               clone).returncode == 0
    built = run("make", "-C", clone, f"-j{os.cpu_count()}", "install", "CFLAGS=-O0",
                f"PREFIX={lab.folder}/opt", env={"PATH": os.environ["PATH"]})
    assert built.returncode == 0, built.stderr
    shutil.rmtree(clone)
    check_main_job(lab, redis, lab.folder / "opt/bin/proftop")


@pytest.mark.full
def test_the_package_stands_alone(lab, redis):
    assert run("make", "-C", ROOT, "deb").returncode == 0
    package = max((ROOT / "build").glob("proftop_*.deb"), key=os.path.getmtime)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in depends
               for name in ("libbpf1", "libsqlite3", "libzydis", "libncursesw", "libmicrohttpd"))
    run("dpkg-deb", "-x", package, lab.folder / "root")
    check_main_job(lab, redis, lab.folder / "root/usr/bin/proftop")
