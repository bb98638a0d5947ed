"""Usage: python_layers.py numpy|torch SECONDS

Runs a network whose input grows at half time, and prints each layer's calls: start and length.
"""

import sys
import time

WIDTH = 192
library = __import__(sys.argv[1])


def make(*shape):
    size = library.arange(shape[0] * shape[1], dtype=library.float32)
    return library.sin(size).reshape(shape) / 8


def normalise(rows):
    return rows / library.sqrt((rows * rows).sum(-1))[:, None]


def attend(rows):
    weights = library.exp(rows @ rows.T)
    return weights / weights.sum(-1)[:, None] @ rows


def widen(rows, weights=make(WIDTH, 4 * WIDTH)):
    return rows @ weights


def activate(rows):
    return rows * library.tanh(library.log(1 + library.exp(rows)))


def main():
    inputs, calls = [make(200, WIDTH), make(700, WIDTH)], []
    print("ready 1", flush=True)
    sys.stdin.readline()
    began = time.time()
    while (half := int(2 * (time.time() - began) / float(sys.argv[2]))) < 2:
        rows = inputs[half]
        for layer in (normalise, attend, widen, activate):
            start = time.time_ns()
            rows = layer(rows)
            calls.append(f"{layer.__name__} {start} {time.time_ns() - start}")
    print(*calls, sep="\n")


main()
