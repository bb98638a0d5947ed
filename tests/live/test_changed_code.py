"""Code that differs from its file, or takes no breakpoint, is skipped with a reason."""

import shutil
from pathlib import Path

import pytest

from support import EXACT, breakpoints, build, count_links, functions, wait_until

PLAIN, HOOKED, TRAPPED = 155, 20135, 175
BOTH = [*functions("price", "wrapper"), *EXACT]


@pytest.fixture(params=["0", "1"], ids=["multi_links", "perf_events"], autouse=True)
def kind_of_probe(request, monkeypatch):
    monkeypatch.setenv("PROFTOP_PERF_UPROBES", request.param)


def tell(target, command):
    target.process.stdin.write(f"{command}\n".encode())
    return int(target.expect("sum").split()[1])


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
    ("trap", TRAPPED, "may be the program's own"),
])
def test_code_that_cannot_take_a_probe_is_skipped(lab, command, total, reason):
    target = start_patches(lab, command)
    assert tell(target, command) == total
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
    links = count_links(proftop)
    assert tell(target, "call") == PLAIN
    assert tell(target, command) == total
    wait_until(lambda: tell(target, "call") != total or count_links(proftop) < links,
               "the probes to come off")
    assert tell(target, "call") == total
    report = proftop.stop()
    assert tell(target, "call") == total
    assert reason in report.skipped()["price"]
    assert (report["price"]["calls"], report["price"]["exact"]) == (20, False)


def test_probes_leave_a_library_whose_file_is_written(lab):
    """They would be planted in the new build, however the old one came to be unloaded."""
    library = Path(shutil.copy(build("library.c", "-shared", "-fPIC"), lab.folder))
    target = lab.start(build("lifecycle.c"), "dlopen", library)
    target.go()
    target.expect("ready")
    proftop = lab.attach(target.pid, "-f", "twin", *EXACT)
    links = count_links(proftop)
    assert breakpoints(target.pid, library.name) > 0
    with library.open("ab") as file:
        file.write(b"\0")
    wait_until(lambda: count_links(proftop) < links, "the probes to come off")
    assert "its file has been written" in proftop.stop().skipped()["twin"]


def test_a_command_with_writable_text_is_launched_and_not_probed(lab):
    """The probe that would hold it at its entry point cannot arrive either."""
    program = build("shape.c", "-static", "-fuse-ld=lld", "-Wl,-N")
    report, _ = lab.launch(["-f", "leaf", *EXACT], program)
    assert "its code is writable" in report.skipped()["leaf"]
    assert report["main"]["total_ns"] > 0
