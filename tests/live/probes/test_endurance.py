"""A target outlasts many runs of proftop, however they end."""

import pytest

from support import EXACT, breakpoints, build, wait_until
from tiers import full


@pytest.mark.parametrize("attempts", [2, *full(100)])
def test_many_attaches_and_kills_leave_a_throwing_program_right(lab, attempts):
    target = lab.start(build("throws.cc"), "busy")
    for attempt in range(attempts):
        options = [["-f", "db::*", "-f", "*@libgcc_s", *EXACT], ["-f", "db::*"], []][attempt % 3]
        proftop = lab.attach(target.pid, "-d", "10ms", *options)
        if attempt % 2:
            proftop.kill()
        else:
            proftop.stop()
    wait_until(lambda: not any(breakpoints(target.pid, name) for name in
                               ("throws", "libgcc_s.so.1", "libc.so.6")), "the last probes to go")
    assert target.finish().splitlines()[1:] == ["wrong 0", "ran 1"]
