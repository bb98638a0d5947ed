"""The comparisons that the live tests make of made-up runs, here with the noise of real ones."""

import signal

import pytest

from exports import count_intervals, start_recording, wait_for_intervals
from support import Lab, build
from test_comparing import (  # noqa: F401  # pytest runs these here too, with the runs below
    TRACED, check_lookup_has_doubled, test_a_differential_flame_graph,
    test_a_saturated_servers_slower_function_is_first,
    test_idle_threads_do_not_wait_longer_per_request, test_the_screen_compares_per_unit,
    test_two_runs_of_one_build_have_no_change)

OPTIONS = [*TRACED, "-d", "100ms"]


@pytest.fixture(scope="module")
def runs(obstacle, tmp_path_factory):
    lab, paths = Lab(tmp_path_factory.mktemp("runs")), {}
    for name, program in (("before", build("service.c")), ("again", build("service.c")),
                          ("after", build("service.c", "-DRENDER_US=390", name="service-2"))):
        try:
            # Long enough to outweigh the CPU time that a hypervisor's pause moves between calls.
            proftop, paths[name] = start_recording(lab, lab.start(program).pid, *OPTIONS, "-T", 4.5)
            proftop.report()
        finally:
            lab.close()
    return paths


def test_a_step_that_doubles_within_a_run_is_first_and_within_10_points(lab):
    target = lab.start(build("service.c"))
    proftop, recording = start_recording(lab, target.pid, *OPTIONS)
    wait_for_intervals(recording, 8)
    first = count_intervals(recording)
    target.process.send_signal(signal.SIGUSR1)
    second = count_intervals(recording) + 2
    wait_for_intervals(recording, 10)
    proftop.stop()
    check_lookup_has_doubled(recording, first, second)
