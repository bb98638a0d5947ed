"""
Runs a file of checks, check_TOPIC.py, and makes a verdict of each. It is also the pytest plugin.

A check is missed if one of its own assertions fails, or if it waits in vain. It has crashed if
anything else goes wrong: an exception, a fixture, an error from proftop, or a report that breaks
an invariant.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Generator, Iterator

import pytest

from support import ROOT
from verdicts import CRASHED, MET, MISSED, SKIPPED, Verdict

# The assertions in these are about the run, and not about a target.
MACHINERY = {"support.py", "servers.py", "terminal.py", "workloads.py", "invariants.py",
             "conftest.py"}
MESSENGERS = {"wait_until", "wait_for", "fail"}
BOUND = re.compile(r"[<>]|approx")
COMPARISONS_SHOWN = 4
VALUES_WIDTH = 400  # characters, because a message can hold a whole screen


def run_checks(path: Path, selection: str) -> Iterator[Verdict]:
    read_end, write_end = os.pipe()
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        # Cached byte code would lack the hook for assertions that pass.
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": folder,
                       "PYTHONPATH": f"{ROOT}/tests/bench:{ROOT}/tests/support"}
        tests = subprocess.Popen(
            [sys.executable, "-m", "pytest", "-q", "-p", "checks", f"--verdicts-to={write_end}",
             "-o", "enable_assertion_pass_hook=true", "--tb=short", "-k", selection, path],
            env=environment, pass_fds=[write_end], stdout=log, stderr=log)
        os.close(write_end)
        with open(read_end) as lines:
            yield from (Verdict(*json.loads(line)) for line in lines)
        if tests.wait() not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED,
                                pytest.ExitCode.NO_TESTS_COLLECTED):
            log.seek(0)
            yield Verdict(CRASHED, f"pytest ended with status {tests.returncode}\n{log.read()}")


def find_culprit(failure: pytest.ExceptionInfo[BaseException]) -> Any:
    """The innermost frame of the traceback that does more than wait or fail for its caller."""
    return [frame for frame in failure.traceback if frame.name not in MESSENGERS][-1]


def is_miss(failure: pytest.ExceptionInfo[BaseException]) -> bool:
    if not isinstance(failure.value, (AssertionError, pytest.fail.Exception)):
        return False
    return Path(find_culprit(failure).path).name not in MACHINERY


def describe_miss(failure: pytest.ExceptionInfo[BaseException]) -> str:
    """The check's statement, and the values in it."""
    statement = one_line(str(find_culprit(failure).statement))
    # The indented lines say where each value came from.
    values = "; ".join(line.removeprefix("assert ") for line in str(failure.value).splitlines()
                       if line[:1].strip())
    return f"{statement.removeprefix('assert ')}:  {values[:VALUES_WIDTH]}"


def one_line(text: str) -> str:
    return " ".join(text.split())


class Reporter:
    def __init__(self, fd: int) -> None:
        os.set_inheritable(fd, False)
        self.out = open(fd, "w", buffering=1)
        self.held: dict[str, str] = {}  # each assertion that passed, with its latest values
        self.verdict = Verdict(MET, "")

    def pytest_assertion_pass(self, orig: str, expl: str) -> None:
        self.held[one_line(orig)] = expl.splitlines()[0]

    def describe_held(self) -> list[str]:
        bounds = [source for source in self.held if BOUND.search(source)] or list(self.held)
        return [f"{source}:  {self.held[source]}" for source in bounds[-COMPARISONS_SHOWN:]]

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]  # pluggy has no types
    def pytest_runtest_makereport(self, item: pytest.Item,
                                  call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped:
            self.verdict = Verdict(SKIPPED, str(call.excinfo and call.excinfo.value))
        elif call.when == "call" and call.excinfo and is_miss(call.excinfo):
            self.verdict = Verdict(MISSED, describe_miss(call.excinfo))
        elif report.failed:
            self.verdict = Verdict(CRASHED, report.longreprtext)
        elif call.when == "call":
            self.verdict = Verdict(MET, "\n".join([*self.describe_held(),
                                                   f"it took {call.duration:.1f} s"]))
        if call.when == "teardown":
            name = item.name.removeprefix("test_").replace("_", " ")
            print(json.dumps([self.verdict.outcome, f"{name}\n{self.verdict.text}"]), file=self.out)
            self.held.clear()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verdicts-to", type=int, help="a file descriptor")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Reporter(config.getoption("verdicts_to")))
