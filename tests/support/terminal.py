"""A program on a pseudo-terminal, with an emulator that keeps its screen."""

import fcntl
import os
import pty
import re
import select
import struct
import termios
import time
from typing import Optional

import pyte

from support import PATIENCE, Lab


class Screen(pyte.Screen):  # type: ignore[misc]  # pyte has no types
    """pyte lacks the sequences that scroll by several lines, which ncurses uses when rows move."""

    def scroll_up(self, count: int = 0) -> None:
        line = self.cursor.y
        self.cursor.y = self.margins.bottom if self.margins else self.lines - 1
        for _ in range(count or 1):
            self.index()
        self.cursor.y = line

    def scroll_down(self, count: int = 0) -> None:
        line = self.cursor.y
        self.cursor.y = self.margins.top if self.margins else 0
        for _ in range(count or 1):
            self.reverse_index()
        self.cursor.y = line


class Stream(pyte.ByteStream):  # type: ignore[misc]  # pyte has no types
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}


class Terminal:
    def __init__(self, lab: Lab, *command: object, env: Optional[dict[str, str]] = None) -> None:
        self.fd, self.inner = pty.openpty()
        lab.cleanups += [self.hang_up, lambda: os.close(self.inner)]
        self.screen = Screen(80, 24)
        self.stream = Stream(self.screen)
        self.raw = b""
        self.resize(80, 24)
        self.first_modes = termios.tcgetattr(self.inner)
        # The emulator lacks some of xterm's sequences, and screen's description uses fewer.
        environment = {**os.environ, "TERM": "screen-256color", "LC_ALL": "C.UTF-8", **(env or {})}
        self.child = lab.spawn("setsid", "--ctty", *command, stdin=self.inner, stdout=self.inner,
                               stderr=self.inner, env=environment)
        self.pid = self.child.pid

    def hang_up(self) -> None:
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1

    def resize(self, columns: int, rows: int) -> None:
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))[0]:
            data = os.read(self.fd, 65536)
            self.raw += data
            self.stream.feed(data)

    def text(self) -> str:
        return "\n".join(self.screen.display)

    def wait_for(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE / 4
        while not (found := re.search(pattern, self.text(), re.MULTILINE)):
            assert time.monotonic() < deadline, f"no '{pattern}' on the screen:\n{self.text()}"
            self.watch(0.02)
        return found

    def type(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def wait_for_exit(self) -> int:
        deadline = time.monotonic() + PATIENCE
        while self.child.process.poll() is None:
            assert time.monotonic() < deadline, self.text()
            self.watch(0.005)
        self.watch(0)
        return self.child.process.returncode

    def quit(self) -> int:
        self.type("q")
        return self.wait_for_exit()

    def is_restored(self) -> bool:
        left_screen = self.raw.rfind(b"\033[?1049l") > self.raw.rfind(b"\033[?1049h") >= 0
        return (left_screen and not self.screen.cursor.hidden and
                termios.tcgetattr(self.inner) == self.first_modes)
