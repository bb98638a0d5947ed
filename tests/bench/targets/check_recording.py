"""Whether intervals keep coming, and whether a trace's times are the report's."""

import select

from pytest import approx

from exports import replay
from test_recording import lock_memory_map, trace_live


def test_a_target_that_keeps_its_memory_map_locked_holds_up_no_interval(lab):
    target, proftop = lock_memory_map(lab)
    assert not select.select([target.stream], [], [], 0)[0], "they came only after the lock"
    target.finish()
    assert proftop.report()["holder"]["runqueue_ns"] > 0


def test_a_traces_calls_add_up_to_within_1_percent_of_their_row(lab):
    recording, calls = trace_live(lab)
    assert sum(call["args"]["net_ns"] for call in calls if call["name"] == "leaf") == approx(
        replay(recording)["leaf"]["total_ns"], rel=0.01)
