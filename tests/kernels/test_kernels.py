"""Judges what tests/kernels/init did under each kernel. Emulation makes times meaningless."""

import base64
import io
import os
import tarfile
from pathlib import Path

import pytest

from support import Report, truth_of, without_times
from test_kernel_faults import WARNING, check_preemption, check_registers_only
from test_measuring import check_shape


@pytest.fixture(scope="module", params=os.environ["KERNELS"].split())
def results(request, tmp_path_factory):
    source = Path(os.environ["KERNEL_RESULTS"]) / request.param
    print((source / "console").read_text(errors="replace"))
    folder = tmp_path_factory.mktemp("results")
    packed = base64.b64decode((source / "results").read_bytes())
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    assert (folder / "release").read_text().startswith(f"{request.param}.")
    return folder


def unharmed(results, program):
    traced, plain = ((results / f"{program}.{way}").read_text() for way in ("traced", "plain"))
    messages = (results / f"{program}.messages").read_text()
    assert without_times(traced) == without_times(plain), messages
    return Report(results / f"{program}.json", messages), truth_of(traced)


def test_the_kernel_is_unharmed(results):
    log = (results / "kernel.log").read_text()
    assert "Linux version" in log
    assert "Oops" not in log and "BUG:" not in log


def test_each_kernel_uses_its_kind_of_link(results):
    has_multi = not (results / "release").read_text().startswith("6.1.")
    assert ("uprobe_multi" in (results / "links").read_text()) == has_multi


def test_counts_and_paths_on_two_threads(results):
    check_shape(unharmed(results, "shape")[0])


def test_exceptions(results):
    report, _ = unharmed(results, "throws")
    assert (report["db::thrower"]["calls"], report["db::thrower"]["unwound"]) == (200, 100)
    assert report.calls("db::catcher", "db::after") == 50


def test_avx_and_other_odd_entries(results):
    report, truth = unharmed(results, "odd_code")
    assert truth["avx"]
    assert [report[f"odd_{name}"]["calls"] for name in ("avx", "vzeroupper", "lock")] == [20] * 3


def test_only_the_newest_kernel_is_preemptible(results):
    is_newest = (results / "release").read_text().startswith("6.18.")
    assert ("Preempt: full" in (results / "kernel.log").read_text()) == is_newest


@pytest.mark.parametrize("perf_uprobes", [0, 1])
def test_probes_that_preempt_each_other(results, perf_uprobes):
    check_preemption(*unharmed(results, f"preemption-{perf_uprobes}"))


def test_samples_lack_stacks_only_on_request(results):
    assert WARNING not in (results / "shape.messages").read_text()
    check_registers_only(unharmed(results, "careful")[0])


def test_parking(results):
    assert (results / "flood-5.during").read_text() == "probed 0\n"
    assert Report(results / "flood-5.json")["tiny"]["state"] == "parked"


def test_a_kill_detaches(results):
    assert (results / "flood-off.during").read_text() == "probed 1\n"
    assert (results / "flood-off.after").read_text() == "probed 0\n"
    assert (results / "flood.status").read_text() == "0\n"


def test_the_automatic_choice(results):
    report = Report(results / "demo.json", (results / "demo.messages").read_text())
    assert report.nodes("worker", "handle_request", "render_thumbnail")
    assert any(row["calls"] for row in report.operators)
