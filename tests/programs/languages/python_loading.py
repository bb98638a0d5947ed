"""Carries out each line of its input as a statement, and answers with "done"."""

import sys


def load(name):
    """Its code is freed as soon as the function is."""
    scope = {}
    exec(compile(f"def {name}(): pass", "loaded.py", "exec"), scope)
    return scope.pop(name)


def call(function, times):
    for _ in range(times):
        function()


def main():
    scope = {"load": load, "call": call}
    print("ready 1", flush=True)
    for line in sys.stdin:
        exec(line, scope)
        print("done", flush=True)


main()
