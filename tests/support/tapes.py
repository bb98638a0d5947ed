"""Running the tape deck. tests/replay/README.md explains tapes and fixtures."""

import json
import os
from pathlib import Path

from support import PROFTOP, ROOT, Report, run

DECK = os.environ.get("DECK", str(Path(PROFTOP).parent / "tests" / "replay" / "deck"))
FIXTURES = ROOT / "tests" / "replay" / "fixtures"


def play(tape: Path, report: Path, *options: object, way: str = "play",
         deck: object = DECK) -> Path:
    """The report's ending gives its format. pytest shows the deck's notes if a test fails."""
    result = run(deck, way, tape, report, *options)
    assert result.returncode == 0, result.stderr
    print(result.stderr, end="")
    return report


def make_fixture(tape: Path, path: Path) -> Path:
    result = run(DECK, "fixture", tape, path)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return path


def fixture_path(name: str) -> Path:
    return FIXTURES / f"{name}.tape.xz"


def truth_path(name: str) -> Path:
    return FIXTURES / f"{name}.json"


def play_fixture(name: str, folder: Path, *options: object) -> tuple[Report, dict[str, int]]:
    """Returns the report, and what the program said of itself when it was taped."""
    return (Report(play(fixture_path(name), folder / f"{name}.json", *options)),
            json.loads(truth_path(name).read_text(encoding="utf-8")))
