"""Fixtures for the tests that run the real program."""

import os

import pytest

from support import PROFTOP, Lab, free_port, run, wait_until


@pytest.fixture(scope="session")
def obstacle():
    """Why nothing can be traced here, or None."""
    result = run(PROFTOP, "-b", "--", "true")
    assert result.returncode in (0, 1), result.stderr
    return result.stderr.strip() if result.returncode else None


@pytest.fixture
def lab(obstacle, tmp_path):
    if obstacle and os.environ.get("CI") == "true":
        pytest.fail(f"live tests must run in CI: {obstacle}")
    if obstacle:
        pytest.skip(obstacle)
    made = Lab(tmp_path)
    yield made
    made.close()


class Redis:
    def __init__(self, lab):
        self.lab = lab
        self.port = free_port()
        self.server = lab.spawn("redis-server", "--port", self.port, "--bind", "127.0.0.1",
                                "--save", "", "--enable-debug-command", "yes",
                                "--logfile", "redis.log", cwd=lab.folder)
        self.pid = self.server.pid
        wait_until(lambda: self.ask("ping") == "PONG", "redis")

    def ask(self, *words):
        return run("redis-cli", "-h", "127.0.0.1", "-p", self.port, *words).stdout.strip()

    def benchmark(self, *options):
        return self.lab.spawn("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "--csv",
                              *options)

    def statistics(self, command):
        for line in self.ask("info", "commandstats").splitlines():
            if line.startswith(f"cmdstat_{command}:"):
                pairs = (pair.split("=") for pair in line.split(":")[1].split(","))
                return {name: float(value) for name, value in pairs}
        return {"calls": 0}


@pytest.fixture
def redis(lab):
    return Redis(lab)
