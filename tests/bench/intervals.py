"""A mean with its uncertainty."""

from statistics import fmean, stdev
from typing import Sequence

# Student's t for a 95% interval, by degrees of freedom. The last serves for all that are higher.
STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 10: 2.23, 15: 2.13, 30: 2.04}


def describe_mean(ratios: Sequence[float]) -> str:
    """As a percentage, with the half-width of its 95% interval in points."""
    if len(ratios) < 2:
        return f"{ratios[0]:.1%}"
    factor = STUDENT[max(degrees for degrees in STUDENT if degrees < len(ratios))]
    return f"{fmean(ratios):.1%} +-{100 * factor * stdev(ratios) / len(ratios) ** 0.5:.1f}"
