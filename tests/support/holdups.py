"""Reading the stalls and the waits for locks in a report."""

from support import Report, Row

STALL_KINDS = ["computes", "sleeps", "sleeps_in_pieces", "locks", "reads"]  # in stalls.c


def in_calls(report: Report) -> list[Row]:
    """A busy machine adds true stalls in the run queue to any test."""
    return [stall for stall in report.data["stalls"]
            if 2 * stall["runqueue_ns"] < stall["duration_ns"] or not stall["estimated"]]


def stall_in(report: Report, function: str) -> Row:
    """The one stall there. A wait for a CPU that began just before it is an incident of its own."""
    found: list[Row] = [stall for stall in report.data["stalls"] if function in stall["path"]]
    assert len(found) == 1, (function, report.data["stalls"])
    return found[0]


def blocked(stall: Row) -> int:
    return int(stall["duration_ns"] - stall["cpu_ns"] - stall["runqueue_ns"])


def waits_in(report: Report, function: str) -> list[Row]:
    return [row for row in report.data["blockers"] if function in row["waiter"]]
