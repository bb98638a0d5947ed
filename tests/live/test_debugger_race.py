"""A debugger that comes while the probes are on.

They must be off before it sets its breakpoint, some 15 ms later. That is a race, so these tests
cannot share the machine.
"""

import pytest

from support import PROFTOP, build
from terminal import Terminal
from test_other_tools import TINY, Debugger, check_order


@pytest.mark.parametrize("order", ["+proftop +gdb -gdb -proftop", "+proftop +gdb -proftop -gdb"])
def test_a_target_survives_gdb(lab, order):
    check_order(lab, order)


def test_the_screen_says_why_the_probes_are_off(lab):
    target = lab.start(build("flood.c", "-static"), "slow")
    terminal = Terminal(lab, PROFTOP, "-p", target.pid, *TINY)
    terminal.wait_for("traced 1")
    gdb = Debugger(lab, target.pid)
    terminal.wait_for(r"a debugger is attached \(gdb")
    terminal.wait_for("traced 0")
    gdb.stop()
    terminal.wait_for("traced 1")
    assert terminal.quit() == 0
