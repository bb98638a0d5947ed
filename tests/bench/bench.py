"""
Measures proftop against its targets and its peers: `make bench`, or `make bench BENCH=redis`.
A missed target is a result, so the exit status is 1 only if a measure or a check crashed.
"""

import argparse
import signal
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Iterator

import busy_rows
import debug_info
import deceivers
import estimates
import figures
import growth
import server_truth
import tails
import throughput
import truth
from checks import run_checks
from family import Family
from rows import ROWS
from support import Lab
from tracers import TRACERS
from verdicts import CRASHED, MET, MISSED, Line, Verdict

MEASURES = {measure.__name__.replace("_", "-"): measure
            for measure in (*truth.MEASURES, *estimates.MEASURES, *deceivers.MEASURES,
                            *busy_rows.MEASURES, *server_truth.MEASURES, *tails.MEASURES,
                            *figures.MEASURES, *growth.MEASURES, *debug_info.MEASURES)}
CHECKS = {path.stem.replace("_", "-"): path
          for path in sorted(Path(__file__).parent.glob("targets/check_*.py"))}
ONLY_ON_REQUEST = ["memory"]  # it takes 25 minutes


def measure(name: str, options: argparse.Namespace) -> Iterator[Line]:
    if name in CHECKS:
        yield from run_checks(CHECKS[name], options.k)
        return
    try:
        with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
            if name in ROWS:
                yield from throughput.compare(lab, ROWS[name], options.tracers, options.rounds,
                                              options.seconds)
            else:
                yield from MEASURES[name](lab, options.rounds)
    except Exception:
        yield Verdict(CRASHED, traceback.format_exc())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*CHECKS, *ROWS, *MEASURES]
    parser.add_argument("measures", nargs="*", help=" ".join(["checks", *known]),
                        default=[name for name in known if name not in ONLY_ON_REQUEST])
    parser.add_argument("-k", default="", metavar="WORDS", help="picks checks, as in pytest")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of each traced spell")
    parser.add_argument("--tracers", type=lambda text: text.split(","), help=",".join(TRACERS),
                        default=[name for name in TRACERS if name != "none"])
    options = parser.parse_args()
    options.measures = [name for word in options.measures
                        for name in (CHECKS if word == "checks" else [word])]
    for names, choices in ((options.measures, known), (options.tracers, list(TRACERS))):
        for name in set(names) - set(choices):
            parser.error(f"there is no '{name}'; choose from: {' '.join(choices)}")
    return options


def main() -> int:
    options = parse_options()
    # A background job ignores SIGINT, and so would the tracers, which are stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tally = Counter({MET: 0, MISSED: 0, CRASHED: 0})
    with closing(Family()):
        for name in options.measures:
            for line in measure(name, options):
                outcome, text = ("", line) if isinstance(line, str) else line
                tally[outcome] += 1
                start = f"{name:20} {outcome:8}"
                print(start + text.strip().replace("\n", "\n  " + " " * len(start)), flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.items() if outcome))
    return 1 if tally[CRASHED] else 0


if __name__ == "__main__":
    sys.exit(main())
