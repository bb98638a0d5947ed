"""
Keeps the processes that a test or a measure starts from outliving it.

They may change their user, session or title, be stopped, or lose their parent, so no process group
or parent's death signal reaches them all. But they all inherit namespaces. So the owner of a family
moves into a new UTS namespace, which changes nothing else, and a warden outside kills whatever is
in that namespace once the owner is gone. This file is also the warden's program.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

CLONE_NEWUTS = 0x04000000
OWN_NAMESPACE = "/proc/thread-self/ns/uts"
# Above the real-time priorities that the benchmark uses, so that no twin keeps the warden waiting.
WARDEN_PRIORITY = 10
SWEEP_SECONDS = 0.01  # for those that were killed to exit
OVERDUE_SECONDS = 1  # between sweeps, while an owner carries on past its time limit


def call_libc(name: str, *arguments: int) -> None:
    """Python has os.unshare and os.setns only from 3.12."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


class Family:
    """All that this thread starts before close(), and all that those start. Families can nest."""

    def __init__(self) -> None:
        self.outer = os.open(OWN_NAMESPACE, os.O_RDONLY)
        self.warden = subprocess.Popen([sys.executable, "-IS", __file__], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        assert self.warden.stdout
        try:
            call_libc("unshare", CLONE_NEWUTS)
        except OSError:
            self.warden.communicate()
            os.close(self.outer)
            raise
        self.tell(os.getpid(), os.stat(OWN_NAMESPACE).st_ino)
        if not self.warden.stdout.readline():
            raise OSError("the warden did not start")

    def tell(self, *numbers: float) -> None:
        assert self.warden.stdin
        self.warden.stdin.write(" ".join(map(str, numbers)).encode() + b"\n")

    def limit(self, seconds: float) -> None:
        """Has all but the owner killed in so many seconds, unless this is called again by then."""
        self.tell(seconds)

    def close(self) -> None:
        """Returns once they are all dead."""
        call_libc("setns", self.outer, CLONE_NEWUTS)
        os.close(self.outer)
        self.warden.communicate()


def kill_if_member(pid: int, namespace: os.stat_result) -> bool:
    """The pidfd keeps the signal from a process that reuses the PID."""
    with suppress(OSError), open(os.pidfd_open(pid), "rb") as pidfd:
        # Any thread will do, because the first can exit before the others.
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError):
                if os.path.samestat((task / "ns/uts").stat(), namespace):
                    # The warden of an inner family has that family to end first.
                    is_warden = f"-IS\0{__file__}\0".encode() in (task / "cmdline").read_bytes()
                    signal.pidfd_send_signal(pidfd.fileno(),
                                             signal.SIGTERM if is_warden else signal.SIGKILL)
                    return True
    return False


def kill_all(namespace: os.stat_result, spared: Optional[int]) -> None:
    while sum(kill_if_member(int(name), namespace) for name in os.listdir("/proc")
              if name.isdigit() and int(name) != spared):
        time.sleep(SWEEP_SECONDS)


def watch() -> None:
    """Reads the owner's PID and namespace, and then time limits, until the owner ends."""
    orders = open(0, "rb", buffering=0)
    terminated, on_signal = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(on_signal, warn_on_full_buffer=False)
    signal.signal(signal.SIGTERM, lambda *_: None)
    with suppress(PermissionError):  # then no member can have such a priority either
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(WARDEN_PRIORITY))
    if not (line := orders.readline()):
        return
    owner, inode = map(int, line.split())
    # It stays open, so that no later namespace gets its number.
    namespace = os.fstat(os.open(f"/proc/{owner}/ns/uts", os.O_RDONLY))
    if namespace.st_ino != inode or inode == os.stat(OWN_NAMESPACE).st_ino:
        sys.exit("a family needs its owner's main thread, and the /proc of its PID namespace")
    # An owner that closes its family may still have other threads in it.
    spared: Optional[int] = owner
    try:
        os.write(1, b"watching\n")
        seconds: Optional[float] = None
        while True:
            ready, _, _ = select.select([orders, terminated], [], [], seconds)
            if terminated in ready:
                spared = None
                break
            if not ready:
                kill_all(namespace, spared)
                seconds = OVERDUE_SECONDS
            elif line := orders.readline():
                seconds = float(line)
            else:
                break
    finally:
        kill_all(namespace, spared)


if __name__ == "__main__":
    watch()
