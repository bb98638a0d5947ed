"""Checks the layout of the code: which folder includes which, and that no files form a circle.

Usage, from the top of the tree: layout.py BUILD_FOLDER OBJECT_FILE...
"""

import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Mapping, Optional, Sequence

Graph = Mapping[str, Sequence[str]]

# A folder may use BASE, the folders beside it, and whatever those may use.
MAY_USE: Graph = {
    "bpf": [],
    "src/base": [],
    "src/model": [],
    "src/binary": ["src/model"],
    "src/process": ["src/binary"],
    "src/arch": ["src/binary"],
    "src/kernel": ["bpf", "src/arch"],
    "src/probes": ["src/kernel", "src/arch", "src/process"],
    "src/unwind": ["src/process", "src/arch", "src/model"],
    "src/aggregate": ["src/model"],
    "src/policy": ["src/model"],
    "src/history": ["src/model"],
    "src/engine": ["src/probes", "src/unwind", "src/aggregate", "src/policy", "src/history"],
    "src/view": ["src/history"],
    "src/store": ["src/view"],
    "src/report": ["src/store"],
    "src/serve": ["src/view"],
    "ui": ["src/view"],
    "src/screen": ["src/report", "src/binary", "ui"],
    "src/app": ["src/engine", "src/serve", "src/screen"],
}
BASE = "src/base"
# Folders of which the others may include only one header.
ONLY_HEADER = {"src/arch": "src/arch/arch.h"}
PRODUCT = ["bpf", "src", "ui"]

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def find_circle(graph: Graph) -> list[str]:
    """Names that each use the next, with the first again at the end. Empty if there is none."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def check_table(table: Graph) -> list[str]:
    problems = [f"the table lets {folder} use {used}, which it does not list"
                for folder in table for used in table[folder] if used not in table]
    with_base = {folder: [*used] if folder == BASE else [*used, BASE]
                 for folder, used in table.items()}
    if circle := find_circle(with_base):
        problems.append("the table has a circle: " + " -> ".join(circle))
    return problems


def usable_from(folder: str, table: Graph) -> set[str]:
    return {folder, BASE}.union(*(usable_from(used, table) for used in table[folder]))


def folder_of(path: Path, table: Graph) -> Optional[str]:
    return next((str(parent) for parent in path.parents if str(parent) in table), None)


def includes_of(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The line number and path of each include of the project's own, as the compiler finds it."""
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        bracket, name = match.groups()
        places = [source.parent, Path(), Path("src")] if bracket == '"' else [Path("src")]
        found = [place / name for place in places if (root / place / name).is_file()]
        if found:
            yield number, Path(os.path.normpath(found[0]))
        elif name.endswith(".skel.h"):  # The build makes these from bpf/.
            yield number, Path("bpf", name)


def check_file(root: Path, source: Path, table: Graph) -> Iterator[str]:
    folder = folder_of(source, table)
    if folder is None:
        yield f"{source}: {source.parent} is not in the table of folders"
        return
    usable = usable_from(folder, table)
    for number, header in includes_of(root, source):
        used = folder_of(header, table) or str(header.parent)
        if used not in usable:
            yield f"{source}:{number}: {folder} may not use {used} ({header.name})"
        elif used != folder and used in ONLY_HEADER and str(header) != ONLY_HEADER[used]:
            yield f"{source}:{number}: outside {used}, include only {ONLY_HEADER[used]}"


def check_includes(root: Path, table: Graph) -> list[str]:
    sources = sorted(path.relative_to(root)
                     for top in PRODUCT for path in (root / top).rglob("*.[ch]"))
    return check_table(table) or [problem for source in sources
                                  for problem in check_file(root, source, table)]


def symbols_of(object_file: Path, kind: str) -> list[str]:
    listing = subprocess.run(["nm", "--portability", "--extern-only", kind, object_file],
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split()[0] for line in listing.splitlines()]


def read_uses(build: Path, objects: Sequence[Path]) -> dict[str, dict[str, list[str]]]:
    """For each source file, the files that it uses, each with the symbols that it takes."""
    sources = {str(path.relative_to(build).with_suffix(".c")): path for path in objects}
    homes = {symbol: source for source, path in sources.items()
             for symbol in symbols_of(path, "--defined-only")}
    uses: dict[str, dict[str, list[str]]] = {source: {} for source in sources}
    for source, path in sources.items():
        for symbol in symbols_of(path, "--undefined-only"):
            if symbol in homes:
                uses[source].setdefault(homes[symbol], []).append(symbol)
    return uses


def check_circles(build: Path, objects: Sequence[Path]) -> list[str]:
    """Reports circles that share no file, so that one tangle does not hide another."""
    uses = read_uses(build, objects)
    problems = []
    while circle := find_circle({source: list(used) for source, used in uses.items()}):
        steps = [f"  {user} uses {used}: {', '.join(uses[user][used])}"
                 for user, used in zip(circle, circle[1:])]
        problems.append("\n".join(["these files form a circle:", *steps]))
        for source in circle:
            uses[source] = {}
    return problems


def main(arguments: Sequence[str]) -> int:
    if len(arguments) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    build, *objects = map(Path, arguments)
    problems = check_includes(Path(), MAY_USE) + check_circles(build, objects)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
