"""Names: where they come from, what they match, and that they stay text."""

import os
import shutil
import subprocess

import pytest

from odd_names import ESCAPED, build_names
from support import EXACT, PROFTOP, build, free_port, functions, run, wait_until
from tiers import full


def test_one_name_in_many_places_and_many_names_for_one(lab):
    report, _ = lab.launch(functions("twin", "alias_*@exe", "original") + EXACT, build_names())
    assert sorted((row["module"], row["calls"]) for row in report.all("twin")) == [
        ("libfirst.so", 3), ("libsecond.so", 5), ("names", 7), ("names", 11)]
    [aliased] = [row for row in report.operators if row["name"].startswith(("alias", "original"))]
    assert aliased["calls"] == 33


@pytest.mark.parametrize("pattern, calls", [
    ("twin@lib*", [3, 5]), ("twin@exe", [7, 11]),
    *full(("twin@libfirst", [3]), ("twin@libfir", []), ("tw\\in@libsecond.so", [5])),
])
def test_a_module_narrows_a_pattern(lab, pattern, calls):
    report, _ = lab.launch(functions(pattern) + EXACT, build_names())
    assert sorted(row["calls"] for row in report.all("twin") if row["calls"]) == calls


def test_an_ifunc_means_its_chosen_implementation(lab):
    report, _ = lab.launch(functions("strlen@libc", "memcpy@libc") + EXACT, build_names())
    assert report.calls("main", "strlen") == report.calls("main", "memcpy") == 1000


def test_hostile_names_stay_text(lab):
    program = build_names()
    report, _ = lab.launch(functions("*evil*") + EXACT, program)
    names = {row["name"] for row in report.operators if row["calls"]}
    assert names == {ESCAPED, "evil_<b>&'x';y z,w", "=evil_formula(1+1)", "evil_" + "abcdef" * 1000}
    for options in (["-b"], ["-l"]):
        output = run(PROFTOP, *options, "-f", "*evil*", "--", program).stdout
        assert ESCAPED in output and "\033" not in output


@pytest.fixture
def stripped(lab):
    """A stripped program, with its debug file kept out of the way."""
    original = build("lifecycle.c", "-g", "-Wl,--build-id")
    program, debug = lab.folder / "program", lab.folder / "aside" / "program.debug"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", original, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", original, program], check=True)
    return program, debug


def build_id_path(program):
    build_id = run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]
    return f".build-id/{build_id[:2]}/{build_id[2:]}.debug"


def count_named(lab, program, *options, **more):
    report, _ = lab.launch(["-f", "counted", *EXACT, *options], program, **more)
    return sum(row["calls"] for row in report.all("counted")), report.messages


@pytest.mark.parametrize("place", [".", *full(".debug")])
def test_debuglink(lab, stripped, place):
    program, debug = stripped
    subprocess.run(["objcopy", f"--add-gnu-debuglink={debug}", program], check=True)
    assert count_named(lab, program)[0] == 0
    (lab.folder / place).mkdir(exist_ok=True)
    shutil.copy(debug, lab.folder / place)
    assert count_named(lab, program)[0] == 25


def test_build_id_in_a_debug_dir(lab, stripped):
    program, debug = stripped
    os.renames(debug, lab.folder / "store" / build_id_path(program))
    assert count_named(lab, program, "--debug-dir", lab.folder / "store")[0] == 25


def test_embedded_symbols(lab, stripped):
    program, debug = stripped
    subprocess.run(["xz", debug], check=True)
    subprocess.run(["objcopy", "--add-section", f".gnu_debugdata={debug}.xz", program], check=True)
    assert count_named(lab, program)[0] == 25


def test_a_stale_debug_file_is_not_used(lab, stripped):
    program, debug = stripped
    subprocess.run(["objcopy", f"--add-gnu-debuglink={debug}", program], check=True)
    shutil.copy(build("lifecycle.c", "-O0", "-Wl,--build-id"), lab.folder / debug.name)
    calls, messages = count_named(lab, program)
    assert calls == 0 and "from another build" in messages


def test_a_function_without_a_name_is_traced_by_its_offset(lab, stripped):
    program, _ = stripped
    named, _ = lab.launch(["-f", "counted"], build("lifecycle.c", "-g", "-Wl,--build-id"))
    name = f"program+{named['counted']['offset']:#x}"
    report, _ = lab.launch(["-f", name], program)
    assert (report[name]["calls"], report[name]["symbol"]) == (25, None)


