"""Debuggers with a breakpoint on flood.c's function, and the process that may outlast proftop."""

import os
import re
import select
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from support import EXACT, PATIENCE, Child, Lab, run, wait_until

TINY = ["-f", "tiny", *EXACT]
GDB = ["gdb", "-nx", "-q", "-iex", "set debuginfod enabled off", "-iex", "set confirm off"]


class Gdb:
    """It is stopped at its second breakpoint, because a probe can swallow the one in tiny()."""

    def __init__(self, lab: Lab, pid: int) -> None:
        self.child = lab.spawn(*GDB, "-p", pid, "-ex", "set breakpoint always-inserted on",
                               "-ex", "break tiny", "-ex", "break doze", "-ex", "continue",
                               "-ex", "echo stopped\\n", stderr=subprocess.STDOUT)
        self.child.expect("stopped")
        assert re.search("Breakpoint [12], ", self.child.heard), self.child.heard

    def resume(self) -> str:
        """Goes on to the next breakpoint, and returns all that gdb has said."""
        assert self.child.process.stdin
        self.child.process.stdin.write(b"continue\necho \\nstopped\\n\n")
        self.child.expect("stopped")
        return self.child.heard

    def stop(self) -> None:
        assert "detached" in self.child.finish()


class Ltrace:
    """Once it has reported a call, it has all of its breakpoints in."""

    def __init__(self, lab: Lab, pid: int) -> None:
        log = lab.report_path().with_suffix(".ltrace")
        log.touch()
        self.child = lab.spawn("ltrace", "-f", "-L", "-x", "tiny+doze", "-o", log, "-p", pid)
        wait_until(lambda: "doze" in log.read_text(), "ltrace")

    def stop(self) -> None:
        self.child.process.send_signal(signal.SIGINT)
        self.child.finish()


def is_probed(flood: Child) -> bool:
    flood.go()
    return flood.expect("probed") == "probed 1\n"


@contextmanager
def frozen(proftop: Child) -> Iterator[None]:
    """As on a machine so crowded that proftop gets no CPU."""
    proftop.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: all(task.joinpath("stat").read_text().rsplit(") ")[-1][0] == "T"
                           for task in Path(f"/proc/{proftop.pid}/task").iterdir()), "the stop")
    try:
        yield
    finally:
        proftop.process.send_signal(signal.SIGCONT)


class Keeper:
    """The process that proftop's last message names."""

    def __init__(self, lab: Lab, messages: str) -> None:
        found = re.search(r"proftop-keeper \((\d+)\) stays", messages)
        assert found, messages
        self.pid = int(found[1])
        self.handle = os.pidfd_open(self.pid)
        lab.cleanups.append(lambda: os.close(self.handle))

    def watches(self) -> list[int]:
        descriptors = run("sh", "-c", f"cat /proc/{self.pid}/fdinfo/*").stdout
        return [int(pid) for pid in re.findall(r"^Pid:\s*(\d+)", descriptors, re.MULTILINE)]

    def has_ended(self, patience: float = 0) -> bool:
        return bool(select.select([self.handle], [], [], patience)[0])

    def wait(self) -> None:
        assert self.has_ended(PATIENCE)
