"""With the other tests that are marked `threads`, this gives work to each of proftop's threads."""

import re
import shutil
import urllib.request

import pytest

from exports import start_recording, wait_until_counting
from support import EXACT, PATIENCE, breakpoints, build, wait_until
from test_recording import count_intervals, export

pytestmark = [pytest.mark.threads, pytest.mark.full]


def test_an_automatic_run_that_is_recorded_and_scraped(lab):
    """Whatever the governor chooses for the demo, it has hot and cheap functions to try."""
    recording = lab.folder / "run.db"
    proftop = lab.attach(lab.start(build("demo.c")).pid, "-d", "100ms", "-w", recording,
                         "--listen", 0)
    url = re.search(r"serving (http://127\.0\.0\.1:\d+/)", proftop.heard)[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for intervals in range(10, 50, 10):
        wait_until(lambda: count_intervals(recording) >= intervals, "intervals")
        with direct.open(f"{url}metrics", timeout=PATIENCE) as response:
            assert b"proftop_" in response.read()
    assert proftop.stop().nodes("worker", "handle_request")
    assert export(recording, lab.folder / "again.json").read_text() == proftop.path.read_text()


def test_a_library_that_comes_and_goes_gets_probes_each_time(lab):
    library = shutil.copy(build("library.c", "-shared", "-fPIC"), lab.folder / "libplugin.so")
    target = lab.start(build("lifecycle.c"), "dlopen", library)
    proftop, recording = start_recording(lab, target.pid, "-f", "twin", *EXACT)
    for _ in range(2):
        target.go()
        target.expect("ready")
        wait_until(lambda: breakpoints(target.pid, library.name), "the library's probes")
        wait_until_counting(recording, "twin")
        target.go()
        assert target.expect("sum") == "sum 55\n"
        target.expect("ready")
    target.finish()
    assert proftop.report().all("twin")
