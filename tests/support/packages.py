"""
Keeps `make test` to the programs of the packages that it installs.

A developer's machine has many more, so a test that lacks the mark `full` would pass there, and fail
for a newcomer. PATH is cut down to the programs that a newcomer has, and a command that names
another by its whole path is refused. Headers and Python modules are not checked;
`make test-bare BARE=test` does that, by running the tests in a new system.
"""

import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import pytest

from support import ROOT, run

PROGRAM_FOLDERS = ["/sbin", "/bin", "/usr/sbin", "/usr/bin"]
CONDA = ROOT / "build" / "conda"


def newcomers_packages() -> set[str]:
    """Those of every system, those of the groups build and test, and what they depend on."""
    fields = "${Package}\t${Essential} ${Priority}\t${Provides}\t${Pre-Depends},${Depends}\n"
    wanted = run(ROOT / ".ci/install-packages", "--list", "build", "test").stdout.split()
    depends: dict[str, str] = {}
    providers: dict[str, str] = {}
    for line in run("dpkg-query", "-W", "-f", fields).stdout.splitlines():
        name, rank, provides, depends_on = re.sub(r" \(.*?\)|:\w+", "", line).split("\t")
        depends[name] = depends_on
        providers.update(dict.fromkeys(provides.split(", "), name))
        if {"yes", "required"} & set(rank.split()):
            wanted.append(name)
    providers.update({name: name for name in depends})
    found: set[str] = set()
    while wanted:
        choices = [providers[name] for name in re.findall(r"[^ |]+", wanted.pop())
                   if name in providers]
        if choices and choices[0] not in found:
            found.add(choices[0])
            wanted += depends[choices[0]].split(",")
    return found


def refuse(program: str) -> None:
    pytest.fail(f"`make test` does not install {program}; mark this test full")


class Programs:
    def __init__(self) -> None:
        listed = run("dpkg-query", "-L", *newcomers_packages()).stdout.splitlines()
        # /bin is a link to /usr/bin, and packages name either.
        self.files = {path.removeprefix("/usr") for path in listed}

    def has(self, path: str) -> bool:
        return os.path.realpath(path).removeprefix("/usr") in self.files

    def link_all(self, folder: Path) -> None:
        found = {path.name: path for name in PROGRAM_FOLDERS for path in Path(name).iterdir()
                 if self.has(str(path))}
        for name, path in found.items():
            (folder / name).symlink_to(path)

    def refuse_others(self, event: str, details: tuple[Any, ...]) -> None:
        """An audit hook."""
        if event != "subprocess.Popen":
            return
        program, words, _, environment = details
        if "/" not in os.fsdecode(program) and not environment and not shutil.which(program):
            refuse(program)
        for word in map(os.fsdecode, words):
            is_installed = word.startswith(("/usr/", "/bin/", "/sbin/", f"{CONDA}/"))
            is_built = word.startswith(f"{ROOT}/") and not word.startswith(f"{CONDA}/")
            if is_installed and not is_built and shutil.which(word) and not self.has(word):
                refuse(word)


@contextmanager
def only_test_packages() -> Iterator[None]:
    """For the rest of the process, because an audit hook cannot be removed."""
    programs = Programs()
    with tempfile.TemporaryDirectory(prefix="programs-of-make-test-") as folder:
        os.chmod(folder, 0o755)  # some tests run programs as another user
        programs.link_all(Path(folder))
        os.environ["PATH"] = folder
        sys.addaudithook(programs.refuse_others)
        yield
