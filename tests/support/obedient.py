"""Giving orders to tests/programs/obedient.c."""

from support import Child, breakpoints, wait_until


def order(target: Child, line: str) -> int:
    """Returns the PID of the process that takes the next order."""
    assert target.process.stdin
    target.process.stdin.write(f"{line}\n".encode())
    return int(target.expect("ready").split()[1])


def wait_for_probes(pid: int, program: str = "obedient") -> None:
    wait_until(lambda: breakpoints(pid, program), f"probes in {program}")
