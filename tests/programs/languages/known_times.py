"""Spends CPU time in each way that Python can call a function, and says how much by its own clock.

Usage: known_times.py ROUNDS MILLISECONDS DEPTH: the time of the lightest function in each round,
and how deep the recursive one goes. For Python 3.8 on.
"""

import asyncio
import ctypes
import sys
import threading
import time
from typing import Any, Dict, Iterator

ROUNDS, UNIT_MS, DEPTH = map(int, sys.argv[1:])
UNIT_NS = UNIT_MS * 1_000_000
spent: Dict[str, int] = {}
libc = ctypes.CDLL(None)


def burn(name: str, units: float) -> None:
    start = now = time.thread_time_ns()
    while now - start < units * UNIT_NS:
        for _ in range(5000):
            pass
        now = time.thread_time_ns()
    spent[name] = spent.get(name, 0) + now - start


class Loader:
    def __init__(self) -> None:
        burn("__init__", 1)

    def read(self) -> None:
        burn("read", 2.5)


def produce() -> Iterator[int]:
    for number in range(3):
        burn("produce", 0.3)
        yield number


def consume() -> None:
    for _ in produce():
        burn("consume", 0.6)


async def fetch() -> None:
    for _ in range(2):
        burn("fetch", 0.6)
        await asyncio.sleep(0)


async def serve() -> None:
    await fetch()


async def gather() -> None:
    await asyncio.gather(serve(), serve())


def compare(_first: Any, _second: Any) -> int:
    burn("compare", 1)
    return 0


def sort() -> None:
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, callback)


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    else:
        burn("descend", 3)


def größe() -> None:
    burn("größe", 1)


def 計算() -> None:
    burn("計算", 2.25)


def work() -> None:
    größe()
    計算()


def rest() -> None:
    time.sleep(2 * UNIT_NS / 1e9)


def main() -> None:
    print("ready 1", flush=True)
    sys.stdin.readline()
    for _ in range(ROUNDS):
        Loader().read()
        consume()
        asyncio.run(gather())
        sort()
        descend(DEPTH)
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
        rest()
    for name, ns in spent.items():
        print(f"ns_{name} {ns}")


main()
