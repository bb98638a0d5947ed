"""Usage: python_cases.py CASE [ARGUMENT...]. Each says that it is ready, and waits for a line."""

import ctypes
import multiprocessing
import os
import sys
import threading
import time
from typing import Any, Callable, Dict

CALLS = 20


def pause() -> None:
    print("ready 1", flush=True)
    sys.stdin.readline()


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


def tiny() -> None:
    pass


def compare(_first: Any, _second: Any) -> int:
    """Many of its samples fall where a call has only half begun."""
    os.getppid()
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        for _ in range(500):
            tiny()
    return 0


def sort() -> None:
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def ask() -> None:
    os.getppid()


def callbacks(count: str = str(CALLS)) -> None:
    pause()
    for _ in range(int(count)):
        sort()
        ask()


def hog(done: threading.Event) -> None:
    while not done.is_set():
        for _ in range(5000):
            pass


def respond(count: int) -> None:
    """Each short sleep is followed by a long wait for the GIL."""
    for _ in range(count):
        time.sleep(0.001)


def compete(count: str) -> None:
    done = threading.Event()
    sys.setswitchinterval(0.02)
    pause()
    threading.Thread(target=hog, args=(done,)).start()
    start = time.monotonic_ns()
    respond(int(count))
    print("ns_respond", time.monotonic_ns() - start)
    done.set()


def churn() -> None:
    """The names are of one length, so each function takes the addresses of the one before."""
    addresses = set()
    pause()
    for number in range(1000, 3000):
        made: Dict[str, Any] = {"os": os}
        exec(compile(f"def f{number}(): os.getppid()", f"<{number}>", "exec"), made)
        addresses.add(id(made[f"f{number}"].__code__))
        made[f"f{number}"]()
        made.clear()
    print("addresses", len(addresses))


def named(name: str) -> Callable[[], None]:
    made: Dict[str, Any] = {"os": os}
    exec(compile("def f(): os.getppid()", name, "exec"), made)
    names: Dict[str, Any] = {"co_name": name}
    if hasattr(made["f"].__code__, "co_qualname"):
        names["co_qualname"] = name
    made["f"].__code__ = made["f"].__code__.replace(**names)
    return made["f"]  # type: ignore[no-any-return]


def odd_names() -> None:
    class Text(str):
        pass

    pause()
    for name in ("\x1b[2J;\n<b>", "x" * 100_000 + "end", "\U0001f40d", "lone\udc80", Text("sub")):
        named(name)()


def word_at(address: int) -> ctypes.c_uint64:
    return ctypes.c_uint64.from_address(address)


def damaged(harm: str) -> None:
    """For Python 3.9, whose frames are the objects that it hands out."""
    frame = sys._getframe()
    back, length = word_at(id(frame) + 24), word_at(id(frame.f_code.co_name) + 16)
    word, value = {"cycle": (back, id(frame)), "wild": (back, 8), "length": (length, 1 << 60)}[harm]
    word.value = value
    os.getppid()
    end = time.monotonic() + 0.1
    while time.monotonic() < end:
        pass
    os._exit(0)


def damage(harm: str) -> None:
    pause()
    damaged(harm)


def zig(depth: int) -> None:
    if depth:
        zag(depth - 1)
    else:
        os.getppid()


def zag(depth: int) -> None:
    zig(depth - 1)


def deep(depth: str) -> None:
    pause()
    zig(int(depth))


def first_job(seconds: float) -> None:
    spin(seconds)


def second_job(seconds: float) -> None:
    spin(seconds)


def idle_job(seconds: float) -> None:
    time.sleep(2 * seconds)


def workers(method: str, seconds: str) -> None:
    context: Any = multiprocessing.get_context(method)
    pause()
    children = [context.Process(target=job, args=(float(seconds),))
                for job in (first_job, second_job, idle_job)]
    for child in children:
        child.start()
    for child in children:
        child.join()


def brief_task() -> None:
    os.getppid()


def brief_threads() -> None:
    """Each thread has the stack, and so the ID, of the one before."""
    pause()
    for _ in range(CALLS):
        thread = threading.Thread(target=brief_task)
        thread.start()
        thread.join()


def multiply() -> None:
    import numpy

    class Model:
        weights = numpy.ones((64, 64), "f")

        def forward(self) -> None:
            self.weights @ (self.weights + 1)

        def backward(self) -> None:
            self.forward()
            self.weights @ (self.weights + 2)

    pause()
    for _ in range(CALLS):
        Model().forward()
        Model().backward()


def layers() -> None:
    import torch

    linear, weights = torch.nn.Linear(64, 64), torch.ones(64, 64)

    def attend() -> None:
        weights @ weights

    def feed_forward() -> None:
        linear(linear(weights))

    torch.set_num_threads(1)
    linear(weights)
    pause()
    for _ in range(CALLS):
        attend()
        feed_forward()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
