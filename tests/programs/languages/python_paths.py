"""
Usage: python_paths.py CASE. In each, Python's frames and the native stack are tied in an unusual
way, and getppid is called CALLS times by one path. It waits for a line before and after that.
"""

import asyncio
import ctypes
import importlib
import itertools
import mmap
import os
import sys

CALLS = 20
INNER = f"import os\ndef inner(): os.getppid()\nfor _ in range({CALLS}): inner()"


def pause() -> None:
    print("ready 1", flush=True)
    sys.stdin.readline()


def ask() -> None:
    os.getppid()


def plain() -> None:
    pause()
    for _ in range(CALLS):
        ask()


def hot() -> None:
    """This one never ends. A JIT has compiled it by the time that it says it is ready."""
    for turn in itertools.count():
        if turn == 10_000_000:
            print("ready 1", flush=True)
        if turn % 1000 < 20:
            ask()


def green() -> None:
    greenlet = importlib.import_module("greenlet").greenlet
    home = greenlet.getcurrent()

    def task() -> None:
        while True:
            ask()
            home.switch()

    tasks = [greenlet(task), greenlet(task)]
    pause()
    for turn in range(CALLS):
        tasks[turn % 2].switch()


def nested() -> None:
    interpreters = importlib.import_module(
        "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    other = interpreters.create()
    pause()
    interpreters.run_string(other, INNER)
    interpreters.destroy(other)


async def sleeper() -> None:
    try:
        await asyncio.sleep(1000)
    except asyncio.CancelledError:
        ask()


async def middle() -> None:
    await sleeper()


async def outer() -> None:
    await middle()


async def cancel_all() -> None:
    for _ in range(CALLS):
        task = asyncio.ensure_future(outer())
        await asyncio.sleep(0)
        task.cancel()
        await task


def cancelled() -> None:
    pause()
    asyncio.run(cancel_all())


def generated() -> mmap.mmap:
    """As a kernel of numba's does, the code has no tables, no frame pointer and no file."""
    getppid = ctypes.cast(ctypes.CDLL(None).getppid, ctypes.c_void_p).value or 0
    memory = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE,
                       prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    # sub $24, %rsp; movabs $getppid, %rax; call *%rax; add $24, %rsp; ret
    memory.write(b"\x48\x83\xec\x18\x48\xb8" + getppid.to_bytes(8, "little") +
                 b"\xff\xd0\x48\x83\xc4\x18\xc3")
    kernel = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(memory)))
    pause()
    for _ in range(CALLS):
        kernel()
    return memory


KEPT = globals()[sys.argv[1]]()
pause()
