"""Who held the lock. The times are checked in bench/check_locks.py."""

import pytest

from holdups import waits_in
from support import PROFTOP, Report, build, only_child, run


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--kill-child"]],
                         ids=["plain", "in a PID namespace"])
def test_a_wait_for_a_mutex_is_charged_to_its_holder(lab, prefix):
    target = lab.start(*prefix, build("locks.c"))
    report, _ = lab.trace(target, pid=only_child(target.pid) if prefix else None)
    assert any("rebuild_index" in row["holder"] for row in waits_in(report, "lookup"))
    assert not waits_in(report, "wait_for_job")


def test_the_waiters_for_another_lock_are_grouped_by_it(lab):
    report, truth = lab.trace(lab.start(build("locks.c"), "rwlock"))
    waits = waits_in(report, "lookup")
    assert waits and all(row["holder"] == [] for row in waits)
    assert all(0 <= int(row["lock"], 16) - truth["ns_rwlock_at"] < 56 for row in waits)


def test_a_thread_that_waits_for_a_lock_is_not_idle_and_a_recording_says_the_same(lab):
    recording, replayed = lab.folder / "run.db", lab.folder / "replayed.json"
    report, _ = lab.trace(lab.start(build("locks.c")), "-w", recording)
    assert run(PROFTOP, "-r", recording, "-o", replayed).returncode == 0
    assert Report(replayed).data["blockers"] == report.data["blockers"]
    text = run(PROFTOP, "-r", recording).stdout
    waiter, holder = text.split("Waits for locks\n")[1].splitlines()[:2]
    assert " 1 idle thread\n" in text
    assert "waiter: request > lookup" in waiter and "holder: main > rebuild_index" in holder
