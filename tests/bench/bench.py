"""Measures proftop against its targets and its peers. Run it with `make bench`."""

import argparse
import signal
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Iterator

import figures
from support import Lab
from tracers import find_tracers
from twins import Twins
from workloads import WORKLOADS

SETTLE_SECONDS = 1.0


@contextmanager
def new_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        try:
            yield lab
        finally:
            lab.close()


def compare_throughput(name: str, options: argparse.Namespace) -> None:
    """Each traced spell is set against the untraced spells just before and after it."""
    tracers = find_tracers(options.tracers)
    ratios: dict[str, list[float]] = defaultdict(list)
    claims: dict[str, list[dict[str, float]]] = defaultdict(list)
    with new_lab() as lab:
        twins = Twins(WORKLOADS[name](lab), WORKLOADS[name](lab))
        twins.speed(SETTLE_SECONDS)
        before = twins.speed(options.seconds / 2)
        for _ in range(options.rounds):
            for label, tracer in tracers.items():
                with tracer(lab, twins.traced) as own:
                    traced = twins.speed(options.seconds)
                after = twins.speed(options.seconds / 2)
                ratios[label].append(2 * traced / (before + after))
                claims[label] += [own] if own else []
                before = after
    for label, values in ratios.items():
        claim = "".join(f"  {key} {median(own[key] for own in claims[label]):.3g}"
                        for key in (claims[label][0] if claims[label] else ()))
        print(f"{name:18} {label:12} {median(values):6.1%} of untraced  "
              f"({min(values):.1%} to {max(values):.1%}){claim}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*WORKLOADS, *figures.MEASURES]
    parser.add_argument("measures", nargs="*", default=known, help=" ".join(known))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--tracers", type=lambda text: text.split(","))
    options = parser.parse_args()
    # A background job ignores SIGINT, and so would the tracers, which are stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in options.measures:
        if name in WORKLOADS:
            compare_throughput(name, options)
        elif name in figures.MEASURES:
            with new_lab() as lab:
                for line in figures.MEASURES[name](lab, options.rounds):
                    print(f"{name:18} {line}", flush=True)
        else:
            parser.error(f"there is no measure '{name}'; choose from: {' '.join(known)}")


if __name__ == "__main__":
    main()
