"""Stacks reach their root through code that has no tables or wrong ones, and invent no caller."""

import os
import subprocess
from pathlib import Path

import pytest

from builds import NO_TABLES, UNKNOWN, Recipe, own_cpu_ns, paths_to
from support import EXACT, PROFTOP, ROOT, build, build_go, functions, run, source_of, truth_of
from test_go_builds import go  # noqa: F401

KERNELS = ["plain", "in_register", "on_stack", "in_red_zone", "false_table", "wrong_table",
           "sizeless", "huge"]
SAMPLES_ONLY = ["-x", "*"]
FULL_RATE = ["--overhead", 50]  # so that 1% is more than a handful of samples
STATIC_MUSL = Recipe("gcc", "O2", "bfd", "lazy", "musl", "static", "eh_frame")

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-f", "lavfi", "-i", "testsrc2=size=640x360",
          "-vf", "scale=480:270", "-c:v", "libx264"]
NUMPY = """
import numpy
single = numpy.random.rand({0}, {0}).astype("f")
double = single.astype("d")
while True:
    single @ single, double @ double, double @ double[0], numpy.linalg.solve(double, double)
"""
OPENSSL = {"gcm": ["-evp", "aes-128-gcm"], "sha512": ["sha512"], "rsa": ["rsa2048"]}
STEPPED_PROGRAMS = {
    "ffmpeg": [*FFMPEG, "-threads", 1, "-f", "null", "-"],
    "numpy": ["/usr/bin/python3", "-c", NUMPY.format(24)],
    **{name: ["openssl", "speed", "-bytes", 512, *cipher] for name, cipher in OPENSSL.items()},
}


@pytest.fixture(scope="module")
def stepper(tmp_path_factory):
    program = tmp_path_factory.mktemp("stepper") / "stepper"
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}", "-o", program,
                    source_of("stepper.c"), Path(PROFTOP).parent / "libproftop.a", "-ldw", "-lelf",
                    "-llzma", "-lZydis", "-liberty", "-lm", "-pthread"], check=True)
    return program


def check_steps(stepper, windows, steps, *command, **options):
    """Returns the share of the steps whose stacks reached the root, and where others did not."""
    result = run(stepper, windows, steps, *command, **options)
    found = truth_of(result.stdout)
    assert found["judged"] > 2000, result.stderr
    assert found["wrong"] == 0, result.stderr
    return found["whole"] / found["steps"], result.stderr


def check_steps_in_windows(stepper, name):
    return check_steps(stepper, 8, 3000, *STEPPED_PROGRAMS[name],
                       env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})


@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["symbols", "stripped"])
@pytest.mark.parametrize("recipe", [
    Recipe("gcc", "O2", "bfd", "lazy", "musl", "static", "none"),
    pytest.param(Recipe("clang", "O2", "lld", "lazy", "musl", "fixed", "none"),
                 marks=pytest.mark.full),
    pytest.param(Recipe("gcc", "O0", "mold", "lazy", "musl", "pie", "none"),
                 marks=pytest.mark.full),
], ids=str)
def test_every_instruction_of_a_program_without_tables(stepper, recipe, strip):
    whole, unfinished = check_steps(stepper, 0, 40_000, recipe.build("known.c", *strip), 6, 2)
    assert whole >= 0.99, unfinished


@pytest.mark.full
@pytest.mark.parametrize("name", STEPPED_PROGRAMS)
def test_no_caller_is_invented_in_real_programs(stepper, name):
    check_steps_in_windows(stepper, name)


def test_the_samples_of_a_static_musl_program_reach_the_root(lab):
    target = lab.start(STATIC_MUSL.build("demo.c"))
    report = lab.attach(target.pid, *SAMPLES_ONLY, "-T", 1.5).report()
    assert set(paths_to(report, "handle_request", {"__clone", "worker", "handle_request"})) == {
        "__clone > worker > handle_request"}


@pytest.mark.parametrize("traced", [[], ["request"], KERNELS], ids=["none", "caller", "kernels"])
def test_assembly_and_huge_frames_have_one_row_under_their_caller(lab, traced):
    options = functions(*traced) + EXACT if traced else SAMPLES_ONLY
    report, truth = lab.trace(lab.start(build("assembly.c")), *options)
    for name in KERNELS:
        [node] = report.nodes(name)
        assert node["path"][-4:] == ["main", "request", "encode", name]
        assert own_cpu_ns(node) > 0
        assert node["calls"] == (truth["calls"] if name in traced else None)


def test_a_traced_frame_whose_callers_are_not_copied_has_one_row(lab):
    report, truth = lab.trace(lab.start(build("assembly.c"), "deep"), "-f", "huge", *EXACT)
    [node] = report.nodes("huge")
    assert node["path"][-2:] == ["encode", "huge"] and node["calls"] == truth["calls"]


@pytest.mark.parametrize("place", ["inside", "compressed", "debug-file"])
def test_debug_frame_gives_a_stripped_program_its_functions(lab, place):
    original, program = build("known.c", *NO_TABLES, "-g"), lab.folder / "program"
    named, _ = lab.launch(["-f", "dispatch"], original, 1)
    options = {"inside": [], "compressed": ["--compress-debug-sections=zlib"]}.get(place)
    if options is None:
        debug = lab.folder / "program.debug"
        run("objcopy", "--only-keep-debug", original, debug).check_returncode()
        run("objcopy", "-S", f"--add-gnu-debuglink={debug}", original, program).check_returncode()
    else:
        run("objcopy", "-S", "--keep-section=.debug_frame", *options, original,
            program).check_returncode()
    name = "dispatch" if options is None else f"program+{named['dispatch']['offset']:#x}"
    report, truth = lab.launch(["-f", name, *EXACT], program)
    # It has a jump table, so only an unwind table lets it be timed.
    assert (report[name]["calls"], report[name]["exact"]) == (truth["request"], True)


@pytest.mark.full
@pytest.mark.parametrize("traced", [[], ["main.request", "work_in_c"]], ids=["sampled", "traced"])
def test_go_on_the_system_stack_is_under_its_callers(lab, go, traced):  # noqa: F811
    options = functions(*traced) + EXACT if traced else SAMPLES_ONLY + FULL_RATE
    report, truth = lab.launch(options, build_go(["system_stack.go"], go=go))
    among = {"main.request", "main.callC", "main.waitInC", "main.readClock", "main.walkStack"}
    for name, caller in [("crunch_in_c", "callC"), ("usleep", "waitInC"), ("time.now", "readClock"),
                         ("runtime.Stack.func1", "walkStack")]:
        paths = set(paths_to(report, name, among))
        assert paths == {f"main.request > main.{caller}"}, name
    assert any(node["children"] for node in report.nodes("time.now"))
    for name in traced:
        assert (report[name]["calls"], report[name]["unwound"]) == (truth["request"], 0)
        assert UNKNOWN not in report.nodes(name)[0]["path"]


@pytest.mark.full
def test_gos_scheduler_gets_no_time_while_its_goroutines_run(lab, go):  # noqa: F811
    """Its functions jump into a goroutine, and would seem to be running ever after."""
    names = [f"runtime.{name}" for name in ("mstart1", "schedule", "execute", "park_m", "newstack")]
    report, _ = lab.launch(functions(*names) + EXACT, build_go(["system_stack.go"], go=go))
    assert report.data["suspended_ns"] == 0
    assert all("switches stacks" in report.skipped()[name] for name in names)
