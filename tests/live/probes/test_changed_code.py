"""Code that differs from its file, or takes no breakpoint, is skipped with a reason."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from debuggers import Keeper, frozen
from support import EXACT, breakpoints, build, functions, run, wait_until

PLAIN, HOOKED, TRAPPED = 155, 20135, 175
PRICE_SIZE = 8
BOTH = [*functions("price", "wrapper"), *EXACT]


@pytest.fixture(params=["0", pytest.param("1", marks=pytest.mark.full)],
                ids=["multi_links", "perf_events"], autouse=True)
def kind_of_probe(request, monkeypatch):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", request.param)


def tell(target, command):
    target.process.stdin.write(f"{command}\n".encode())
    return int(target.expect("sum").split()[1])


def list_links(proftop):
    """Their IDs, because a count would take a cover for the link that it replaces."""
    return set(re.findall(r"link_id:\s*(\d+)",
                          run("sh", "-c", f"cat /proc/{proftop.pid}/fdinfo/*").stdout))


def start_patches(lab, command):
    """Through the loader, so that the kernel lets the program open its own file for writing."""
    program = shutil.copy(build("patches.c"), lab.folder)
    loader = ["/lib64/ld-linux-x86-64.so.2"] if command == "shared" else []
    return lab.start(*loader, program)


@pytest.mark.parametrize("command, total, reason", [
    ("hook", HOOKED, "has patched its code"),
    ("writable", PLAIN, "its code is writable"),
    ("shared", PLAIN, "shared mapping"),
    ("anonymous", PLAIN, "does not run it from its file"),
    ("trap", TRAPPED, "has patched code in its page"),
    ("use_proc trap", TRAPPED, "may be the program's own"),
])
def test_code_that_cannot_take_a_probe_is_skipped(lab, command, total, reason):
    target = start_patches(lab, command)
    assert [tell(target, word) for word in command.split()][-1] == total
    proftop = lab.attach(target.pid, "-f", "price", *EXACT)
    assert tell(target, "call") == total
    report = proftop.stop()
    assert tell(target, "call") == total
    assert reason in report.skipped()["price"]
    assert not any(row["exact"] for row in report.all("price"))


def test_a_wrapper_of_a_patched_function_ends_at_its_jump(lab):
    target = start_patches(lab, "hook")
    tell(target, "hook")
    proftop = lab.attach(target.pid, *BOTH)
    assert tell(target, "call") == HOOKED
    row = proftop.stop()["wrapper"]
    assert (row["calls"], row["cut"], row["unwound"]) == (10, 10, 0)


@pytest.mark.parametrize("command, total, reason", [
    ("hook", HOOKED, "has patched its code"),
    ("hook_and_fork", HOOKED, "has patched its code"),
    ("restore", PLAIN, "breakpoint is missing"),
])
def test_code_that_changes_after_the_attach(lab, command, total, reason):
    """After a fork, proftop links each site again, which must not plant in the patch."""
    target = start_patches(lab, command)
    proftop = lab.attach(target.pid, "-f", "price", *EXACT)
    links = list_links(proftop)
    assert tell(target, "call") == PLAIN
    assert tell(target, command) == total
    wait_until(lambda: tell(target, "call") != total or links - list_links(proftop),
               "the probes to come off")
    assert tell(target, "call") == total
    report = proftop.stop()
    assert tell(target, "call") == total
    assert reason in report.skipped()["price"]
    assert (report["price"]["calls"], report["price"]["exact"]) == (20, False)


def read_price(target):
    program = Path(f"/proc/{target.pid}/exe")
    [address] = [int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                 if line.endswith(" price")]
    base = int(Path(f"/proc/{target.pid}/maps").read_text().split("-")[0], 16)
    with open(f"/proc/{target.pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), PRICE_SIZE, base + address)


def has_probes(target):
    """The return is beyond the hook's jump."""
    return read_price(target)[-1] == 0xcc


@pytest.mark.parametrize("way", ["call", "use_proc"], ids=["mprotect", "proc_mem"])
def test_a_hook_puts_a_breakpoint_back_during_and_after_the_run(lab, way):
    target = start_patches(lab, "hook")
    proftop = lab.attach(target.pid, "-f", "price", *EXACT)
    assert [tell(target, command) for command in (way, "save", "hook")] == [PLAIN, PLAIN, HOOKED]
    wait_until(lambda: not has_probes(target), "the probes to come off")
    assert tell(target, "unhook") == PLAIN
    keeper = Keeper(lab, proftop.stop().messages)
    for _ in range(3):
        assert [tell(target, command) for command in ("hook", "unhook")] == [HOOKED, PLAIN]
        assert 0xcc not in read_price(target)
    target.finish()
    keeper.wait()


