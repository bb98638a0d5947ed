"""Measures proftop against its targets and its peers: `make bench`, or `make bench BENCH=redis`."""

import argparse
import signal
import tempfile
from pathlib import Path
from typing import Iterator

import debug_info
import estimates
import figures
import throughput
import truth
from rows import ROWS
from support import Lab
from tracers import TRACERS

MEASURES = {measure.__name__.replace("_", "-"): measure
            for measure in (*truth.MEASURES, *estimates.MEASURES, *figures.MEASURES,
                            *debug_info.MEASURES)}
ONLY_ON_REQUEST = ["memory", "estimates-intervals"]  # they take 25 minutes, and 4


def measure(lab: Lab, name: str, options: argparse.Namespace) -> Iterator[str]:
    if name in ROWS:
        return throughput.compare(lab, ROWS[name], options.tracers, options.rounds, options.seconds)
    return MEASURES[name](lab, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*ROWS, *MEASURES]
    parser.add_argument("measures", nargs="*", help=" ".join(known),
                        default=[name for name in known if name not in ONLY_ON_REQUEST])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of each traced spell")
    parser.add_argument("--tracers", type=lambda text: text.split(","), help=",".join(TRACERS),
                        default=[name for name in TRACERS if name != "none"])
    options = parser.parse_args()
    for names, choices in ((options.measures, known), (options.tracers, list(TRACERS))):
        for name in set(names) - set(choices):
            parser.error(f"there is no '{name}'; choose from: {' '.join(choices)}")
    # A background job ignores SIGINT, and so would the tracers, which are stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in options.measures:
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder))
            try:
                for line in measure(lab, name, options):
                    print(f"{name:18} {line}", flush=True)
            finally:
                lab.close()


if __name__ == "__main__":
    main()
