"""For targets whose threads are held in known waits, so that every sample of them is known too."""

from collections import Counter
from pathlib import Path

from support import Attached, wait_until

# By their numbers on x86-64. A C library starts a child with any of the last three.
SYSTEM_CALLS = {"0": "read", "61": "wait", "202": "futex", "56": "spawn", "58": "spawn",
                "435": "spawn"}
# A scan follows each wake of proftop's reader, or the next. The rest is to spare.
WAKES_FOR_A_SCAN = 20


def waits_of(pid: int) -> Counter[str]:
    """How many threads are blocked in each kind of system call."""
    numbers = ((task / "syscall").read_text().split()[0]
               for task in Path(f"/proc/{pid}/task").iterdir())
    return Counter(SYSTEM_CALLS.get(number, "other") for number in numbers)


def wait_until_held(pid: int, **waits: int) -> None:
    wait_until(lambda: waits_of(pid) == Counter(waits), f"the threads to wait in {waits}")


def wait_for_scan(proftop: Attached) -> None:
    wakes = proftop.count_wakes()
    wait_until(lambda: proftop.count_wakes() > wakes + WAKES_FOR_A_SCAN, "a scan")
