"""The Pythons that the tests profile, and how they read Python's part of a report."""

from pathlib import Path

from builds import UNKNOWN
from support import ROOT, Report, Row

VERSIONS = ["3.8", "3.9", "3.10", "debian", "3.12", "3.13", "3.14"]
# One for each way in which frames are tied to the native stack.
KINDS = ["3.9", "debian", "3.14"]
GIL = "[waiting for the GIL]"


def conda_program(package: str, name: str) -> Path:
    program = ROOT / "build/conda" / package / "bin" / name
    assert program.exists(), f"{package} is missing; .ci/install-conda-programs has it"
    return program


def find_python(version: str) -> Path:
    """Debian's is stripped, and has the interpreter linked into the program."""
    if version == "debian":
        return Path("/usr/bin/python3")
    return conda_program(f"python-{version}", "python")


def script_paths(report: Report, script: str, *others: str) -> list[tuple[str, Row]]:
    """The nodes of one script's functions and of some others, with paths of only those."""
    found: list[tuple[str, Row]] = []

    def visit(node: Row, above: list[str]) -> None:
        if node["module"] == script or node["name"] in (UNKNOWN, *others):
            above = [*above, node["name"]]
            found.append((" > ".join(above), node))
        for child in node["children"]:
            visit(child, above)

    for root in report.tree:
        if root["parent"] is None:
            visit(root, [])
    return found


def sums_by_path(report: Report, script: str, name: str, field: str,
                 *others: str) -> dict[str, int]:
    """A field of one function's nodes, by their script_paths()."""
    sums: dict[str, int] = {}
    for path, node in script_paths(report, script, name, *others):
        if node["name"] == name:
            sums[path] = sums.get(path, 0) + (node[field] or 0)
    return sums
