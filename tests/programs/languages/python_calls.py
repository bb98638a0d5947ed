"""Usage: python_calls.py ROUNDS [KIND...]

Makes calls of every kind that confuses a code object's reference count. It starts at a line on its
input, and in the end prints each function's calls, and its latencies by its own clock.
"""

import asyncio
import collections
import functools
import logging
import os
import random
import sys
import threading
import traceback
from time import perf_counter_ns as now

LENGTHS = collections.defaultdict(list)  # of the calls that returned
RAISED = collections.Counter()
KEPT = collections.deque(maxlen=50)
LOG = logging.getLogger("calls")
LOG.propagate = False
LOG.addHandler(logging.NullHandler())
DICE = random.Random(1)


def spin(microseconds=150):
    """One call in twenty is a tail."""
    end = now() + microseconds * (4000 if DICE.random() < 0.05 else 1000)
    while now() < end:
        pass


def plain():
    start = now()
    spin()
    LENGTHS["plain"].append(now() - start)


def tiny(number):
    return number + 1


def raises(number):
    start = now()
    spin()
    if number % 7 == 0:
        RAISED["raises"] += 1
        raise ValueError(number)
    LENGTHS["raises"].append(now() - start)


def stores(number):
    start = now()
    spin()
    if number % 3 == 0:
        RAISED["stores"] += 1
        raise KeyError(number)
    LENGTHS["stores"].append(now() - start)


def logs():
    start = now()
    spin()
    LOG.warning("its caller is looked up")
    traceback.extract_stack(limit=1)
    assert logs.__code__.co_name
    LENGTHS["logs"].append(now() - start)


def recurses(depth):
    start = now()
    spin(100)
    if depth:
        recurses(depth - 1)
    LENGTHS["recurses"].append(now() - start)


def decorate(function):
    @functools.wraps(function)
    def wrapper():
        start = now()
        function()
        LENGTHS["wrapper"].append(now() - start)
    return wrapper


@decorate
def decorated():
    start = now()
    spin()
    LENGTHS["decorated"].append(now() - start)


class Thing:
    def __init__(self):
        start = now()
        spin()
        LENGTHS["__init__"].append(now() - start)

    @property
    def size(self):
        start = now()
        spin()
        LENGTHS["size"].append(now() - start)


def produces():
    start = now()
    for number in range(3):
        spin(50)
        yield number
    LENGTHS["produces"].append(now() - start)


def loops():
    while True:
        yield spin(50)


async def awaited():
    start = now()
    await asyncio.sleep(0)
    spin()
    LENGTHS["awaited"].append(now() - start)


async def gathered(number):
    start = now()
    for _ in range(number + 1):
        await asyncio.sleep(0)
    spin()
    LENGTHS["gathered"].append(now() - start)


async def tasked(number):
    start = now()
    await asyncio.sleep(0)
    spin()
    if number % 2:
        LENGTHS["tasked"].append(now() - start)
        return number
    LENGTHS["tasked"].append(now() - start)


async def cancelled():
    RAISED["cancelled"] += 1
    await asyncio.sleep(60)


def threaded():
    start = now()
    spin()
    LENGTHS["threaded"].append(now() - start)


def switches(other):
    start = now()
    spin()
    other.switch()
    LENGTHS["switches"].append(now() - start)


def run_plain(number):
    plain()
    for _ in range(2):
        LENGTHS["tiny"].append(tiny(0))


def run_errors(number):
    try:
        raises(number)
    except ValueError:
        pass
    try:
        stores(number)
    except KeyError as error:
        KEPT.append(error)
        spin(500)
    logs()


def run_wrappers(number):
    recurses(2)
    decorated()
    return Thing().size


def run_closures(number):
    def closure():
        start = now()
        spin()
        LENGTHS["closure"].append(now() - start + 0 * number)

    def unused():
        return number

    closure()
    sorted([2, 1], key=lambda _: LENGTHS["<lambda>"].append(-now() + (spin() or now())) or 0)
    return unused


def run_generators(number):
    generator = produces()
    sum(generator)
    produces().close()
    KEPT.append(generator)
    RAISED["loops"] += 1
    for _ in zip(range(2), loops()):
        pass


async def serve(number):
    await awaited()
    await asyncio.gather(*map(gathered, range(3)))
    doomed, task = asyncio.ensure_future(cancelled()), asyncio.ensure_future(tasked(number))
    KEPT.append(task)
    await task
    doomed.cancel()
    await asyncio.sleep(0)


def run_coroutines(number, loop=asyncio.new_event_loop()):
    loop.run_until_complete(serve(number))


async def naps():
    await asyncio.sleep(0.02)


async def sleeps():
    await naps()


def run_sleeping(number, loop=asyncio.new_event_loop()):
    loop.run_until_complete(sleeps())


def run_threads(number):
    thread = threading.Thread(target=threaded)
    thread.start()
    thread.join()


def run_greenlets(number):
    from greenlet import getcurrent, greenlet
    pair = [greenlet(switches), greenlet(switches)]
    for _ in range(2):
        for each in pair:
            each.switch(getcurrent())


def run_forks(number):
    if not (child := os.fork()):
        plain()
        os._exit(0)
    os.waitpid(child, 0)
    plain()


def run_items(number):
    plain()
    for _ in range(10):
        decorated()


def main():
    names = sys.argv[2:] or "plain errors wrappers closures generators coroutines threads".split()
    kinds = [globals()[f"run_{name}"] for name in names]
    if "greenlets" in names:
        __import__("greenlet")
    print("ready 1", flush=True)
    sys.stdin.readline()
    began = now()
    for number in range(int(sys.argv[1])):
        for kind in kinds:
            kind(number)
    print("ns_all", now() - began)
    for name in sorted({*LENGTHS, *RAISED}):
        lengths = sorted(LENGTHS[name])
        print(f"calls_{name}", len(lengths) + RAISED[name])
        print(f"raised_{name}", RAISED[name])
        for percent in (50, 99) if lengths else ():
            print(f"ns_p{percent}_{name}", lengths[-(-len(lengths) * percent // 100) - 1])


main()
