"""The times of threads that never run while they are profiled."""

from test_processes import start_sleepers


def test_threads_that_were_asleep_at_the_attach_wait_for_80_percent_of_a_short_run(lab):
    report = lab.attach(start_sleepers(lab, 5).pid, "-T", "0.3", "-H").report()
    waits = [node["wait_ns"] for node in report.nodes("sleep_for_ever", "pause")]
    assert len(waits) == 5 and min(waits) > 0.8 * report.data["elapsed_ns"]
