"""Dividing a test's cases between `make test` and `make test-full`."""

import pytest


def full(*cases: object) -> list[object]:
    """Parameters that only `make test-full` runs. A tuple has one value for each name."""
    return [pytest.param(*case if type(case) is tuple else [case], marks=pytest.mark.full)
            for case in cases]
