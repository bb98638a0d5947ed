"""The ways in which the tests build one program, and what they ask of any profile's stacks."""

import itertools
from pathlib import Path
from typing import NamedTuple

from support import Report, Row, build

MUSL = ["-nostdinc", "-isystem", "/usr/include/x86_64-linux-musl", "-B/usr/lib/x86_64-linux-musl",
        "-L/usr/lib/x86_64-linux-musl"]
MUSL_LOADER = "/lib/ld-musl-x86_64.so.1"
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FLAGS = {"O0": ["-O0"], "lto": ["-flto"], "musl": MUSL, "static": ["-static", "-fno-pie"],
         "pie": ["-fpie", "-pie"], "fixed": ["-fno-pie", "-no-pie"],
         "debug_frame": [*NO_TABLES, "-g"], "none": NO_TABLES}
UNKNOWN = "[unknown callers]"


class Recipe(NamedTuple):
    compiler: str
    optimisation: str
    linker: str
    binding: str
    libc: str
    layout: str
    tables: str

    def __str__(self) -> str:
        return "-".join(self)

    def build(self, source: str, *more: str) -> Path:
        flags = [flag for choice in self for flag in FLAGS.get(choice, [])]
        if self.libc == "musl" and self.layout != "static":
            flags.append(f"-Wl,-dynamic-linker,{MUSL_LOADER}")
        return build(source, f"-fuse-ld={self.linker}", f"-Wl,-z,{self.binding}", *flags, *more,
                     compiler=self.compiler)


CHOICES = [["gcc", "clang"], ["O0", "O2", "lto"], ["bfd", "gold", "lld", "mold"], ["lazy", "now"],
           ["glibc", "musl"], ["static", "pie", "fixed"], ["eh_frame", "debug_frame", "none"]]


def pairwise() -> list[Recipe]:
    """Few recipes, which between them have every pair of choices that can be built."""
    recipes = [Recipe(*choices) for choices in itertools.product(*CHOICES)]
    # lld cannot read gcc's intermediate code.
    pairs = {recipe: set(itertools.combinations(recipe, 2)) for recipe in recipes
             if recipe[:3] != ("gcc", "lto", "lld")}
    missing = set().union(*pairs.values())
    chosen = []
    while missing:
        chosen.append(max(pairs, key=lambda recipe: len(pairs[recipe] & missing)))
        missing -= pairs[chosen[-1]]
    return chosen


def without_section_table(program: Path, folder: Path) -> Path:
    image = bytearray(program.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    bare = folder / program.name
    bare.write_bytes(image)
    bare.chmod(0o755)
    return bare


def own_cpu_ns(node: Row) -> int:
    return int(node["cpu_ns"] - sum(child["cpu_ns"] for child in node["children"]))


def share_with_root(report: Report, *roots: str) -> float:
    """Of the sampled CPU time, the part whose path is whole, and starts as one of `roots` does."""
    seen = [node for node in report.tree if node["name"] != "[not observed]"]
    whole = [node for node in seen if UNKNOWN not in node["path"]
             and any(root in node["path"][:4] for root in roots)]
    return sum(map(own_cpu_ns, whole)) / sum(map(own_cpu_ns, seen))


def paths_to(report: Report, name: str, among: set[str]) -> dict[str, int]:
    """The calls by path, which is cut down to some names and to the rows in brackets."""
    paths: dict[str, int] = {}
    for node in report.nodes(name):
        path = " > ".join(step for step in node["path"]
                          if step in among or step in (UNKNOWN, "[signal handler]"))
        paths[path] = paths.get(path, 0) + (node["calls"] or 0)
    return paths
