"""Every count, bound and percentile that proftop gives for programs that are made to fool it."""

from dataclasses import dataclass, field
from typing import Iterator

from support import Lab, Report, Row, build, truth_of
from verdicts import Line, at_least, at_most, near_truth

MODES = ("clocked", "logger", "phases", "fast_phases", "two_paths", "two_threads", "recursion",
         "heavy_tail", "batches", "rare_long_call", "indirect", "step", "forking", "busy", "steady",
         "two_depths", "event_loop", "full_loop", "dense_loop", "polling_loop", "paced",
         "barrier", "paced_sleep", "team")
SECONDS = 6
# A percentile's least true length at which it is judged, and how far off it may be.
PERCENTILES = {"p50": (3000, 0.10), "p99": (30_000, 0.25)}


def run_deceiver(lab: Lab, source: str, mode: str, seconds: int) -> tuple[Report, dict[str, int]]:
    target = lab.start(build(source), mode, 1000 * seconds)
    proftop = lab.attach(target.pid, *(["--children"] if mode == "forking" else []))
    target.go()
    target.expect("ready")
    return proftop.stop(), truth_of(target.finish())


@dataclass
class Scores:
    """Each figure is kept as its ratio to the truth."""

    counts: list[tuple[float, float]] = field(default_factory=list)  # with its stated error
    count_bounds: list[float] = field(default_factory=list)
    percentiles: list[bool] = field(default_factory=list)  # whether it is near enough
    percentile_bounds: list[float] = field(default_factory=list)

    def add(self, row: Row, truth: dict[str, int]) -> str:
        """Returns a few words on the row."""
        calls, words = truth[row["name"]], str(row["name"])
        if row["calls_estimate"] is not None and row["method"] == "bursts":
            self.counts.append((row["calls_estimate"] / calls, row["calls_error"]))
            words += f" ~{self.counts[-1][0]:.2f}+-{row['calls_error']:.2f}"
        elif row["calls_at_least"]:
            self.count_bounds.append(row["calls_at_least"] / calls)
            words += f" >{self.count_bounds[-1]:.2f}"
        elif row["calls_estimate"] is None:
            words += " -"
        for name, (least_ns, share) in PERCENTILES.items():
            true_ns = truth.get(f"ns_{name}_{row['name']}")
            if true_ns and row[f"{name}_at_most_ns"]:
                self.percentile_bounds.append(row[f"{name}_at_most_ns"] / true_ns)
                words += f" {name}<{self.percentile_bounds[-1]:.2f}"
            elif true_ns and true_ns > least_ns and row[f"{name}_ns"]:
                self.percentiles.append(abs(row[f"{name}_ns"] / true_ns - 1) <= share)
                words += f" {name}~{row[f'{name}_ns'] / true_ns:.2f}"
        return words

    def judge(self) -> Iterator[Line]:
        def share(label: str, holds: list[bool], least: float) -> Line:
            return at_least(f"of {len(holds)} {label}", sum(holds) / max(len(holds), 1), least,
                            "{:.0%}")

        yield share("counts, within a quarter are",
                    [abs(ratio - 1) <= 0.25 for ratio, _ in self.counts], 0.95)
        yield at_most("the worst count is off by a factor of",
                      max(max(ratio, 1 / ratio) for ratio, _ in self.counts), 2, "{:.2f}")
        yield share("counts, the truth is in the interval of",
                    [abs(1 / ratio - 1) <= error for ratio, error in self.counts], 0.85)
        yield share("bounds, true are", [ratio <= 1 for ratio in self.count_bounds]
                    + [ratio >= 1 for ratio in self.percentile_bounds], 1)
        yield share("bounds on counts, within ten times are",
                    [ratio >= 0.1 for ratio in self.count_bounds], 0.95)
        yield f"{sum(self.percentiles)} of {len(self.percentiles)} percentiles are near enough"


def deceivers(lab: Lab, rounds: int) -> Iterator[Line]:
    """Each figure is shown as its ratio to the truth. A round gives about 40 counts."""
    scores = Scores()
    for mode in MODES * rounds:
        report, truth = run_deceiver(lab, "deceivers.c", mode, SECONDS)
        yield f"{mode}: " + ", ".join(scores.add(row, truth) for row in report.operators
                                      if truth.get(row["name"]))
    yield from scores.judge()


def latencies(lab: Lab, _rounds: int) -> Iterator[Line]:
    """Calls of 4, 15 and 60 us, of which one in 50 is 20 times as long."""
    for source, prefix in (("deceivers.c", ""), ("lengths.go", "main.")):
        for mode, seconds in (("busy", 30), ("quiet", 60)):
            report, truth = run_deceiver(lab, source, mode, seconds)
            for function in (f"{prefix}brief", f"{prefix}medium", f"{prefix}lengthy"):
                for name, (_, share) in PERCENTILES.items():
                    yield near_truth(f"{mode}: the {name} of {function}",
                                     report[function][f"{name}_ns"],
                                     truth[f"ns_{name}_{function}"], share)


MEASURES = [deceivers, latencies]
