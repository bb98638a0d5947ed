"""
A pytest plugin, which `make TAPES=1` loads. The tests run the deck in place of proftop, and the
tapes of those that fail are kept in the build folder.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, Generator

import pytest

# The tests read PROFTOP as they are imported. A parallel worker inherits DECK from its parent.
os.environ.setdefault("DECK", str(Path(os.environ["PROFTOP"]).parent / "tests" / "replay" / "deck"))
DECK = Path(os.environ["DECK"])
KEPT = DECK.parents[2] / "tapes"
# Under the name proftop, the deck puts a tape of each run beside itself.
FRESH = Path(tempfile.mkdtemp(prefix="tapes-"))
FRESH.chmod(0o755)
(FRESH / "proftop").symlink_to(DECK)
os.environ["PROFTOP"] = str(FRESH / "proftop")

failed: set[str] = set()


def fresh_tapes() -> list[Path]:
    """Those of the present test, in the order of their runs."""
    return sorted(FRESH.glob("*.tape"))


def folder_of(item: pytest.Item) -> Path:
    return KEPT / re.sub(r"[^\w.-]+", "-", f"{item.path.stem}.{item.name}").strip("-")[:200]


def keep_tapes(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, tape in enumerate(fresh_tapes(), 1):
        shutil.move(tape, folder / f"{number}.tape")


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]  # pluggy has no types
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed:
        failed.add(item.nodeid)
        report.sections.append(("tapes", f"Its tapes are kept in {folder_of(item)}"))
    if report.when == "teardown" and item.nodeid in failed:
        keep_tapes(folder_of(item))
    # Those of the setup are from the check that something can be traced.
    if report.when == "teardown" or (report.when == "setup" and report.passed):
        for tape in fresh_tapes():
            tape.unlink()


def pytest_unconfigure() -> None:
    shutil.rmtree(FRESH)
