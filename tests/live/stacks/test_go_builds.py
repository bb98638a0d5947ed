"""Go's function table is found, and gives exact counts, however the program was linked."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import EXACT, ROOT, build_go, functions, run, source_of

pytestmark = pytest.mark.full

OPTIONS = [*functions("main.order", "main.descend"), "--counter", "sum=main.weigh:arg1", *EXACT]
PLAIN, WITH_C = ["tally.go"], ["tally.go", "tally_cgo.go"]
STRIPPED = "-ldflags=-s -w"


@pytest.fixture(params=["debian", "current"])
def go(request):
    if request.param == "debian":
        return "go"
    program = ROOT / "build/conda/go-nocgo/bin/go"
    assert program.exists(), "the current Go comes from conda-forge; `make test-full` installs it"
    return program


def check_counts(report, truth, package="main"):
    for name in ("order", "descend", "weigh"):
        row = report[f"{package}.{name}"]
        assert (row["calls"], row["unwound"], row["running"]) == (truth[name], 0, 0)
        assert row["exact"]
    assert report[f"{package}.weigh"]["counters"]["sum"]["sum"] == truth["weigh_sum"]
    assert report.calls(f"{package}.order", f"{package}.weigh") == truth["weigh"]


@pytest.mark.parametrize("strip", [[], [STRIPPED]], ids=["symbols", "stripped"])
@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("sources", [PLAIN, WITH_C], ids=["plain", "cgo"])
def test_a_program(lab, go, sources, mode, strip):
    program = build_go(sources, f"-buildmode={mode}", *strip, go=go)
    check_counts(*lab.trace(lab.start(program), *OPTIONS))


@pytest.mark.parametrize("strip", [[], [STRIPPED]], ids=["symbols", "stripped"])
def test_a_shared_library_in_a_c_program(lab, go, strip):
    library = build_go(WITH_C, "-buildmode=c-shared", *strip, go=go)
    host = lab.folder / "host"
    run("gcc", "-o", host, source_of("tally_host.c"), library).check_returncode()
    check_counts(*lab.trace(lab.start(host), *OPTIONS))


def test_a_plugin(lab, go):
    """Both the program and the plugin have a table. Go names the plugin's package by a hash."""
    plugin = build_go(PLAIN, "-buildmode=plugin", go=go)
    target = lab.start(build_go(["tally_host.go"], go=go),
                       env={**os.environ, "TALLY_PLUGIN": str(plugin)})
    report, truth = lab.trace(target, *(word.replace("main.", "plugin/*.") for word in OPTIONS))
    package, = (row["name"][:-len(".order")] for row in report.operators
                if re.fullmatch(r"plugin/.*\.order", row["name"]))
    check_counts(report, truth, package)


def test_nothing_is_probed_on_a_guess_when_the_table_is_in_doubt(lab, go):
    """The runtime does not read the header's count of functions, so the program still runs."""
    program = Path(shutil.copy(build_go(WITH_C, go=go), lab.folder))
    image = bytearray(program.read_bytes())
    header = re.search(rb"[\xf0\xf1]\xff\xff\xff\0\0\x01\x08..\0{6}", image, re.DOTALL)
    image[header.start() + 8] ^= 1
    program.write_bytes(image)
    report, truth = lab.trace(lab.start(program), *functions("main.order", "triple"), *EXACT)
    assert report.skipped()["main.order"] == (
        "its stack may move, and its runtime's function table cannot be read")
    assert report["triple"]["calls"] == truth["order"]
