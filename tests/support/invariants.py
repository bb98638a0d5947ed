"""What must hold for every JSON report, whatever the target did. Every live test checks these."""

from typing import Any

Row = dict[str, Any]

# At the end of a run, a thread's last moments are taken to be like those before. The scheduler
# also learns of stolen time only at its next tick.
CPU_SLACK_NS = 10_000_000


def with_time(rows: list[Row]) -> list[Row]:
    """A split value has none if its function's calls were not timed."""
    assert all(row["kind"] == "split" and row["missing_ns"] and not row["exact"]
               for row in rows if row["total_ns"] is None)
    return [row for row in rows if row["total_ns"] is not None]


def check_rows(data: Row) -> None:
    below: dict[int, list[Row]] = {}
    for node in with_time(data["tree"]):
        below.setdefault(node["parent"], []).append(node)
    for node in with_time(data["tree"]):
        children = below.get(node["id"], [])
        assert node["total_ns"] == node["self_ns"] + sum(child["total_ns"] for child in children)
        for field in ("cpu_ns", "wait_ns", "runqueue_ns", "kernel_ns"):
            assert sum(child.get(field) or 0 for child in children) <= (node.get(field) or 0)
    for row in with_time(data["tree"] + data["operators"]):
        assert row["total_ns"] == row["cpu_ns"] + row["wait_ns"]
        assert 0 <= (row.get("runqueue_ns") or 0) <= row["wait_ns"]
        assert 0 <= (row.get("kernel_ns") or 0) <= row["cpu_ns"]
        assert sum(line["self_ns"] for line in row.get("lines", [])) <= row["self_ns"]
        assert 0 <= row["estimated_ns"] <= row["total_ns"]


def check_marks(data: Row) -> None:
    """Nothing that was observed for a part of the window may look whole."""
    elapsed = data["elapsed_ns"]
    for row in data["tree"] + data["operators"]:
        assert row["traced_ns"] <= elapsed
        if row["exact"]:
            assert (row["traced_ns"], row["estimated_ns"], row["cut"]) == (elapsed, 0, 0)
        if "max_at_least_ns" in row and row["traced_ns"] < elapsed / 2:
            assert row["max_ns"] is None


def check_lives(data: Row) -> None:
    roots = [node for node in data["tree"] if node["parent"] is None]
    rows = sum(node["total_ns"] for node in roots)
    assert rows + data["subtracted_ns"] - data["suspended_ns"] == data["life_ns"]
    for node in data["tree"]:
        if node["kind"] == "thread" and node["life_ns"] is not None:
            assert node["life_ns"] <= data["elapsed_ns"]
            # A goroutine's call has its probes' cost on the thread where it began.
            if not data["suspended_ns"]:
                assert node["total_ns"] + node["subtracted_ns"] == node["life_ns"]


def check_cpu(data: Row) -> None:
    """Probes' cost is taken from the run queue's time where the CPU's is too little for it."""
    tree = sum(node["cpu_ns"] for node in data["tree"] if node["parent"] is None)
    slack = data["cpu_ns"] / 100 + CPU_SLACK_NS
    assert tree - slack <= data["cpu_ns"] <= tree + data["subtracted_ns"] + slack
    assert sum(process["cpu_ns"] for process in data["processes"]) == data["cpu_ns"]


def check_stalls(data: Row) -> None:
    """A thread is in one incident at a time."""
    ends: dict[int, int] = {}
    for stall in sorted(data.get("stalls", []), key=lambda stall: int(stall["start_ns"])):
        assert stall["cpu_ns"] + stall["runqueue_ns"] <= stall["duration_ns"] and stall["path"]
        assert not stall["tid"] or stall["start_ns"] >= ends.get(stall["tid"], 0)
        ends[stall["tid"]] = stall["start_ns"] + stall["duration_ns"]


def check_report(data: Row) -> None:
    check_rows(data)
    check_marks(data)
    check_stalls(data)
    # Recordings of format 1 have no ledger.
    if data.get("life_ns") is not None:
        check_lives(data)
        check_cpu(data)