def test_a_hook_that_is_first_seen_after_the_probes_have_gone(lab):
    """Without multi links its site is registered only then, when the kernel has forgotten it."""
    target = start_patches(lab, "hook")
    proftop = lab.attach(target.pid, "-f", "price", *EXACT, process_group=0)
    assert [tell(target, command) for command in ("use_proc", "save")] == [PLAIN, PLAIN]
    proftop.process.send_signal(signal.SIGTSTP)
    os.waitid(os.P_PID, proftop.pid, os.WSTOPPED)
    assert not has_probes(target) and tell(target, "hook") == HOOKED
    proftop.process.send_signal(signal.SIGCONT)
    Keeper(lab, proftop.stop().messages)
    assert [tell(target, command) for command in ("unhook", "hook")] == [PLAIN, HOOKED]


def test_the_keeper_outlasts_sigterm_and_stays_for_a_fork(lab):
    target = start_patches(lab, "hook")
    proftop = lab.attach(target.pid, "-f", "price", *EXACT)
    assert [tell(target, command) for command in ("save", "hook")] == [PLAIN, HOOKED]
    keeper = Keeper(lab, proftop.stop().messages)
    signal.pidfd_send_signal(keeper.handle, signal.SIGTERM)
    assert tell(target, "daemon") == HOOKED
    wait_until(lambda: keeper.watches() not in ([], [target.pid]), "the keeper to find the fork")
    assert tell(target, "unhook") == PLAIN
    target.finish()
    keeper.wait()


@pytest.mark.parametrize("way", ["call", "stay_writable"])
def test_a_hook_that_comes_and_goes_between_two_looks(lab, way):
    target = start_patches(lab, "hook")
    proftop = lab.attach(target.pid, "-f", "price", *EXACT)
    tell(target, way)
    with frozen(proftop):
        assert [tell(target, command) for command in ("save", "hook", "unhook")][-1] == PLAIN
    proftop.stop()
    assert [tell(target, command) for command in ("hook", "unhook")] == [HOOKED, PLAIN]


def test_a_page_that_has_been_patched_gets_no_probe(lab):
    """The next patch could come between the check of the code and the placing of the probe."""
    target = start_patches(lab, "hook")
    assert [tell(target, command) for command in ("save", "hook", "unhook")][-1] == PLAIN
    proftop = lab.attach(target.pid, *functions("price", "new_price"), *EXACT)
    assert not has_probes(target) and tell(target, "hook") == HOOKED
    report = proftop.stop()
    assert "has patched code in its page" in report.skipped()["price"]
    assert (report["new_price"]["calls"], report["new_price"]["exact"]) == (20, True)
    assert "proftop-keeper" not in report.messages


@pytest.mark.full
def test_valgrind_gets_no_probes(lab):
    report, _ = lab.launch(["-f", "leaf"], "valgrind", "-q", "--tool=none", build("shape.c"))
    assert "Valgrind runs a copy of its code" in report.skipped()["leaf"]
    target = lab.start("valgrind", "-q", "--tool=none", build("shape.c"))
    report, _ = lab.trace(target, "-f", "leaf")
    assert "Valgrind runs a copy of its code" in report.skipped()["leaf"]


@pytest.mark.full
@pytest.mark.parametrize("way", ["argument", "variable"])
def test_node_that_moves_to_huge_pages_gets_no_probes_there(lab, monkeypatch, way):
    option = ["--use-largepages=silent"]
    if way == "variable":
        monkeypatch.setenv("NODE_OPTIONS", option.pop())
    report, _ = lab.launch(["-f", "node::Start"], "node", *option, "-e", "setTimeout(() => 0, 9)")
    assert "huge pages" in report.skipped()["node::Start"]


def test_a_program_that_is_told_to_copy_its_code_gets_probes_only_in_libraries(lab):
    target = lab.start(build("shape.c"), env={"HUGETLB_ELFMAP": "R"})
    report, _ = lab.trace(target, *functions("leaf", "nanosleep"), *EXACT)
    assert list(report.skipped()) == ["leaf"] and "huge pages" in report.skipped()["leaf"]
    assert report["nanosleep"]["exact"]


def test_probes_leave_a_library_whose_file_is_written(lab):
    """They would be planted in the new build, however the old one came to be unloaded."""
    library = Path(shutil.copy(build("library.c", "-shared", "-fPIC"), lab.folder))
    target = lab.start(build("lifecycle.c"), "dlopen", library)
    target.go()
    target.expect("ready")
    proftop = lab.attach(target.pid, "-f", "twin", *EXACT)
    links = list_links(proftop)
    assert breakpoints(target.pid, library.name) > 0
    with library.open("ab") as file:
        file.write(b"\0")
    wait_until(lambda: links - list_links(proftop), "the probes to come off")
    assert "its file has been written" in proftop.stop().skipped()["twin"]


def test_a_command_with_writable_text_is_launched_and_not_probed(lab):
    """The probe that would hold it at its entry point cannot arrive either."""
    program = build("shape.c", "-static", "-fuse-ld=lld", "-Wl,-N")
    report, _ = lab.launch(["-f", "leaf", *EXACT], program)
    assert "its code is writable" in report.skipped()["leaf"]
    assert report["main"]["total_ns"] > 0