@pytest.mark.full
def test_debuginfod(lab, stripped):
    program, debug = stripped
    port = free_port()
    # debuginfod listens on every address, so it gets a network with only loopback in it.
    script = (f"ip link set lo up; debuginfod -F -d :memory: -p {port} {debug.parent} & "
              "read -r _; kill $!")
    server = lab.spawn("unshare", "--net", "--pid", "--kill-child", "sh", "-c", script,
                       stderr=subprocess.DEVNULL)
    environment = {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*"}

    def attempt():
        cache = lab.report_path().with_suffix("")
        result = run("nsenter", f"--net=/proc/{server.pid}/ns/net", PROFTOP, "-f", "counted", "--",
                     program, env={**environment, "DEBUGINFOD_CACHE_PATH": str(cache)})
        return result if "tracing 1 function" in result.stderr else None

    wait_until(lambda: os.readlink(f"/proc/{server.pid}/ns/net") !=
               os.readlink("/proc/self/ns/net"), "the namespace")
    result = wait_until(attempt, "debuginfod to have the file")
    assert "downloading names for program" in result.stderr
    assert any(line.endswith("counted") and " 25 " in line for line in result.stdout.splitlines())


def run_in_root(lab, program, extra):
    """Starts a static program in a root of its own, with extra files or symbolic links."""
    root = lab.folder / "root"
    root.mkdir()
    shutil.copy(program, root)
    for path, (action, source) in extra.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        action(source, root / path)
    return lab.start("unshare", "--mount", f"--root={root}", f"/{program.name}")


@pytest.mark.parametrize("action, calls", [(shutil.copy, 25), (os.symlink, 0)])
def test_debug_files_are_sought_inside_the_targets_root(lab, action, calls):
    original, program = build("lifecycle.c", "-static", "-Wl,--build-id"), lab.folder / "program"
    subprocess.run(["objcopy", "--strip-all", original, program], check=True)
    target = run_in_root(lab, program,
                         {f"usr/lib/debug/{build_id_path(program)}": (action, original)})
    report, _ = lab.trace(target, "-f", "counted")
    assert sum(row["calls"] for row in report.all("counted")) == calls


def section_span(program, name):
    for line in run("readelf", "-SW", program).stdout.splitlines():
        words = line.split("]")[-1].split()
        if words[:1] == [name]:
            return int(words[3], 16), int(words[4], 16)
    raise AssertionError(name)


@pytest.mark.parametrize("section, complaint", [
    (".eh_frame", ".eh_frame is damaged"),
    *full((".symtab", "symbol table is damaged"), (None, "section table is cut off")),
])
def test_a_damaged_file_gives_a_warning(lab, section, complaint):
    original = build("lifecycle.c")
    image = bytearray(original.read_bytes())
    if section:
        offset, size = section_span(original, section)
        rubbish = b"\x12\xff\xff\x7f\x12\x00\x0e\x00" * size
        image[offset + 48:offset + size] = rubbish[:size - 48]
    else:
        del image[section_span(original, ".symtab")[0]:]
    program = lab.folder / "damaged"
    program.write_bytes(image)
    program.chmod(0o755)
    report, _ = lab.launch(["-f", "*@exe"], program)
    assert complaint in report.messages


@pytest.mark.full
def test_a_file_without_a_section_table_still_has_functions(lab):
    named, _ = lab.launch(["-f", "counted"], build("lifecycle.c"))
    image = bytearray(build("lifecycle.c").read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    program = lab.folder / "bare"
    program.write_bytes(image)
    program.chmod(0o755)
    name = f"bare+{named['counted']['offset']:#x}"
    report, _ = lab.launch(["-f", name], program)
    assert report[name]["calls"] == 25 and "main" in report.nodes(name)[0]["path"]


def test_list_gives_modules_and_reasons(lab):
    result = run(PROFTOP, "-l", "-f", "odd_*", "-x", "odd_lock*", "--", build("odd_code.c"))
    lines = {line.split()[0]: line.split(None, 2)[1:] for line in result.stdout.splitlines()}
    assert lines["odd_data"] == ["odd_code"]
    assert "cannot be probed safely" in lines["odd_pushf"][1]
    assert "odd_lock" not in lines and "sum" not in lines


def test_a_misspelt_name_gets_a_suggestion(lab):
    target = lab.start(build("lifecycle.c"))
    result = run(PROFTOP, "-l", "-f", "never_retruns", "-p", target.pid)
    assert result.returncode == 1 and "did you mean never_returns?" in result.stderr
