"""proftop with no target. It runs in a PID namespace that holds only the test's processes."""

import pytest

from support import PROFTOP, Report, build, only_child, run, wait_until
from terminal import Terminal


@pytest.fixture
def namespace(lab):
    """The words that run a command inside. Its first process reaps the orphans."""
    outer = lab.spawn("unshare", "--pid", "--kill-child", "--mount-proc", "bash", "-c", "read")
    first = only_child(outer.pid)
    words = ["nsenter", "--target", first, "--pid", "--mount"]
    wait_until(lambda: run(*words, "cat", "/proc/1/comm").stdout == "bash\n", "its own /proc")
    return words


def test_a_process_is_picked_by_typing_and_several_by_marking(lab, namespace):
    lab.start(*namespace, build("demo.c"))
    lab.start(*namespace, build("demo.c", name="second"))
    path = lab.folder / "out.json"
    terminal = Terminal(lab, *namespace, PROFTOP, "-o", path)
    pids = [int(terminal.wait_for(rf"(\d+) root +[1-9][\d.]+ +\d+ +\S*\b{name}\b").group(1))
            for name in ("demo", "second")]
    terminal.type("/demo \x15/second \r")
    terminal.wait_for("2 processes(.|\n)*handle_request")
    terminal.type("7")
    terminal.wait_for(rf"^ +{pids[1]} +[\d.]+ .*second")
    terminal.type("\r")
    terminal.wait_for("only this process")
    assert terminal.quit() == 0 and terminal.is_restored()
    assert sorted(row["pid"] for row in Report(path).data["processes"]) == sorted(pids)


def test_a_reused_pid_is_not_taken_for_the_process_that_was_listed(lab, namespace):
    old = lab.spawn(*namespace, "cat", "-u")
    terminal = Terminal(lab, *namespace, PROFTOP)
    terminal.type("-u")
    pid = terminal.wait_for(r"filter: -u.*\n.*\n +(\d+) root +\d.*cat -u").group(1)
    old.finish()
    script = f"echo {int(pid) - 1} > /proc/sys/kernel/ns_last_pid; cat -u <&0 & echo $!; wait"
    assert lab.spawn(*namespace, "bash", "-c", script).read_line() == f"{pid}\n"
    terminal.type("\r")
    terminal.wait_for(f"Process {pid} has exited")
    terminal.type("\033[21~")
    assert terminal.wait_for_exit() == 0 and terminal.is_restored()


@pytest.mark.parametrize("option", ["-b", "-l", "--format=json", "-o-"])
def test_without_a_screen_a_target_is_still_needed(lab, namespace, option):
    terminal = Terminal(lab, *namespace, PROFTOP, option)
    assert terminal.wait_for_exit() == 2 and "nothing to profile" in terminal.text()
