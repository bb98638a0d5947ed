"""Counts, bounds and percentiles on real servers, against a clock that is preloaded into them."""

import bisect
import itertools
import os
import tempfile
import time
from array import array
from contextlib import closing
from typing import Iterator

from busy_rows import SERVERS, Server
from deceivers import Scores
from support import Lab, build
from verdicts import Line

SECONDS = 20
# As in tests/programs/library_clock.c.
FUNCTIONS = ("epoll_wait", "read", "write", "recv", "send", "writev", "accept4", "close")
BARS = 100_000
BAR_NS = 100
# The servers' own functions that call one of those once in each of their calls.
CALLERS = {
    "epoll_wait": ("beforeSleep", "handleClientsWithPendingWrites",
                   "ngx_process_events_and_timers"),
    "read": ("readQueryFromClient",),
    "write": ("writeToClient",),
    "send": ("secure_write",),
    "writev": ("ngx_http_process_request", "ngx_http_send_response"),
}


def find_truth(before: bytes, after: bytes) -> dict[str, int]:
    """Has the form of what the deceivers say of themselves."""
    bars = [now - then for then, now in zip(array("q", before), array("q", after))]
    truth = {}
    for i, name in enumerate(FUNCTIONS):
        up_to = list(itertools.accumulate(bars[i * BARS:(i + 1) * BARS]))
        truth.update(dict.fromkeys((name, *CALLERS.get(name, ())), up_to[-1]))
        for percent in (50, 99):
            bar = bisect.bisect_left(up_to, up_to[-1] * percent / 100)
            truth[f"ns_p{percent}_{name}"] = bar * BAR_NS + BAR_NS // 2 if bar < BARS - 1 else 0
    return truth


def score_server(lab: Lab, server: Server, scores: Scores) -> str:
    with tempfile.NamedTemporaryFile(buffering=0) as histograms, \
            open(build("library_clock.c", "-shared", "-fPIC"), "rb") as built, \
            tempfile.NamedTemporaryFile(buffering=0, suffix=".so") as library:
        # PostgreSQL runs as nobody.
        library.write(built.read())
        histograms.truncate(len(FUNCTIONS) * BARS * 8)
        os.chmod(library.name, 0o755)
        os.chmod(histograms.name, 0o666)
        pid = server.start(lab, {**os.environ, "LD_PRELOAD": library.name,
                                 "LIBRARY_CLOCK": histograms.name})
        proftop = lab.attach(pid, "--children")
        before, start = histograms.read(), time.monotonic_ns()
        time.sleep(SECONDS)
        histograms.seek(0)
        after, elapsed_ns = histograms.read(), time.monotonic_ns() - start
        report = proftop.stop()
    truth = find_truth(before, after)
    for name in (name for name in truth if not name.startswith("ns_")):
        truth[name] = truth[name] * report.data["elapsed_ns"] // elapsed_ns
    # A wrapper has its function's name, and calls that are all but as long.
    return ", ".join(scores.add(row, truth) for row in report.operators
                     if truth.get(row["name"]) and row["method"] == "bursts")


def server_truth(lab: Lab, rounds: int) -> Iterator[Line]:
    """Each figure is shown as its ratio to the truth."""
    scores = Scores()
    for label in [*SERVERS] * rounds:
        folder = lab.report_path().with_suffix("")
        folder.mkdir()
        with closing(Lab(folder)) as own:
            yield f"{label}: {score_server(own, SERVERS[label], scores)}"
    yield from scores.judge()


MEASURES = [server_truth]
