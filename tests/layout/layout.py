"""Checks the layout of the code: which folder uses which, and what each may know and do.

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
# A name that ends in * stands for each folder there.
MAY_USE: Graph = {
    "bpf": [],
    "src/base": [],
    "src/model": [],
    "src/runtimes": ["src/model"],
    "src/binary": ["src/runtimes"],
    "src/process": ["src/binary"],
    "src/arch": ["bpf", "src/binary"],
    "src/kernel": ["src/arch"],
    "src/probes": ["src/kernel", "src/process"],
    "src/unwind": ["src/process", "src/arch"],
    "src/aggregate": ["src/model"],
    "src/policy": ["src/model"],
    "src/policy/bursts": ["src/policy"],
    "src/policy/turns": ["src/policy"],
    "src/policy/budget": ["src/policy/bursts", "src/policy/turns"],
    "src/history": ["src/model"],
    "src/analysis": ["src/probes", "src/unwind", "src/aggregate", "src/policy/budget"],
    "src/runtimes/*": ["src/analysis"],
    "src/live": ["src/analysis", "src/history"],
    "src/view": ["src/history", "src/runtimes"],
    "src/sink": ["src/model"],
    "src/store": ["src/view", "src/sink"],
    "src/report": ["src/store"],
    "src/serve": ["src/view", "src/sink"],
    "ui/terminal": [],
    "ui/widgets": ["ui/terminal", "src/view"],
    "ui/state": ["ui/widgets"],
    "ui/views": ["ui/state"],
    "ui/dialogs": ["ui/state"],
    "ui": ["ui/views", "ui/dialogs"],
    "src/screen": ["src/report", "src/binary", "ui"],
    "src/app": ["src/live", "src/serve", "src/screen"],
}
BASE = "src/base"
# These are one layer with the folder that they are in. So is any folder below one of them.
PARTS = ["bpf/arch", "bpf/runtimes", "src/base/system", "src/arch/x86_64", "src/aggregate/stalls",
         "src/analysis/processes", "src/analysis/tracing", "src/analysis/scripts",
         "src/view/build", "src/view/compare", "src/view/measures"]
# Folders of which the others may include only one header, and a header that all may include.
ONLY_HEADER = {"src/arch": "src/arch/arch.h"}
CPU_CONSTANTS = "src/arch/abi.h"
PRODUCT = ["bpf", "src", "ui"]
MOST_FILES = 40  # directly in one folder

# The same inputs always give the same results here, so these are tested without root or luck.
CLOCKLESS = ["src/model", "src/runtimes", "src/unwind", "src/aggregate", "src/policy",
             "src/history", "src/analysis", "src/view", "ui/widgets", "ui/state", "ui/views",
             "ui/dialogs"]
WORLDLY = re.compile(r"(clock_|worker_|mailbox_|process_read|kernel_(?!symbols_)|bpf_).*|time|"
                     r"pthread_create|(__)?(open|openat|fopen|p?read|write)(64)?(_chk|_2)?|"
                     r"ioctl|syscall|poll|nanosleep|usleep|d?rand(48|om)?")

CPU_WORDS = re.compile(
    r"(?i:x86|amd64|\b(cpu_)?(r[abcd]x|r[sd]i|r[sbi]p|r[89]|r1[0-5]|e[abcd]x)\b|orig_rax|eflags|"
    r"fsbase|\b[xy]mm|\b0xcc\b|\bint3\b|endbr|rdtsc|cpuid)|SYS_(poll|select|epoll_wait)\b")
CPU_PLACES = re.compile(r"(bpf|src)/arch/.*|(bpf|src)/runtimes/.*/x86_64\.[ch]")
# Beside its folder's name, the words for each runtime.
RUNTIME_WORDS = {"go": "golang|goroutine", "python": "gil", "openmp": "g?omp"}
LIBRARY_FUNCTION = "rust_demangle_callback"
RUNTIME_TABLES = ["src/runtimes/table.c", "bpf/runtimes/table.h"]

COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|/\*.*?\*/', re.DOTALL)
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
    """The folder's name in the table, or that of the folder which it is a part of."""
    folder = path.parent
    if part := next((part for part in PARTS if folder.is_relative_to(part)), None):
        folder = Path(part).parent
    return next((name for name in (str(folder), f"{folder.parent}/*") if name in table), None)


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
        if str(header) == CPU_CONSTANTS:
            continue
        if used not in usable or (used.endswith("*") and header.parent != source.parent):
            yield f"{source}:{number}: {folder} may not use {used} ({header.name})"
        elif used != folder and used in ONLY_HEADER and str(header) != ONLY_HEADER[used]:
            yield f"{source}:{number}: outside {used}, include only {ONLY_HEADER[used]}"


def sources_in(root: Path) -> list[Path]:
    return sorted(path.relative_to(root)
                  for top in PRODUCT for path in (root / top).rglob("*.[ch]"))


def check_includes(root: Path, table: Graph) -> list[str]:
    return check_table(table) or [problem for source in sources_in(root)
                                  for problem in check_file(root, source, table)]


def runtime_pattern(name: str) -> re.Pattern[str]:
    """As a word of a text or of an identifier. Go's own name is also a verb."""
    words = [r"(?-i:Go(?! to)|GO)" if name == "go" else name.replace("_", "[_ ]"),
             *filter(None, [RUNTIME_WORDS.get(name)])]
    return re.compile(f"(?<![a-z0-9])({'|'.join(words)})s?(?![a-z0-9])", re.IGNORECASE)


def check_words(root: Path) -> Iterator[str]:
    """Comments may give examples, so only code and its texts count."""
    runtimes = {path.name: runtime_pattern(path.name)
                for path in sorted((root / "src/runtimes").glob("*/")) if path.is_dir()}
    for source in sources_in(root):
        code = COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"),
                           (root / source).read_text(encoding="utf-8"))
        is_of_cpu = CPU_PLACES.fullmatch(str(source))
        is_of_runtime = source.parent.parent.name == "runtimes" or str(source) in RUNTIME_TABLES
        for number, line in enumerate(code.splitlines(), 1):
            chooses_cpu = is_of_runtime and line.startswith(("#if", "#include"))
            if (found := CPU_WORDS.search(line)) and not is_of_cpu and not chooses_cpu:
                yield f"{source}:{number}: only arch/ may know the CPU ({found[0]})"
            for name, pattern in runtimes.items():
                found = pattern.search(line.replace(LIBRARY_FUNCTION, ""))
                if found and not is_of_runtime:
                    yield f"{source}:{number}: only runtimes/{name} may name it ({found[0]})"


def check_sizes(root: Path) -> Iterator[str]:
    for top in [*PRODUCT, "tests"]:
        for folder, _, files in sorted(os.walk(root / top)):
            if len(files) > MOST_FILES and not folder.endswith("__pycache__"):
                yield f"{Path(folder).relative_to(root)} has over {MOST_FILES} files; split it"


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


def check_clocks(build: Path, objects: Sequence[Path]) -> Iterator[str]:
    for path in objects:
        source = path.relative_to(build).with_suffix(".c")
        if any(source.is_relative_to(folder) for folder in CLOCKLESS):
            for symbol in filter(WORLDLY.fullmatch, symbols_of(path, "--undefined-only")):
                yield f"{source}: it may have no clock, thread or I/O ({symbol})"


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
    problems = [*check_includes(Path(), MAY_USE), *check_words(Path()), *check_sizes(Path()),
                *check_clocks(build, objects), *check_circles(build, objects)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
